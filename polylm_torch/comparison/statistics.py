"""How far a word's groups differ, and whether chance could have done that. docs/usage.md explains the figures.

A text keeps to its topic, so neighbouring occurrences are not independent. The unit here is therefore a
stretch of a group's text, and never the single occurrence.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

LEVEL = 0.05  # of the test, and of the intervals
N_PERMUTATIONS = 999

_STRETCHES_A_GROUP = 20
_STRETCHES_IN_ALL = 400


class Change(NamedTuple):
    between: float  # the mean cosine distance of two occurrences from different groups
    within: float  # and from the same group
    p: float


def n_stretches(n_groups: int) -> int:
    return max(2, min(_STRETCHES_A_GROUP, _STRETCHES_IN_ALL // n_groups))


def change(meanings: np.ndarray, groups: np.ndarray, stretches: np.ndarray, seed: int) -> Change | None:
    """`meanings` are rows of length 1. Each pair of groups counts alike. It is None unless there are two groups."""
    members = _one_hot(groups)
    sizes = members.sum(0)
    if len(sizes) < 2:
        return None
    cosines = meanings @ meanings.T
    totals = members.T @ cosines @ members
    means = totals / np.outer(sizes, sizes)
    between = means[np.triu_indices(len(sizes), 1)].mean()
    n_pairs = sizes * (sizes - 1)
    has_pairs = n_pairs > 0
    within = between
    if has_pairs.any():
        of_pairs = totals.diagonal() - sizes  # without each vector's cosine of 1 with itself
        within = np.mean(of_pairs[has_pairs] / n_pairs[has_pairs])
    return Change(float(1 - between), float(1 - within), _p_value(cosines, groups, stretches, seed))


def _p_value(cosines: np.ndarray, groups: np.ndarray, stretches: np.ndarray, seed: int) -> float:
    """The stretches are dealt out to the groups at random. A group with a single one cannot be judged."""
    units, unit_of = np.unique(np.stack([groups, stretches], 1), axis=0, return_inverse=True)
    is_judged = np.bincount(units[:, 0])[units[:, 0]] > 1
    labels = units[is_judged, 0]
    if len(set(labels)) < 2:
        return 1.0
    averaging = _one_hot(unit_of.ravel())[:, is_judged]
    averaging /= averaging.sum(0)
    products = averaging.T @ cosines @ averaging
    members = _one_hot(labels)
    rng = np.random.default_rng(seed)
    observed = _separation(products, members)
    as_large = 0
    for _ in range(N_PERMUTATIONS):
        shuffled = _separation(products, rng.permutation(members))
        as_large += shuffled >= observed * (1 - 1e-6)
    return (1 + as_large) / (1 + N_PERMUTATIONS)


def _separation(products: np.ndarray, members: np.ndarray) -> float:
    """The spread of the groups' mean vectors, over their sampling variance. That makes unequal groups comparable."""
    sizes = members.sum(0)
    of_means = members.T @ products @ members / np.outer(sizes, sizes)
    variances = (products.diagonal() @ members / sizes - of_means.diagonal()) / (sizes - 1)
    return float(max(0, of_means.diagonal().mean() - of_means.mean()) / (variances.mean() + 1e-9))


def share_intervals(counts: np.ndarray) -> np.ndarray:
    """[K, 2]: Wilson's intervals for the shares of senses, from counts [stretches, K].

    Where the stretches disagree more than chance allows, the occurrences count as that many times fewer.
    """
    counts = counts[counts.sum(1) > 0]
    sizes = counts.sum(1, keepdims=True)
    n = counts.sum()
    if not n:
        return np.tile([0.0, 1.0], (counts.shape[1], 1))
    shares = counts.sum(0) / n
    residuals = counts - sizes * shares
    variance = (residuals**2).sum(0) * len(counts) / max(1, len(counts) - 1)
    by_chance = np.maximum(n * shares * (1 - shares), 1e-12)
    effective = n / np.maximum(1, variance / by_chance)
    z2 = NormalDist().inv_cdf(LEVEL / 2) ** 2 / effective
    centre = shares + z2 / 2
    half = np.sqrt(z2 * shares * (1 - shares) + z2**2 / 4)
    return (np.stack([centre - half, centre + half], 1) / (1 + z2[:, None])).clip(0, 1)


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(np.float64)
