"""Learn a model's meaning map from usages whose senses are labelled.

The method is linear discriminant analysis, within each word. The scatter inside senses is shrunk and whitened, and
the 96 directions in which a word's usages then vary most are kept. It has no seed and no steps.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.induction.clustering import one_hot
from polylm_torch.inference.meaning import read_mixed, standard_space
from polylm_torch.inference.passes import MASKED, VISIBLE
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.sampling import Sampler, luck_of
from polylm_torch.occurrences.vectors import queries_of
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

MOST_OF_A_WORD = 60  # usages, so that no common word decides the map

# From 48 to 128 do about as well. With 256, the map keeps directions that hold nothing but noise.
_WIDTH = 96
_SHRINKAGE = 0.25  # less suits the table's own language, and more suits others
_USAGES_TO_STANDARDISE = 1500
_HELD_OUT = 8  # one word in so many
_AT_ONCE = 4096

Labelled = tuple[Occurrence, str]


class Learned(NamedTuple):
    space: MeaningSpace
    n_words: int
    n_usages: int
    # On held-out words, how often a pair with one sense is nearer than a pair with two.
    auc_without_map: float | None
    auc_with_map: float | None


class _Word(NamedTuple):
    mixed: Tensor  # [N, D]
    members: Tensor  # [N, senses]


def learn_space(model: SenseModel, usages: Iterable[Labelled]) -> Learned:
    sampler = Sampler[Labelled]()
    for occurrence, label in usages:
        # A text's luck is the same for all its words, so that their samples share passes.
        sampler.offer(occurrence.entry.lemma, MOST_OF_A_WORD, luck_of(occurrence.paragraph.text), (occurrence, label))
    sample = sorted(sampler.items(), key=lambda usage: (usage[0].paragraph.text, usage[0].start))
    occurrences = [occurrence for occurrence, _ in sample]
    rows = defaultdict(list)
    for row, occurrence in enumerate(occurrences):
        rows[occurrence.entry.lemma].append(row)
    members = {word: _members([sample[row][1] for row in of_word]) for word, of_word in rows.items()}
    width = min(_WIDTH, model.config.embedding_size // 2)
    _require_enough(members.values(), width)

    space, mixed = _read(model, occurrences)
    words = [_Word(mixed[rows[word]], members[word]) for word in sorted(rows)]
    held_out = words[::_HELD_OUT]
    trial_map = _map([word for number, word in enumerate(words) if number % _HELD_OUT], width)
    return Learned(
        replace(space, map=_map(words, width)),
        n_words=len(words),
        n_usages=len(occurrences),
        auc_without_map=_auc(space, held_out),
        auc_with_map=_auc(replace(space, map=trial_map), held_out),
    )


def _members(labels: Sequence[str]) -> Tensor:
    return one_hot(torch.from_numpy(np.unique(labels, return_inverse=True)[1]))


def _require_enough(members: Iterable[Tensor], width: int) -> None:
    """Each word with several senses shows at least one direction in which meanings differ."""
    n_words = sum(bool(x.shape[1] > 1 and x.sum(0).max() > 1) for x in members)
    if n_words < width:
        raise InputError(
            f"a map for this model needs {width} words that each have two labels or more, and two usages with one of "
            f"them. The table has {n_words}"
        )


def _read(model: SenseModel, occurrences: Sequence[Occurrence]) -> tuple[MeaningSpace, Tensor]:
    reading = VISIBLE if model.reads_visible else MASKED  # in long windows, which a table's usages share
    some = occurrences[:: 1 + len(occurrences) // _USAGES_TO_STANDARDISE]
    space = standard_space(model, queries_of(model, some, reading), reading)
    mixed = torch.empty(len(occurrences), model.config.embedding_size)
    with Progress("reading usages", len(occurrences)) as progress:
        for start in range(0, len(occurrences), _AT_ONCE):
            queries = queries_of(model, occurrences[start : start + _AT_ONCE], reading)
            _, mixed[start : start + _AT_ONCE] = read_mixed(model, space, queries, reading)
            progress.advance(len(queries))
    return space, mixed


def _map(words: Sequence[_Word], width: int) -> Tensor:
    """[D, width]: the directions in which a word's usages differ most, as against how those of one sense differ."""
    within_words = _scatter([word.mixed - word.mixed.mean(0) for word in words])
    within_senses = _scatter([_less_their_senses(word) for word in words])
    variances, axes = torch.linalg.eigh(within_senses)
    whitening = axes / (variances + _SHRINKAGE).sqrt()
    _, directions = torch.linalg.eigh(whitening.T @ within_words @ whitening)
    return (whitening @ directions[:, -width:]).float().contiguous()


def _less_their_senses(word: _Word) -> Tensor:
    means = word.members.T @ word.mixed / word.members.sum(0)[:, None]
    return word.mixed - word.members @ means


def _scatter(differences: list[Tensor]) -> Tensor:
    """[D, D], with a mean variance of 1."""
    joined = torch.cat(differences)
    scatter = (joined.T @ joined).double()
    return scatter / scatter.diagonal().mean().clamp(min=1e-12)


def _auc(space: MeaningSpace, words: Sequence[_Word]) -> float | None:
    """The mean over words."""
    from sklearn.metrics import roc_auc_score  # slow to import

    scores = []
    for mixed, members in words:
        first, second = torch.triu_indices(len(mixed), len(mixed), offset=1)
        is_same = (members[first] * members[second]).sum(1) > 0
        if is_same.any() and not is_same.all():
            meanings = space.vectors(mixed)
            scores.append(roc_auc_score(is_same, F.cosine_similarity(meanings[first], meanings[second])))
    return fmean(scores) if scores else None
