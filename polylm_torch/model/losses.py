"""PolyLM's three losses."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from polylm_torch.model.polylm import Outputs

LOG_PROBABILITY_FLOOR = math.log(1e-30)


class Losses(NamedTuple):
    loss: Tensor  # the sum of the others
    lm_loss: Tensor  # language modelling: some sense of the target should be likely
    d_loss: Tensor  # distinctness: one of its senses should stand out
    m_loss: Tensor  # match: the disambiguation layer should choose the sense that was predicted


def log_token_probability(outputs: Outputs) -> Tensor:
    return outputs.log_p.logsumexp(-1).clamp(min=LOG_PROBABILITY_FLOOR)


def distinctness(log_qp: Tensor, dl_r: float) -> Tensor:
    """log(sum of qp^r) / r, which is 0 when one sense has all the probability, and less otherwise."""
    return (dl_r * log_qp).logsumexp(-1) / dl_r


def match(qp: Tensor, qd: Tensor) -> Tensor:
    """The cosine of two sense distributions. Only qd learns from it."""
    qp = qp.detach()
    return (qp * qd).sum(-1) / (qp.norm(dim=-1) * qd.norm(dim=-1) + 1e-10)


def compute_losses(outputs: Outputs, dl_r: float, ml_coeff: float) -> Losses:
    polysemous = ((outputs.log_qp != -torch.inf).sum(-1) > 1).to(outputs.log_qp.dtype)
    weights = polysemous / (polysemous.sum() + 1e-6)

    lm_loss = -log_token_probability(outputs).mean()
    d_loss = -(weights * distinctness(outputs.log_qp, dl_r)).sum()
    if outputs.qd is None:
        m_loss = torch.zeros_like(lm_loss)
    else:
        m_loss = -ml_coeff * (weights * match(outputs.log_qp.exp(), outputs.qd)).sum()
    return Losses(lm_loss + d_loss + m_loss, lm_loss, d_loss, m_loss)
