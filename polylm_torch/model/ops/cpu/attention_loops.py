"""Attention and its gradient as Numba loops. They take a head at a time, so that its scores stay in the cache.

The arrays are float32: qkv [B, L, 3, H, D / H], context [B, L, H, D / H] and key_bias [B, L]. `dropped` holds
ascending flat positions in the probabilities [B, H, L, L]. `gain` makes up for them.
"""

import numpy as np
from numba import prange
from numpy import float32, ndarray

from polylm_torch.model.ops.cpu.loops import compiled, exp, parallel

_MOST_TERMS = 1 << 18  # in a product. For more, OpenBLAS would start threads of its own.


@parallel
def forward(qkv: ndarray, key_bias: ndarray, dropped: ndarray, gain: float32, context: ndarray) -> None:
    for index in prange(qkv.shape[0] * qkv.shape[3]):
        _forward_head(np.int64(index), qkv, key_bias, dropped, gain, context)


@parallel
def backward(
    qkv: ndarray, key_bias: ndarray, dropped: ndarray, gain: float32, grad_context: ndarray, grad_qkv: ndarray
) -> None:
    for index in prange(qkv.shape[0] * qkv.shape[3]):
        _backward_head(np.int64(index), qkv, key_bias, dropped, gain, grad_context, grad_qkv)


@compiled
def _forward_head(
    index: int, qkv: ndarray, key_bias: ndarray, dropped: ndarray, gain: float32, context: ndarray
) -> None:
    _, L, _, H, width = qkv.shape
    (row, head), n_queries = divmod(index, H), max(1, _MOST_TERMS // (L * width))
    query, key, value = _parts(qkv, row, head)
    for start in range(0, L, n_queries):
        p = _probabilities(query[start : start + n_queries], key, key_bias[row])
        _zero(p, dropped, (index * L + start) * L)
        _put(context[row, start : start + n_queries, head], p @ value, gain)


@compiled
def _backward_head(
    index: int,
    qkv: ndarray,
    key_bias: ndarray,
    dropped: ndarray,
    gain: float32,
    grad_context: ndarray,
    grad_qkv: ndarray,
) -> None:
    """It computes the probabilities again, which is faster than keeping them."""
    _, L, _, H, width = qkv.shape
    (row, head), n_queries = divmod(index, H), max(1, _MOST_TERMS // (L * width))
    query, key, value = _parts(qkv, row, head)
    grad, grad_key, grad_value = np.empty_like(query), np.zeros_like(key), np.zeros_like(value)
    _put(grad, grad_context[row, :, head], gain)
    for start in range(0, L, n_queries):
        these, offset = slice(start, start + n_queries), (index * L + start) * L
        p, grad_scores = _probabilities(query[these], key, key_bias[row]), grad[these] @ value.T
        _zero(grad_scores, dropped, offset)
        _through_softmax(grad_scores, p)
        _zero(p, dropped, offset)
        _put(grad_qkv[row, these, 0, head], grad_scores @ key, float32(width**-0.5))
        _add(grad_key, grad_scores.T @ query[these])
        _add(grad_value, p.T @ grad[these])
    _put(grad_qkv[row, :, 1, head], grad_key, float32(1))
    _put(grad_qkv[row, :, 2, head], grad_value, float32(1))


@compiled
def _parts(qkv: ndarray, row: int, head: int) -> tuple[ndarray, ndarray, ndarray]:
    """Contiguous copies of a head's queries, which are scaled, its keys and its values."""
    _, L, _, _, width = qkv.shape
    parts = np.empty((3, L, width), float32)
    for part in range(3):
        _put(parts[part], qkv[row, :, part, head], float32(1 if part else width**-0.5))
    return parts[0], parts[1], parts[2]


@compiled
def _probabilities(query: ndarray, key: ndarray, key_bias: ndarray) -> ndarray:
    p = query @ key.T
    for i in range(len(p)):
        scores, top, total = p[i], float32(-np.inf), float32(0)
        for j in range(len(scores)):
            scores[j] += key_bias[j]
        for j in range(len(scores)):
            top = max(top, scores[j])
        for j in range(len(scores)):
            scores[j] = exp(scores[j] - top)
            total += scores[j]
        share = float32(1) / total
        for j in range(len(scores)):
            scores[j] *= share
    return p


@compiled
def _through_softmax(grad: ndarray, p: ndarray) -> None:
    for i in range(len(p)):
        mean = float32(0)
        for j in range(p.shape[1]):
            mean += grad[i, j] * p[i, j]
        for j in range(p.shape[1]):
            grad[i, j] = (grad[i, j] - mean) * p[i, j]


@compiled
def _zero(block: ndarray, dropped: ndarray, offset: int) -> None:
    """`offset` is the flat position of the block's first element."""
    flat = block.reshape(-1)
    for index in range(np.searchsorted(dropped, offset), np.searchsorted(dropped, offset + block.size)):
        flat[dropped[index] - offset] = 0


# Numba's own `target[:] = ...` and `+=` are slower to run, and much slower to compile.


@compiled
def _put(target: ndarray, source: ndarray, factor: float32) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j] * factor


@compiled
def _add(target: ndarray, source: ndarray) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] += source[i, j]
