"""Senses from contexts: cluster a word's contextual vectors, and turn the clusters into embeddings.

Giving a vector r to the nearest centre c is a linear rule: the largest c . r - |c|^2 / 2 wins. So is
the model's choice of a sense, by E[sense] . r + b[sense]. Shifting copies of a word's embedding and
bias by those terms makes its senses choose as the clusters do.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.training.contexts import Contexts

CONTEXTS_A_WORD = 300
SHARPNESS = 20.0  # of the choice between senses, in units of the contexts' total variance
MOST_SPREAD = 2.0  # in nats: how far a shift may move a sense's score across all words' contexts
SAME_PASSAGE = 40, 2000  # tokens apart: not in each other's window, but probably in one document
PLAIN_WEIGHT = 0.05  # of the ordinary distance, which is all that a shuffled corpus leaves
_RESTARTS, _ITERATIONS = 3, 15


class Clusters(NamedTuple):
    """The largest first."""

    centres: Tensor  # [k, D]
    shares: Tensor  # [k]
    embedding_shifts: Tensor  # [k, D]
    bias_shifts: Tensor  # [k]


class Splitter:
    """Clusters one word's contexts at a time, by a distance learned from those of all the words.

    Most of a contextual vector is syntax. A word tends to keep its sense within a passage while its
    syntax changes, so directions count as far as two occurrences in one passage agree on them.
    """

    def __init__(self, samples: Collection[Contexts]) -> None:
        D = next(iter(samples)).vectors.shape[1]
        within, in_passage, n_pairs = torch.zeros(D, D), torch.zeros(D, D), 0
        for vectors, places in samples:
            centred = vectors.float() - vectors.float().mean(0)
            steps = centred.diff(dim=0)[(places.diff() > SAME_PASSAGE[0]) & (places.diff() < SAME_PASSAGE[1])]
            within += centred.T @ centred
            in_passage += steps.T @ steps / 2
            n_pairs += len(steps)
        within = within / sum(len(places) for _, places in samples) + 1e-6 * torch.eye(D)
        means = torch.stack([vectors.float().mean(0) for vectors, _ in samples])
        self._overall = within + means.T.cov(correction=0)

        variances, axes = torch.linalg.eigh(within.double())
        whiten = (axes / (variances + 0.01 * variances.mean()).sqrt()).float()
        agreement, directions = torch.linalg.eigh(whiten.T @ (within - in_passage / max(1, n_pairs)) @ whiten)
        by_chance = 2 * math.sqrt(D / max(1, n_pairs))
        topical = whiten @ directions * (agreement - by_chance).clamp(min=0)
        metric = topical @ topical.T + PLAIN_WEIGHT**2 * torch.eye(D) / variances.mean()
        self._projection = torch.linalg.cholesky(metric.double()).float()

    def clusters(self, vectors: Tensor, most: int) -> Clusters:
        """Up to `most` clusters of vectors [N, D], with shifts that keep the word about as likely as it was."""
        mean = vectors.mean(0)
        points = (vectors - mean) @ self._projection
        members = F.one_hot(cluster(points, most).unique(return_inverse=True)[1]).float()
        members = members[:, members.sum(0).argsort(descending=True, stable=True)]
        shares, averaging = members.mean(0), members.T / members.sum(0)[:, None]
        centres = averaging @ points

        sharpness = SHARPNESS / points.square().sum(1).mean().clamp(min=1e-6)
        shifts = sharpness * centres @ self._projection.T
        biases = shares.log() - sharpness * centres.square().sum(1) / 2
        # A sense with a large shift would also win slots that belong to other words. Scaling changes no choice.
        scale = (MOST_SPREAD / (shares @ (shifts @ self._overall * shifts).sum(1)).sqrt()).clamp(max=1)
        shifts, biases = scale * shifts, scale * (biases - shifts @ mean)
        biases -= (vectors @ shifts.T + biases).logsumexp(1).mean()
        return Clusters(averaging @ vectors, shares, shifts, biases)


def cluster(points: Tensor, k: int) -> Tensor:
    """Each point's cluster, in the best of a few runs from seeded starts. Some clusters may end empty."""
    generator, k = torch.Generator().manual_seed(0), min(k, len(points))
    starts = torch.stack([torch.randperm(len(points), generator=generator)[:k] for _ in range(_RESTARTS)])
    centres = points[starts]
    for _ in range(_ITERATIONS):
        closeness, labels = (points @ centres.mT - centres.square().sum(2)[:, None] / 2).max(2)
        members = F.one_hot(labels, k).float()
        centres = members.mT @ points / members.sum(1)[..., None].clamp(min=1)
    return labels[closeness.sum(1).argmax()]
