"""This process: its place among others, and settings that make it faster. Only entry points make those."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

# From glibc's malloc.h.
_M_MXFAST = 1
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and "WORLD_SIZE" in os.environ


def is_first_rank() -> bool:
    """Which speaks for all. A process that runs alone is that too."""
    return not under_torchrun() or os.environ.get("RANK", "0") == "0"


@contextmanager
def fast_products() -> Iterator[None]:
    """Run float32 matrix products at the processor's best rate, still in float32, in every thread.

    PyTorch sends them to MKL, which on AMD processors leaves AVX-512 unused. The only switch that sends
    them to oneDNN instead is the one that allows it to round to bfloat16, which oneDNN does only with AMX.
    The choice goes by the processor, never by a timing, so that a run rounds the same way at every start.
    """
    with _onednn_products() if onednn_is_faster_and_exact() else nullcontext():
        yield


@contextmanager
def _onednn_products() -> Iterator[None]:
    import torch

    mkldnn: Any = torch.backends.mkldnn  # its type stubs lack `matmul`
    setting = mkldnn.matmul
    before = setting.fp32_precision
    setting.fp32_precision = "bf16"
    try:
        yield
    finally:
        setting.fp32_precision = before


@cache
def onednn_is_faster_and_exact() -> bool:
    import torch

    from polylm_torch.model.devices import cpu_has

    cpuinfo = Path("/proc/cpuinfo")
    is_amd = "AuthenticAMD" in (cpuinfo.read_text() if cpuinfo.exists() else platform.processor())
    if not is_amd or not cpu_has("avx512_bf16") or cpu_has("amx_tile"):
        return False
    # Should a later oneDNN take up the permission after all, this product loses its low bits.
    x = torch.linspace(1, 2, 512 * 512).view(512, 512)
    try:
        with _onednn_products():
            return torch.equal(x @ torch.eye(512), x)
    except AttributeError, RuntimeError:  # a later PyTorch may have dropped the switch
        return False


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks for this process. It cannot be undone.

    By default it returns each large temporary to the kernel, and the next one pays a page fault for
    every 4 KB of it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MXFAST, 0)  # slivers in the fast bins keep large free blocks from merging
