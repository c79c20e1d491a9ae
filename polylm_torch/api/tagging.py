"""Label every word of raw texts that has several senses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from polylm_torch.errors import InputError
from polylm_torch.inference.queries import Query, make_query, probabilities_of_targets
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import Span, place_of, words_at
from polylm_torch.text.streams.base import Sentence, TokenStream, Word
from polylm_torch.text.streams.plain import as_pretokenized
from polylm_torch.text.words import Finder

_QUERIES_AT_ONCE = 4096  # each holds a window of its own

_Found = tuple[int, int, int, Query]  # a word's text, start, end and query


@dataclass(frozen=True)
class Tag:
    text: str  # as it appears
    start: int
    end: int
    word: str  # as the model knows it
    sense: int  # the likeliest, from 1
    probabilities: list[float]


class Tagger:
    def __init__(self, model: SenseModel) -> None:
        vocabulary, self._model = model.vocabulary, model
        words = [token for token, n in zip(vocabulary.tokens, vocabulary.n_senses, strict=True) if n > 1]
        self._with_senses = set(vocabulary.encode(words))
        words += vocabulary.substitutes  # one with a single sense can be asked for
        # Pieces do not show where a word ends, nor which lemma it has.
        is_needed = model.stream.has_pieces
        self._finder = Finder(words, model.stream.language, vocabulary.spelling.lower_case) if is_needed else None
        self._id = lru_cache(1 << 16)(lambda word: model.word_id(word) if word in model else None)

    def tag(
        self, texts: Sequence[str], source: str, words: Sequence[str] | None, pretokenized: bool, separately: bool
    ) -> list[list[Tag]]:
        model = self._model
        stream = as_pretokenized(model.stream) if pretokenized else model.stream
        wanted = self._with_senses if words is None else set(map(self._id_with_senses, words))
        found = (
            (number, *x)
            for number, text in enumerate(texts)
            for x in self._queries(text, stream, wanted, not separately)
        )
        tags: list[list[Tag]] = [[] for _ in texts]
        for some in _in_parts(found):
            answers = probabilities_of_targets(model, [query for *_, query in some], source, not separately)
            for (number, start, end, query), p in zip(some, answers, strict=True):
                word = model.vocabulary.tokens[query.target]
                tags[number].append(Tag(texts[number][start:end], start, end, word, int(p.argmax()) + 1, p.tolist()))
        return tags

    def _id_with_senses(self, word: str) -> int:
        entry = self._model.lemma_with_senses(self._model.entry(self._model.stream.names(word, Word(word))))
        if not self._model.has_senses(entry):
            raise InputError(f"{word!r} has no senses to tell apart in this model; `polylm induce` can give it some")
        return self._model.word_id(entry)

    def _queries(
        self, text: str, stream: TokenStream, wanted: set[int], shared: bool
    ) -> Iterator[tuple[int, int, Query]]:
        model, sentence = self._model, stream.read(text)
        ids = model.vocabulary.encode(sentence.tokens)
        for (start, end), all_names in self._names(text, sentence, stream):
            names = [name for name in all_names if self._id(name) in wanted]
            if names and (words := words_at(sentence.words, start, end, stream)):
                place = place_of(text, sentence, words, stream)._replace(names=names)
                yield start, end, make_query(model, place, shared, ids)

    def _names(self, text: str, sentence: Sentence, stream: TokenStream) -> Iterable[tuple[Span, Sequence[str]]]:
        """Where words stand, and which words each can be."""
        if not self._finder:
            pairs = zip(sentence.words, sentence.analysed(), strict=True)
            return (((a, b), stream.names(text[a:b], word)) for (_, a, b), word in pairs if b > a)
        mentioned: dict[Span, list[str]] = {}
        for word, start, end in self._finder.find(text):
            mentioned.setdefault((start, end), []).append(word)
        return mentioned.items()


def _in_parts(found: Iterable[_Found]) -> Iterator[list[_Found]]:
    """No window is divided between two, so that a text's answers do not depend on those before it."""
    part: list[_Found] = []
    for _, of_window in groupby(found, key=lambda item: item[-1].ids):
        part += of_window
        if len(part) >= _QUERIES_AT_ONCE:
            yield part
            part = []
    yield part
