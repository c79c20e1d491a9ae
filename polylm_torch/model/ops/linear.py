"""Dense layers in the precision of their input."""

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model.ops.gelu import gelu
from polylm_torch.model.runtime import has_onednn_kernels


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if _can_fuse(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight.to(x.dtype), bias.to(x.dtype), "none", [], "")
    return F.linear(x, weight.to(x.dtype), bias.to(x.dtype))


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if _can_fuse(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight.to(x.dtype), bias.to(x.dtype), "gelu", [], "tanh")
    return gelu(linear(x, weight, bias))


def _can_fuse(x: Tensor) -> bool:
    """oneDNN's kernel adds the bias and applies the activation as it goes, but has no gradient."""
    return x.is_cpu and not torch.is_grad_enabled() and has_onednn_kernels(x.dtype)
