"""What the Numba loops share: how they are compiled, cached and given threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from numba import njit
from numba.core.caching import FunctionCache
from numpy import float32

from polylm_torch.model.ops.cpu.forks import is_forked

_TURN = threading.Lock()
_LOG2_E, _LEAST_POWER = float32(np.log2(np.e)), float32(-64)
# 2^x from -1/2 to 1/2, to within float32's rounding.
_FITTED = np.polynomial.Chebyshev.interpolate(np.exp2, 6, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial)
_COEFFICIENTS = tuple(_FITTED.coef[::-1].astype(float32))


class _Cache(FunctionCache):
    """It only saves time, so a file that is damaged or a disk that is full stops nothing."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def _jitted(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = njit(**options)(function)
    with suppress(RuntimeError, OSError):  # there is no folder for a cache
        dispatcher._cache = _Cache(function)  # as `cache=True` does with Numba's own
    return dispatcher


# Sums may be reordered, which lets them use vector instructions. Infinities and NaN keep their meaning.
compiled = partial(_jitted, error_model="numpy", fastmath={"reassoc", "contract"})
# For finite numbers alone. Only then can a minimum or a maximum use vector instructions.
compiled_for_finite = partial(_jitted, error_model="numpy", fastmath=True)
parallel = partial(_jitted, nogil=True, parallel=True)


def run(loop: Any, *arguments: Any) -> None:
    """A `parallel` loop. Its turns are independent, so the result is the same in any number of threads."""
    if is_forked():
        loop.py_func(*arguments)  # the same loop, in Python, over the same compiled code
        return
    with _torchs_threads():
        loop(*arguments)


@contextmanager
def _torchs_threads() -> Iterator[None]:
    """As many as PyTorch may use. One caller at a time, since some of Numba's thread pools can serve no more."""
    with _TURN:
        wanted, before = torch.get_num_threads(), numba.get_num_threads()
        if torch.get_num_threads() != wanted:  # as it starts, Numba resets the OpenMP pool that the two share
            torch.set_num_threads(wanted)
        numba.set_num_threads(min(wanted, before))
        try:
            yield
        finally:
            numba.set_num_threads(before)


@compiled
def exp(x: float32) -> float32:
    """For x up to 0. The C library's would be called once for each element, and could not be vectorised."""
    power = x * _LOG2_E
    whole = np.floor(max(_LEAST_POWER, power) + float32(0.5))
    of_fraction = float32(0)
    for coefficient in _COEFFICIENTS:
        of_fraction = of_fraction * (power - whole) + coefficient
    of_whole = np.int32((np.int32(whole) + 127) << 23).view(float32)  # written into a float's exponent
    return float32(0) if power < _LEAST_POWER else of_whole * of_fraction
