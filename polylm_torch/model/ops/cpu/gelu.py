"""GELU in its tanh form."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# (1 + tanh(u)) / 2 is sigmoid(2u), so gelu(x) = x sigmoid(LINEAR x + CUBIC x^3).
LINEAR = 2 * math.sqrt(2 / math.pi)
CUBIC = LINEAR * 0.044715


def _gate(x: Tensor) -> Tensor:
    return torch.addcmul(x.new_tensor(LINEAR), x, x, value=CUBIC).mul_(x).sigmoid_()


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = _gate(x)
        y = x * gate
        # gate + (1 - gate) y (LINEAR + 3 CUBIC x^2), taken now, while its operands are in the cache.
        slope = torch.addcmul(x.new_tensor(LINEAR), x, x, value=3 * CUBIC).mul_(y).lerp_(x.new_ones(()), gate)
        ctx.save_for_backward(slope)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * ctx.saved_tensors[0]


def gelu(x: Tensor) -> Tensor:
    # PyTorch's CPU tanh is so slow that several passes through sigmoid beat its one.
    return _Gelu.apply(x) if x.requires_grad else _gate(x).mul_(x)
