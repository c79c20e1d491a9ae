"""What a study of usage finds. The fields are named as the JSON's keys and the CSV's columns are."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polylm_torch.comparison.statistics import LEVEL
from polylm_torch.occurrences.occurrence import describe_forms

SURE_FROM = 0.7  # the probability of the likeliest sense


class UsageRow(NamedTuple):
    """A labelled occurrence, as users get it."""

    word: str
    group: str
    sense: int  # from 1
    probability: float
    unsure: bool
    form: str
    text: str
    start: int
    end: int
    file: str
    line: int
    id: str


@dataclass(frozen=True)
class SenseInUse:
    number: int
    substitutes: list[str]
    examples: list[UsageRow]  # the most typical first, from each group in turn


class Sampled(NamedTuple):
    rows: list[UsageRow]
    vectors: np.ndarray  # of meaning


@dataclass(frozen=True)
class WordUsage:
    """The figures of one word."""

    word: str
    origin: str  # of its senses: `model`, `induced` from these sources, or `none`
    senses_of: str  # the word in whose list the senses are numbered: `rock` for `rocks`, unless that has its own
    senses: list[SenseInUse]
    forms: dict[str, int]  # how often each was found, the commonest first
    found: dict[str, int]  # by group, as are the next two: all its occurrences
    counts: dict[str, list[int]]  # of those that were labelled, by sense
    intervals: dict[str, list[list[float]]]  # of each sense's share
    change: float | None  # these three are None unless it occurs in two groups
    within: float | None
    p: float | None
    n_unsure: int
    unsure: list[UsageRow]  # the least sure first
    sampled: Sampled | None = field(default=None, repr=False, compare=False)  # only where it was asked for

    @property
    def forms_described(self) -> str:
        return describe_forms(self.forms)

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p <= LEVEL

    @property
    def senses_in_use(self) -> list[SenseInUse]:
        """Those that occur, the commonest first."""
        totals = {
            sense.number: sum(counts[sense.number - 1] for counts in self.counts.values()) for sense in self.senses
        }
        return sorted((sense for sense in self.senses if totals[sense.number]), key=lambda sense: -totals[sense.number])

    @property
    def shares(self) -> dict[str, list[float]]:
        return {group: [n / max(1, sum(counts)) for n in counts] for group, counts in self.counts.items()}


@dataclass(frozen=True)
class Comparison:
    groups: list[str]
    words: dict[str, WordUsage]  # those that differ most come first
    absent: list[str]  # words that were asked about, and do not occur
    sample: int | None
    skipped: list[str]  # rows of a table
    doubtful: list[str]

    @property
    def notes(self) -> list[str]:
        """What a reader has to know to judge the figures."""
        words = self.words.values()
        notes = []
        if induced := [usage.word for usage in words if usage.origin == "induced"]:
            notes.append(f"These words got their senses from these sources: {_some(induced)}.")
        if borrowed := [f"{usage.word} ({usage.senses_of})" for usage in words if usage.senses_of != usage.word]:
            notes.append(f"These have no senses of their own, and use those of the one in brackets: {_some(borrowed)}.")
        if without := [usage.word for usage in words if usage.origin == "none"]:
            notes.append(f"These have no senses in the model, and were given none: {_some(without)}.")
        if self.absent:
            notes.append(f"These do not occur: {_some(self.absent)}.")
        if self.sample and any(max(usage.found.values()) > self.sample for usage in words):
            notes.append(f"Of a frequent word, {self.sample:,} occurrences in each group were drawn at random.")
        if (n_tested := sum(usage.p is not None for usage in words)) > 1:
            n = sum(usage.significant for usage in words)
            notes.append(
                f"{n:,} of {n_tested:,} words differ significantly (p at most {LEVEL}). "
                f"Chance alone would make one in {round(1 / LEVEL)} do so."
            )
        if self.skipped:
            notes.append(f"Rows skipped: {len(self.skipped):,}.")
        if self.doubtful:
            notes.append(f"Rows whose word may not be there: {len(self.doubtful):,}.")
        return notes


def _some(words: list[str], most: int = 20) -> str:
    listed = ", ".join(words[:most])
    if len(words) <= most:
        return listed
    return f"{listed} and {len(words) - most:,} more"
