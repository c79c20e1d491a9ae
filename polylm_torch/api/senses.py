"""`polylm senses` and `polylm plot`: words' senses, and how a text uses them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path, as_words
from polylm_torch.api.opening import ModelLike, opened, opened_for_its_tables
from polylm_torch.api.outputs import guarding, require_picture, save_picture
from polylm_torch.comparison.rows import N_EXAMPLES, UsageRow
from polylm_torch.comparison.sources import Corpora
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import InputError, require_whole
from polylm_torch.occurrences.entries import entry_for
from polylm_torch.occurrences.occurrence import describe_forms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from polylm_torch.comparison.results import WordUsage
    from polylm_torch.inference.senses import Sense
    from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

MOST_PLOTTED_WORDS = 12
MOST_PLOTTED_NEIGHBOURS = 30
LARGEST_SAMPLE = 500


@dataclass(frozen=True)
class ListedSense:
    """A sense, and what a text shows of it."""

    sense: Sense
    count: int | None  # its occurrences in the text's sample; None with no text, or if the word is not in it
    examples: list[UsageRow]  # the most typical first
    sample_size: int = 0  # all the word's occurrences there. Some may have none of its senses.

    def figures(self) -> dict[str, object]:
        """What `--json` writes for it."""
        figures = {**asdict(self.sense), "vector": self.sense.vector.tolist()}
        if self.count is None:
            return figures
        return {**figures, "count": self.count, "examples": [row._asdict() for row in self.examples]}


def list_senses(
    model: ModelLike,
    words: Iterable[str],
    *,
    neighbours: int = 9,
    text: Texts | None = None,
    sample: int = 300,
    examples: int = 3,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    granularity: str | None = None,
) -> list[list[ListedSense]]:
    """`polylm senses`: words' senses, with their most typical sentences in a text. `model.senses` needs no text.

    Args:
        model: One that is loaded, or its name or path.
        words: Words or phrases of its vocabulary.
        neighbours: How many of the nearest other words to give for each sense.
        text: Paths of raw text, or the texts themselves.
        sample: The occurrences of each word to label there, up to 500.
        examples: How many to give of each sense, up to 12.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        For each word, its senses in order of number.

    Raises:
        InputError: If a word is unknown, or the text cannot be read or holds none of the words.
    """
    listed = as_words(words)
    require_whole("neighbours", neighbours)
    require_whole("examples", examples, 1, N_EXAMPLES)
    corpora = _corpora(text, sample, Reader([], text_format, text_field, language=language))
    loaded = opened(model, "fast") if corpora else opened_for_its_tables(model)
    loaded = loaded.in_language(language).at_granularity(granularity)

    from polylm_torch.inference.senses import senses_of

    by_word = senses_of(loaded, [sense_token(loaded, word) for word in listed], neighbours)
    usages = _usages(loaded, listed, corpora, sample) if corpora else {}
    results = []
    for word, senses in zip(listed, by_word, strict=True):
        if usage := usages.get(entry_for(word, loaded).name):
            in_text = zip(senses, usage.counts["text"], usage.senses, strict=False)  # "none of these" may follow
            results.append([ListedSense(x, n, found.examples[:examples], usage.n_labelled) for x, n, found in in_text])
        else:
            results.append([ListedSense(sense, None, []) for sense in senses])
    return results


def plot(
    model: ModelLike,
    words: Iterable[str],
    out: PathName | None = None,
    *,
    neighbours: int = 6,
    text: Texts | None = None,
    sample: int = 300,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    granularity: str | None = None,
) -> Figure:
    """`polylm plot`: draw words' senses among their substitutes, or their occurrences in a text. It needs matplotlib.

    Args:
        model: One that is loaded, or its name or path.
        words: Up to 12 words or phrases of its vocabulary.
        out: A .png, .svg or .pdf file to write.
        neighbours: How many words to draw around each sense, up to 30.
        text: Paths of raw text, or the texts themselves. The occurrences in it are drawn, in place of the substitutes.
        sample: The occurrences of each word to draw, up to 500.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        A figure with a panel for each word.

    Raises:
        InputError: If a word is unknown, or the text cannot be read or holds none of the words.
    """
    listed = as_words(words)
    if not listed:
        raise InputError("give at least one word to plot")
    if len(listed) > MOST_PLOTTED_WORDS:
        raise InputError(f"over {MOST_PLOTTED_WORDS} words would not be readable; plot fewer")
    require_whole("neighbours", neighbours, 1, MOST_PLOTTED_NEIGHBOURS)
    path = as_path(out, "out")
    require_picture("out", path)
    corpora = _corpora(text, sample, Reader([], text_format, text_field, language=language))

    from polylm_torch.analysis.plot import plot_occurrences, plot_senses

    with guarding([path]):
        loaded = opened(model, "fast").in_language(language).at_granularity(granularity)
        if corpora:
            figure = plot_occurrences(list(_usages(loaded, listed, corpora, sample).values()))
        else:
            figure = plot_senses(loaded, list(dict.fromkeys(sense_token(loaded, word) for word in listed)), neighbours)
        if path:
            save_picture(figure, path)
    return figure


def sense_token(model: SenseModel, word: str) -> int:
    """The id of the token whose senses a word has."""
    entry = entry_for(word, model)
    token = model.word_id(entry.word_in(model))
    if entry.borrows_senses:
        log.info("%r has no senses of its own, and gets those of %r", entry.name, entry.lender)
    return token


def _corpora(text: Texts | None, sample: int, options: Reader) -> Corpora | None:
    require_whole("sample", sample, 1, LARGEST_SAMPLE)
    return None if text is None else Corpora([options.reading(text, group="text")])


def _usages(model: SenseModel, words: Sequence[str], corpora: Corpora, sample: int) -> dict[str, WordUsage]:
    """With the senses that the model has."""
    from polylm_torch.comparison.study import Study

    comparison = Study(words, sample=sample, induce=False, keep_vectors=True).run(model, corpora).comparison
    for word, usage in comparison.words.items():
        log.info("%s: %s", word, describe_forms(usage.forms))
    if comparison.absent:
        log.warning("the text has no form of: %s", ", ".join(comparison.absent))
    return comparison.words
