"""Senses from contexts: cluster a word's contextual vectors, and turn the clusters into embeddings.

Giving a vector r to the nearest centre c is a linear rule: the largest c . r - |c|^2 / 2 wins. So is
the model's choice of a sense, by E[sense] . r + b[sense]. Shifting copies of a word's embedding and
bias by those terms makes its senses choose as the clusters do.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

CONTEXTS_A_WORD = 300
SHARPNESS = 20.0  # of the choice between senses, in units of the contexts' total variance
_RESTARTS, _ITERATIONS = 3, 15


class Clusters(NamedTuple):
    """The largest first."""

    centres: Tensor  # [k, D]
    shares: Tensor  # [k]
    embedding_shifts: Tensor  # [k, D]
    bias_shifts: Tensor  # [k]


def find_clusters(contexts: Tensor, most: int) -> Clusters:
    """Up to `most` clusters of contexts [N, D], with shifts that keep the word about as likely as it was."""
    mean = contexts.mean(0)
    points = contexts - mean
    members = F.one_hot(k_means(points, most).unique(return_inverse=True)[1]).float()
    members = members[:, members.sum(0).argsort(descending=True, stable=True)]
    shares, centres = members.mean(0), members.T @ points / members.sum(0)[:, None]
    shifts = centres * SHARPNESS / points.square().sum(1).mean().clamp(min=1e-6)
    biases = shares.log() - (shifts * centres).sum(1) / 2
    biases -= (points @ shifts.T + biases).logsumexp(1).mean()
    return Clusters(centres + mean, shares, shifts, biases - shifts @ mean)


def k_means(points: Tensor, k: int) -> Tensor:
    """Each point's cluster, in the best of a few runs from seeded starts. Some clusters may end empty."""
    generator, k = torch.Generator().manual_seed(0), min(k, len(points))
    starts = torch.stack([torch.randperm(len(points), generator=generator)[:k] for _ in range(_RESTARTS)])
    centres = points[starts]
    for _ in range(_ITERATIONS):
        closeness, labels = (points @ centres.mT - centres.square().sum(2)[:, None] / 2).max(2)
        members = F.one_hot(labels, k).float()
        centres = members.mT @ points / members.sum(1)[..., None].clamp(min=1)
    return labels[closeness.sum(1).argmax()]
