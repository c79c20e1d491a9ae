"""A greedy averaged perceptron that tags parts of speech (Honnibal 2013). Its features are those of its weights."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain

import numpy as np

_BEFORE, _AFTER = ("-START-", "-START2-"), ("-END-", "-END2-")  # stand for words past the ends, and the first for tags
# The features that a word gives to itself and to its neighbours, each with the word's place relative to the one tagged.
_PLACES = np.array([0, 0, 0, -1, -1, -2, 1, 1, 2])


class Perceptron:
    """A tag's score is a sum of weights. Those that do not depend on earlier tags are summed for all words at once."""

    def __init__(self, weights: dict[str, dict[str, float]], sure: dict[str, str], labels: set[str]) -> None:
        self._sure, self._labels = sure, sorted(labels, reverse=True)  # of equal scores, the later label wins
        self._rows = {feature: row for row, feature in enumerate(weights, 1)}  # row 0 is for unknown features
        self._table = np.zeros((len(weights) + 1, len(labels)), np.int32)
        columns = {label: column for column, label in enumerate(self._labels)}
        rows = np.repeat(np.arange(1, len(weights) + 1), list(map(len, weights.values())))
        places = np.fromiter(map(columns.__getitem__, chain.from_iterable(weights.values())), np.intp)
        values = np.fromiter(chain.from_iterable(row.values() for row in weights.values()), float)
        self._table[rows, places] = np.rint(1000 * values)  # they have three decimals
        self._features = lru_cache(maxsize=1 << 17)(self._features_of)
        self._after_tags = cache(self._scores_after)

    def tag(self, words: Sequence[str]) -> list[str]:
        tags = [*reversed(_BEFORE), *(self._sure.get(word, "") for word in words)]
        if open_places := [place for place, label in enumerate(tags) if not label]:
            forms, rows = zip(*map(self._features, (*_BEFORE, *words, *_AFTER)), strict=True)
            features = np.frombuffer(b"".join(rows), np.int32).reshape(-1, len(_PLACES))
            chosen = features[np.array(open_places)[:, None] + _PLACES, np.arange(len(_PLACES))]
            for place, scores in zip(open_places, self._table[chosen].sum(1, dtype=np.int32), strict=True):
                scores += self._after_tags(tags[place - 1], tags[place - 2])
                if row := self._rows.get(f"i-1 tag+i word {tags[place - 1]} {forms[place]}"):
                    scores += self._table[row]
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
