"""A token's senses, each with its share of use and its nearest neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.sense_model import SenseModel


@dataclass(frozen=True)
class Neighbour:
    word: str
    sense: int  # from 1
    similarity: float  # cosine


@dataclass(frozen=True, eq=False)
class Sense:
    word: str
    number: int  # from 1
    prior: float  # its running share of the word's occurrences in training
    neighbours: list[Neighbour]
    vector: np.ndarray = field(repr=False)
    substitutes: list[str] = field(default_factory=list)  # typical ones, of a sense that was induced from text

    def describe(self) -> str:
        """By its substitutes if it has any, since an induced sense is nearest to the word's other senses."""
        neighbours = (f"{other.word}#{other.sense}" for other in self.neighbours)
        return f"{self.word}#{self.number}  {self.prior:4.0%}  {' '.join(self.substitutes or neighbours)}"


def senses_of(model: SenseModel, token_ids: Sequence[int], n_neighbours: int = 9) -> list[list[Sense]]:
    network, n_senses, names = model.network, model.vocabulary.n_senses, model.vocabulary.sense_names
    slots = [(token, slot) for token in token_ids for slot in range(n_senses[token])]
    rows = [int(network.sense_rows[slot]) for slot in slots]
    senses = {}
    for slot, row, nearest, cosines in zip(slots, rows, *nearest_senses(model, rows, n_neighbours), strict=True):
        neighbours = [
            Neighbour(*names[int(other)], float(cosine)) for other, cosine in zip(nearest, cosines, strict=True)
        ]
        vector = network.embeddings[row].detach().float().cpu().numpy().copy()
        word, number = names[row]
        typical = model.vocabulary.substitutes.get(word, [])[number - 1 : number]
        senses[slot] = Sense(word, number, float(network.mean_qp[slot]), neighbours, vector, *map(list, typical))
    return [[senses[token, slot] for slot in range(n_senses[token])] for token in token_ids]


def nearest_senses(model: SenseModel, rows: Sequence[int], n: int) -> tuple[np.ndarray, np.ndarray]:
    """For rows of the embedding table, the n other rows nearest by cosine, and those cosines. Row 0 is no sense."""
    senses = model.network.embeddings[1:]
    nearest, cosines = nearest_vectors(senses, [max(0, row - 1) for row in rows], min(n, len(senses) - 1))
    return nearest + 1, cosines


@torch.no_grad()
def nearest_vectors(vectors: Tensor, asked: Sequence[int], n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each vector asked about, the indices of the n others nearest by cosine, and those cosines."""
    directions = F.normalize(vectors.float(), dim=1)
    # Filled in place: small results kept between large temporaries would stop their memory from being reused.
    nearest, cosines = np.empty((len(asked), n), np.int64), np.empty((len(asked), n), np.float32)
    for start in range(0, len(asked) if n else 0, 128):
        some = torch.tensor(asked[start : start + 128], device=vectors.device)
        top = (directions[some] @ directions.T).scatter_(1, some[:, None], -torch.inf).topk(n)
        nearest[start : start + 128], cosines[start : start + 128] = top.indices.cpu(), top.values.cpu()
    return nearest, cosines
