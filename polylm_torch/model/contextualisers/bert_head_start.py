"""Weights with which BERT's first heads attend to a neighbouring position, before any training."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

NEIGHBOUR_OFFSETS = (-1, 1, -2, 2)


def attend_to_neighbours(positions: Tensor, queries_and_keys: Iterable[tuple[Tensor, Tensor]], n_heads: int) -> int:
    """Write sinusoids into the first dimensions of the position embeddings, and return how many they take.

    A head's key is then its position's sinusoids, and its query the same, rotated by the head's offset.
    """
    P, D = positions.shape
    head = D // n_heads
    waves = min(head // 2, D // 12)
    speeds = 2.0 * 0.03 ** torch.linspace(0, 1, waves)
    angles = torch.arange(P)[:, None] * speeds
    positions.zero_()[:, : 2 * waves] = torch.cat([angles.cos(), angles.sin()], 1) * math.sqrt(2 / D)
    for query, key in queries_and_keys if waves else ():
        gain = math.sqrt(12 * math.sqrt(head) / (2 * waves))
        for index, offset in enumerate(NEIGHBOUR_OFFSETS[: n_heads - 1]):
            cos, sin = (offset * speeds).cos().diag(), (offset * speeds).sin().diag()
            block = slice(index * head, index * head + 2 * waves), slice(2 * waves)
            query[block] = gain * torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
            key[block] = gain * torch.eye(2 * waves)
    return 2 * waves
