"""The centres of one word's taught senses, from the meaning vectors of its occurrences."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.induction.clustering import centres_at
from polylm_torch.inference.likeness import Likeness
from polylm_torch.model.centres import NO_SENSE, Centres

_FIRM_WEIGHT = 10  # against the 1 of a row that was left
_ROUNDS = 5
_HALF_TRUSTED = 3  # occurrences with no firm label, which then count half as much as the sense's rows do


class Evidence(NamedTuple):
    meanings: Tensor  # [N, M]
    senses: Tensor  # [N] from 1, or NO_SENSE. Each has a row.
    is_firm: Tensor  # [N] An occurrence that has NO_SENSE and is not firm has no label.


class Fitted(NamedTuple):
    centres: Centres
    members: Tensor  # [N, k]: 1 where an occurrence has a sense


def fit(evidence: Evidence, likeness: Likeness) -> Fitted:
    """Each sense is anchored at its rows, and drawn towards the occurrences that it then wins.

    A row that was left goes over only to a sense that has firm rows, so that merely naming a draft changes it little.
    """
    meanings, senses, is_firm = evidence
    given = F.one_hot(senses)[:, 1:].float()
    weights = given * torch.where(is_firm, _FIRM_WEIGHT, 1)[:, None]
    anchors = weights.T @ meanings / weights.sum(0)[:, None]
    n_firm = given[is_firm].sum(0)
    free = meanings[~is_firm]
    may_have = (given[~is_firm] > 0) | (n_firm > 0) | (senses[~is_firm] == NO_SENSE)[:, None]
    spread = 1 - math.sqrt(likeness.same_sense)  # a few examples cannot show their own

    centres = centres_at(anchors, given.sum(0), spread, likeness)
    shares = torch.ones(len(anchors))
    won = given[~is_firm]
    for _ in range(_ROUNDS if len(free) else 0):
        probabilities, is_far = centres.probabilities(free, shares)
        won = F.normalize(probabilities * may_have, p=1) * ~is_far[:, None]
        n_won = won.sum(0)[:, None]
        means = (anchors * (n_won + _HALF_TRUSTED) + won.T @ free) / (2 * n_won + _HALF_TRUSTED)
        shares = (n_firm + won.sum(0)).clamp(min=1)
        centres = centres_at(means, shares, spread, likeness)

    members = given.clone()
    members[~is_firm] = F.one_hot(won.argmax(1), len(anchors)) * won.any(1, keepdim=True).float()
    is_emptied = ~members.any(0)
    returning = given[:, is_emptied].any(1)
    members[returning] = given[returning]
    return Fitted(centres._replace(examples=meanings[is_firm].half(), example_senses=senses[is_firm]), members)
