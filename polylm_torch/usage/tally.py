"""One word's labelled occurrences, as counts and a bounded sample, and what they add up to."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.sense_model import SenseModel
from polylm_torch.usage import statistics
from polylm_torch.usage.census import Lottery
from polylm_torch.usage.results import Occurrence, Sampled, SenseInUse, WordUsage

N_EXAMPLES = 12  # of each sense, and of the unsure occurrences

_LEAST_FOR_SUBSTITUTES = 10  # occurrences of a sense
_KEPT_A_GROUP, _KEPT_IN_ALL = 500, 2000  # from which the change score and the examples come


class _Kept(NamedTuple):
    occurrence: Occurrence
    stretch: int
    vector: Tensor


class Tally:
    def __init__(self, word: str, n_senses: int, groups: Sequence[str], ends: Mapping[str, int]) -> None:
        """`ends` has the position of the word's last occurrence in each group."""
        self._word, self._ends, self._n_unsure = word, ends, 0
        self._n_stretches, room = statistics.n_stretches(len(groups)), min(_KEPT_A_GROUP, _KEPT_IN_ALL // len(groups))
        self._counts = {group: np.zeros((self._n_stretches, n_senses), np.int64) for group in groups}
        self._kept = {group: Lottery[_Kept](room) for group in groups}
        self._least_sure = Lottery[Occurrence](N_EXAMPLES)

    def add(self, occurrence: Occurrence, position: int, luck: float, vector: Tensor) -> None:
        group = occurrence.group
        stretch = position * self._n_stretches // (self._ends[group] + 1)
        self._counts[group][stretch, occurrence.sense - 1] += 1
        if occurrence.unsure:
            self._n_unsure += 1
            self._least_sure.offer(-occurrence.probability, occurrence)
        if vector[0].isfinite():
            self._kept[group].offer(luck, _Kept(occurrence, stretch, vector.clone()))

    def usage(
        self, model: SenseModel, substitutes: Substitutes, origin: str, found: dict[str, int], seed: int, keep: bool
    ) -> WordUsage:
        kept = [item for lottery in self._kept.values() for item in lottery.items]
        occurrences, groups = [item.occurrence for item in kept], list(self._counts)
        vectors = torch.cat([torch.zeros(0, model.config.embedding_size), *(item.vector[None] for item in kept)])
        bags = substitutes.bags(self._word, vectors)
        labels = torch.tensor([occurrence.sense for occurrence in occurrences])
        stored, senses = model.vocabulary.substitutes.get(self._word, []), []
        for number in range(1, model.n_senses(self._word) + 1):
            members = labels == number
            # A text can use a sense in a way of its own, as the Bible does `host`.
            if stored[number - 1 :] and (origin == "induced" or members.sum() < _LEAST_FOR_SUBSTITUTES):
                typical = stored[number - 1]
            else:
                typical = substitutes.typical(self._word, bags, members) if members.any() else []
            examples = _typical([x for x in occurrences if x.sense == number], vectors[members], groups)
            senses.append(SenseInUse(number, typical, examples))
        group_numbers = np.array([groups.index(occurrence.group) for occurrence in occurrences], np.int64)
        change = statistics.change(bags.weights.numpy(), group_numbers, np.array([x.stretch for x in kept]), seed)
        return WordUsage(
            self._word,
            origin,
            senses,
            found,
            {group: counts.sum(0).tolist() for group, counts in self._counts.items()},
            {group: statistics.share_intervals(counts).tolist() for group, counts in self._counts.items()},
            change=change.between if change else None,
            within=change.within if change else None,
            p=change.p if change else None,
            n_unsure=self._n_unsure,
            unsure=sorted(self._least_sure.items, key=lambda occurrence: occurrence.probability),
            sampled=Sampled(occurrences, vectors.numpy()) if keep else None,
        )


def _typical(occurrences: Sequence[Occurrence], vectors: Tensor, groups: Sequence[str]) -> list[Occurrence]:
    """Those nearest to their mean, from each group in turn. A title or a fragment shows little, so it comes last."""
    directions = F.normalize(vectors)
    is_poor = torch.tensor([x.unsure or len(x.text) < 40 for x in occurrences], dtype=torch.float32)
    by_group: dict[str, dict[str, Occurrence]] = {group: {} for group in groups}
    for index in (directions @ directions.mean(0) - 2 * is_poor).argsort(descending=True, stable=True):
        by_group[occurrences[index].group].setdefault(occurrences[index].text, occurrences[index])
    in_turn = chain.from_iterable(
        zip_longest(*(best.values() for best in sorted(by_group.values(), key=len, reverse=True)))
    )
    return list(filter(None, in_turn))[:N_EXAMPLES]
