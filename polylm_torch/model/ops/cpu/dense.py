"""Dense layers and LayerNorm."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model.devices import cpu_has
from polylm_torch.model.ops import plain
from polylm_torch.model.ops.cpu.gelu import gelu


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _fused(x, weight, bias, "none", "") if _can_fuse(x) else plain.linear(x, weight, bias)


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _fused(x, weight, bias, "gelu", "tanh") if _can_fuse(x) else gelu(plain.linear(x, weight, bias))


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """The CPU's kernel takes bfloat16 input with float32 parameters, which saves two conversions."""
    return F.layer_norm(x, weight.shape, weight, bias, epsilon)


def _fused(x: Tensor, weight: Tensor, bias: Tensor, activation: str, form: str) -> Tensor:
    """oneDNN's kernel adds the bias and applies the activation as it goes, but has no gradient."""
    return torch.ops.mkldnn._linear_pointwise(x, weight.to(x.dtype), bias.to(x.dtype), activation, [], form)


def _can_fuse(x: Tensor) -> bool:
    return not torch.is_grad_enabled() and has_fused_kernel(x.dtype)


@cache
def has_fused_kernel(dtype: torch.dtype) -> bool:
    """It pays only with AVX-512. It is a private call, and oneDNN can be told to use less, so it is also tried."""
    if not cpu_has("avx512_bf16" if dtype == torch.bfloat16 else "avx512_f"):
        return False
    x = torch.linspace(-1, 1, 64, dtype=dtype).view(8, 8)
    try:
        return torch.allclose(_fused(x, x, x[0], "gelu", "tanh"), plain.linear_gelu(x, x, x[0]), atol=0.05)
    except AttributeError, RuntimeError, TypeError:
        return False
