"""The model's input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Batch(NamedTuple):
    unmasked: Tensor  # [B, L] token ids: <S>, the text, </S>, padding
    masked: Tensor  # [B, L] the same with the targets hidden
    lengths: Tensor  # [B] counting <S> and </S>
    target_positions: Tensor  # [T] row * L + column
    targets: Tensor  # [T] token ids

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def pad_rows(rows: Sequence[Sequence[int] | np.ndarray], start: int, end: int, pad: int) -> tuple[Tensor, Tensor]:
    """Rows of ids, framed and padded to [B, L], and their lengths."""
    lengths = np.array([len(row) + 2 for row in rows], np.int64)
    ids = np.full((len(rows), lengths.max()), pad, np.int64)
    ids[:, 0] = start
    ids[np.arange(len(rows)), lengths - 1] = end
    for line, row in zip(ids, rows, strict=True):
        line[1 : len(row) + 1] = row
    return torch.from_numpy(ids), torch.from_numpy(lengths)
