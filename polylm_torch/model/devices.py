"""Choosing the device and the precision."""

from functools import cache
from importlib import import_module

import torch

from polylm_torch.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "int8": torch.int8}
CPU = torch.device("cpu")


def named_device(name: str | torch.device) -> torch.device:
    """`auto` is a CUDA device if there is one. The device is not touched, which would take memory on it."""
    try:
        return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    except RuntimeError as error:
        raise _unusable(name, error) from error


def choose_device(name: str | torch.device) -> torch.device:
    """The named device, once it is known to work."""
    device = named_device(name)
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise _unusable(name, error) from error
    return device


def _unusable(name: str | torch.device, error: Exception) -> InputError:
    return InputError(f"cannot use the device {str(name)!r}: {str(error).splitlines()[0][:200]}")


def choose_precision(name: str, device: torch.device = CPU) -> torch.dtype:
    """`auto` is bfloat16 where that is faster."""
    if name == "auto":
        return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    if name not in PRECISIONS:
        raise InputError(f"the precision is one of {', '.join(PRECISIONS)}, auto and fast, not {name!r}")
    if name == "int8" and device.type != "cpu":
        raise InputError(f"int8 is for a CPU, not for {device}; choose that device, or bfloat16")
    return PRECISIONS[name]


def cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


@cache
def has_numba() -> bool:
    try:
        import_module("numba")
    except ImportError:  # it has no build for this NumPy
        return False
    return True


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu_has("avx512_bf16")
