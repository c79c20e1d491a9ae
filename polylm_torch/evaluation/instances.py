"""What the three tasks share: a lemma in its context, and the model's answers about such instances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from polylm_torch.inference.queries import Query, make_query, sense_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import Place
from polylm_torch.text.streams.base import Word, flatten

_CHUNK = 4096

Item = tuple[str, str]  # a lemma and its part of speech


class Instance(NamedTuple):
    words: Sequence[Word]  # analysed; several instances may share them
    focus: int
    lemma: str
    pos: str  # noun, verb, adj or adv

    @property
    def item(self) -> Item:
        return self.lemma, self.pos


class Coverage(NamedTuple):
    """Instances that get one answer whatever their context. They are answered and counted, never dropped."""

    instances: int
    unknown: int
    one_sense: int
    unknown_lemmas: list[str]
    one_sense_lemmas: list[str]

    def __str__(self) -> str:
        def part(n: int, lemmas: list[str]) -> str:
            names = f": {', '.join(lemmas[:5])}{', ...' if lemmas[5:] else ''}" if lemmas else ""
            return f"{n:,} ({len(lemmas):,} lemmas{names})"

        return (
            f"{self.instances:,} instances; unknown to the model: {part(self.unknown, self.unknown_lemmas)}; "
            f"with one sense: {part(self.one_sense, self.one_sense_lemmas)}"
        )


def coverage(model: SenseModel, lemmas: Sequence[str]) -> Coverage:
    unknown = [lemma for lemma in lemmas if lemma not in model]
    single = [lemma for lemma in lemmas if lemma in model and model.n_senses(lemma) == 1]
    return Coverage(len(lemmas), len(unknown), len(single), sorted(set(unknown)), sorted(set(single)))


def as_query(model: SenseModel, instance: Instance, as_published: bool = False) -> Query:
    reach = model.config.max_seq_len  # in words, so at least as many tokens
    start = max(0, instance.focus // reach - 1) * reach  # the same for neighbours, so that they can share windows
    words, focus = list(instance.words[start : start + 3 * reach]), instance.focus - start
    words[focus] = model.stream.with_lemma(words[focus], instance.lemma, instance.pos, as_published)
    tokens, starts = flatten(words)
    n_pieces = 1 + len(words[focus].suffixes) * model.stream.has_pieces
    return make_query(model, Place(tokens, starts[focus], [instance.lemma], n_pieces))


def lemma_sense_probabilities(
    model: SenseModel, instances: Sequence[Instance], source: str = "prediction", as_published: bool = False
) -> list[np.ndarray]:
    """For each instance, the probabilities of its lemma's senses."""
    answers = [np.ones(1, np.float32)] * len(instances)
    asked = [index for index, instance in enumerate(instances) if model.n_senses(instance.lemma) > 1]
    for start in tqdm(range(0, len(asked), _CHUNK), unit="batch", disable=None, leave=False):
        indices = asked[start : start + _CHUNK]
        queries = [as_query(model, instances[index], as_published) for index in indices]
        if source == "disambiguation" and not as_published:
            # qd is about the token at the focus, and an inflected form's senses are not its lemma's.
            queries = [query.with_one_token(query.target) for query in queries]
        for index, query, p in zip(indices, queries, sense_probabilities(model, queries, source), strict=True):
            token = query.ids[query.focus] if source == "disambiguation" else query.target
            answers[index] = p[: model.vocabulary.n_senses[token]]
    return answers
