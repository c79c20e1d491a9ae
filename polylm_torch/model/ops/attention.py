"""Multi-head attention with dropout on its probabilities."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from polylm_torch.model.dropout import Dropout
from polylm_torch.model.ops.dropout import drop


def attention(qkv: Tensor, key_bias: Tensor, n_heads: int, dropout: Dropout) -> Tensor:
    """softmax(q k / sqrt(D / H) + key_bias) v, from qkv [B, L, 3 D] and key_bias [B, L] to [B, L, D]."""
    B, L, _ = qkv.shape
    heads = qkv.view(B, L, 3, n_heads, -1).permute(2, 0, 3, 1, 4)  # [3, B, H, L, D / H]
    attend = _stepwise if qkv.is_cpu else _fused
    return attend(heads, key_bias, dropout).transpose(1, 2).reshape(B, L, -1)


def _fused(heads: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
    query, key, value = heads
    if not dropout.rate:  # the fused kernel would draw a mask of its own
        return F.scaled_dot_product_attention(query, key, value, key_bias[:, None, None])
    scores = query @ key.mT * query.shape[-1] ** -0.5 + key_bias[:, None, None]
    return drop(scores.softmax(-1), dropout) @ value


def _stepwise(heads: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
    """For CPUs, whose fused kernel has no dropout and is slower at PolyLM's lengths."""
    L = key_bias.shape[1]
    if heads.dtype == torch.bfloat16 and (spare := -L % 16):  # its kernels crawl through a part-filled vector
        padded = F.pad(heads, (0, 0, 0, spare)), F.pad(key_bias, (0, spare), value=-torch.inf)
        return _Attention.apply(*padded, dropout)[:, :, :L]
    return _Attention.apply(heads, key_bias, dropout)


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
        grad_scores = torch.ops.aten._softmax_backward_data(grad_probabilities, probabilities, -1, grad.dtype)
        torch.matmul(grad_scores, key, out=grad_query)
        torch.matmul(grad_scores.mT, query, out=grad_key)
        torch.matmul(_zero(probabilities, dropped).mT, grad, out=grad_value)
        return grads, None, None


def _probabilities(query: Tensor, key: Tensor, key_bias: Tensor) -> Tensor:
    scores = query @ key.mT
    torch.add(key_bias[:, None, None], scores, alpha=query.shape[-1] ** -0.5, out=scores)
    return torch.softmax(scores, -1, out=scores)


def _zero(x: Tensor, positions: Tensor | None) -> Tensor:
    return x if positions is None else x.view(-1).index_fill_(0, positions, 0).view_as(x)
