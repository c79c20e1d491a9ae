"""One word's senses at two levels, from the meaning vectors of its occurrences."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.inference.likeness import Likeness
from polylm_torch.model.centres import Centres

LEAST_SHARE = 0.02  # of a word's occurrences, for a cluster to be a sense
LEAST_SIZE = 2
_SHARPNESS = 4.0  # of the probabilities. With more they predict SemCor's senses hardly better, and are never unsure.

_FIRST_CLUSTERS = 8  # more would be too small to measure their likeness
_ROUNDS = 3  # of moving each occurrence to its nearest centre
_LEAST_SPREAD = 0.01  # for occurrences that are nearly the same text


class Clusters(NamedTuple):
    """Coarse senses are numbered by their size. Fine ones are in that order, and then by their own size."""

    members: Tensor  # [N, k]: 1 where an occurrence is in a fine sense
    groups: list[int]  # for each fine sense, its coarse one, from 0

    @classmethod
    def of(cls, fine: Tensor, coarse: Tensor) -> Clusters:
        """From the members at each level, with the largest cluster first."""
        groups = (fine.T @ coarse).argmax(1)
        order = groups.argsort(stable=True)
        return cls(fine[:, order], groups[order].tolist())

    @property
    def coarse_members(self) -> Tensor:
        return self.members @ F.one_hot(torch.tensor(self.groups)).float()


def cluster(meanings: Tensor, likeness: Likeness, most: int) -> Clusters:
    """As many senses as there seem to be, up to `most`."""
    members = _first_clusters(meanings, _FIRST_CLUSTERS, fewest=1)
    fine = _merged(meanings, members, likeness.fine, most)
    return Clusters.of(fine, _merged(meanings, fine, likeness.coarse, most))


def cluster_into(meanings: Tensor, n: int) -> Clusters:
    """Exactly n senses at both levels, if that many occurrences differ."""
    members = _first_clusters(meanings, max(n, _FIRST_CLUSTERS), fewest=n)
    members = _merged(meanings, members, torch.inf, n)
    return Clusters(members, list(range(members.shape[1])))


def centres_of(meanings: Tensor, members: Tensor, likeness: Likeness) -> Centres:
    """Of clusters, with no taught examples."""
    sizes = members.sum(0)
    means = members.T @ meanings / sizes[:, None]
    spread = 1 - sizes @ means.norm(dim=1) / sizes.sum()
    return centres_at(means, sizes, max(float(spread), _LEAST_SPREAD), likeness)


def centres_at(means: Tensor, sizes: Tensor, spread: float, likeness: Likeness) -> Centres:
    """`spread` is the mean cosine distance of occurrences from their centre."""
    stretch = _SHARPNESS / spread / means.norm(dim=1)
    weights = (means * stretch[:, None]).half()
    return Centres(weights, likeness.reach(means, sizes) * stretch, weights[:0], torch.empty(0, dtype=torch.long))


def one_hot(labels: Tensor) -> Tensor:
    """[N, k], with the largest cluster first."""
    _, numbers, sizes = labels.unique(return_inverse=True, return_counts=True)
    return F.one_hot(numbers).float()[:, sizes.argsort(descending=True, stable=True)]


def with_likest_joined(members: Tensor, likeness: Tensor) -> Tensor:
    """One cluster fewer. `likeness` is [k, k], and its diagonal must not be the highest."""
    kept, joining = divmod(int(likeness.argmax()), len(likeness))
    return one_hot(members.argmax(1).masked_fill(members[:, joining] > 0, kept))


def n_large_enough(members: Tensor) -> int:
    return int((members.sum(0) >= max(LEAST_SIZE, LEAST_SHARE * len(members))).sum())


def _first_clusters(meanings: Tensor, n: int, fewest: int) -> Tensor:
    """By Ward's method, and then by k-means, in which those that are too small are absorbed."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and most commands never cluster

    if len(meanings) < 2:
        return torch.ones(len(meanings), 1)
    members = one_hot(torch.from_numpy(fcluster(linkage(meanings.numpy(), "ward"), n, "maxclust")))
    for _ in range(_ROUNDS):
        kept = members[:, : max(fewest, n_large_enough(members))]
        moved = one_hot((meanings @ F.normalize(kept.T @ meanings).T).argmax(1))
        if moved.shape[1] < fewest:
            break
        members = moved
    return members


def _merged(meanings: Tensor, members: Tensor, least: float, most: int) -> Tensor:
    """The most alike are joined, until at most `most` are left and no two have the likeness `least`."""
    while members.shape[1] > 1:
        likeness = _likeness_of_centres(meanings, members).fill_diagonal_(-torch.inf)
        if likeness.max() < least and members.shape[1] <= most:
            break
        members = with_likest_joined(members, likeness)
    return members


def _likeness_of_centres(meanings: Tensor, members: Tensor) -> Tensor:
    """[k, k]: the cosines that the centres would have with endless occurrences.

    Noise lengthens a small cluster's mean, and so would set it apart. A mean over pairs of different occurrences has no
    such bias, which lets one threshold serve every sample size.
    """
    sizes = members.sum(0)
    sums = members.T @ meanings
    products = sums @ sums.T
    between = products / torch.outer(sizes, sizes)
    n_pairs = sizes * (sizes - 1)
    within = torch.where(n_pairs > 0, (products.diagonal() - sizes) / n_pairs, between.mean())
    lengths = within.clamp(min=1e-6).sqrt()
    return between / torch.outer(lengths, lengths)
