"""Choosing the device and precision, and setting the process up for speed."""

import ctypes
import platform

import torch

from polylm_torch.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_MAX = 1, -1, -4  # from glibc's malloc.h


def choose_device(name: str | torch.device) -> torch.device:
    """A torch device by name; `auto` is a CUDA device if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0][:200]}") from error
    return device


def choose_precision(name: str) -> torch.dtype:
    if name not in PRECISIONS:
        raise InputError(f"the precision is {' or '.join(PRECISIONS)}, not {name!r}")
    return PRECISIONS[name]


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks for this process.

    By default it returns each large temporary to the kernel, and the next one pays a page fault for
    every 4 KB of it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MXFAST, 0)  # slivers in the fast bins keep large free blocks from merging
