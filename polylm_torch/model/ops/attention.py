"""Multi-head attention with dropout on its probabilities."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model.ops.dropout import dropped_positions


def attention(qkv: Tensor, key_bias: Tensor, n_heads: int, rate: float) -> Tensor:
    """softmax(q k / sqrt(D / H) + key_bias) v, from qkv [B, L, 3 D] and key_bias [B, L] to [B, L, D]."""
    B, L, _ = qkv.shape
    heads = qkv.view(B, L, 3, n_heads, -1).permute(2, 0, 3, 1, 4)  # [3, B, H, L, D / H]
    attend = _Stepwise.apply if qkv.is_cpu else _fused
    return attend(heads, key_bias, rate).transpose(1, 2).reshape(B, L, -1)


def _fused(heads: Tensor, key_bias: Tensor, rate: float) -> Tensor:
    query, key, value = heads
    return F.scaled_dot_product_attention(query, key, value, key_bias[:, None, None], rate)


class _Stepwise(torch.autograd.Function):
    """For CPUs, whose fused kernel has no dropout and is slower at PolyLM's lengths.

    Autograd would keep two [B, H, L, L] tensors for the backward pass; this keeps one.
    """

    @staticmethod
    def forward(ctx: Any, heads: Tensor, key_bias: Tensor, rate: float) -> Tensor:
        query_scale, value_scale = ctx.scales = heads.shape[-1] ** -0.5, 1 / (1 - rate)
        query, key, value = heads = heads.contiguous()
        scores = query @ key.mT
        probabilities = torch.add(key_bias[:, None, None], scores, alpha=query_scale, out=scores).softmax(-1)
        dropped = dropped_positions(scores.numel(), rate) if rate else None
        ctx.save_for_backward(heads, probabilities, dropped)
        if dropped is None:
            return probabilities @ value
        return (_zero(scores.copy_(probabilities), dropped) @ value).mul_(value_scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        heads, probabilities, dropped = ctx.saved_tensors
        query, key, value = heads
        query_scale, value_scale = ctx.scales
        grad_query, grad_key, grad_value = grads = torch.empty_like(heads)
        grad = grad.contiguous() * value_scale
        scratch = _zero(probabilities.clone(), dropped)
        torch.matmul(scratch.mT, grad, out=grad_value)
        grad_probabilities = _zero(torch.matmul(grad.mul_(query_scale), value.mT, out=scratch), dropped)
        grad_scores = torch.ops.aten._softmax_backward_data(grad_probabilities, probabilities, -1, grad.dtype)
        torch.matmul(grad_scores, key, out=grad_query)
        torch.matmul(grad_scores.mT, query, out=grad_key)
        return grads, None, None


def _zero(x: Tensor, positions: Tensor | None) -> Tensor:
    return x if positions is None else x.view(-1).index_fill_(0, positions, 0).view_as(x)
