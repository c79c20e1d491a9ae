"""A few whole words that tell a reader which sense some occurrences have."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor

from polylm_torch.induction.substitutes import N_SUBSTITUTES, Substitutes
from polylm_torch.inference.senses import N_TYPICAL
from polylm_torch.occurrences.lemmas import likeliest_lemma
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.content_words import content_words
from polylm_torch.text.forms import is_known

_MULTILINGUAL_FROM = 100_000  # tokens
_LEAST_LETTERS = 4  # of a piece, since many shorter fragments happen to be in a dictionary
_MOST_SUBSTITUTES = 3  # beside collocates
_NAMED_FROM = 32  # occurrences of a sense, whose substitutes take most of the time of inducing
_REACH = 80  # characters on each side of a word, in which others are its collocates


class Example(NamedTuple):
    text: str
    start: int
    end: int

    @classmethod
    def of(cls, occurrence: Occurrence) -> Example:
        return cls(occurrence.paragraph.text, occurrence.start, occurrence.end)


class Namer:
    """Substitutes name a sense best. But outside English an encoder has few whole words, so collocates join them."""

    def __init__(self, model: SenseModel) -> None:
        self._model = model
        self._language = model.stream.language
        is_english_alone = self._language == "en" and len(model.vocabulary) < _MULTILINGUAL_FROM
        self.has_enough_words = is_english_alone or not model.stream.has_pieces

    def names(self, word: str, examples: Sequence[Example], r: Tensor, memberships: Tensor) -> list[list[str]]:
        """For each sense. `memberships` [senses, N] says which of the word's examples are its own."""
        substitutes = self._typical_substitutes(word, r, memberships)
        if self.has_enough_words:
            return substitutes
        collocates = [self._collocates(word, example) for example in examples]
        names = []
        for of_sense, is_member in zip(substitutes, memberships.tolist(), strict=True):
            both = [*of_sense[:_MOST_SUBSTITUTES], *_distinctive(collocates, is_member)]
            names.append(list(dict.fromkeys(both))[:N_TYPICAL])
        return names

    def _typical_substitutes(self, word: str, r: Tensor, memberships: Tensor) -> list[list[str]]:
        if not (self.has_enough_words or self._has_whole_substitutes(word)):
            return [[] for _ in memberships]
        # All the senses draw in one order, so a coarse one's sample lies within those of its fine ones.
        order = torch.randperm(len(r), generator=torch.Generator().manual_seed(0))
        shuffled = memberships[:, order]
        samples = shuffled & (shuffled.cumsum(1) <= _NAMED_FROM)
        is_needed = samples.any(0)
        bags = self.substitutes.bags(word, r[order[is_needed]])
        return [self.substitutes.typical(word, bags, x) if x.any() else [] for x in samples[:, is_needed]]

    def _has_whole_substitutes(self, word: str) -> bool:
        """What could stand in place of a first piece is another first piece."""
        return len(self._model.stream.tokens(f" {word}")) == 1 and len(self.substitutes) > N_SUBSTITUTES

    @cached_property
    def substitutes(self) -> Substitutes:
        if self.has_enough_words:
            return Substitutes(self._model)
        return Substitutes(self._model, lambda piece: len(piece) >= _LEAST_LETTERS and is_known(piece, self._language))

    def _collocates(self, word: str, example: Example) -> list[str]:
        text, start, end = example
        words = self._model.stream.split(text)
        near = [x.text for x in words if start - _REACH < x.end <= start or end <= x.start < end + _REACH]
        lemmas = (likeliest_lemma(form, self._language) for form in content_words(near, self._language))
        others = (lemma for lemma in content_words(lemmas, self._language) if lemma.lower() != word.lower())
        return list(dict.fromkeys(others))


def _distinctive(collocates: Sequence[list[str]], is_member: Sequence[bool]) -> list[str]:
    """Those that are common beside one sense, and less so beside the word as a whole."""
    beside_word = Counter(word for of_example in collocates for word in of_example)
    beside_sense = Counter(word for of_example in compress(collocates, is_member) for word in of_example)
    share = sum(is_member) / len(is_member)

    def merit(word: str) -> float:
        n = beside_sense[word]
        return n * math.log(1 + n / (share * beside_word[word])) * n / beside_word[word]

    repeated = [word for word, n in beside_sense.items() if n > 1]  # one meeting can be an accident
    return sorted(repeated or beside_sense, key=merit, reverse=True)[:N_TYPICAL]
