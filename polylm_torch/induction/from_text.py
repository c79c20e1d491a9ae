"""Give words senses from raw text, in place of any that they had. docs/inducing.md describes the method."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.corpus.sampling import Passage, Sample, sample_passages
from polylm_torch.errors import InputError
from polylm_torch.induction import inflection
from polylm_torch.induction.clustering import cluster, linear_rule
from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.induction.surgery import NewSenses, add_entries, replace_senses
from polylm_torch.induction.vectors import queries_of, read_vectors, stored_vectors
from polylm_torch.inference.queries import Query, Reading, predict
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.characters import canonical
from polylm_torch.text.forms import lemma_of
from polylm_torch.text.words import Finder

log = logging.getLogger(__name__)

LEAST_OCCURRENCES = 20
LEAST_GIVEN = 4  # where the sentences are given, as in a table
MOST_OCCURRENCES = 5000  # of one word, since clustering compares every pair
_N_SLOTS = 128  # masked, on which a word's probability is kept as it was
_OF_AN_EXTRA_WORD, _PASSAGES_FOR_EXTRA_WORDS = 100, 4000


class Usage(NamedTuple):
    """An occurrence that is given, and not sampled."""

    word: str
    form: str
    query: Query


class Induced(NamedTuple):
    model: SenseModel
    used: dict[str, int]  # the occurrences from which each word got its senses
    too_rare: dict[str, int]  # the other words, which stay as they were
    passages: Sequence[Passage]  # that were read
    vectors: np.ndarray  # of their mentions, for as long as the scratch folder is there


def as_entry(model: SenseModel, word: str) -> str:
    """A word as the model's vocabulary would spell it."""
    word = model.vocabulary.spelling.normalise(canonical(word.strip()))
    if len(word.split()) != 1 or not word.isprintable():
        raise InputError(f"{word!r} is not one word; senses are for single words")
    if word in model.vocabulary.spelling.special_tokens or model.stream.is_suffix(word):
        raise InputError(f"{word!r} is one of the model's own marks, and no word")
    lemma = model.vocabulary.spelling.normalise(lemma_of(word, model.stream.language))
    return lemma if lemma.lower() == word else word  # a German noun has its capital


def induce(
    model: SenseModel,
    wanted: Mapping[str, int],
    paragraphs: Iterable[str],
    scratch: Path,
    given: Sequence[Usage] = (),
    least: int = LEAST_OCCURRENCES,
    seed: int = 0,
) -> Induced:
    """`wanted` has the number of occurrences to sample of each word. The result is on the CPU.

    `scratch` is a folder that keeps what has been read, for a run with the same arguments to go on from.
    """
    finder = Finder(wanted, model.stream.language, model.vocabulary.spelling.lower_case)
    return induce_from(
        model, list(wanted), sample_passages(paragraphs, finder, wanted, seed), scratch, given, least, seed
    )


def induce_from(
    model: SenseModel,
    wanted: Sequence[str],
    sample: Sample,
    scratch: Path,
    given: Sequence[Usage] = (),
    least: int = LEAST_OCCURRENCES,
    seed: int = 0,
) -> Induced:
    passages = sorted(_with_extra_words(model, sample, wanted), key=lambda passage: len(passage.text))
    if passages:
        log.info("%s", f"reading {len(passages):,} passages, with {sum(len(p.text) for p in passages):,} characters")
    stored = stored_vectors(model, passages, scratch)
    occurrences = _Occurrences(passages, stored)
    occurrences.add(given, read_vectors(model, [usage.query for usage in given]))

    differences = (inflection.form_differences(*occurrences.of(word)) for word in occurrences.words)
    directions = inflection.main_directions(torch.cat([torch.zeros(0, model.config.embedding_size), *differences]))
    substitutes, slots = Substitutes(model), _masked_slots(model, passages, given)
    found, sizes = {}, {}
    with Progress("finding senses", len(wanted)) as progress:
        for word in wanted:
            vectors = inflection.without(directions, occurrences.of(word)[0][:MOST_OCCURRENCES])
            sizes[word] = len(vectors)
            if len(vectors) >= least:
                found[word] = _senses(word, vectors, substitutes, model.config.max_senses_per_word)
            progress.advance()
    counts = sample.counts + Counter(usage.word for usage in given)
    model = add_entries(model.on(), {word: counts[word] for word in found}, torch.Generator().manual_seed(seed))
    too_rare = {word: sizes.pop(word) for word in wanted if word not in found}
    return Induced(replace_senses(model, found, slots), sizes, too_rare, passages, stored)


class _Occurrences:
    """The vectors and forms of each word's occurrences, the given ones first."""

    def __init__(self, passages: Sequence[Passage], stored: np.ndarray) -> None:
        self._stored = stored
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._forms: dict[str, list[str]] = defaultdict(list)
        self._given: dict[str, list[tuple[Tensor, str]]] = defaultdict(list)
        mentions = ((word, text[start:end]) for text, found in passages for word, start, end in found)
        for row, (word, form) in enumerate(mentions):
            self._rows[word].append(row)
            self._forms[word].append(sys.intern(form.lower()))

    def add(self, usages: Sequence[Usage], vectors: Tensor) -> None:
        for usage, vector in zip(usages, vectors, strict=True):
            self._given[usage.word].append((vector[None], usage.form))

    @property
    def words(self) -> list[str]:
        return sorted({*self._rows, *self._given})

    def of(self, word: str) -> tuple[Tensor, list[str]]:
        sampled = torch.from_numpy(np.array(self._stored[self._rows[word]]))
        vectors = torch.cat([*(vector for vector, _ in self._given[word]), sampled]).float()
        forms = [*(form for _, form in self._given[word]), *self._forms[word]]
        is_usable = vectors[:, 0].isfinite()
        return vectors[is_usable], list(compress(forms, is_usable.tolist()))


def _with_extra_words(model: SenseModel, sample: Sample, wanted: Sequence[str]) -> list[Passage]:
    """A few words cannot show what inflection is. Others in the same passages can, and need no pass of their own."""
    step = 1 + len(sample.passages) // _PASSAGES_FOR_EXTRA_WORDS
    some = sample.passages[::step]
    extra = inflection.inflected_words((passage.text for passage in some), model.stream.language)
    finder = Finder([word for word in extra if word not in wanted], model.stream.language)
    counts: Counter[str] = Counter()
    passages = list(sample.passages)
    for index, (text, mentions) in enumerate(some):
        more = [x for x in finder.find(text) if counts[x.word] < _OF_AN_EXTRA_WORD and text[x.start] == x.word[0]]
        counts.update(mention.word for mention in more)
        passages[index * step] = Passage(text, mentions + more)
    return passages


def _masked_slots(model: SenseModel, passages: Sequence[Passage], given: Sequence[Usage]) -> Tensor:
    queries = [next(queries_of(model, passage)) for passage in passages[:: 1 + len(passages) // _N_SLOTS]]
    queries += (usage.query for usage in given[:: 1 + len(given) // _N_SLOTS])
    return torch.from_numpy(predict(model, list(filter(None, queries)), Reading.MASKED)[0])


def _senses(word: str, vectors: Tensor, substitutes: Substitutes, most: int) -> NewSenses:
    bags = substitutes.bags(word, vectors)
    members = cluster(vectors, bags.weights, most, substitutes.by_chance)
    return NewSenses(*linear_rule(vectors, members), [substitutes.typical(word, bags, x > 0) for x in members.T])
