"""Which elements dropout strikes.

A forward pass is handed its dropout as an argument, so that it needs no global seed and no mode of the
module, and so that the parity check can give it the masks that TensorFlow drew.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.model.batch import Batch

_LOW_BITS = 0xFFFFFFFF


class Masks:
    """Draws a new mask at each call, in either of two forms. With no generator it uses torch's own."""

    def __init__(self, generator: torch.Generator | None = None) -> None:
        self.generator = generator

    def kept(self, shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
        """True for each element that is kept."""
        return torch.rand(shape, generator=self.generator, device=device) >= rate

    def dropped(self, shape: Sequence[int], rate: float) -> Tensor:
        """The flat positions of the elements that are dropped, ascending, on the CPU.

        The gaps between them are geometric, so a rate of 0.1 needs a tenth of the random numbers.
        """
        size = math.prod(shape)
        bits = np.random.SFC64(int(torch.randint(1 << 62, (), generator=self.generator)))
        expected = size * rate
        enough = expected + 10 * math.sqrt(expected) + 40  # ten deviations: the gaps reach the end
        gaps = _gap_table(rate).take(bits.random_raw(int(enough) // 4).view(np.uint16))
        gaps[0] -= 1
        positions = torch.from_numpy(gaps).cumsum_(0)
        return positions[: int(np.searchsorted(gaps, size))]

    def for_compiling(self, batch: Batch) -> "TensorMasks":
        """Masks that serve in place of these, for that batch, in a graph that can hold no generator."""
        seed = self.generator.initial_seed() if self.generator else int(torch.randint(1 << 62, ()))
        return HashedMasks(torch.tensor([seed & _LOW_BITS, seed >> 32]))


class TensorMasks(Masks):
    """Masks that are a function of some tensors, and of how many have been asked for."""

    def __init__(self, *tensors: Tensor) -> None:
        self.tensors, self.n_asked = tensors, 0


class HashedMasks(TensorMasks):
    """A hash of each element's index decides, so that a compiled kernel needs no mask in memory."""

    def kept(self, shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
        (key,) = self.tensors
        self.n_asked += 1
        index = torch.arange(math.prod(shape), device=device).view(tuple(shape))
        x = _scrambled(_scrambled((index + (key[0] + self.n_asked * 0x9E3779B1)) & _LOW_BITS))
        return _scrambled(x ^ key[1] ^ self.n_asked) >= int(rate * (1 << 32))


def _scrambled(x: Tensor) -> Tensor:
    """Mixes 32 bits. The factor is under 2^31, so the product cannot overflow."""
    return ((x ^ (x >> 16)) * 0x735A2D97) & _LOW_BITS


@cache
def _gap_table(rate: float) -> np.ndarray:
    """The geometric distribution's quantiles, to be indexed by 16 random bits."""
    quantiles = (np.arange(1 << 16) + 0.5) / (1 << 16)
    return np.ceil(np.log(quantiles) / math.log1p(-rate)).astype(np.int64)


class Dropout(NamedTuple):
    rate: float
    masks: Masks = Masks()


NO_DROPOUT = Dropout(0.0)
