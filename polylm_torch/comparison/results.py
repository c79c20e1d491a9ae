"""What a study of usage finds. The fields are named as the JSON's keys are."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from polylm_torch.comparison.collocates import Collocate
from polylm_torch.comparison.grouping import Timeline
from polylm_torch.comparison.rows import UsageRow
from polylm_torch.comparison.shares import LEVEL, Shift
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.occurrence import describe_forms
from polylm_torch.text.tokeniser import Span

# What differs between the groups. `usage` is where it is unclear whether that is senses or topics.
Verdict = Literal["senses", "topics", "usage", "no evidence", "cannot be judged"]

_LEAST_SHIFT = 0.05  # of the senses, for it to be a finding however sure it is
# For the senses to have held still:
_STILL_BELOW = 0.1
_SURELY_BELOW = 1 / 3


@dataclass(frozen=True)
class SenseInUse:
    number: int  # from 1, or 0 for the occurrences that have none of the word's senses
    substitutes: list[str]
    collocates: list[Collocate]
    examples: list[UsageRow]  # the most typical first, from each group in turn
    name: str = ""  # if it was taught one

    def heading(self, n_words: int = 5) -> str:
        """With that many substitutes, unless it has a name."""
        if self.number == NO_SENSE:
            return self.name
        return " ".join([f"#{self.number}", *([self.name] if self.name else self.substitutes[:n_words])])


@dataclass(frozen=True)
class Step:
    """From one group to the next that has the word."""

    before: str
    after: str
    change: float
    shift: Shift


class Cited(NamedTuple):
    """An occurrence as a reader gets it."""

    row: UsageRow
    passage: Span  # of the row's text
    is_cut: tuple[bool, bool]  # whether the passage starts, and whether it ends, in the middle of a sentence
    likeness: float = 0  # to the other occurrences of its sense
    rank: int | None = None  # among the sense's typical examples, if it is one


class Sampled(NamedTuple):
    rows: list[UsageRow]
    vectors: np.ndarray  # of meaning


@dataclass(frozen=True)
class WordUsage:
    """The figures of one word."""

    word: str
    origin: str  # of its senses: `model`, `induced` from these sources, or `none`
    senses_of: str  # the word in whose list the senses are numbered: `rock` for `rocks`, unless that has its own
    senses: list[SenseInUse]  # by number, and last "none of these", if any are. Lists by sense have this order.
    forms: dict[str, int]  # how often each was found, the commonest first
    found: dict[str, int]  # by group, as are the next three: all its occurrences
    documents: dict[str, int]  # in which some were labelled
    counts: dict[str, list[int]]  # of those that were labelled, by sense
    intervals: dict[str, list[list[float]]]  # of each sense's share
    change: float | None  # these three are None unless it occurs in two groups
    within: float | None
    shift: Shift | None
    steps: list[Step]  # if the groups have an order
    judged: list[str]  # the groups that have it in enough documents for the test
    p: float | None  # None if there are none
    n_unsure: int
    unsure: list[UsageRow]  # the least sure first
    concordance: list[Cited] = field(repr=False, compare=False)  # all that were labelled, or a sample of very many
    q: float | None = None  # p, corrected for the number of words
    sampled: Sampled | None = field(default=None, repr=False, compare=False)  # only where it was asked for

    @property
    def forms_described(self) -> str:
        return describe_forms(self.forms)

    @property
    def n_labelled(self) -> int:
        return sum(map(sum, self.counts.values()))

    def index_of(self, number: int) -> int:
        """Where a sense is in the lists by sense."""
        return [sense.number for sense in self.senses].index(number)

    @property
    def unplaced(self) -> dict[str, int]:
        """By group, the occurrences that have none of the word's senses."""
        has_any = self.senses[-1].number == NO_SENSE
        return {group: counts[-1] if has_any else 0 for group, counts in self.counts.items()}

    @property
    def n_unplaced(self) -> int:
        return sum(self.unplaced.values())

    @property
    def significant(self) -> bool:
        return self.q is not None and self.q <= LEVEL

    @property
    def verdict(self) -> Verdict:
        if self.p is None or not self.shift:
            return "cannot be judged"
        if not self.significant:
            return "no evidence"
        if self.shift.interval[0] > 0 and self.shift.size >= _LEAST_SHIFT:
            return "senses"
        return "topics" if self.shift.size < _STILL_BELOW and self.shift.interval[1] < _SURELY_BELOW else "usage"

    @property
    def largest_step(self) -> Step | None:
        """The surest. Where none is sure, small groups can swing any way, so it is that between the shift's sides."""

        def merit(step: Step) -> tuple[float, bool]:
            return step.shift.interval[0], bool(self.shift and step.after == self.shift.after[0])

        return max(self.steps, key=merit, default=None)

    @property
    def senses_in_use(self) -> list[SenseInUse]:
        """Those that occur, the commonest first, and "none of these" last."""
        totals = map(sum, zip(*self.counts.values(), strict=True))
        in_use = [(sense, total) for sense, total in zip(self.senses, totals, strict=True) if total]
        return [sense for sense, _ in sorted(in_use, key=lambda item: (item[0].number == NO_SENSE, -item[1]))]

    @property
    def n_senses_in_use(self) -> int:
        return sum(sense.number != NO_SENSE for sense in self.senses_in_use)

    @property
    def shares(self) -> dict[str, list[float]]:
        return {group: [n / max(1, sum(counts)) for n in counts] for group, counts in self.counts.items()}


class GroupSize(NamedTuple):
    documents: int
    words: int | None  # None for a table of usages, which is no running text


@dataclass(frozen=True)
class Comparison:
    groups: list[str]
    sizes: dict[str, GroupSize]
    timeline: Timeline | None
    columns: dict[str, str]  # of the documents, each with its name in a row
    words: dict[str, WordUsage]  # those that differ most come first
    absent: list[str]  # words that were asked about, and do not occur
    sample: int | None
    n_undated: int  # documents that were left out, since their date or group is missing or cannot be read
    undated: list[str]  # the first of them, each with the cause
    skipped: list[str]  # rows of a table of usages
    doubtful: list[str]
