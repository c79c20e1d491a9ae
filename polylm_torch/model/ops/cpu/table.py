"""Look-ups in the embedding table that do not each cost a gradient of the table's size.

Their gradients are sparse, so autograd adds them in place to the one dense gradient that the softmax gives.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class _DenseGradient(torch.autograd.Function):
    """Optimisers need a dense gradient even when there was no softmax."""

    @staticmethod
    def forward(ctx: Any, table: Tensor) -> Tensor:
        return table.view_as(table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.to_dense()


def shared_table(table: Tensor) -> Tensor:
    return _DenseGradient.apply(table)


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return F.embedding(rows, table, sparse=True)


def for_each_token(tokens: Tensor, vectors_of: Callable[[Tensor], Tensor]) -> Tensor:
    """A batch repeats most of its tokens, so each is computed once."""
    distinct, places = tokens.unique(return_inverse=True)
    return F.embedding(places, vectors_of(distinct))
