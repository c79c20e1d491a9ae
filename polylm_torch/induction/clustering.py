"""One word's senses from its occurrences: cluster them, and make the clusters a linear rule on their vectors.

The model chooses a sense by E[sense] . r + b[sense], so shifting copies of the word's embedding and bias by the
terms of a linear rule makes its senses choose as the clusters do. The settings were chosen on SemCor.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_SHARE = 0.02  # of a word's occurrences, for a cluster to be a sense
LEAST_SIZE = 2
# By the mean cosine between two clusters' bags of substitutes:
SAME_SENSE = 0.22
ONE_MEANING = 0.14  # if merging at this leaves one cluster, the word has one sense
SHRINKAGE = 3.0  # of the covariance within clusters, in units of its mean variance
SOFTNESS = 0.25  # changes no choice. Larger shifts would win slots that belong to other words.


class Rule(NamedTuple):
    """The largest sense first. The shifts, weighted by the shares, sum to 0."""

    shares: Tensor  # [k]
    embedding_shifts: Tensor  # [k, D]
    bias_shifts: Tensor  # [k]


def cluster(vectors: Tensor, bags: Tensor, most: int, by_chance: float = 0, fewest: int = 1) -> Tensor:
    """[N, k]: 1 where an occurrence is in a cluster, with the largest cluster first. Bags agree by `by_chance` anyway.

    Average linkage gives the uneven sizes that real senses have. It also cuts off outliers first, so the tree is
    cut into more clusters than are kept. Merging stops at `fewest`.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and most commands never cluster
    from scipy.spatial.distance import squareform

    n = len(vectors)
    directions = F.normalize(vectors)
    if n < 2:
        return torch.ones(n, 1)
    agreement = bags @ bags.T
    similarity = (agreement + directions @ directions.T) / 2
    tree = linkage(squareform((1 - similarity).clamp(min=0).numpy(), checks=False), "average")
    members = _one_hot(torch.from_numpy(fcluster(tree, round(3.5 * n**0.25), "maxclust")))[:, :most]
    members = members[:, : max(1, int((members.sum(0) >= max(LEAST_SIZE, LEAST_SHARE * n)).sum()))]
    nearest = (similarity @ members / members.sum(0)).argmax(1)
    members = _one_hot(torch.where(members.any(1), members.argmax(1), nearest))
    agreement = (agreement - by_chance) / (1 - by_chance)
    coarse = _merged(members, agreement, ONE_MEANING, fewest)
    return coarse if coarse.shape[1] == 1 else _merged(members, agreement, SAME_SENSE, fewest)


def linear_rule(vectors: Tensor, members: Tensor) -> Rule:
    """Linear discriminant analysis."""
    shares = members.mean(0)
    mean = vectors.mean(0)
    D = vectors.shape[1]
    if len(shares) == 1:
        return Rule(shares, torch.zeros(1, D), torch.zeros(1))
    centres = members.T @ vectors / members.sum(0)[:, None] - mean
    residuals = vectors - mean - members @ centres
    within = residuals.T @ residuals / len(vectors)
    # The second term is for occurrences that are nearly the same text, and leave no variance.
    variance = within.diagonal().mean() + 1e-4 * centres.square().mean() + 1e-12
    shifts = torch.linalg.solve(within + SHRINKAGE * variance * torch.eye(D), centres.T).T
    biases = shares.log() - (shifts * (mean + centres / 2)).sum(1)
    return Rule(shares, SOFTNESS * shifts, SOFTNESS * biases)


def _merged(members: Tensor, agreement: Tensor, least: float, fewest: int) -> Tensor:
    while members.shape[1] > fewest:
        averaging = members / members.sum(0)
        between = (averaging.T @ agreement @ averaging).fill_diagonal_(-1)
        if between.max() < least:
            break
        kept, joining = divmod(int(between.argmax()), len(between))
        members = _one_hot(members.argmax(1).masked_fill(members[:, joining] > 0, kept))
    return members


def _one_hot(labels: Tensor) -> Tensor:
    _, numbers, sizes = labels.unique(return_inverse=True, return_counts=True)
    return F.one_hot(numbers).float()[:, sizes.argsort(descending=True, stable=True)]
