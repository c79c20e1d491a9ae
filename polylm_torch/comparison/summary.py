"""One word's figures, from its labelled occurrences as they come. Its memory is bounded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.comparison import statistics
from polylm_torch.comparison.census import Census
from polylm_torch.comparison.collocates import collocates
from polylm_torch.comparison.concordance import Concordance, typical
from polylm_torch.comparison.counts import Counts, Lottery
from polylm_torch.comparison.grouping import Timeline
from polylm_torch.comparison.labelling import Labelled
from polylm_torch.comparison.results import Sampled, SenseInUse, Step, WordUsage
from polylm_torch.comparison.rows import N_EXAMPLES, UsageRow
from polylm_torch.comparison.shares import Shares, Tally
from polylm_torch.comparison.statistics import Meanings
from polylm_torch.induction.naming import Example, Namer
from polylm_torch.inference.meaning import Vectors
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.sampling import Sampler
from polylm_torch.sense_model import SenseModel

_KEPT_A_GROUP = 500  # occurrences, for the change score and the examples
_KEPT_IN_ALL = 4000
_OF_SUBSTITUTES = 2 / 3  # in the change score. On DWUG EN they do better than meaning vectors alone.
_LEAST_FOR_SUBSTITUTES = 10


@dataclass(frozen=True)
class Setting:
    """What the summaries of all the words share."""

    model: SenseModel
    groups: Sequence[str]
    timeline: Timeline | None
    census: Census
    counts: Counts
    lottery: Lottery
    most_cited: int  # occurrences of a word
    seed: int


class _Kept(NamedTuple):
    luck: float
    row: UsageRow
    document: object
    r: Tensor  # both in float16, to save memory
    meaning: Tensor


class WordSummary:
    def __init__(self, entry: Entry, setting: Setting) -> None:
        self._entry = entry
        self._setting = setting
        self._model = setting.model
        self._word = entry.word_in(setting.model)
        self._n_senses = setting.model.n_senses(self._word)  # in the counts, "none of these" follows them
        self._document: tuple[str, str, int] | None = None  # whose occurrences are coming, with their counts
        self._of_document = np.zeros((1, self._n_senses + 1), np.int64)
        self._tallies = dict.fromkeys(setting.groups, Tally.of_documents(self._of_document))
        self._kept = Sampler[_Kept]()
        self._concordance = Concordance(setting.most_cited)
        self._least_sure = Sampler[UsageRow]()
        self._n_unsure = 0

    def add(self, labelled: Labelled) -> None:
        """The occurrences of a document must come together."""
        occurrence = labelled.occurrence
        row = labelled.in_passage
        if occurrence.paragraph.document.key != self._document:
            self._end_document()
            self._document = occurrence.paragraph.document.key
        self._of_document[0, self._n_senses if row.sense == NO_SENSE else row.sense - 1] += 1
        if row.unsure:
            self._n_unsure += 1
            self._least_sure.offer(None, N_EXAMPLES, -row.probability, row)
        size = min(_KEPT_A_GROUP, _KEPT_IN_ALL // len(self._tallies))
        luck = self._setting.lottery.luck(occurrence)
        kept = _Kept(luck, row, self._document, labelled.r.half(), labelled.meaning.half())
        self._kept.offer(row.group, size, luck, kept)
        self._concordance.offer(labelled, luck)

    def _end_document(self) -> None:
        if self._document:
            group = self._document[0]
            self._tallies[group] = Tally.joined([self._tallies[group], Tally.of_documents(self._of_document)])
        self._of_document[:] = 0

    def usage(self, namer: Namer, is_induced: bool, keep_vectors: bool) -> WordUsage:
        """Its `q` is not set, since that depends on the other words."""
        self._end_document()
        setting = self._setting
        kept = sorted(self._kept.items(), key=lambda item: item.luck)  # whatever the order of the documents was
        rows = [item.row for item in kept]
        r = torch.stack([item.r for item in kept]).float()
        vectors = F.normalize(torch.stack([item.meaning for item in kept]).float())
        meanings = _by_group(kept, vectors.numpy())
        is_compared = len(meanings) > 1
        to_compare = _by_group(kept, self._with_substitutes(Vectors(r, vectors), namer)) if is_compared else {}
        judged = statistics.judged_groups(meanings)
        order = setting.timeline.times if setting.timeline else setting.groups
        numbers = list(range(1, self._n_senses + 1))
        if any(tally.counts[-1] for tally in self._tallies.values()):
            numbers.append(NO_SENSE)
        tallies = {group: tally.of_first(len(numbers)) for group, tally in self._tallies.items()}
        shares = Shares(tallies, order, numbers)
        found = {group: setting.counts.found[self._entry, group] for group in setting.groups}
        weights = {group: found[group] / len(of_group.vectors) for group, of_group in meanings.items()}
        has_senses = self._model.has_senses(self._word)
        return WordUsage(
            word=self._entry.name,
            origin="induced" if is_induced else "model" if has_senses else "none",
            senses_of=self._word if has_senses else self._entry.name,
            senses=self._senses(numbers, rows, Vectors(r, vectors), weights, namer, is_induced),
            forms=setting.counts.forms.of(self._entry.name),
            found=found,
            documents={group: tally.n_documents for group, tally in tallies.items()},
            counts={group: tally.counts.tolist() for group, tally in tallies.items()},
            intervals={group: shares.intervals(group).tolist() for group in setting.groups},
            change=statistics.change(list(to_compare.values())) if is_compared else None,
            within=statistics.within(list(to_compare.values())) if is_compared else None,
            p=statistics.p_value([meanings[group] for group in judged], setting.seed) if judged else None,
            judged=[group for group in setting.groups if group in judged],
            shift=shares.largest_shift(is_ordered=bool(setting.timeline)),
            steps=_steps(shares, to_compare) if setting.timeline else [],
            n_unsure=self._n_unsure,
            unsure=sorted(self._least_sure.items(), key=lambda row: (row.probability, row.text)),
            concordance=self._concordance.cited(setting.groups),
            sampled=Sampled(rows, vectors.numpy()) if keep_vectors else None,
        )

    def _with_substitutes(self, vectors: Vectors, namer: Namer) -> np.ndarray:
        """Rows of length 1, whose cosine is a weighted mean of that of the meanings and that of the bags."""
        if not namer.has_enough_words:
            return vectors.meaning.numpy()
        bags = namer.substitutes.bags(self._entry.lemma, vectors.r).weights
        return torch.cat([(1 - _OF_SUBSTITUTES) ** 0.5 * vectors.meaning, _OF_SUBSTITUTES**0.5 * bags], 1).numpy()

    def _senses(
        self,
        numbers: list[int],
        rows: list[UsageRow],
        vectors: Vectors,
        weights: dict[str, float],
        namer: Namer,
        is_induced: bool,
    ) -> list[SenseInUse]:
        memberships = torch.tensor(numbers)[:, None] == torch.tensor([row.sense for row in rows])
        stored = self._model.stored_substitutes(self._word)
        # A text can use a sense in a way of its own. So it is named anew, if it can be.
        examples = [Example(row.text, row.start, row.end) for row in rows]
        in_text = namer.names(self._entry.lemma, examples, vectors.r, memberships)
        senses = []
        for number, is_member, substitutes in zip(numbers, memberships, in_text, strict=True):
            if 1 <= number <= len(stored) and (is_induced or is_member.sum() < _LEAST_FOR_SUBSTITUTES):
                substitutes = stored[number - 1]
            own_rows = [row for row in rows if row.sense == number]
            company = collocates(own_rows, weights, self._setting.census.frequencies, self._model.stream.language)
            best = [own_rows[index] for index in typical(own_rows, vectors.meaning[is_member], self._setting.groups)]
            senses.append(SenseInUse(number, substitutes, company, best, self._model.sense_name(self._word, number)))
        return senses


def _by_group(kept: Sequence[_Kept], vectors: np.ndarray) -> dict[str, Meanings]:
    indices = defaultdict(list)
    for index, item in enumerate(kept):
        indices[item.row.group].append(index)
    meanings = {}
    for group, of_group in indices.items():
        numbers: dict[object, int] = {}
        documents = [numbers.setdefault(kept[index].document, len(numbers)) for index in of_group]
        meanings[group] = Meanings(vectors[of_group], np.array(documents))
    return meanings


def _steps(shares: Shares, meanings: dict[str, Meanings]) -> list[Step]:
    steps = []
    for shift in shares.steps():
        (before,), (after,) = shift.before, shift.after
        steps.append(Step(before, after, statistics.change([meanings[before], meanings[after]]), shift))
    return steps
