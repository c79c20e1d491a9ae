"""From occurrences to the model's vectors and senses. Each gets what it would get if it were asked about alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
import regex
from torch import Tensor

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.inference.cache import CachedReader
from polylm_torch.inference.meaning import Vectors, read_meanings
from polylm_torch.inference.passes import Query, Reading, read_vectors, usual_reading
from polylm_torch.inference.predictions import disambiguation_probabilities, prediction_probabilities, require_source
from polylm_torch.inference.windows import window, window_around
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.entries import entry_named
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import Sentence
from polylm_torch.text.tokeniser import Span

_AT_ONCE = 4096  # occurrences, each of which holds a window of its own
_RUN = regex.compile(r"\S+")


class Choice(NamedTuple):
    """An occurrence's sense."""

    sense: int  # from 1, or NO_SENSE
    probabilities: np.ndarray  # of the word's senses, if it has one of them

    @classmethod
    def likeliest(cls, probabilities: np.ndarray) -> Choice:
        return cls(int(probabilities.argmax()) + 1, probabilities)


class _Tokenised(NamedTuple):
    """The text in which some occurrences are read."""

    sentence: Sentence
    ids: list[int]


def vectors_of(model: SenseModel, occurrences: Sequence[Occurrence], reading: Reading | None = None) -> Tensor:
    """[N, D]: the contextual vectors r, by default read as the model's senses are."""
    reading = reading or usual_reading(model)
    return read_vectors(model, queries_of(model, occurrences, reading), reading)[:, 0]


def meanings_of(model: SenseModel, occurrences: Sequence[Occurrence], reading: Reading | None = None) -> Vectors:
    """The meaning vectors, with r from the same passes."""
    reading = reading or usual_reading(model)
    return read_meanings(model, queries_of(model, occurrences, reading), reading)


def cached_meanings(model: SenseModel) -> Callable[[Sequence[Occurrence]], Vectors]:
    """`meanings_of` for the length of one study of a text, in which the model must not change."""
    reading = usual_reading(model)
    reader = CachedReader(model, reading)
    return lambda occurrences: reader.read(queries_of(model, occurrences, reading))


def sense_choices(
    model: SenseModel,
    occurrences: Iterable[Occurrence],
    source: str = "prediction",
    separately: bool = True,
    as_published: bool = False,
) -> Iterator[Choice]:
    """For each, its sense and the probabilities of its entry's senses: qp, or for the source `disambiguation` qd.

    Unless `separately`, a model that masks hides several words in one pass. `as_published` keeps the original's faults.
    """
    require_source(model, source)
    reading = usual_reading(model, separately)
    for some in _in_chunks(occurrences):
        words = [occurrence.entry.word_in(model) for occurrence in some]
        have_senses = [model.n_senses(word) > 1 or word in model.centres for word in words]
        asked = list(compress(some, have_senses))
        queries = queries_of(model, asked, reading, as_published)
        if source == "disambiguation":
            answers = _disambiguated(model, asked, queries, as_published)
        elif model.centres:
            answers = senses_from_vectors(model, asked, *read_meanings(model, queries, reading))
        else:
            answers = senses_from_vectors(model, asked, read_vectors(model, queries, reading)[:, 0])
        in_turn = iter(answers)
        for has_senses in have_senses:
            yield next(in_turn) if has_senses else Choice.likeliest(np.ones(1, np.float32))


def sense_probabilities(
    model: SenseModel, occurrences: Iterable[Occurrence], source: str = "prediction", as_published: bool = False
) -> Iterator[np.ndarray]:
    choices = sense_choices(model, occurrences, source, as_published=as_published)
    return (choice.probabilities for choice in choices)


def all_sense_probabilities(
    model: SenseModel, occurrences: Sequence[Occurrence], source: str = "prediction", as_published: bool = False
) -> list[np.ndarray]:
    """`sense_probabilities` of a data set, with its progress shown."""
    answers: list[np.ndarray] = []
    with Progress("labelling", len(occurrences)) as progress:
        for some in _in_chunks(occurrences):
            answers += sense_probabilities(model, some, source, as_published=as_published)
            progress.advance(len(some))
    return answers


def senses_from_vectors(
    model: SenseModel, occurrences: Sequence[Occurrence], r: Tensor, meanings: Tensor | None = None
) -> list[Choice]:
    """At the model's granularity. A model with centres needs the `meanings`."""
    tokens = _tokens_with_the_senses(model, occurrences)
    rows_by_word = defaultdict(list)
    by_r = []
    for row, token in enumerate(tokens):
        word = model.vocabulary.tokens[token]
        if word in model.centres:
            rows_by_word[word].append(row)
        elif token != model.vocabulary.unknown_id:  # whose senses would say nothing about a word
            by_r.append(row)
    fine = dict(zip(by_r, prediction_probabilities(model, [tokens[row] for row in by_r], r[by_r]), strict=True))
    far: set[int] = set()
    for word, rows in rows_by_word.items():
        assert meanings is not None
        centres = model.centres[word]
        shares = model.network.mean_qp[model.vocabulary.id(word), : len(centres.weights)].float().cpu()
        probabilities, is_far = centres.probabilities(meanings[rows], shares)
        fine.update(zip(rows, probabilities.numpy(), strict=True))
        far.update(compress(rows, is_far.tolist()))
    choices = []
    for row, token in enumerate(tokens):
        summed = _summed(model, token, fine[row]) if row in fine else np.ones(1, np.float32)
        choices.append(Choice(NO_SENSE, summed) if row in far else Choice.likeliest(summed))
    return choices


