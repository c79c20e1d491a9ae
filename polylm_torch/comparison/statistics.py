"""How far a word's groups differ in meaning, and whether chance could have done that.

A text keeps to its topic, so the unit of the test is the document. No figure depends on the documents' order.

1. Up to 500 occurrences of the word are drawn from each group, and 4,000 in all.
2. Each document becomes the mean of its occurrences' meaning vectors, so a long one counts no more than a short one.
   The 16 directions in which the documents vary most are kept.
3. Brown and Forsythe's ratio says how far the groups' means lie apart, against the variance within each.
4. The documents are dealt out to the groups again, up to 9,999 times. `p` is how often the ratio is then as large.
   Dealing stops once that has happened 50 times.
5. `q` corrects `p` for the number of words, by Benjamini and Hochberg's rule.

A group takes part if 3 of its documents have the word. With under two such groups, or under 7 documents in them, the
word cannot be judged.

The change score is the mean cosine distance between two occurrences from different groups, with each pair of groups
counting alike. Where the vocabulary has the language's whole words, as wiki-bert's has, the cosine is one third that
of the meaning vectors and two thirds that of the bags of substitutes. Otherwise it is that of the meaning vectors.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

N_PERMUTATIONS = 9999  # so that one word among 500 can be significant
LEAST_DOCUMENTS = 3  # of a group, for it to take part in the test
LEAST_IN_ALL = 7  # fewer cannot be dealt in 20 ways, so p could not reach 0.05

_ENOUGH_AS_LARGE = 50  # dealings that differ as much as the real one, after which p is plainly not small
_DEALINGS_AT_ONCE = 250
_DIRECTIONS = 16


class Meanings(NamedTuple):
    """Of one word's occurrences in one group."""

    vectors: np.ndarray  # [N, M] of length 1
    documents: np.ndarray  # [N] the number of each one's document, from 0

    @property
    def n_documents(self) -> int:
        return int(self.documents.max()) + 1


def change(groups: Sequence[Meanings]) -> float:
    """The mean cosine distance of two occurrences from different groups. Each pair of groups counts alike."""
    means = [group.vectors.mean(0, dtype=np.float64) for group in groups]
    return 1 - fmean(first @ second for first, second in combinations(means, 2))


def within(groups: Sequence[Meanings]) -> float:
    """The same for two from one group."""
    cosines = []
    for vectors, _ in groups:
        n = len(vectors)
        if n > 1:
            total = vectors.sum(0, dtype=np.float64)
            cosines.append((total @ total - n) / (n * (n - 1)))  # without each vector's cosine of 1 with itself
    return 1 - fmean(cosines) if cosines else change(groups)


def judged_groups(groups: Mapping[str, Meanings]) -> list[str]:
    """Those with enough documents to take part in the test; or none, if together they are too few."""
    judged = [name for name, group in groups.items() if group.n_documents >= LEAST_DOCUMENTS]
    n_documents = sum(groups[name].n_documents for name in judged)
    return judged if len(judged) > 1 and n_documents >= LEAST_IN_ALL else []


def p_value(groups: Sequence[Meanings], seed: int) -> float:
    """How often the groups differ as much when their documents are dealt out again. It stops early where that is often.

    That is Besag and Clifford's (1991) rule.
    """
    by_group = sorted(map(_document_means, groups), key=lambda means: (len(means), float(means[:, 0].sum())))
    sizes = torch.tensor(list(map(len, by_group)))
    documents = _main_directions(torch.cat(by_group))
    as_they_are = torch.arange(len(documents))
    observed = _separation(documents, as_they_are[None], sizes)
    rng = np.random.default_rng(seed)
    n_dealt = n_as_large = 0
    while n_dealt < N_PERMUTATIONS and n_as_large < _ENOUGH_AS_LARGE:
        n = min(_DEALINGS_AT_ONCE, N_PERMUTATIONS - n_dealt)
        dealings = torch.from_numpy(rng.permuted(np.tile(as_they_are.numpy(), (n, 1)), axis=1))
        n_as_large += int((_separation(documents, dealings, sizes) >= observed * (1 - 1e-4)).sum())
        n_dealt += n
    return (1 + n_as_large) / (1 + n_dealt)


def false_discovery_rates(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's q for each."""
    # SciPy has this, but takes most of a second to import.
    largest_first = np.argsort(p_values)[::-1]
    ranks = np.arange(len(p_values), 0, -1)
    rates = np.empty(len(p_values))
    rates[largest_first] = np.minimum.accumulate(np.array(p_values)[largest_first] * (len(p_values) / ranks))
    return rates.tolist()


def _document_means(group: Meanings) -> Tensor:
    """In an order of their own, so that a seed deals them alike however they came."""
    numbers = torch.from_numpy(group.documents)
    sums = torch.zeros(group.n_documents, group.vectors.shape[1])
    sums.index_add_(0, numbers, torch.from_numpy(group.vectors))
    means = sums / numbers.bincount()[:, None]
    return means[means[:, 0].argsort()]


def _main_directions(documents: Tensor) -> Tensor:
    """The others hold mostly noise, and would make dealing slow. They are found without the groups, so p stays fair."""
    centred = documents - documents.mean(0)
    _, axes = torch.linalg.eigh((centred.T @ centred).double())
    return centred @ axes[:, -_DIRECTIONS:].float()


def _separation(documents: Tensor, dealings: Tensor, sizes: Tensor) -> Tensor:
    """For each dealing [B, N], Brown and Forsythe's ratio: the spread of the groups' means, over that of chance.

    Each group is measured by its own variance, since long documents vary less than short ones.
    """
    n_dealings, n = dealings.shape
    starts = (n * torch.arange(n_dealings)[:, None] + sizes.cumsum(0) - sizes).flatten()
    with_squares = torch.cat([documents, documents.square().sum(1, keepdim=True)], 1)
    sums = F.embedding_bag(dealings.flatten(), with_squares, starts, mode="sum").view(n_dealings, len(sizes), -1)
    between = sums[..., :-1].square().sum(2) / sizes
    variances = (sums[..., -1] - between).clamp(min=0) / (sizes - 1)
    # Less than this is rounding, as where all the documents have the same sentence.
    spread = between.sum(1).clamp(min=1e-6)
    return spread / (variances * (1 - sizes / n)).sum(1).clamp(min=1e-6)
