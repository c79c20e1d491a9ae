"""Dropout that, on a CPU, draws only the positions it drops.

The gaps between dropped elements are geometric, so a rate of 0.1 needs a tenth of the random numbers
that a mask would. The seed comes from torch's generator, so `torch.manual_seed` governs it.
"""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@cache
def _gap_table(rate: float) -> np.ndarray:
    """The geometric distribution's quantiles, to be indexed by 16 random bits."""
    quantiles = (np.arange(1 << 16) + 0.5) / (1 << 16)
    return np.ceil(np.log(quantiles) / math.log1p(-rate)).astype(np.int64)


def dropped_positions(size: int, rate: float) -> Tensor:
    """Ascending indices below `size`, each present with probability `rate`."""
    bits = np.random.SFC64(int(torch.randint(1 << 62, ())))
    expected = size * rate
    enough = expected + 10 * math.sqrt(expected) + 40  # ten deviations: the gaps reach the end
    gaps = _gap_table(rate).take(bits.random_raw(int(enough) // 4).view(np.uint16))
    gaps[0] -= 1
    positions = torch.from_numpy(gaps).cumsum_(0)
    return positions[: int(np.searchsorted(gaps, size))]


def zero_some(x: Tensor, rate: float) -> Tensor:
    """Dropout's zeros without its scaling, which callers fold into a cheaper place."""
    return x.reshape(-1).index_fill(0, dropped_positions(x.numel(), rate), 0).view_as(x)


def dropout(x: Tensor, rate: float) -> Tensor:
    if rate and x.is_cpu:
        return zero_some(x, rate) / (1 - rate)
    return F.dropout(x, rate)


def add_dropped(residual: Tensor, x: Tensor, rate: float) -> Tensor:
    """residual + dropout(x)."""
    if rate and x.is_cpu:
        return torch.add(residual, zero_some(x, rate), alpha=1 / (1 - rate))
    return residual + F.dropout(x, rate)