def _disambiguated(
    model: SenseModel, occurrences: Sequence[Occurrence], queries: Sequence[Query], as_published: bool
) -> list[Choice]:
    if as_published:  # the original asks about whichever token stands there, though a form is not its lemma
        tokens = [query.ids[query.slot.start] for query in queries]
    else:
        tokens = _tokens_with_the_senses(model, occurrences)
    answers = disambiguation_probabilities(model, tokens, queries)
    return [Choice.likeliest(_summed(model, token, fine)) for token, fine in zip(tokens, answers, strict=True)]


def _summed(model: SenseModel, token: int, fine: np.ndarray) -> np.ndarray:
    """A coarse sense has the probability of all its fine ones."""
    return np.bincount(model.sense_numbers(token), fine).astype(np.float32)


def _tokens_with_the_senses(model: SenseModel, occurrences: Iterable[Occurrence]) -> list[int]:
    return model.vocabulary.encode(occurrence.entry.word_in(model) for occurrence in occurrences)


def _in_chunks(occurrences: Iterable[Occurrence]) -> Iterator[list[Occurrence]]:
    """A few thousand at a time. Those of one paragraph stay together, since they can share passes."""
    chunk: list[Occurrence] = []
    for _, of_paragraph in groupby(occurrences, key=lambda occurrence: occurrence.paragraph):
        chunk += of_paragraph
        if len(chunk) >= _AT_ONCE:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def queries_of(
    model: SenseModel, occurrences: Iterable[Occurrence], reading: Reading, as_published: bool = False
) -> list[Query]:
    """Each one's window of token ids. Neighbours that are read in the same text have it tokenised once."""
    queries = []
    for (paragraph, span), group in groupby(occurrences, key=lambda x: (x.paragraph, _span_to_read(model, x))):
        text = paragraph if paragraph.sentence else paragraph.part(*span)
        shared = _tokenised(model, text)
        for occurrence in (occurrence.within(text) for occurrence in group):
            tokenised = shared
            if not text.sentence and not _is_on_words(shared.sentence, occurrence):
                # To a model of whole words, `e-mail` is one, and so is a run of Chinese characters.
                tokenised = _tokenised(model, text, cuts=(occurrence.start, occurrence.end))
            queries.append(_query(model, tokenised, occurrence, reading, as_published))
    return queries


def text_read(model: SenseModel, occurrence: Occurrence) -> Span:
    """A part of its paragraph that holds all that the model reads, so that it alone gives the same sense."""
    paragraph = occurrence.paragraph
    if model.reads_visible:
        return occurrence.context
    runs = [run.span() for run in _RUN.finditer(paragraph.text)]  # each is one token or more
    own = next(number for number, (_, end) in enumerate(runs) if end > occurrence.start)
    margin = 2 * (3 + occurrence.form.count(" "))  # for the tagger, which looks at the words before and after
    kept = runs[window(len(runs), own, model.config.max_seq_len + margin)]
    return paragraph.passage_at(*kept[0])[0], paragraph.passage_at(*kept[-1])[1]


def _span_to_read(model: SenseModel, occurrence: Occurrence) -> Span:
    """A model that masks takes the original's window from the whole paragraph. One that does not, from the context."""
    if model.reads_visible and not occurrence.paragraph.sentence:
        return occurrence.context
    return 0, len(occurrence.paragraph.text)


def _tokenised(model: SenseModel, text: Paragraph, cuts: Sequence[int] = ()) -> _Tokenised:
    sentence = text.sentence or model.stream.read(text.text, cuts)
    return _Tokenised(sentence, model.vocabulary.encode(sentence.tokens))


def _is_on_words(sentence: Sentence, occurrence: Occurrence) -> bool:
    words = [sentence.words[number] for number in sentence.words_touching(occurrence.start, occurrence.end)]
    return bool(words) and (words[0].start, words[-1].end) == (occurrence.start, occurrence.end)


def _passage_tokens(model: SenseModel, sentence: Sentence, occurrence: Occurrence) -> range | None:
    """None where the window does not go by passages, or the text has only this one."""
    if not model.reads_visible or occurrence.paragraph.sentence:
        return None
    words = sentence.words_touching(*occurrence.passage)
    bounds = [*sentence.starts, len(sentence.tokens)]
    is_whole_text = occurrence.passage == (0, len(occurrence.paragraph.text))
    return None if is_whole_text else range(bounds[words.start], bounds[words.stop])


def _query(model: SenseModel, text: _Tokenised, occurrence: Occurrence, reading: Reading, as_published: bool) -> Query:
    sentence, ids = text
    words = sentence.words_touching(occurrence.start, occurrence.end)
    if not words:  # the tokeniser has dropped it, as BERT's does some control characters
        return Query((model.vocabulary.unknown_id,), range(1), (0,))
    last = sentence.word(words[-1])
    last_start = sentence.starts[words[-1]]
    if len(words) == 1:
        # The tagger may have left the word inflected, where its lemma is known.
        lemma = entry_named(occurrence.entry.word_in(model)).lemma
        repaired = model.stream.with_lemma(last, lemma, occurrence.entry.pos, as_published)
        if repaired != last:
            tokens = model.vocabulary.encode([repaired.stem, *repaired.suffixes])
            ids = [*ids[:last_start], *tokens, *ids[last_start + 1 + len(last.suffixes) :]]
    slot = range(sentence.starts[words[0]], last_start + model.stream.n_spelling_tokens(last))
    # A word is read at its first token, and a phrase at that of each of its words.
    parts = []
    if " " in occurrence.entry.lemma:
        parts = [number for number in words if sentence.words[number].text[:1].isalnum()]
    read_at = [sentence.starts[number] for number in parts or words[:1]]
    return window_around(model, ids, slot, read_at, reading, _passage_tokens(model, sentence, occurrence))
