"""A look-up whose gradient is summed in a fixed order under torch.compile.

The compiler's own adds from many threads at once. Its rounding then differs from run to run, so that a resumed
run would not repeat one that went straight through.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.library.custom_op("polylm::sum_by_row", mutates_args=())
def _sum_by_row(grad: Tensor, rows: Tensor, n_rows: int) -> Tensor:
    """The compiler does not look inside an operator of ours, so it keeps PyTorch's own kernel."""
    return torch.ops.aten.embedding_dense_backward(grad, rows.int(), n_rows, -1, False)  # int32 sorts faster


@_sum_by_row.register_fake
def _shape_of_the_sums(grad: Tensor, rows: Tensor, n_rows: int) -> Tensor:
    return grad.new_empty(n_rows, grad.shape[-1])


class _LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.n_rows = len(table)
        return F.embedding(rows, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _sum_by_row(grad, ctx.saved_tensors[0], ctx.n_rows), None


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return _LookUp.apply(table, rows)
