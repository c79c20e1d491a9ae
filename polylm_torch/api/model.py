"""A model that answers questions in plain strings. docs/using.md describes each method."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from polylm_torch.api.rows import as_list, as_string, as_words, each_row
from polylm_torch.api.tagging import Tag, Tagger
from polylm_torch.api.usage import Usage
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.state import Checkpoint, TrainingState
from polylm_torch.checkpoint.validation import checked_model
from polylm_torch.corpus.prepare import split_examples
from polylm_torch.errors import InputError
from polylm_torch.inference.fit import Event, fit_scores, unknown_words
from polylm_torch.inference.queries import (
    Query,
    Reading,
    layer_outputs,
    make_query,
    probabilities_of_targets,
    token_probabilities,
)
from polylm_torch.inference.senses import Sense, senses_of
from polylm_torch.model.batch import Batch
from polylm_torch.model.devices import choose_device
from polylm_torch.model.polylm import PolyLM
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import Focus, Place, Text, locate, locate_all
from polylm_torch.training.masking import Masker
from polylm_torch.usage.sources import open_sources
from polylm_torch.usage.study import Study


@dataclass(frozen=True)
class Substitute:
    word: str
    probability: float


class WordVectors(NamedTuple):
    words: list[str]  # as they appear
    spans: list[tuple[int, int]]
    vectors: np.ndarray  # [layers, words, width]


@dataclass(frozen=True, eq=False, repr=False)
class LoadedModel(SenseModel):
    """`text` is a raw sentence, with `word` as it appears there, as its lemma or as a (start, end) character span;
    or it is a list of prepared tokens, with `word` as an index.

    Each `_batch` method takes a list of each, and with `errors="skip"` gives None for a bad row. With `each=True`
    a word may occur several times, and the answer is a list with one for each.
    """

    name: str = "model"
    training: TrainingState = field(default_factory=TrainingState)

    @classmethod
    def of(cls, model: SenseModel, name: str, training: TrainingState) -> "LoadedModel":
        return cls(model.network, model.vocabulary, model.stream, model.reads_visible, name, training)

    def __repr__(self) -> str:
        n_words = sum(n > 1 for n in self.vocabulary.n_senses)
        return f"<PolyLM {self.name}: {n_words:,} words with senses, on {self.device}>"

    @property
    def model(self) -> PolyLM:
        """The `nn.Module`."""
        return self.network

    def to(self, device: str | torch.device) -> "LoadedModel":
        """In place, as a module's does."""
        self.network.to(choose_device(device))
        return self

    def save(self, path: Path | str) -> None:
        """Into a new folder, with the weights as they now are."""
        weights = {key: tensor.to("cpu", torch.float32) for key, tensor in self.weights.items()}
        model = checked_model(self.config, self.vocabulary, self.stream, weights, self.name, self.reads_visible)
        write_folder(Checkpoint(model, replace(self.training, adam=None)), Path(path).expanduser())

    def disambiguate(self, text: Text, word: Focus, source: str = "prediction", *, each: bool = False) -> Any:
        """The probability of each of the word's senses: qp, or qd for the source `disambiguation`."""
        return self.disambiguate_batch([text], [word], source, each=each)[0]

    def disambiguate_batch(
        self,
        texts: Iterable[Text],
        words: Iterable[Focus],
        source: str = "prediction",
        *,
        errors: str = "raise",
        each: bool = False,
    ) -> list[Any]:
        return self._answers(texts, words, errors, each, lambda asked: probabilities_of_targets(self, asked, source))

    def encode(
        self,
        text: Text,
        word: Focus,
        layer: int = -1,
        encoder: str = "prediction",
        *,
        masked: bool = True,
        band: str | None = None,
        each: bool = False,
    ) -> Any:
        """The contextual vector of the word's slot, or with `masked=False` of the word. By default the last layer's."""
        return self.encode_batch([text], [word], layer, encoder, masked=masked, band=band, each=each)[0]

    def encode_batch(
        self,
        texts: Iterable[Text],
        words: Iterable[Focus],
        layer: int = -1,
        encoder: str = "prediction",
        *,
        masked: bool = True,
        band: str | None = None,
        errors: str = "raise",
        each: bool = False,
    ) -> Any:
        """An array [N, width]; or a list, with `errors="skip"` or `each`."""
        reading = Reading.MASKED if masked else Reading.VISIBLE
        vectors = self._answers(
            texts, words, errors, each, lambda asked: layer_outputs(self, asked, [layer], encoder, reading, band)[0]
        )
        is_even = errors == "raise" and not each
        return np.array(vectors, np.float32).reshape(-1, self.config.embedding_size) if is_even else vectors

    def word_vectors(self, text: str, encoder: str = "prediction", *, band: str | None = None) -> WordVectors:
        """Every word's vector in every layer, with nothing masked."""
        return self.word_vectors_batch([text], encoder, band=band)[0]

    def word_vectors_batch(
        self, texts: Iterable[str], encoder: str = "prediction", *, band: str | None = None, errors: str = "raise"
    ) -> list[Any]:
        def read(text: str) -> tuple[WordVectors, list[Query]]:
            sentence = self.stream.read(as_string(text, "text"))
            words = [(x, first) for x, first in zip(sentence.words, sentence.starts, strict=True) if x.end > x.start]
            places = (Place(sentence.tokens, first, [sentence.tokens[first]]) for _, first in words)
            unread = WordVectors([text[x.start : x.end] for x, _ in words], [x[1:] for x, _ in words], np.empty(0))
            ids = self.vocabulary.encode(sentence.tokens)
            return unread, [make_query(self, place, shared=True, ids=ids) for place in places]

        rows = each_row(read, errors, texts)
        layers = range(self.config.encoders.get(encoder, 0))
        vectors = layer_outputs(
            self, [query for row in rows if row for query in row[1]], layers, encoder, Reading.VISIBLE, band
        )
        parts = np.split(vectors, np.cumsum([len(row[1]) if row else 0 for row in rows], dtype=int), 1)
        return [row and row[0]._replace(vectors=part) for row, part in zip(rows, parts, strict=False)]

    def senses(self, word: str, n_neighbours: int = 9) -> list[Sense]:
        """Each sense of a word of the vocabulary, in order of number."""
        return self.senses_batch([word], n_neighbours)[0]

    def senses_batch(self, words: Iterable[str], n_neighbours: int = 9, *, errors: str = "raise") -> list[Any]:
        if n_neighbours < 0:
            raise InputError(f"n_neighbours cannot be negative, but is {n_neighbours}")
        ids = each_row(lambda word: self.word_id(self.lemma_with_senses(as_string(word, "word"))), errors, words)
        answers = iter(senses_of(self, [token for token in ids if token is not None], n_neighbours))
        return [None if token is None else next(answers) for token in ids]

    def substitutes(
        self, text: Text, word: Focus, top: int = 10, candidates: Sequence[str] | None = None, *, each: bool = False
    ) -> list[Any]:
        """The likeliest fillers of the word's slot; or the given candidates, in their order."""
        return self.substitutes_batch([text], [word], top, candidates, each=each)[0]

    def substitutes_batch(
        self,
        texts: Iterable[Text],
        words: Iterable[Focus],
        top: int = 10,
        candidates: Sequence[str] | None = None,
        *,
        errors: str = "raise",
        each: bool = False,
    ) -> list[Any]:
        if top < 0:
            raise InputError(f"top cannot be negative, but is {top}")
        given = None if candidates is None else [self._slot_filler(word) for word in as_list(candidates)]
        fillers = self.predicted_word_ids

        def best(p: np.ndarray) -> list[Substitute]:
            ids = fillers[np.argsort(-p[fillers], kind="stable")[:top]] if given is None else given
            return [Substitute(self.vocabulary.tokens[token], float(p[token])) for token in ids]

        return self._answers(texts, words, errors, each, lambda asked: map(best, token_probabilities(self, asked)))

    def fit(self, verb: str, role: str, fillers: Iterable[str], agent: str | None = None) -> np.ndarray:
        """How well each noun fills that role of the verb, perhaps with a given agent. Higher is better."""
        verb, role = as_string(verb, "verb"), as_string(role, "role")
        events = [
            Event(verb, role, filler, agent and as_string(agent, "agent")).checked() for filler in as_words(fillers)
        ]
        for event in events:
            if unknown := unknown_words(self, event):
                raise InputError(f"unknown word: {unknown[0]!r} is not in the model's vocabulary")
        return fit_scores(self, events)[0] if events else np.empty(0)

    def probe(self, name: str, data: Path | str, **options: Any) -> dict[str, Any]:
        """`polylm probe`, whose options it takes. The result is what `--json` writes."""
        from polylm_torch.analysis.probes.running import run_probe

        if not isinstance(data, str | PathLike):
            raise InputError(f"the data is one file or folder, not {data!r:.60}")
        return run_probe(name, self, Path(data).expanduser(), **options).figures()

    def tag(
        self,
        text: str,
        source: str = "prediction",
        words: Sequence[str] | None = None,
        pretokenized: bool = False,
        *,
        separately: bool = False,
    ) -> list[Tag]:
        """Label every word of a raw text that has several senses, or the given lemmas alone."""
        return self.tag_batch([text], source, words, pretokenized, separately=separately)[0]

    def tag_batch(
        self,
        texts: Iterable[str],
        source: str = "prediction",
        words: Sequence[str] | None = None,
        pretokenized: bool = False,
        *,
        separately: bool = False,
        errors: str = "raise",
    ) -> list[Any]:
        rows = each_row(lambda text: as_string(text, "raw text"), errors, texts)
        tags = self._tagger.tag([row or "" for row in rows], source, words and as_list(words), pretokenized, separately)
        return [None if row is None else answer for row, answer in zip(rows, tags, strict=True)]

    def usage(
        self,
        sources: Any,
        words: Iterable[str] | None = None,
        *,
        frequent: int | None = None,
        sample: int | None = None,
        induce: bool | None = None,
        group_column: str | None = None,
        language: str | None = None,
        text_format: str | None = None,
        text_field: str = "text",
        seed: int = 0,
    ) -> Usage:
        """`polylm usage`. `sources` are paths, a dict from each group's name to its path or texts, or a table."""
        model = self.in_language(language)
        listed = as_words(words)
        opened = open_sources(
            sources, model, group_column, layout=text_format, text_field=text_field, language=language
        )
        rows: list[dict[str, Any]] = []
        study = Study(listed, frequent, sample, induce, seed, bool(language))
        findings = study.run(model, opened, lambda occurrence: rows.append(occurrence._asdict()))
        return Usage(rows, findings, self.name)

    def batch(self, texts: Iterable[Text], mask_prob: float | None = None, seed: int | None = None) -> Batch:
        """Texts masked as in training, with at least one target in each row. A long text becomes several rows."""

        def examples(text: Text) -> list[list[str]]:
            tokens = self.stream.tokens(text) if isinstance(text, str) else _as_tokens(text)
            return list(split_examples(tokens, self.config.max_seq_len - 2, self.stream))

        rows = [self.vocabulary.encode(example) for row in each_row(examples, "raise", texts) for example in row or ()]
        options = self.training.options if mask_prob is None else replace(self.training.options, mask_prob=mask_prob)
        return Masker(self.vocabulary, options).batch_of(rows, np.random.default_rng(seed)).to(self.device)

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self)

    def _answers(
        self,
        texts: Iterable[Text],
        words: Iterable[Focus],
        errors: str,
        each: bool,
        answer: Callable[[list[Query]], Iterable[Any]],
    ) -> list[Any]:
        def queries(text: Text, word: Focus) -> list[Query]:
            text = text if isinstance(text, str) else _as_tokens(text)
            places = locate_all(text, word, self.stream) if each else [locate(text, word, self.stream)]
            for place in places if not self.stream.has_pieces else ():  # which can spell any word
                self.word_id(self.entry(place.names))
            return [make_query(self, place) for place in places]

        rows = each_row(queries, errors, texts, words)
        answers = iter(answer([query for row in rows for query in row or ()]))
        return [row and (list(islice(answers, len(row))) if each else next(answers)) for row in rows]

    def _slot_filler(self, word: str) -> int:
        if self.stream.has_pieces and len(pieces := self.stream.corpus_tokens(f" {word}")) > 1:
            raise InputError(f"{word!r} is several pieces, {pieces}, and a slot holds one")
        return self.word_id(word)


def _as_tokens(text: object) -> list[str]:
    if not isinstance(text, Iterable) or not all(isinstance(token, str) for token in text):
        raise InputError(f"the text is {text!r:.40}, and neither a string nor a list of tokens")
    return list(text)
