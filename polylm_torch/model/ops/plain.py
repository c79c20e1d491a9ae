"""The model's operations as plain formulas. They run on any device, in any precision, and compile.

Each computes in the precision of its first argument.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model.dropout import Dropout


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.linear(x, weight.to(x.dtype), bias.to(x.dtype))


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(linear(x, weight, bias), approximate="tanh")


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return F.layer_norm(x.to(weight.dtype), weight.shape, weight, bias, epsilon).to(x.dtype)


def drop(x: Tensor, dropout: Dropout) -> Tensor:
    if not dropout.rate:
        return x
    return x * dropout.masks.kept(x.shape, dropout.rate, x.device) / (1 - dropout.rate)


def add_dropped(residual: Tensor, x: Tensor, dropout: Dropout) -> Tensor:
    return residual + drop(x, dropout)


def split_heads(qkv: Tensor, n_heads: int) -> Tensor:
    """[B, L, 3 D] to the queries, keys and values [3, B, H, L, D / H]."""
    return qkv.unflatten(-1, (3, n_heads, -1)).permute(2, 0, 3, 1, 4)


def join_heads(context: Tensor) -> Tensor:
    """[B, H, L, D / H] to [B, L, D]."""
    return context.transpose(1, 2).flatten(2)


def attention(qkv: Tensor, key_bias: Tensor, n_heads: int, dropout: Dropout) -> Tensor:
    """Multi-head self-attention, from qkv [B, L, 3 D] and key_bias [B, L] to [B, L, D]."""
    query, key, value = split_heads(qkv, n_heads).unbind()
    if not dropout.rate:  # with dropout, this call would draw a mask of its own
        return join_heads(F.scaled_dot_product_attention(query, key, value, key_bias[:, None, None]))
    scores = query @ key.mT * query.shape[-1] ** -0.5 + key_bias[:, None, None]
    return join_heads(drop(scores.softmax(-1), dropout) @ value)


def logsumexp_of_scores(x: Tensor, weight: Tensor, bias: Tensor, left_out: Tensor) -> Tensor:
    """[T]: the log of the sum of exp(x . weight + bias) over all rows of `weight` but those in left_out [T, K]."""
    spare = -len(weight) % 64  # a GPU multiplies odd sizes several times slower
    scores = linear(x, F.pad(weight, (0, 0, 0, spare)), F.pad(bias, (0, spare), value=-torch.inf))
    return scores.scatter(1, left_out, -torch.inf).to(weight.dtype).logsumexp(1)


def shared_table(table: Tensor) -> tuple[Tensor, Tensor]:
    """A table for one forward pass, twice: to be used as a whole, and to be given to `look_up`."""
    return table, table


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return F.embedding(rows, table)


def add_to_rows(table: Tensor, rows: Tensor, values: Tensor) -> None:
    """Unlike index_add_, this sums in a fixed order on a GPU."""
    table.index_put_((rows,), values, accumulate=True)


def for_each_token(tokens: Tensor, vectors_of: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a function whose vector for a token depends on nothing but that token."""
    return vectors_of(tokens)
