"""The centres of one word's taught senses, from the meaning vectors of its occurrences.

Each sense is the mean of its rows' meaning vectors. Where there are other occurrences, five rounds then draw it
halfway towards those that it wins. An occurrence whose cosine with a corrected row is 0.97 or more is taken for that
row. The senses get embeddings as induced ones do, and keep their names in training.
"""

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
_FEW = 10  # rows of a sense
_FADED_BELOW = 0.25  # of its rows
# A few rows that are split off would otherwise win no others against a common sense's share. On SemCor this raises the
# F1 of a sense that is split off with four rows from 0.42 to 0.56, and more adds nothing.
_SHARPER_WHEN_CORRECTED = 3
_HALF_TRUSTED = 3  # occurrences with no firm label, which then count half as much as the sense's rows do


class Evidence(NamedTuple):
    meanings: Tensor  # [N, M]
    senses: Tensor  # [N] from 1, or NO_SENSE. Each has a row.
    is_firm: Tensor  # [N] An occurrence that has NO_SENSE and is not firm has no label.


class Fitted(NamedTuple):
    centres: Centres
    members: Tensor  # [N, k]: 1 where an occurrence has a sense
    is_example: Tensor  # [N] whether the centres know it by heart
    is_faded: Tensor  # [k] whether a sense that has no firm row has lost nearly all the others


def fit(evidence: Evidence, likeness: Likeness) -> Fitted:
    """Each sense is anchored at its rows, and drawn towards the occurrences that it then wins.

    A row that was left draws only its own sense, or one that has firm rows, so merely naming a draft changes it little.
    """
    meanings, senses, is_firm = evidence
    given = F.one_hot(senses)[:, 1:].float()
    weights = given * torch.where(is_firm, _FIRM_WEIGHT, 1)[:, None]
    anchors = weights.T @ meanings / weights.sum(0)[:, None]
    n_firm = given[is_firm].sum(0)
    free = meanings[~is_firm]
    may_have = (given[~is_firm] > 0) | (n_firm > 0) | (senses[~is_firm] == NO_SENSE)[:, None]
    spread = 1 - math.sqrt(likeness.same_sense)  # a few examples cannot show their own
    if is_firm.any() and given[~is_firm].any():
        spread /= _SHARPER_WHEN_CORRECTED

    centres = centres_at(anchors, given.sum(0), spread, likeness)
    shares = torch.ones(len(anchors))
    for _ in range(_ROUNDS if len(free) else 0):
        probabilities, is_far = centres.probabilities(free, shares)
        won = F.normalize(probabilities * may_have, p=1) * ~is_far[:, None]
        n_won = won.sum(0)[:, None]
        means = (anchors * (n_won + _HALF_TRUSTED) + won.T @ free) / (2 * n_won + _HALF_TRUSTED)
        shares = (n_firm + won.sum(0)).clamp(min=1)
        centres = centres_at(means, shares, spread, likeness)

    # A sense with few rows would lose them all to a common one, so they are known by heart too.
    is_example = is_firm | given[:, given.sum(0) <= _FEW].any(1)
    centres = centres._replace(examples=meanings[is_example].half(), example_senses=senses[is_example])
    probabilities, is_far = centres.probabilities(meanings, shares)
    members = F.one_hot(probabilities.argmax(1), len(anchors)) * ~is_far[:, None]
    members = torch.where(is_example[:, None], given, members)
    is_faded = members.sum(0) < _FADED_BELOW * given.sum(0)
    # Its embedding needs some occurrences.
    while (is_emptied := given[:, ~members.any(0)].any(1)).any():
        members[is_emptied] = given[is_emptied]
    return Fitted(centres, members, is_example, is_faded & (n_firm == 0))
