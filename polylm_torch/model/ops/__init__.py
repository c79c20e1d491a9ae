"""The operations that the model is written in, and the one place that chooses how each is computed.

Each is a formula of plain.py. On a CPU, a kernel that gives the same values takes its place, unless the
kernel does not work here, the model is being compiled, or POLYLM_PLAIN_OPS is set. Compiled look-ups are compiled.py's.

Where the speed on a CPU comes from:

- The softmax over all senses has only its normaliser computed, in chunks that stay in the cache.
- The embedding table's look-ups have sparse gradients, which are added into one dense one.
- In training, Numba loops take attention one head at a time. They compile on first use, in about 10 s, and are kept.
- Dropout draws only the dropped positions, and Adam is one fused kernel that also clips.
- In int8, Numba loops round, rescale and activate each vector in one pass over memory.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from polylm_torch.model.ops import compiled, plain
from polylm_torch.model.ops.cpu import attention as cpu_attention
from polylm_torch.model.ops.cpu import dense, dropout, logsumexp, table
from polylm_torch.model.ops.cpu import forks as forks  # which makes forking safe, once it is imported

PLAIN_ONLY = bool(os.environ.get("POLYLM_PLAIN_OPS"))


def _either[Operation: Callable[..., Any]](
    formula: Operation, kernel: Operation, when_compiled: Operation | None = None
) -> Operation:
    def operation(x: Tensor, *rest: Any) -> Any:
        if torch.compiler.is_compiling():
            return (when_compiled or formula)(x, *rest)
        if PLAIN_ONLY or not x.is_cpu or x.dtype in (torch.float16, torch.float64):
            return formula(x, *rest)
        return kernel(x, *rest)

    return cast(Operation, operation)


linear = _either(plain.linear, dense.linear)
linear_gelu = _either(plain.linear_gelu, dense.linear_gelu)
layer_norm = _either(plain.layer_norm, dense.layer_norm)
drop = _either(plain.drop, dropout.drop)
add_dropped = _either(plain.add_dropped, dropout.add_dropped)
attention = _either(plain.attention, cpu_attention.attention)
logsumexp_of_scores = _either(plain.logsumexp_of_scores, logsumexp.logsumexp_of_scores)
shared_table = _either(plain.shared_table, table.shared_table)
look_up = _either(plain.look_up, table.look_up, compiled.look_up)  # in the shared table
rows_of = _either(plain.look_up, plain.look_up, compiled.look_up)  # any other
add_to_rows = _either(plain.add_to_rows, table.add_to_rows)
for_each_token = _either(plain.for_each_token, table.for_each_token)
