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
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor

from polylm_torch.induction.contexts import Contexts

CONTEXTS_A_WORD = 500
SHARPNESS = 10.0  # of the choice between senses, in units of the contexts' total variance
MOST_SPREAD = 2.0  # in nats: how far a shift may move a sense's score across all words' contexts
SAME_PASSAGE = 40, 2000  # tokens apart: not in each other's window, but probably in one document
PLAIN_WEIGHT = 0.05  # of the ordinary distance, which is all that a shuffled corpus leaves
MERGE_BELOW = 0.94  # the mean cosine distance under which two clusters are one sense
LEAST_SHARE = 0.02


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

    def clusters(self, vectors: Tensor, most: int, merge: bool = True) -> Clusters:
        """Up to `most` clusters of vectors [N, D], with shifts that keep the word about as likely as it was."""
        mean = vectors.mean(0)
        points = (vectors - mean) @ self._projection
        members = F.one_hot(cluster(points, most, MERGE_BELOW if merge else 0)).float()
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


def cluster(points: Tensor, most: int, merge_below: float) -> Tensor:
    """Each point's cluster, by average linkage on cosines, which gives the uneven sizes that real senses have."""
    if len(points) < 2:
        return torch.zeros(len(points), dtype=torch.long)
    directions = F.normalize(points)
    tree = linkage(squareform((1 - directions @ directions.T).clamp(min=0).numpy(), checks=False), "average")
    cuts = fcluster(tree, most, "maxclust"), fcluster(tree, merge_below, "distance")
    members = F.one_hot(torch.from_numpy(min(cuts, key=max)).long() - 1).float()
    # The points of a cluster too small to be a sense join the nearest one that is not.
    members = members[:, members.mean(0) >= min(LEAST_SHARE, 1 / most)]
    nearest = torch.cdist(points, members.T @ points / members.sum(0)[:, None]).argmin(1)
    return torch.where(members.any(1), members.argmax(1), nearest)
