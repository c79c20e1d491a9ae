"""Choosing the device and precision, and setting the process up for speed."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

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


@cache
def has_onednn_kernels(dtype: torch.dtype) -> bool:
    """Whether oneDNN has AVX-512 kernels for this type on this processor."""
    if not torch.backends.mkldnn.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())


@contextmanager
def fast_products() -> Iterator[None]:
    """Run float32 matrix products at the processor's best rate, still in float32.

    PyTorch sends them to MKL, which on AMD processors leaves AVX-512 unused. The only switch that sends
    them to oneDNN instead is the one that allows it to round to bfloat16, which oneDNN does only with AMX.
    The choice goes by the processor, never by a timing, so that a run rounds the same way at every start.
    """
    with _onednn_products() if _onednn_is_faster_and_exact() else nullcontext():
        yield


@contextmanager
def _onednn_products() -> Iterator[None]:
    mkldnn: Any = torch.backends.mkldnn  # its type stubs lack `matmul`
    setting = mkldnn.matmul
    before, setting.fp32_precision = setting.fp32_precision, "bf16"
    try:
        yield
    finally:
        setting.fp32_precision = before


@cache
def _onednn_is_faster_and_exact() -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    is_amd = "AuthenticAMD" in (cpuinfo.read_text() if cpuinfo.exists() else platform.processor())
    if not is_amd or not has_onednn_kernels(torch.bfloat16) or torch.cpu._is_amx_tile_supported():
        return False
    # Should a later oneDNN take up the permission after all, this product loses its low bits.
    x = torch.linspace(1, 2, 512 * 512).view(512, 512)
    with _onednn_products():
        return torch.equal(x @ torch.eye(512), x)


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
