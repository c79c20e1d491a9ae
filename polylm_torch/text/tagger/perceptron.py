"""A greedy averaged perceptron that tags parts of speech (Honnibal 2013). Its features are those of its weights."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

_BEFORE = ("-START-", "-START2-")  # stand for the words and tags before a sentence
_AFTER = ("-END-", "-END2-")
# The features that a word gives to itself and to its neighbours, each with the word's place relative to the one tagged.
_PLACES = np.array([0, 0, 0, -1, -1, -2, 1, 1, 2])
# Chosen on the training and dev sets of UD English EWT: it finds two in three of the verbs that pass for nouns.
_HEAD_START = 12_000


class Weights(NamedTuple):
    tags: list[str]  # of two with equal scores, the earlier wins
    features: list[str]
    table: np.ndarray  # [1 + features, tags] in thousandths. Row 0 is for unknown features, and is all 0.
    sure: dict[str, str]  # the words that always have one tag


def read_weights() -> Weights:
    """The file holds lists of strings as lines of UTF-8, and of the table only the cells that are not 0."""
    with (files(__package__) / "weights.npz").open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))

    def strings(name: str) -> list[str]:
        return arrays[name].tobytes().decode().split("\n")

    tags = strings("tags")
    features = strings("features")
    table = np.zeros((1 + len(features), len(tags)), np.int32)
    table[1:].put(arrays["cells"], arrays["thousandths"])
    return Weights(tags, features, table, dict(zip(strings("sure_words"), strings("sure_tags"), strict=True)))


class Perceptron:
    """A tag's score is a sum of weights. Those that do not depend on earlier tags are summed for all words at once."""

    def __init__(self, weights: Weights) -> None:
        self._labels = weights.tags
        self._rows = {feature: row for row, feature in enumerate(weights.features, 1)}
        self._table = weights.table
        self._sure = weights.sure
        self._features = lru_cache(maxsize=1 << 17)(self._features_of)
        self._after_tags = cache(self._scores_after)

    def tag(self, words: Sequence[str], doubted: int | None = None) -> list[str]:
        tags = [*reversed(_BEFORE), *(self._sure.get(word, "") for word in words)]
        favourites = {}
        if doubted is not None and words[doubted] in self._sure:
            place = len(_BEFORE) + doubted
            favourites[place] = self._labels.index(tags[place])
            tags[place] = ""
        if open_places := [place for place, label in enumerate(tags) if not label]:
            forms, rows = zip(*map(self._features, (*_BEFORE, *words, *_AFTER)), strict=True)
            features = np.frombuffer(b"".join(rows), np.int32).reshape(-1, len(_PLACES))
            chosen = features[np.array(open_places)[:, None] + _PLACES, np.arange(len(_PLACES))]
            for place, scores in zip(open_places, self._table[chosen].sum(1, dtype=np.int32), strict=True):
                scores += self._after_tags(tags[place - 1], tags[place - 2])
                if row := self._rows.get(f"i-1 tag+i word {tags[place - 1]} {forms[place]}"):
                    scores += self._table[row]
                if place in favourites:
                    scores[favourites[place]] += _HEAD_START
                tags[place] = self._labels[scores.argmax()]
        return tags[len(_BEFORE) :]

    def _features_of(self, word: str) -> tuple[str, bytes]:
        """The word's form, and the rows of its features in the order of _PLACES."""
        form = word if word in _BEFORE + _AFTER else _form(word)
        names = [f"i suffix {word[-3:]}", f"i pref1 {word[:1]}", f"i word {form}"]
        names += f"i-1 word {form}", f"i-1 suffix {form[-3:]}", f"i-2 word {form}"
        names += f"i+1 word {form}", f"i+1 suffix {form[-3:]}", f"i+2 word {form}"
        return form, np.array([self._rows.get(name, 0) for name in names], np.int32).tobytes()

    def _scores_after(self, last: str, earlier: str) -> np.ndarray:
        names = "bias", f"i-1 tag {last}", f"i-2 tag {earlier}", f"i tag+i-2 tag {last} {earlier}"
        return self._table[[self._rows.get(name, 0) for name in names]].sum(0, dtype=np.int32)


def _form(word: str) -> str:
    if "-" in word and not word.startswith("-"):
        return "!HYPHEN"
    if word[:1].isdigit():
        return "!YEAR" if word.isdigit() and len(word) == 4 else "!DIGITS"
    return word.lower()
