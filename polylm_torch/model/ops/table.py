"""One gradient buffer for a table that is both looked up and multiplied as a whole.

Left to itself, autograd fills or copies a gradient of the table's size for every look-up. Here a
look-up only notes its rows' gradients, and they are added in place once all have arrived.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

Notes = list[tuple[Tensor, Tensor]]  # indices, and their rows' gradients


class _Share(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, notes: Notes) -> Tensor:
        ctx.notes = notes
        return table.view_as(table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        while ctx.notes:
            grad.index_add_(0, *ctx.notes.pop())
        return grad, None


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, indices: Tensor, notes: Notes) -> Tensor:
        ctx.notes = notes
        ctx.save_for_backward(indices)
        return F.embedding(indices, table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, None]:
        ctx.notes.append((ctx.saved_tensors[0].flatten(), grad.flatten(0, -2)))
        return None, None, None


class SharedTable:
    def __init__(self, table: Tensor) -> None:
        self._notes: Notes = []
        self.whole: Tensor = _Share.apply(table, self._notes)

    def rows(self, indices: Tensor) -> Tensor:
        return _Lookup.apply(self.whole, indices, self._notes)
