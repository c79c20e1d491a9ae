"""The normaliser of the softmax over all senses, computed in chunks that stay in the cache."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from polylm_torch.model.ops.cpu.dense import linear

CHUNK_ELEMENTS = 1 << 21
_LOG2_E = math.log2(math.e)  # exp2 is several times faster than exp


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, left_out: Tensor, for_backward: bool) -> Tensor:
        # A power of two, so that batches with about as many targets share their kernels.
        rows = 1 << max(6, (CHUNK_ELEMENTS // len(x)).bit_length() - 1)
        scaled = x * _LOG2_E
        tops, sums, kept = [], [], []
        in_chunk, column = left_out // rows, left_out % rows
        target = torch.arange(len(x), device=x.device)[:, None]
        chunks = zip(weight.split(rows), (bias * _LOG2_E).to(x.dtype).split(rows), strict=True)
        for index, (chunk, shift) in enumerate(chunks):
            chunk, here = chunk.to(x.dtype), in_chunk == index
            scores = linear(scaled, chunk, shift)
            # Rule out the left-out columns that lie in this chunk. To keep the shapes fixed, the others are
            # not filtered away: they point at column 0, and add nothing to it.
            scores.index_put_((target, column * here), here.to(x.dtype) * -1e30, accumulate=True)
            top = scores.amax(1, keepdim=True)
            powers = scores.sub_(top).exp2_()
            tops.append(top)
            sums.append(powers.sum(1, keepdim=True))
            if for_backward:
                kept += [chunk, powers]
        log_scales = torch.stack(tops).to(weight.dtype) / _LOG2_E  # [chunks, T, 1]
        result = (log_scales + torch.stack(sums).to(weight.dtype).log()).logsumexp(0)
        # A chunk's softmax is its powers times one number a target.
        ctx.save_for_backward(x, (log_scales - result).exp(), *kept)
        ctx.rows, ctx.shape = rows, weight.shape
        return result[:, 0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, scales, *kept = ctx.saved_tensors
        grad_x = grad.new_zeros(x.shape)
        grad_weight, grad_bias = grad.new_empty(ctx.shape), grad.new_empty(ctx.shape[0])
        outputs = zip(grad_weight.split(ctx.rows), grad_bias.split(ctx.rows), strict=True)
        for chunk, powers, scale, (to_weight, to_bias) in zip(
            kept[::2], kept[1::2], scales * grad[:, None], outputs, strict=True
        ):
            grad_x.addcmul_(powers @ chunk, scale)
            to_weight.copy_(powers.T @ (x * scale).to(x.dtype))
            to_bias.copy_((scale.T.to(x.dtype) @ powers)[0])
        return grad_x.to(x.dtype), grad_weight, grad_bias, None, None


def logsumexp_of_scores(x: Tensor, weight: Tensor, bias: Tensor, left_out: Tensor) -> Tensor:
    # With only a few distinct sizes, kernels are compiled once and freed blocks fit the next batch.
    spare = (0, 0, 0, -len(x) % 16)
    return _LogSumExp.apply(F.pad(x, spare), weight, bias, F.pad(left_out, spare), torch.is_grad_enabled())[: len(x)]
