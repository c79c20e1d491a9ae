"""A token's senses, each with its share of use, its typical substitutes and its nearest other words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.sense_model import SenseModel
from polylm_torch.text.content_words import content_words
from polylm_torch.text.forms import lemma_of

N_TYPICAL = 8  # substitutes of a sense

_LEAST_DIFFERENCE = 0.5  # of a sense from its word, as a share of the word's length
_MOST_STRETCH = 5.0
_MOST_FORMS = 6  # of one word, among its neighbours
_ASKED_AT_ONCE = 128


@dataclass(frozen=True)
class Neighbour:
    """A sense of another word, whose embedding is near."""

    word: str
    sense: int  # from 1
    similarity: float  # cosine
    name: str = ""  # if it was taught one


@dataclass(frozen=True, eq=False)
class Sense:
    """One sense of a word of the model's vocabulary."""

    word: str
    number: int  # from 1
    prior: float  # its share of the word's occurrences, in training or in the sample that it was induced from
    neighbours: list[Neighbour]
    vector: np.ndarray = field(repr=False)
    substitutes: list[str] = field(default_factory=list)
    coarse: int = 1  # the number of the coarse sense that it is, or is a part of
    # Its fine senses, if the word has more of those than coarse ones.
    finer: list[Sense] = field(default_factory=list)
    name: str = ""  # if it was taught one

    def summary(self) -> dict[str, object]:
        """What the commands that make senses write for it, as JSON."""
        figures = {"number": self.number, "name": self.name, "share": self.prior, "substitutes": self.substitutes}
        return figures | {"finer": [sense.summary() for sense in self.finer]}

    def describe(self) -> str:
        head = f"{self.word}#{self.number}  {self.prior:4.0%}  "
        name = [f"[{self.name}]"] if self.name else []
        lines = [" ".join([*name, *self.substitutes])] if name or self.substitutes else []
        if self.neighbours:
            lines.append("near " + " ".join(f"{other.word}#{other.sense}" for other in self.neighbours))
        lines += (f"fine #{x.number}  {x.prior:4.0%}  {' '.join(x.substitutes)}" for x in self.finer)
        indent = " " * len(head)
        return head + f"\n{indent}".join(lines)


def senses_of(model: SenseModel, token_ids: Sequence[int], n_neighbours: int = 9) -> list[list[Sense]]:
    """At the model's granularity."""
    space = _Space(model)
    fine_model = model.at_granularity("fine")
    answers = []
    for token in token_ids:
        senses = _senses_of_token(model, token, space, n_neighbours)
        if len(senses) < model.vocabulary.n_senses[token]:
            for fine in _senses_of_token(fine_model, token, space, 0):
                senses[fine.coarse - 1].finer.append(fine)
        answers.append(senses)
    return answers


@torch.no_grad()
def sense_vectors(model: SenseModel, token: int) -> tuple[Tensor, Tensor]:
    """The embeddings [k, D] and shares [k] of a token's senses. A coarse one lies at the mean of its fine ones."""
    numbers = model.sense_numbers(token)
    vectors = model.network.embeddings[model.network.sense_rows[token, : len(numbers)]].float()
    shares = model.network.mean_qp[token, : len(numbers)].float()
    if len(set(numbers)) == len(numbers):
        return vectors, shares
    weights = F.one_hot(torch.tensor(numbers, device=model.device)).T * shares.clamp(min=1e-9)
    return weights @ vectors / weights.sum(1, keepdim=True), weights.sum(1)


@torch.no_grad()
def _senses_of_token(model: SenseModel, token: int, space: _Space, n_neighbours: int) -> list[Sense]:
    word = model.vocabulary.tokens[token]
    vectors, shares = sense_vectors(model, token)
    neighbours = space.nearest_words(word, vectors, n_neighbours)
    substitutes = model.stored_substitutes(word) or space.substitutes(word, stretched(vectors, shares))
    coarse = dict(zip(model.sense_numbers(token), model.vocabulary.groups_of(token), strict=True))
    senses = []
    for slot, vector in enumerate(vectors.cpu().numpy()):
        typical = list(substitutes[slot]) if slot < len(substitutes) else []  # training may have added a sense
        parts = word, slot + 1, float(shares[slot]), neighbours[slot], vector, typical, coarse[slot] + 1
        senses.append(Sense(*parts, name=model.sense_name(word, slot + 1)))
    return senses


def stretched(vectors: Tensor, shares: Tensor) -> Tensor:
    """A word's senses, moved apart. Those that were split from one embedding stay too near it to tell much."""
    mean = shares @ vectors / shares.sum()
    differences = vectors - mean
    factors = _LEAST_DIFFERENCE * mean.norm() / differences.norm(dim=1, keepdim=True)
    return mean + differences * factors.nan_to_num(1).clamp(1, _MOST_STRETCH)


class _Space:
    """The senses of all that can be a neighbour: no mark of the model's own, and no part of a word."""

    def __init__(self, model: SenseModel) -> None:
        self._model = model
        self._language = model.stream.language

    def nearest_words(self, word: str, vectors: Tensor, n: int) -> list[list[Neighbour]]:
        """For each vector, the nearest sense of each of the n nearest words. The word's own forms are left out."""
        if not n:
            return [[] for _ in vectors]
        rows, directions = self._candidates
        names = self._model.vocabulary.sense_keys
        lemma = lemma_of(word, self._language)
        most = min(len(rows), (n + _MOST_FORMS) * self._model.config.max_senses_per_word)
        top = (F.normalize(vectors) @ directions.T).topk(most)
        answers = []
        for nearest, cosines in zip(rows[top.indices].tolist(), top.values.tolist(), strict=True):
            found: dict[str, Neighbour] = {}
            for row, cosine in zip(nearest, cosines, strict=True):
                other, number = names[row]
                if len(found) < n and other not in found and lemma_of(other, self._language) != lemma:
                    numbers = self._model.sense_numbers(self._model.vocabulary.id(other))
                    sense = numbers[number - 1] + 1
                    found[other] = Neighbour(other, sense, cosine, self._model.sense_name(other, sense))
            answers.append(list(found.values()))
        return answers

    def substitutes(self, word: str, vectors: Tensor) -> list[list[str]]:
        """For senses that were not induced from text: the content words that score most like them."""
        substitutes = []
        for neighbours in self.nearest_words(word, vectors, 3 * N_TYPICAL):
            words = content_words((neighbour.word for neighbour in neighbours), self._language)
            substitutes.append(list(islice(words, N_TYPICAL)))
        return substitutes

    @cached_property
    def _candidates(self) -> tuple[Tensor, Tensor]:
        """Their rows of the embedding table, and their directions."""
        model = self._model
        ids = [token for token in model.word_ids.tolist() if model.stream.is_word(model.vocabulary.tokens[token])]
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
    nearest = np.empty((len(asked), n), np.int64)
    cosines = np.empty((len(asked), n), np.float32)
    if not n:
        return nearest, cosines
    for start in range(0, len(asked), _ASKED_AT_ONCE):
        part = slice(start, start + _ASKED_AT_ONCE)
        some = torch.tensor(asked[part], device=vectors.device)
        similarities = directions[some] @ directions.T
        similarities.scatter_(1, some[:, None], -torch.inf)  # a vector is not its own neighbour
        top = similarities.topk(n)
        nearest[part] = top.indices.cpu()
        cosines[part] = top.values.cpu()
    return nearest, cosines
