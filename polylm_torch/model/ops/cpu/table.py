"""Look-ups in the embedding table that do not each cost a gradient of the table's size.

Their gradients are sparse. Autograd sums those among themselves, and the sum is added in place to the one
dense gradient, which the softmax gives.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable


class _TwoUses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        return table.view_as(table), table.view_as(table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_whole: Tensor | None, of_rows: Tensor) -> Tensor:
        if of_whole is None:
            return of_rows.to_dense()
        return of_whole if of_rows is None else of_whole.contiguous().add_(of_rows)


def shared_table(table: Tensor) -> tuple[Tensor, Tensor]:
    return _TwoUses.apply(table)


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return F.embedding(rows, table, sparse=True)


def add_to_rows(table: Tensor, rows: Tensor, values: Tensor) -> None:
    """On a CPU it is this call that sums in a fixed order."""
    table.index_add_(0, rows, values)


def for_each_token(tokens: Tensor, vectors_of: Callable[[Tensor], Tensor]) -> Tensor:
    """A batch repeats most of its tokens, so each is computed once."""
    distinct, places = tokens.unique(return_inverse=True)
    return F.embedding(places, vectors_of(distinct))
