"""The shares of a word's senses, and how they shift, with intervals.

A share has Wilson's 95% interval. The occurrences in one document are not independent, so they count as fewer, after
Korn and Graubard (1998): the variance comes from the differences between documents, with Student's t for their
number. They never count as fewer than if every document kept to one sense.

The shift between two sides is the sum of the gains of the senses that grew: the total variation distance. Each
sense's difference has Newcombe's interval, and a sense is `gained` or `lost` if that leaves out 0. The intervals are
widened to hold for all the senses at once, and they bound the shift. So its interval errs on the wide side.

With more than two groups, every point in time is tried as the line between the sides. If the groups have no order,
each is tried against the rest. The shift with the highest lower bound is given, and its interval is widened for the
number that were tried. The intervals of single steps are not widened, and none is corrected for the number of words.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.05  # of the test, and of the intervals

Sides = tuple[list[str], list[str]]  # the groups before, and those after


class Tally(NamedTuple):
    """All that the intervals need to know of some documents, however many they are."""

    n_documents: int
    counts: np.ndarray  # [K] of each sense
    products: np.ndarray  # [K, K] the sum, over the documents, of the outer product of their own counts

    @classmethod
    def of_documents(cls, counts: np.ndarray) -> Tally:
        """From the counts [documents, K]."""
        return cls(int(counts.any(1).sum()), counts.sum(0), counts.T @ counts)

    @classmethod
    def joined(cls, tallies: Iterable[Tally]) -> Tally:
        return cls._make(map(sum, zip(*tallies, strict=True)))

    def of_first(self, k: int) -> Tally:
        """Without the later senses, which must have no occurrences."""
        return Tally(self.n_documents, self.counts[:k], self.products[:k, :k])

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def shares(self) -> np.ndarray:
        return self.counts / max(1, self.size)


@dataclass(frozen=True)
class Shift:
    """How the senses' shares differ between some groups and others."""

    before: list[str]
    after: list[str]
    size: float  # the share of the occurrences that would have to change their sense, to make the two sides equal
    interval: list[float]
    shares_before: list[float]
    shares_after: list[float]
    gained: list[int]  # the senses whose share has surely risen, by their numbers
    lost: list[int]

    @property
    def strength(self) -> tuple[float, float]:
        """What is sure counts first, or the smallest groups would always seem to shift most."""
        return self.interval[0], self.size


class Shares:
    """Of one word."""

    def __init__(self, tallies: Mapping[str, Tally], compared: Iterable[str], numbers: Sequence[int]) -> None:
        """`compared` has the groups that take part in shifts, in their order. `numbers` has those of the senses."""
        self._numbers = np.array(numbers)
        self._tallies = tallies
        self._clustering = _clustering(tallies.values())
        self.groups = [group for group in compared if tallies[group].size]

    def intervals(self, group: str) -> np.ndarray:
        """[K, 2]"""
        return self._intervals(self._tallies[group], LEVEL)

    def steps(self) -> list[Shift]:
        """From each group that has the word to the next."""
        return [self._shift(([before], [after]), LEVEL) for before, after in pairwise(self.groups)]

    def largest_shift(self, is_ordered: bool) -> Shift | None:
        """Between all the groups before a point and all after it; or with no order, between one and the others."""
        groups = self.groups
        if is_ordered or len(groups) <= 2:
            candidates = [(groups[:cut], groups[cut:]) for cut in range(1, len(groups))]
        else:
            candidates = [([other for other in groups if other != group], [group]) for group in groups]
        # The intervals hold for all of them at once, and so for the one that is chosen.
        shifts = (self._shift(sides, LEVEL / len(candidates)) for sides in candidates)
        return max(shifts, key=lambda shift: shift.strength, default=None)

    def _shift(self, sides: Sides, level: float) -> Shift:
        """Each sense's difference has Newcombe's interval. They hold together, and bound the sum of the gains."""
        before, after = (self._joined(groups) for groups in sides)
        differences = after.shares - before.shares
        n_in_use = int(np.count_nonzero(before.counts + after.counts))
        level /= n_in_use if n_in_use > 2 else 1  # of two senses, one gains what the other loses
        of_before, of_after = (self._intervals(side, level).T for side in (before, after))
        below_before, above_before = np.abs(of_before - before.shares)
        below_after, above_after = np.abs(of_after - after.shares)
        lows = differences - np.hypot(below_after, above_before)
        highs = differences + np.hypot(above_after, below_before)
        least = max(_sum_of_gains(lows), _sum_of_gains(-highs))
        surely_shared = float(np.minimum(of_before[0], of_after[0]).sum())
        most = min(_sum_of_gains(highs), _sum_of_gains(-lows), 1 - surely_shared) if len(differences) > 1 else 0.0
        return Shift(
            *sides,
            size=_sum_of_gains(differences),
            interval=[least, most],
            shares_before=before.shares.tolist(),
            shares_after=after.shares.tolist(),
            gained=self._numbers[lows > 0].tolist(),
            lost=self._numbers[highs < 0].tolist(),
        )

    def _joined(self, groups: Sequence[str]) -> Tally:
        return Tally.joined(self._tallies[group] for group in groups)

    def _intervals(self, tally: Tally, level: float) -> np.ndarray:
        """Wilson's."""
        if not tally.size:
            return np.tile([0.0, 1.0], (len(tally.counts), 1))
        shares = tally.shares
        z2 = NormalDist().inv_cdf(level / 2) ** 2 / _effective_sizes(tally, self._clustering)
        centre = shares + z2 / 2
        half = np.sqrt(z2 * shares * (1 - shares) + z2**2 / 4)
        return (np.stack([centre - half, centre + half], 1) / (1 + z2[:, None])).clip(0, 1)


def _effective_sizes(tally: Tally, clustering: float) -> np.ndarray:
    """[K]: how many independent occurrences would tell as much about each share, after Korn and Graubard (1998)."""
    n = tally.size
    shares = tally.shares
    squared_sizes = float(tally.products.sum())
    at_worst = n**2 / squared_sizes  # if each document keeps to one sense
    if tally.n_documents < 2:
        return np.full(len(shares), at_worst)
    # The variance that drawing whole documents again would give.
    squared_residuals = tally.products.diagonal() - 2 * shares * tally.products.sum(1) + shares**2 * squared_sizes
    variances = squared_residuals * tally.n_documents / (tally.n_documents - 1)
    own_excess = variances / np.maximum(n * shares * (1 - shares), 1e-12)
    # A few documents can agree by luck, so the word's habit in all the groups sets a floor.
    excess = np.maximum(own_excess, 1 + (squared_sizes / n - 1) * clustering)
    caution = (NormalDist().inv_cdf(LEVEL / 2) / stdtrit(max(at_worst - 1, 0.1), LEVEL / 2)) ** 2
    return np.maximum(at_worst, caution * n / excess)


def _clustering(tallies: Iterable[Tally]) -> float:
    """From 0, if two occurrences in one document differ in sense as often as two in different ones, to 1 if never."""
    observed = expected = 0.0
    for tally in tallies:
        if tally.n_documents > 1:
            squared_sizes = float(tally.products.sum())
            agreeing = float(tally.products.trace())
            agreement_across = (float(tally.counts @ tally.counts) - agreeing) / (tally.size**2 - squared_sizes)
            observed += squared_sizes - agreeing
            expected += (squared_sizes - tally.size) * (1 - agreement_across)
    return max(0.0, 1 - observed / expected) if expected else 1.0


def _sum_of_gains(differences: np.ndarray) -> float:
    return float(differences.clip(min=0).sum())
