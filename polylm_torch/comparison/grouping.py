"""Which group a document belongs to, by a column of its own; and the order of groups in time."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from polylm_torch.corpus.dates import Day, days_in, years_in
from polylm_torch.corpus.paragraphs import Document
from polylm_torch.corpus.tables import as_typed, cell_named
from polylm_torch.errors import InputError, require_whole
from polylm_torch.text.characters import blanked, canonical

MAX_GROUPS = 200
DATE_COLUMNS = "year", "date", "decade"

_CUT = re.compile(r"-?\d{1,4}|\d{4}-(?:0[1-9]|1[0-2])(?:-[0-3]\d)?")
# Within a longer name, as in `news_2020_05` and `2020Q2`:
_YEAR_FIRST = re.compile(r"(?<!\d)([12]\d{3})[-_./m](0?[1-9]|1[0-2])(?:[-_./]([0-3]?\d))?(?!\d)")
_QUARTER = re.compile(r"(?<![^\W\d_])[Qq]([1-4])(?!\d)")


class NoGroupError(Exception):
    """Says why a document has no group."""


class Timeline(NamedTuple):
    times: dict[str, float]  # of each group that has a date, in order
    usual_step: float
    years: int | None = None  # of each group, where those are periods named by their first

    def in_full(self, group: str) -> str:
        """A period's name alone would pass for one year."""
        first = self.times.get(group, 0)
        if first <= 0 or not self.years or self.years == 1:
            return group
        return f"{group}-{int(first) + self.years - 1}"

    def in_order(self, groups: Iterable[str]) -> list[str]:
        """Those that have no date come last."""
        return [*self.times, *(group for group in groups if group not in self.times)]

    def runs(self, with_data: Collection[str]) -> list[list[str]]:
        """The groups that a line may join: none between them lacks data, and no period is skipped."""
        runs: list[list[str]] = []
        previous = None
        for group, time in self.times.items():
            if group in with_data:
                if previous in with_data and time - self.times[runs[-1][-1]] <= 1.5 * self.usual_step:
                    runs[-1].append(group)
                else:
                    runs.append([group])
            previous = group
        return runs


@dataclass(frozen=True)
class Grouping:
    column: str | None = None
    every: int | None = None  # years
    cuts: Sequence[Day] = ()  # the first day of each period but the first

    @classmethod
    def checked(cls, column: str | None, every: int | None, cuts: Iterable[object]) -> Grouping:
        if not isinstance(column, str | None):
            raise InputError(f"group_column is the name of a column, not {column!r:.40}")
        days = sorted(set(map(_cut, cuts)))
        if every is not None:
            require_whole("every", every, least=1)
            if days:
                raise InputError("give --every or --cuts, not both")
        return cls(column, every, days)

    @property
    def is_by_date(self) -> bool:
        return bool(self.every or self.cuts)

    @property
    def is_given(self) -> bool:
        return bool(self.column) or self.is_by_date

    @property
    def columns(self) -> Sequence[str]:
        """A document's first that is filled counts."""
        return [self.column] if self.column else DATE_COLUMNS

    def group_of(self, document: Document) -> str:
        """Raises NoGroupError if it has none."""
        cells = (_cell(document, column) for column in self.columns)
        value = next(filter(None, cells), None)
        if not value:
            blank = (column for column in self.columns if cell_named(column, document.columns) is not None)
            raise NoGroupError(f"the `{next(blank, self.columns[0])}` is missing")
        if self.is_by_date:
            return self._period_of(value)
        if self.columns[0].lower() in DATE_COLUMNS and not re.search(r"\d", value):  # such as NA or n.d.
            raise NoGroupError(f"{value[:40]!r} is no date")
        return value

    def in_order(self, groups: Collection[str]) -> list[str]:
        timeline = self.timeline(groups)
        by_name = sorted(groups, key=numbers_in_order)
        return timeline.in_order(by_name) if timeline else by_name

    def timeline(self, groups: Collection[str]) -> Timeline | None:
        """If the groups are periods, or most are named by dates or numbers."""
        if self.cuts:
            names = map(self._name_of_cut, range(len(self.cuts) + 1))
            return Timeline({name: number for number, name in enumerate(names) if name in groups}, 1)
        dated = {group: time for group in groups if (time := time_of(group)) is not None}
        by_time = {time: group for group, time in dated.items()}
        if len(by_time) < max(2, len(dated)) or 2 * len(dated) <= len(groups):
            return None
        times = sorted(by_time)
        usual_step = self.every or median(later - earlier for earlier, later in pairwise(times))
        return Timeline({by_time[time]: time for time in times}, usual_step, self.every)

    def _period_of(self, date: str) -> str:
        needs_days = any(cut != Day(cut.year) for cut in self.cuts)
        period = days_in(date) if needs_days else years_in(date)
        if not period:
            raise NoGroupError(f"{date[:40]!r} has no year that can be read; write it with four digits")
        first, last = map(self._period_at, period)
        if first != last:
            raise NoGroupError(f"{date[:40]!r} could belong to {first} or to {last}")
        return first

    def _period_at(self, day: Day) -> str:
        if self.every:
            return str(day.year // self.every * self.every)
        return self._name_of_cut(bisect_right(self.cuts, day))

    def _name_of_cut(self, number: int) -> str:
        if not number:
            return f"before {self.cuts[0]}"
        first = self.cuts[number - 1]
        if number == len(self.cuts):
            return f"{first} onwards"
        following = self.cuts[number]
        if first == Day(first.year) and following == Day(following.year):
            return f"{first}-{following.year - 1}"
        return f"{first} until {following}"


def require_few_groups(n: int, advice: str) -> None:
    if n > MAX_GROUPS:
        raise InputError(f"there are over {MAX_GROUPS} groups, which is the limit; {advice}")


def numbers_in_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _cell(document: Document, column: str) -> str:
    cell = cell_named(column.strip(), document.columns)
    if cell is None and column.lower() == "file":
        cell = Path(document.file).name
    return canonical(blanked(as_typed(cell or "")))


def _cut(given: object) -> Day:
    period = days_in(str(given)) if _CUT.fullmatch(str(given)) else None
    if not period:
        raise InputError(f"a cut is a year, or a date such as 1914-07-28, not {given!r:.40}. Put spaces between cuts")
    return period.first


def time_of(group: str) -> float | None:
    """In years."""
    if re.fullmatch(r"-?[0-9]{1,4}", group):
        return int(group)
    period = days_in(group)
    if not period:
        return None
    year, month, day = period.first
    if quarter := _QUARTER.search(group):
        month = 3 * int(quarter[1]) - 2
    elif (parts := _YEAR_FIRST.search(group)) and int(parts[1]) == period.last.year:
        month, day = int(parts[2]), int(parts[3] or 1)
    return year + (month - 1) / 12 + (day - 1) / 372
