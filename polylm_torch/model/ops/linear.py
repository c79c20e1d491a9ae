"""Matrix products at the processor's best rate.

PyTorch sends float32 products to MKL, which on AMD processors leaves AVX-512 unused and runs at
under half the rate of oneDNN. Everywhere else the default is kept. The choice goes by the processor,
never by a timing, so that a run rounds the same way each time it is started.
"""

import platform
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def _onednn_is_faster() -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    return (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and "AuthenticAMD" in (cpuinfo.read_text() if cpuinfo.exists() else platform.processor())
    )


USE_ONEDNN = _onednn_is_faster()


def _via_onednn(x: Tensor) -> bool:
    return USE_ONEDNN and x.is_cpu and x.dtype == torch.float32 and x.numel() > 0


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, for use outside autograd. `weight` may be a transposed view at no cost."""
    if _via_onednn(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """a.T @ b, the form of a weight's gradient, for use outside autograd."""
    if not _via_onednn(a):
        return a.T @ b
    # oneDNN wants its left operand row-major, so the narrower one is the one to transpose.
    if a.shape[1] <= b.shape[1]:
        return product(_transposed(a), b.T)
    return product(_transposed(b), a.T).T


def _transposed(x: Tensor) -> Tensor:
    # As a change of image layout: the plain copy of a transposed matrix runs on one thread.
    rows, columns = x.shape
    return F.channel_shuffle(x.reshape(1, 1, 1, -1).permute(0, 3, 1, 2), rows).view(columns, rows)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        rows = grad.reshape(-1, grad.shape[-1])
        return product(grad, weight.T), transposed_product(rows, x.reshape(-1, x.shape[-1])), rows.sum(0)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x @ weight.T + bias, in the precision of x."""
    if _via_onednn(x):
        return _Linear.apply(x, weight, bias)
    return F.linear(x, weight.to(x.dtype), bias.to(x.dtype))
