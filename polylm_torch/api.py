"""`load`, and what it returns: plain strings in, NumPy arrays and small dataclasses out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.tensorflow.read import Overrides
from polylm_torch.errors import InputError
from polylm_torch.inference.queries import Query, layer_outputs, make_query, sense_probabilities, token_probabilities
from polylm_torch.inference.senses import Sense, senses_of
from polylm_torch.model.devices import choose_device, choose_precision
from polylm_torch.model.polylm import PolyLM
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import Focus, Text, locate, place_of, words_at
from polylm_torch.text.streams.base import TokenStream, Word
from polylm_torch.text.streams.plain import as_pretokenized
from polylm_torch.text.words import Finder

_QUERIES_AT_ONCE = 4096  # when tagging: each holds a window of its own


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
    """Open a folder of ours, the original's or Hugging Face's; `hf://org/name`; or a model by its name.

    The names are `wiki-bert`, `wiki-mini`, `base` and `large`.

    `overrides` supply what an original folder lacks: `vocab_path`, `n_senses_file`, `n_attention_heads`,
    `min_occurrences_for_vocab` and `min_occurrences_for_polysemy`.
    """
    target = choose_device(device)
    dtype = choose_precision(precision, target)
    checkpoint = read_checkpoint(path, checkpoint_version, Overrides(**overrides), with_optimizer=False)
    model = checkpoint.model.on(target, None if dtype == torch.float32 else dtype)
    return LoadedModel(model.network, model.vocabulary, model.stream, model.reads_visible)


class LoadedModel(SenseModel):
    """A model that answers questions in plain strings.

    `text` is a raw sentence, with `word` as it appears there, as its lemma or as a (start, end) character span;
    or it is a list of prepared tokens, with `word` as an index. Each `_batch` method takes a list of each.
    """

    @property
    def model(self) -> PolyLM:
        """The `nn.Module`."""
        return self.network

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
        return layer_outputs(self, self._queries(texts, words), layer, encoder)

    def senses(self, word: str, n_neighbours: int = 9) -> list[Sense]:
        """Each sense of a word of the vocabulary, in order of number."""
        return self.senses_batch([word], n_neighbours)[0]

    def senses_batch(self, words: Sequence[str], n_neighbours: int = 9) -> list[list[Sense]]:
        if n_neighbours < 0:
            raise InputError(f"n_neighbours cannot be negative, but is {n_neighbours}")
        return senses_of(self, [self.word_id(word) for word in _as_list(words)], n_neighbours)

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
        given = None if candidates is None else [self._slot_filler(word) for word in _as_list(candidates)]
        answers, fillers = [], self.predicted_word_ids
        for p in token_probabilities(self, self._queries(texts, words)):
            ids = fillers[np.argsort(-p[fillers], kind="stable")[:top]] if given is None else given
            answers.append([Substitute(self.vocabulary.tokens[token], float(p[token])) for token in ids])
        return answers

    def tag(
        self, text: str, source: str = "prediction", words: Sequence[str] | None = None, pretokenized: bool = False
    ) -> list[Tag]:
        """Label every word of a raw text that has several senses, or the given lemmas alone."""
        return self.tag_batch([text], source, words, pretokenized)[0]

    def tag_batch(
        self,
        texts: Sequence[str],
        source: str = "prediction",
        words: Sequence[str] | None = None,
        pretokenized: bool = False,
    ) -> list[list[Tag]]:
        tags: list[list[Tag]] = [[] for _ in _as_list(texts)]
        wanted = None if words is None else {self._id_with_senses(word) for word in _as_list(words)}
        found = self._words_with_senses(texts, as_pretokenized(self.stream) if pretokenized else self.stream, wanted)
        while some := list(islice(found, _QUERIES_AT_ONCE)):
            answers = self._sense_probabilities([query for *_, query in some], source)
            for (number, start, end, query), p in zip(some, answers, strict=True):
                word = self.vocabulary.tokens[query.target]
                tags[number].append(Tag(texts[number][start:end], start, end, word, int(p.argmax()) + 1, p.tolist()))
        return tags

    def _id_with_senses(self, word: str) -> int:
        entry = self.entry(self.stream.names(word, Word(word)))
        if self.n_senses(entry) == 1:
            raise InputError(f"{word!r} has no senses to tell apart in this model; `polylm induce` can give it some")
        return self.word_id(entry)

    def _words_with_senses(
        self, texts: Sequence[str], stream: TokenStream, wanted: set[int] | None
    ) -> Iterator[tuple[int, int, int, Query]]:
        """Each one's text, span and query."""
        for number, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"tagging takes raw text as a string, not {type(text).__name__}")
            sentence = stream.read(text)
            candidates = self._finder.find(text) if stream.has_pieces else sentence.words
            for start, end in dict.fromkeys((start, end) for _, start, end in candidates if end > start):
                if words := words_at(sentence.words, start, end, stream):
                    place = place_of(text, sentence, words, stream)
                    names = [name for name in place.names if self.n_senses(name) > 1]
                    if names := [name for name in names if wanted is None or self.word_id(name) in wanted]:
                        yield number, start, end, make_query(self, place._replace(names=names))

    @cached_property
    def _finder(self) -> Finder:
        vocabulary = self.vocabulary
        words = [token for token, n in zip(vocabulary.tokens, vocabulary.n_senses, strict=True) if n > 1]
        return Finder(words, self.stream.language, vocabulary.spelling.lower_case)

    def _queries(self, texts: Sequence[Text], words: Sequence[Focus]) -> list[Query]:
        if len(_as_list(texts)) != len(_as_list(words)):
            raise InputError(f"got {len(texts)} texts but {len(words)} words; give one word for each text")
        queries = []
        for number, (text, word) in enumerate(zip(texts, words, strict=True)):
            try:
                place = locate(text, word, self.stream)
                if not self.stream.has_pieces:  # which can spell any word
                    self.word_id(self.entry(place.names))
            except InputError as error:
                raise InputError(f"text {number}: {error}" if len(texts) > 1 else error) from None
            queries.append(make_query(self, place))
        return queries

    def _slot_filler(self, word: str) -> int:
        if self.stream.has_pieces and len(pieces := self.stream.corpus_tokens(f" {word}")) > 1:
            raise InputError(f"{word!r} is several pieces, {pieces}, and a slot holds one")
        return self.word_id(word)

    def _sense_probabilities(self, queries: Sequence[Query], source: str) -> list[np.ndarray]:
        if source == "disambiguation":
            queries = [query.with_one_token(query.target) for query in queries]
        padded = sense_probabilities(self, queries, source)
        return [p[: self.vocabulary.n_senses[query.target]] for p, query in zip(padded, queries, strict=True)]


def _as_list(items: Sequence[Any]) -> Sequence[Any]:
    if isinstance(items, str):  # which would be read one character at a time
        raise InputError(f"expected a list, not the single string {items[:40]!r}")
    return items
