"""What surrounds a product in whole numbers, as Numba loops. They take a row at a time, so that it stays in the cache.

A row of x is about `lowest + step * whole`, and `ranges` [T, 2] holds those two for each row.
`terms` [2, outputs] holds the product's bias, and the sum of each row of its weights.
"""

import numpy as np
from numba import prange
from numpy import float32, ndarray

from polylm_torch.model.ops.cpu.gelu import CUBIC, LINEAR
from polylm_torch.model.ops.cpu.loops import compiled_for_finite, exp, parallel

_LINEAR = float32(LINEAR)
_CUBIC = float32(CUBIC)


@parallel
def round_rows(x: ndarray, whole: ndarray, ranges: ndarray) -> None:
    for row in prange(len(x)):
        _round(x[row], whole[row], ranges[row])


@parallel
def rescale_rows(y: ndarray, ranges: ndarray, terms: ndarray) -> None:
    for row in prange(len(y)):
        _rescale(y[row], ranges[row], terms)


@parallel
def round_gelu_of_rows(y: ndarray, ranges: ndarray, terms: ndarray, whole: ndarray, new_ranges: ndarray) -> None:
    for row in prange(len(y)):
        _rescale(y[row], ranges[row], terms)
        _gelu(y[row])
        _round(y[row], whole[row], new_ranges[row])


@compiled_for_finite
def _round(x: ndarray, whole: ndarray, own_range: ndarray) -> None:
    lowest, highest = _extremes(x)
    step = max(highest - lowest, float32(1e-6)) / float32(255)
    per_unit = float32(1) / step
    for i in range(len(x)):
        whole[i] = np.int32((x[i] - lowest) * per_unit + float32(0.5))
    own_range[0] = lowest
    own_range[1] = step


@compiled_for_finite
def _extremes(x: ndarray) -> tuple[float32, float32]:
    lowest = highest = x[0]
    for i in range(len(x)):
        lowest = min(lowest, x[i])
        highest = max(highest, x[i])
    return lowest, highest


@compiled_for_finite
def _rescale(y: ndarray, own_range: ndarray, terms: ndarray) -> None:
    lowest = own_range[0]
    step = own_range[1]
    for i in range(len(y)):
        y[i] = y[i] * step + lowest * terms[1, i] + terms[0, i]


@compiled_for_finite
def _gelu(y: ndarray) -> None:
    for i in range(len(y)):
        x = y[i]
        small = exp(-abs(x * (_LINEAR + _CUBIC * x * x)))
        y[i] = x * (float32(1) if x > 0 else small) / (float32(1) + small)
