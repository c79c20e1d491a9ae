"""One word's labelled occurrences, as counts and a bounded sample, and what they add up to."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.comparison import statistics
from polylm_torch.comparison.counts import Counts
from polylm_torch.comparison.labelling import Labelled
from polylm_torch.comparison.results import Sampled, SenseInUse, UsageRow, WordUsage
from polylm_torch.comparison.sources import position_of
from polylm_torch.induction.naming import Example, Namer
from polylm_torch.inference.meaning import Vectors
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.sampling import Sampler, luck_of
from polylm_torch.sense_model import SenseModel

N_EXAMPLES = 12  # of each sense, and of the unsure occurrences

_LEAST_FOR_SUBSTITUTES = 10  # occurrences of a sense
_KEPT_A_GROUP = 500  # occurrences, from which the change score and the examples come
_KEPT_IN_ALL = 2000
_SHORTEST_GOOD_EXAMPLE = 40  # characters


class _Kept(NamedTuple):
    row: UsageRow
    stretch: int
    r: Tensor  # both in float16, to save memory
    meaning: Tensor


class WordSummary:
    def __init__(self, entry: Entry, model: SenseModel, groups: Sequence[str], counts: Counts, seed: int) -> None:
        self._entry = entry
        self._model = model
        self._groups = list(groups)
        self._counts = counts
        self._seed = seed
        self._word = entry.word_in(model)  # whose senses it has
        self._n_stretches = statistics.n_stretches(len(groups))
        shape = self._n_stretches, model.n_senses(self._word)
        self._by_stretch_and_sense = {group: np.zeros(shape, np.int64) for group in groups}
        self._kept = Sampler[_Kept]()
        self._least_sure = Sampler[UsageRow]()
        self._n_unsure = 0

    def add(self, labelled: Labelled) -> None:
        row = labelled.row(labelled.occurrence.passage)
        position = position_of(labelled.occurrence)
        stretch = position * self._n_stretches // (self._counts.last_positions[self._entry, row.group] + 1)
        self._by_stretch_and_sense[row.group][stretch, row.sense - 1] += 1
        if row.unsure:
            self._n_unsure += 1
            self._least_sure.offer(None, N_EXAMPLES, -row.probability, row)
        size = min(_KEPT_A_GROUP, _KEPT_IN_ALL // len(self._groups))
        kept = _Kept(row, stretch, labelled.r.half(), labelled.meaning.half())
        self._kept.offer(row.group, size, luck_of(self._seed, row.group, position), kept)

    def usage(self, namer: Namer, is_induced: bool, keep_vectors: bool) -> WordUsage:
        kept = self._kept.items()
        rows = [item.row for item in kept]
        r = torch.stack([item.r for item in kept]).float()
        meanings = F.normalize(torch.stack([item.meaning for item in kept]).float())
        group_numbers = np.array([self._groups.index(row.group) for row in rows])
        stretches = np.array([item.stretch for item in kept])
        change = statistics.change(meanings.numpy(), group_numbers, stretches, self._seed)
        has_senses = self._model.has_senses(self._word)
        tables = self._by_stretch_and_sense
        return WordUsage(
            word=self._entry.name,
            origin="induced" if is_induced else "model" if has_senses else "none",
            senses_of=self._word if has_senses else self._entry.name,
            senses=self._senses(rows, Vectors(r, meanings), namer, is_induced),
            forms=self._counts.forms.of(self._entry.name),
            found={group: self._counts.found[self._entry, group] for group in self._groups},
            counts={group: table.sum(0).tolist() for group, table in tables.items()},
            intervals={group: statistics.share_intervals(table).tolist() for group, table in tables.items()},
            change=change.between if change else None,
            within=change.within if change else None,
            p=change.p if change else None,
            n_unsure=self._n_unsure,
            unsure=sorted(self._least_sure.items(), key=lambda row: row.probability),
            sampled=Sampled(rows, meanings.numpy()) if keep_vectors else None,
        )

    def _senses(self, rows: list[UsageRow], vectors: Vectors, namer: Namer, is_induced: bool) -> list[SenseInUse]:
        numbers = range(1, self._model.n_senses(self._word) + 1)
        memberships = torch.tensor(numbers)[:, None] == torch.tensor([row.sense for row in rows])
        stored = self._model.stored_substitutes(self._word)
        # A text can use a sense in a way of its own, as the Bible does `host`. So it is named anew, if it can be.
        examples = [Example(row.text, row.start, row.end) for row in rows]
        names = stored if is_induced else namer.names(self._entry.lemma, examples, vectors.r, memberships)
        senses = []
        for number, is_member, name in zip(numbers, memberships, names, strict=True):
            if number <= len(stored) and is_member.sum() < _LEAST_FOR_SUBSTITUTES:
                name = stored[number - 1]
            own_rows = [row for row in rows if row.sense == number]
            senses.append(SenseInUse(number, name, _typical(own_rows, vectors.meaning[is_member], self._groups)))
        return senses


def _typical(rows: Sequence[UsageRow], meanings: Tensor, groups: Sequence[str]) -> list[UsageRow]:
    """Those nearest to their mean, from each group in turn. A title or a fragment shows little, so it comes last."""
    is_poor = torch.tensor([row.unsure or len(row.text) < _SHORTEST_GOOD_EXAMPLE for row in rows], dtype=torch.float32)
    merits = meanings @ meanings.mean(0) - 2 * is_poor
    by_group_and_text: dict[str, dict[str, UsageRow]] = {group: {} for group in groups}
    for index in merits.argsort(descending=True, stable=True).tolist():
        by_group_and_text[rows[index].group].setdefault(rows[index].text, rows[index])
    rankings = sorted((by_text.values() for by_text in by_group_and_text.values()), key=len, reverse=True)
    in_turn = chain.from_iterable(zip_longest(*rankings))
    return [row for row in in_turn if row][:N_EXAMPLES]
