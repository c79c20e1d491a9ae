"""Multi-head attention with dropout on its probabilities."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from polylm_torch.model.dropout import Dropout
from polylm_torch.model.ops.plain import join_heads, split_heads


def attention(qkv: Tensor, key_bias: Tensor, n_heads: int, dropout: Dropout) -> Tensor:
    """PyTorch's fused kernel for the CPU has no dropout, and is slower at PolyLM's lengths."""
    heads, L = split_heads(qkv, n_heads), key_bias.shape[1]
    if heads.dtype == torch.bfloat16 and (spare := -L % 16):  # its kernels crawl through a part-filled vector
        padded = F.pad(heads, (0, 0, 0, spare)), F.pad(key_bias, (0, spare), value=-torch.inf)
        return join_heads(_Attention.apply(*padded, dropout)[:, :, :L])
    return join_heads(_Attention.apply(heads, key_bias, dropout))


@cache
def works(dtype: torch.dtype) -> bool:
    """Whether this PyTorch has the two undocumented calls that are used here."""
    x = torch.zeros(1, 1, 2, 2, dtype=dtype)
    try:
        _softmax_backward(x, _probabilities(x, x, x[0, 0, :1]))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


class _Attention(torch.autograd.Function):
    """Autograd would keep two [B, H, L, L] tensors for each layer. In float32 this keeps neither, and
    computes the probabilities again. In bfloat16 they are half the size and slower to compute, so it keeps them.
    """

    @staticmethod
    def forward(ctx: Any, heads: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
        query, key, value = heads = heads.contiguous()
        probabilities = _probabilities(query, key, key_bias)
        rate = dropout.rate
        dropped = dropout.masks.dropped(probabilities.shape, rate) if rate else None
        kept = probabilities.clone() if heads.dtype == torch.bfloat16 and ctx.needs_input_grad[0] else None
        ctx.save_for_backward(heads, key_bias, dropped, kept)
        ctx.rate = rate
        context = _zero(probabilities, dropped) @ value
        return context.div_(1 - rate) if rate else context

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        heads, key_bias, dropped, kept = ctx.saved_tensors
        query, key, value = heads
        grad_query, grad_key, grad_value = grads = torch.empty_like(heads)
        grad = torch.div(grad, 1 - ctx.rate, out=torch.empty_like(value))
        probabilities = _probabilities(query, key, key_bias) if kept is None else kept.clone()
        grad_probabilities = _zero(grad * query.shape[-1] ** -0.5 @ value.mT, dropped)
        grad_scores = _softmax_backward(grad_probabilities, probabilities)
        torch.matmul(grad_scores, key, out=grad_query)
        torch.matmul(grad_scores.mT, query, out=grad_key)
        torch.matmul(_zero(probabilities, dropped).mT, grad, out=grad_value)
        return grads, None, None


def _probabilities(query: Tensor, key: Tensor, key_bias: Tensor) -> Tensor:
    scores = query @ key.mT
    torch.add(key_bias[:, None, None], scores, alpha=query.shape[-1] ** -0.5, out=scores)
    return torch.softmax(scores, -1, out=scores)


def _softmax_backward(grad: Tensor, probabilities: Tensor) -> Tensor:
    return torch.ops.aten._softmax_backward_data(grad, probabilities, -1, grad.dtype)


def _zero(x: Tensor, positions: Tensor | None) -> Tensor:
    return x if positions is None else x.view(-1).index_fill_(0, positions, 0).view_as(x)
