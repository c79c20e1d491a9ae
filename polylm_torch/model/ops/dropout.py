"""Dropout that, on a CPU, visits only the positions it drops."""

import torch
from torch import Tensor

from polylm_torch.model.dropout import Dropout


def zero_some(x: Tensor, dropout: Dropout) -> Tensor:
    """Dropout's zeros without its scaling, which callers fold into a cheaper place."""
    if x.is_cpu:
        return x.reshape(-1).index_fill(0, dropout.masks.dropped(x.shape, dropout.rate), 0).view_as(x)
    return x * dropout.masks.kept(x.shape, dropout.rate, x.device)


def drop(x: Tensor, dropout: Dropout) -> Tensor:
    return zero_some(x, dropout) / (1 - dropout.rate) if dropout.rate else x


def add_dropped(residual: Tensor, x: Tensor, dropout: Dropout) -> Tensor:
    """residual + drop(x)."""
    return torch.add(residual, zero_some(x, dropout), alpha=1 / (1 - dropout.rate)) if dropout.rate else residual + x
