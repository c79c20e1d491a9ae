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


def distinctness(log_qp: Tensor, dl_r: float | Tensor) -> Tensor:
    """log(sum of qp^r) / r, which is 0 when one sense has all the probability, and less otherwise."""
    return (dl_r * log_qp).logsumexp(-1) / dl_r


def match(qp: Tensor, qd: Tensor) -> Tensor:
    """The cosine of two sense distributions. Only qd learns from it."""
    qp = qp.detach()
    return (qp * qd).sum(-1) / (qp.norm(dim=-1) * qd.norm(dim=-1) + 1e-10)


def compute_losses(
    outputs: Outputs, dl_r: float | Tensor, ml_coeff: float | Tensor, counted: Tensor | None = None
) -> Losses:
    """`counted` [T] is False for targets that only fill a batch up."""
    log_p = log_token_probability(outputs)
    counted = torch.ones_like(log_p) if counted is None else counted.to(log_p.dtype)
    polysemous = ((outputs.log_qp != -torch.inf).sum(-1) > 1) * counted
    weights = polysemous / (polysemous.sum() + 1e-6)

    lm_loss = -(counted * log_p).sum() / counted.sum()
    d_loss = -(weights * distinctness(outputs.log_qp, dl_r)).sum()
    if outputs.qd is None:
        m_loss = torch.zeros_like(lm_loss)
    else:
        m_loss = -ml_coeff * (weights * match(outputs.log_qp.exp(), outputs.qd)).sum()
    return Losses(lm_loss + d_loss + m_loss, lm_loss, d_loss, m_loss)
