"""A token's senses, each with its share of use, its typical substitutes and its nearest other words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, repeat

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.sense_model import SenseModel
from polylm_torch.text.content_words import content_words
from polylm_torch.text.forms import lemma_of

N_TYPICAL = 8  # substitutes of a sense

_LEAST_DIFFERENCE, _MOST_STRETCH = 0.5, 5.0  # of a sense from its word, as a share of the word's length
_MOST_FORMS = 6  # of one word, among its neighbours


@dataclass(frozen=True)
class Neighbour:
    word: str
    sense: int  # from 1
    similarity: float  # cosine


@dataclass(frozen=True, eq=False)
class Sense:
    word: str
    number: int  # from 1
    prior: float  # its share of the word's occurrences, in training or in the sample that it was induced from
    neighbours: list[Neighbour]
    vector: np.ndarray = field(repr=False)
    substitutes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        head = f"{self.word}#{self.number}  {self.prior:4.0%}  "
        near = " ".join(f"{other.word}#{other.sense}" for other in self.neighbours)
        parts = " ".join(self.substitutes), near and f"near {near}"
        return head + f"\n{' ' * len(head)}".join(filter(None, parts))


@torch.no_grad()
def senses_of(model: SenseModel, token_ids: Sequence[int], n_neighbours: int = 9) -> list[list[Sense]]:
    network, vocabulary, space = model.network, model.vocabulary, _Space(model)
    answers = []
    for token in token_ids:
        word, rows = vocabulary.tokens[token], network.sense_rows[token, : vocabulary.n_senses[token]]
        vectors, shares = network.embeddings[rows].float(), network.mean_qp[token, : len(rows)].float()
        neighbours = space.nearest_words(word, vectors, n_neighbours)
        substitutes = vocabulary.substitutes.get(word) or space.substitutes(word, stretched(vectors, shares))
        columns = shares.tolist(), neighbours, vectors.cpu().numpy(), map(list, chain(substitutes, repeat([])))
        answers.append([Sense(word, number, *row) for number, row in enumerate(zip(*columns, strict=False), 1)])
    return answers


def stretched(vectors: Tensor, shares: Tensor) -> Tensor:
    """A word's senses, moved apart. Those that were split from one embedding stay too near it to tell much."""
    mean = shares @ vectors / shares.sum()
    differences = vectors - mean
    factors = _LEAST_DIFFERENCE * mean.norm() / differences.norm(dim=1, keepdim=True)
    return mean + differences * factors.nan_to_num(1).clamp(1, _MOST_STRETCH)


class _Space:
    """The senses of all that can be a neighbour: no mark of the model's own, and no part of a word."""

    def __init__(self, model: SenseModel) -> None:
        self._model, self._language = model, model.stream.language

    def nearest_words(self, word: str, vectors: Tensor, n: int) -> list[list[Neighbour]]:
        """For each vector, the nearest sense of each of the n nearest words. The word's own forms are left out."""
        if not n:
            return [[] for _ in vectors]
        rows, directions = self._candidates
        names, lemma = self._model.vocabulary.sense_names, lemma_of(word, self._language)
        most = min(len(rows), (n + _MOST_FORMS) * self._model.config.max_senses_per_word)
        top = (F.normalize(vectors) @ directions.T).topk(most)
        answers = []
        for nearest, cosines in zip(rows[top.indices].tolist(), top.values.tolist(), strict=True):
            found: dict[str, Neighbour] = {}
            for row, cosine in zip(nearest, cosines, strict=True):
                other, number = names[row]
                if len(found) < n and other not in found and lemma_of(other, self._language) != lemma:
                    found[other] = Neighbour(other, number, cosine)
            answers.append(list(found.values()))
        return answers

    def substitutes(self, word: str, vectors: Tensor) -> list[list[str]]:
        """For senses that were not induced from text: the content words that score most like them."""
        nearest = ([other.word for other in others] for others in self.nearest_words(word, vectors, 3 * N_TYPICAL))
        return [list(islice(content_words(words, self._language), N_TYPICAL)) for words in nearest]

    @cached_property
    def _candidates(self) -> tuple[Tensor, Tensor]:
        model = self._model
        tokens, ids = model.vocabulary.tokens, model.word_ids.tolist()
        if model.stream.has_pieces:  # whose vocabulary is full of signs, and of other scripts' letters
            ids = [i for i in ids if tokens[i].isalpha() and (len(tokens[i]) > 1 or self._language != "en")]
        rows = model.network.sense_rows[ids]
        rows = rows[rows > 0]
        return rows, F.normalize(model.network.embeddings[rows].float())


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
