"""One word's senses from r and its substitutes, for where the word is masked. The settings were chosen on SemCor.

A masked slot shows what fits there and not what the word means, so meaning vectors find worse senses from it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.induction.clustering import Clusters, n_large_enough, one_hot, with_likest_joined

# By the mean cosine between two clusters' bags of substitutes:
SAME_SENSE = 0.22
ONE_MEANING = 0.14  # a coarse sense. If merging at this leaves one cluster, the word has one fine sense too.


def divide(vectors: Tensor, bags: Tensor, most: int, by_chance: float = 0, fewest: int = 1) -> Tensor:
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
    members = one_hot(torch.from_numpy(fcluster(tree, round(3.5 * n**0.25), "maxclust")))[:, :most]
    members = members[:, : max(1, n_large_enough(members))]
    nearest = (similarity @ members / members.sum(0)).argmax(1)
    members = one_hot(torch.where(members.any(1), members.argmax(1), nearest))
    agreement = _beyond_chance(agreement, by_chance)
    coarse = _merged(members, agreement, ONE_MEANING, fewest)
    return coarse if coarse.shape[1] == 1 else _merged(members, agreement, SAME_SENSE, fewest)


def divide_at_both_levels(vectors: Tensor, bags: Tensor, most: int, by_chance: float) -> Clusters:
    fine = divide(vectors, bags, most, by_chance)
    agreement = _beyond_chance(bags @ bags.T, by_chance)
    return Clusters.of(fine, _merged(fine, agreement, ONE_MEANING, fewest=1))


def _beyond_chance(agreement: Tensor, by_chance: float) -> Tensor:
    return (agreement - by_chance) / (1 - by_chance)


def _merged(members: Tensor, agreement: Tensor, least: float, fewest: int) -> Tensor:
    while members.shape[1] > fewest:
        averaging = members / members.sum(0)
        between = (averaging.T @ agreement @ averaging).fill_diagonal_(-1)
        if between.max() < least:
            break
        members = with_likest_joined(members, between)
    return members
