"""Which words of a text are to get senses, and from how many occurrences."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.sampling import count_lemmas, frequent_words
from polylm_torch.errors import InputError
from polylm_torch.induction.from_text import LEAST_OCCURRENCES, Induced, as_entry, induce
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

N_FREQUENT = 500  # words, if none are listed
PER_WORD, PER_FREQUENT_WORD, MOST_PER_WORD = 400, 200, 4000


@dataclass(frozen=True)
class Choice:
    listed: Sequence[str] = ()
    frequent: int | None = None
    per_word: int = PER_WORD
    per_frequent_word: int = PER_FREQUENT_WORD

    def __post_init__(self) -> None:
        for n in self.per_word, self.per_frequent_word:
            if not LEAST_OCCURRENCES <= n <= MOST_PER_WORD:
                raise InputError(f"a word's sample is from {LEAST_OCCURRENCES} to {MOST_PER_WORD:,}, not {n}")

    def induce(self, model: SenseModel, reader: Reader, scratch: Path, seed: int) -> Induced:
        wanted = self._wanted(model, reader)
        log.info("looking for the words in the text (%d)", len(wanted))
        induced = induce(model, wanted, paragraphs_for(model, reader), scratch, seed=seed)
        if not induced.used:
            raise InputError(
                f"no word got senses. Give more text, and check --language. These are {describe_too_rare(induced)}"
            )
        return induced

    def _wanted(self, model: SenseModel, reader: Reader) -> dict[str, int]:
        wanted = {as_entry(model, word): self.per_word for word in self.listed}
        if self.frequent or not wanted:
            reader.require_rereadable("finding the frequent words means reading it twice")
            log.info("counting the text's words")
            counts = count_lemmas(paragraphs_for(model, reader), model.stream.language)
            frequent = frequent_words(counts, self.frequent or N_FREQUENT, LEAST_OCCURRENCES, model.stream.language)
            wanted = {as_entry(model, word): self.per_frequent_word for word in frequent} | wanted
        if not wanted:
            raise InputError(
                f"no content word occurs {LEAST_OCCURRENCES} times; give more text, or name some with --words"
            )
        return wanted


def describe_too_rare(induced: Induced) -> str:
    words = ", ".join(f"{word} ({n})" for word, n in induced.too_rare.items())
    return f"too rare, with under {LEAST_OCCURRENCES} different occurrences: {words}"


def paragraphs_for(model: SenseModel, reader: Reader) -> Iterator[str]:
    """An English model gets no other language, unless the user has named one."""
    must_be_english = model.stream.language == "en" and not reader.language
    return replace(reader, language=model.stream.language).paragraphs(must_be_english)
