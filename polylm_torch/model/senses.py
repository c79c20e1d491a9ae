"""The sense inventory: which rows of the embedding table belong to a token, and arithmetic on them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model import ops


def sense_table(n_senses: Sequence[int], max_senses: int) -> Tensor:
    """[V, K]: each token's rows of the embedding table, with 0, the dummy row, in unused slots."""
    counts = torch.tensor(n_senses, device="cpu")[:, None]
    slots = torch.arange(max_senses, device="cpu")
    return (1 + counts.cumsum(0) - counts + slots) * (slots < counts)


def with_slots(by_token: Tensor, max_senses: int) -> Tensor:
    """[V, K], with unused slots added."""
    return F.pad(by_token, (0, max_senses - by_token.shape[1]))


class Senses(NamedTuple):
    """The K sense slots of each of some tokens."""

    rows: Tensor  # [..., K]
    embeddings: Tensor  # [..., K, D]

    def only_used(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(self.rows == 0, -torch.inf)

    def scores(self, vectors: Tensor, biases: Tensor) -> Tensor:
        """[..., K]: E[sense] . vector + b[sense], and -inf in unused slots."""
        products = (self.embeddings * vectors[..., None, :]).sum(-1)
        return self.only_used(products + ops.rows_of(biases[:, None], self.rows)[..., 0])

    def mix(self, weights: Tensor) -> Tensor:
        """[..., D]: the weighted mean of each token's embeddings."""
        return (weights[..., None] * self.embeddings).sum(-2)


class Inventory:
    """The senses of all tokens, for the length of one forward pass."""

    def __init__(self, sense_rows: Tensor, embeddings: Tensor, biases: Tensor, unpredictable: Tensor) -> None:
        never = max(-1e30, torch.finfo(biases.dtype).min / 2)  # the original's bias, if the type can hold it
        self._sense_rows = sense_rows
        self.embeddings, self._to_look_up = ops.shared_table(embeddings)  # E
        self.biases = F.pad(biases, (1, 0), value=never)  # b, the dummy's included
        self.output_biases = self.biases.masked_fill(unpredictable, never)

    def __getitem__(self, tokens: Tensor) -> Senses:
        rows = self._sense_rows[tokens]
        return Senses(rows, ops.look_up(self._to_look_up, rows))
