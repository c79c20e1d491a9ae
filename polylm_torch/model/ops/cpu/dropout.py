"""Dropout that visits only the positions it drops."""

import torch
from torch import Tensor

from polylm_torch.model.dropout import Dropout


def drop(x: Tensor, dropout: Dropout) -> Tensor:
    return _zero_some(x, dropout) / (1 - dropout.rate) if dropout.rate else x


def add_dropped(residual: Tensor, x: Tensor, dropout: Dropout) -> Tensor:
    return torch.add(residual, _zero_some(x, dropout), alpha=1 / (1 - dropout.rate)) if dropout.rate else residual + x


def _zero_some(x: Tensor, dropout: Dropout) -> Tensor:
    return x.reshape(-1).index_fill(0, dropout.masks.dropped(x.shape, dropout.rate), 0).view_as(x)
