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

    def for_compiling(self, batch: Batch, most_masks: int) -> TensorMasks:
        """Masks that serve in place of these, for that batch, in a graph that can hold no generator."""
        seed = self.generator.initial_seed() if self.generator else int(torch.randint(1 << 62, ()))
        # Rows of 16 bytes, since the compiler would copy an input that starts anywhere else.
        keys = np.random.SeedSequence(seed).generate_state(4 * most_masks).view(np.int32).reshape(-1, 4)
        return HashedMasks(torch.from_numpy(keys))


class TensorMasks(Masks):
    """Masks that are a function of some tensors, and of how many have been asked for."""

    def __init__(self, *tensors: Tensor) -> None:
        self.tensors, self.n_asked = tensors, 0


class HashedMasks(TensorMasks):
    """A hash of each element's index decides, so that a compiled kernel needs no mask in memory."""

    def __init__(self, keys: Tensor) -> None:
        super().__init__(keys)
        self._keys = keys.unbind()  # as inputs of their own, they let all the layers share their kernels

    def kept(self, shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
        key = self._keys[self.n_asked]
        self.n_asked += 1
        index = torch.arange(math.prod(shape), dtype=torch.int32, device=device).view(tuple(shape))
        return _scrambled(_scrambled(_scrambled(index ^ key[0])) ^ key[1]) >= int((rate - 0.5) * (1 << 32))


def _scrambled(x: Tensor) -> Tensor:
    """Mixes 32 bits. The product wraps round."""
    return (x ^ ((x >> 16) & 0xFFFF)) * 0x735A2D97


@cache
def _gap_table(rate: float) -> np.ndarray:
    """The geometric distribution's quantiles, to be indexed by 16 random bits."""
    quantiles = (np.arange(1 << 16) + 0.5) / (1 << 16)
    return np.ceil(np.log(quantiles) / math.log1p(-rate)).astype(np.int64)


class Dropout(NamedTuple):
    rate: float
    masks: Masks = Masks()


NO_DROPOUT = Dropout(0.0)
