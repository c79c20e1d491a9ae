"""Multi-head attention with dropout on its probabilities."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from polylm_torch.model.devices import has_numba
from polylm_torch.model.dropout import Dropout
from polylm_torch.model.ops import plain


def attention(qkv: Tensor, key_bias: Tensor, n_heads: int, dropout: Dropout) -> Tensor:
    """PyTorch's fused kernel for the CPU has no dropout, and is slower at PolyLM's lengths."""
    if not qkv.requires_grad and not dropout.rate:
        return _for_inference(qkv, key_bias, n_heads)
    if not has_numba():
        return plain.attention(qkv, key_bias, n_heads, dropout)
    return _Attention.apply(qkv.unflatten(-1, (3, n_heads, -1)), key_bias, dropout).flatten(2)


def _for_inference(qkv: Tensor, key_bias: Tensor, n_heads: int) -> Tensor:
    """Not the loops, since loading Numba takes longer than most queries do."""
    heads, L = plain.split_heads(qkv, n_heads), key_bias.shape[1]
    if heads.dtype == torch.bfloat16 and (spare := -L % 16):  # its kernels crawl through a part-filled vector
        heads, key_bias = F.pad(heads, (0, 0, 0, spare)), F.pad(key_bias, (0, spare), value=-torch.inf)
    query, key, value = heads.contiguous()
    scores = query @ key.mT
    torch.add(key_bias[:, None, None], scores, alpha=query.shape[-1] ** -0.5, out=scores)
    return plain.join_heads((torch.softmax(scores, -1, out=scores) @ value)[:, :, :L])


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
        from polylm_torch.model.ops.cpu import attention_loops, loops  # slow to import

        B, L, _, H, width = qkv.shape
        rate = dropout.rate
        dropped = dropout.masks.dropped((B, H, L, L), rate) if rate else torch.empty(0, dtype=torch.long)
        ctx.save_for_backward(qkv, key_bias, dropped)
        ctx.gain = np.float32(1 / (1 - rate))
        context = torch.empty(B, L, H, width, dtype=torch.float32)
        inputs = _array(qkv), _array(key_bias), dropped.numpy(), ctx.gain
        loops.run(attention_loops.forward, *inputs, context.numpy())
        return context.to(qkv.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        from polylm_torch.model.ops.cpu import attention_loops, loops

        qkv, key_bias, dropped = ctx.saved_tensors
        result = torch.empty(qkv.shape, dtype=torch.float32)
        inputs = _array(qkv), _array(key_bias), dropped.numpy(), ctx.gain
        loops.run(attention_loops.backward, *inputs, _array(grad), result.numpy())
        return result.to(qkv.dtype), None, None


def _array(x: Tensor) -> np.ndarray:
    return x.detach().float().contiguous().numpy()
