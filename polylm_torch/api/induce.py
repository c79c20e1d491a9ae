"""`polylm induce`: give words senses from raw text."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path, as_words
from polylm_torch.api.extending import Extension
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import guarding
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import InputError, require_whole
from polylm_torch.induction.examples import (
    LEAST_OCCURRENCES,
    MOST_PER_WORD,
    PER_FREQUENT_WORD,
    PER_WORD,
    sample_passages,
)
from polylm_torch.locks import scratch_for
from polylm_torch.occurrences.entries import Entry, entries_for
from polylm_torch.occurrences.frequent import count_lemmas, frequent_words
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import FormCounts
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.api.new_models import InducedModel
    from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

N_FREQUENT = 500  # words, if none are listed


def induce(
    model: ModelLike,
    text: Texts,
    words: Iterable[str] | None = None,
    *,
    words_file: PathName | None = None,
    frequent: int | None = None,
    per_word: int = PER_WORD,
    per_frequent_word: int = PER_FREQUENT_WORD,
    senses: int | None = None,
    granularity: str | None = None,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    seed: int = 0,
    out: PathName | None = None,
    slim: bool | None = None,
) -> InducedModel:
    """`polylm induce`: a new model, in which words have the senses that a text shows.

    Args:
        model: One that is loaded, or its name or path. It is not changed.
        text: Paths of raw text, or the texts themselves.
        words: The words and phrases to give senses to, in place of any that they have.
        words_file: A file with more of them, one on each line.
        frequent: Also this many of the text's commonest content words. With no words listed, 500.
        per_word: The occurrences to sample of a listed word, from 20 to 4,000.
        per_frequent_word: The same for each other word.
        senses: Give each word exactly this many, at both levels. By default it gets as many as it seems to have.
        granularity: `coarse` or `fine`: the senses with which the new model answers. Both are made and saved.
        language: The text's ISO 639 code, if it is not the model's. It is saved with the new one.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        seed: Chooses the sample.
        out: A new folder to save the model in. With it, a call that was stopped goes on where it was.
        slim: Whether to save only what is added to an `hf://` encoder or a built-in model. By default, where possible.

    Returns:
        The new model, which also says which forms were counted and which words were too rare.

    Raises:
        InputError: If an option is wrong, the text cannot be read or is in another language, or every word is too rare.
        OSError: If `out` fails after the work. The message says where the model is kept.
    """
    require_whole("per_word", per_word, LEAST_OCCURRENCES, MOST_PER_WORD)
    require_whole("per_frequent_word", per_frequent_word, LEAST_OCCURRENCES, MOST_PER_WORD)
    require_whole("seed", seed)
    if frequent is not None:
        require_whole("frequent", frequent, least=1)
    if senses is not None:
        require_whole("senses", senses, least=1)
    listed = as_words(words, words_file)
    reader = Reader([], text_format, text_field, language=language).reading(text)
    reader.files()  # fail now, not after a download
    folder = as_path(out, "out")
    if folder:
        require_empty(folder)

    with guarding(folders=[folder]), scratch_for(folder) as scratch:
        extension = Extension(model, folder, slim)

        from polylm_torch.api.new_models import InducedModel
        from polylm_torch.induction import from_text
        from polylm_torch.teaching import examples

        old = extension.old.in_language(language).at_granularity(granularity)
        if senses and senses > old.config.max_senses_per_word:
            raise InputError(f"this model has room for {old.config.max_senses_per_word} senses a word, not {senses}")
        sizes = dict.fromkeys(entries_for(listed, old), per_word)
        if frequent or not sizes:
            commonest = _frequent_entries(old, reader, frequent or N_FREQUENT, sizes)
            sizes = dict.fromkeys(commonest, per_frequent_word) | sizes
        log.info("looking for the words in the text (%d)", len(sizes))
        forms = FormCounts()
        occurrences = forms.counting(Lexicon(sizes, old).find_all(reader.paragraphs_for(old.stream)))
        passages = sample_passages(occurrences, sizes, seed)
        counts = {entry: forms[entry.name].total() for entry in sizes}
        induced = from_text.induce(old, counts, passages, scratch, LEAST_OCCURRENCES, seed, senses)
        if not induced.used:
            advice = "Give more text, and check --language"
            raise InputError(f"no word got senses. {advice}. These are {describe_too_rare(induced.too_rare)}")
        new = replace(induced.model, examples=examples.without_words(old, induced.used))
        parts = extension.finish(new, induced.used)
    if induced.too_rare:
        log.warning("%d of the words are too rare to get senses, and stay as they were", len(induced.too_rare))

    found = {entry.name: forms.of(entry.name) for entry in sizes}
    return InducedModel(**parts, occurrences=induced.used, too_rare=induced.too_rare, forms=found)


def _frequent_entries(model: SenseModel, reader: Reader, n: int, listed: Iterable[Entry]) -> Sequence[Entry]:
    reader.require_rereadable("finding the frequent words means reading it twice")
    log.info("counting the text's words")
    counts = count_lemmas(reader.paragraphs_for(model.stream), model.stream.language)
    words = frequent_words(counts, n, LEAST_OCCURRENCES, model.stream.language)
    if not words and not listed:
        raise InputError(f"no content word occurs {LEAST_OCCURRENCES} times; give more text, or name some with --words")
    return entries_for(words, model)


def describe_too_rare(counts: dict[str, int]) -> str:
    words = ", ".join(f"{word} ({n})" for word, n in counts.items())
    return f"too rare, with under {LEAST_OCCURRENCES} different occurrences: {words}"
