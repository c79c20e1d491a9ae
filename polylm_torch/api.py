"""`load`, and what it returns: plain strings in, NumPy arrays and small dataclasses out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from polylm_torch.checkpoint.original import Overrides
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.errors import InputError
from polylm_torch.inference import Inference, Query
from polylm_torch.model.polylm import PolyLM
from polylm_torch.model.runtime import choose_device, choose_precision
from polylm_torch.text.focus import Focus, Text, locate, read_sentence
from polylm_torch.text.stream import INFLECTION_TOKENS
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, Vocabulary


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

    def describe(self) -> str:
        neighbours = " ".join(f"{other.word}#{other.sense}" for other in self.neighbours)
        return f"{self.word}#{self.number}  {self.prior:4.0%}  {neighbours}"


@dataclass(frozen=True)
class Substitute:
    word: str
    probability: float


@dataclass(frozen=True)
class Tag:
    text: str  # as it appears
    start: int
    end: int
    word: str  # as the model knows it
    sense: int  # the likeliest, from 1
    probabilities: list[float]


def load(
    path: Path | str,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    checkpoint_version: int | None = None,
    **overrides: Any,
) -> "LoadedModel":
    """Open a converted, trained or original folder, or the model named `wiki-mini`, `base` or `large`.

    `overrides` supply what an original folder lacks: `vocab_path`, `n_senses_file`, `n_attention_heads`,
    `min_occurrences_for_vocab` and `min_occurrences_for_polysemy`.
    """
    target, dtype = choose_device(device), choose_precision(precision)
    checkpoint = read_checkpoint(path, checkpoint_version, Overrides(**overrides), with_optimizer=False)
    model = checkpoint.build_model().to(target).eval()
    model.precision = dtype
    return LoadedModel(model, checkpoint.vocabulary)


class LoadedModel:
    """A model with its vocabulary.

    `text` is a raw sentence, with `word` as it appears there or as a (start, end) character span; or it
    is a list of prepared tokens, with `word` as an index. Each `_batch` method takes a list of each.
    """

    def __init__(self, model: PolyLM, vocabulary: Vocabulary) -> None:
        self.model = model
        self.vocabulary = vocabulary
        self.inference = Inference(model, vocabulary)

    def __contains__(self, word: str) -> bool:
        return word in self.vocabulary and word not in SPECIAL_TOKENS

    def disambiguate(self, text: Text, word: Focus, source: str = "prediction") -> np.ndarray:
        """The probability of each of the word's senses: qp, or qd for the source `disambiguation`."""
        return self.disambiguate_batch([text], [word], source)[0]

    def disambiguate_batch(
        self, texts: Sequence[Text], words: Sequence[Focus], source: str = "prediction"
    ) -> list[np.ndarray]:
        return self._sense_probabilities(self._queries(texts, words), source)

    def encode(self, text: Text, word: Focus, layer: int = -1, encoder: str = "prediction") -> np.ndarray:
        """The contextual vector of the word's slot, with the word masked. By default the last layer's, r."""
        return self.encode_batch([text], [word], layer, encoder)[0]

    def encode_batch(
        self, texts: Sequence[Text], words: Sequence[Focus], layer: int = -1, encoder: str = "prediction"
    ) -> np.ndarray:
        return self.inference.layer_outputs(self._queries(texts, words), layer, encoder)

    def senses(self, word: str, n_neighbours: int = 9) -> list[Sense]:
        """Each sense of a word of the vocabulary, in order of number."""
        return self.senses_batch([word], n_neighbours)[0]

    def senses_batch(self, words: Sequence[str], n_neighbours: int = 9) -> list[list[Sense]]:
        ids = [self._id(word) for word in _as_list(words)]
        slots = [(token, slot) for token in ids for slot in range(self.vocabulary.n_senses[token])]
        rows = [int(self.model.sense_rows[slot]) for slot in slots]
        names, senses = self.vocabulary.sense_names, {}
        for slot, row, nearest, cosines in zip(
            slots, rows, *self.inference.neighbours(rows, n_neighbours), strict=True
        ):
            neighbours = [Neighbour(*names[int(at)], float(x)) for at, x in zip(nearest, cosines, strict=True)]
            vector = self.model.embeddings[row].detach().cpu().numpy().copy()
            senses[slot] = Sense(*names[row], float(self.model.mean_qp[slot]), neighbours, vector)
        return [[senses[token, slot] for slot in range(self.vocabulary.n_senses[token])] for token in ids]

    def substitutes(
        self, text: Text, word: Focus, top: int = 10, candidates: Sequence[str] | None = None
    ) -> list[Substitute]:
        """The likeliest fillers of the word's slot; or the given candidates, in their order."""
        return self.substitutes_batch([text], [word], top, candidates)[0]

    def substitutes_batch(
        self, texts: Sequence[Text], words: Sequence[Focus], top: int = 10, candidates: Sequence[str] | None = None
    ) -> list[list[Substitute]]:
        if top < 0:
            raise InputError(f"top cannot be negative, but is {top}")
        given = None if candidates is None else [self._id(word) for word in _as_list(candidates)]
        answers = []
        for p in self.inference.token_probabilities(self._queries(texts, words)):
            ids = self.word_ids[np.argsort(-p[self.word_ids], kind="stable")[:top]] if given is None else given
            answers.append([Substitute(self.vocabulary.tokens[token], float(p[token])) for token in ids])
        return answers

    def tag(self, text: str, source: str = "prediction") -> list[Tag]:
        """Label every word of a raw text that has several senses."""
        return self.tag_batch([text], source)[0]

    def tag_batch(self, texts: Sequence[str], source: str = "prediction") -> list[list[Tag]]:
        places, queries = [], []
        for number, text in enumerate(_as_list(texts)):
            words, tokens, starts = read_sentence(text, self.vocabulary.lemmatised)
            for (_, start, end), focus in zip(words, starts, strict=True):
                token = tokens[focus]
                if end > start and token in self and self.vocabulary.n_senses[self.vocabulary.id(token)] > 1:
                    places.append((number, start, end, token))
                    queries.append(self.inference.query(tokens, focus))
        tags: list[list[Tag]] = [[] for _ in texts]
        for (number, start, end, token), p in zip(places, self._sense_probabilities(queries, source), strict=True):
            tags[number].append(Tag(texts[number][start:end], start, end, token, int(p.argmax()) + 1, p.tolist()))
        return tags

    @cached_property
    def word_ids(self) -> np.ndarray:
        """The ids of all but the special and inflection tokens."""
        tokens = self.vocabulary.tokens
        return np.flatnonzero([token not in SPECIAL_TOKENS and token not in INFLECTION_TOKENS for token in tokens])

    def _id(self, word: str) -> int:
        if word not in self:
            hint = ", which holds lemmas" if self.vocabulary.lemmatised else ""
            raise InputError(f"unknown word: {word!r} is not in the model's vocabulary{hint}")
        return self.vocabulary.id(word)

    def _queries(self, texts: Sequence[Text], words: Sequence[Focus]) -> list[Query]:
        if len(_as_list(texts)) != len(_as_list(words)):
            raise InputError(f"got {len(texts)} texts but {len(words)} words; give one word for each text")
        queries = []
        for number, (text, word) in enumerate(zip(texts, words, strict=True)):
            try:
                tokens, focus = locate(text, word, self.vocabulary.lemmatised)
                self._id(tokens[focus])
            except InputError as error:
                raise InputError(f"text {number}: {error}" if len(texts) > 1 else error) from None
            queries.append(self.inference.query(tokens, focus))
        return queries

    def _sense_probabilities(self, queries: Sequence[Query], source: str) -> list[np.ndarray]:
        padded = self.inference.sense_probabilities(queries, source)
        return [p[: self.vocabulary.n_senses[query.target]] for p, query in zip(padded, queries, strict=True)]


def _as_list(items: Sequence[Any]) -> Sequence[Any]:
    if isinstance(items, str):  # which would be read one character at a time
        raise InputError(f"expected a list, not the single string {items[:40]!r}")
    return items
