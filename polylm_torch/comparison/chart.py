"""A word's senses over the groups, as the report and the figure both draw them."""

from typing import NamedTuple

from polylm_torch.comparison.results import Comparison, SenseInUse, WordUsage

# After Okabe and Ito's, which were chosen for people who are colour-blind. The last two are changed.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#777777"

_LEAST_FOR_A_LINE = 3  # groups


class Point(NamedTuple):
    group: str
    x: float  # from 0 to 1
    share: float
    low: float
    high: float


class Curve(NamedTuple):
    sense: SenseInUse
    runs: list[list[Point]]  # each is joined by a line. Between them there is no data, or no order.


def colour_of(sense_number: int) -> str:
    return COLOURS[(sense_number - 1) % len(COLOURS)]


def is_over_time(comparison: Comparison) -> bool:
    return bool(comparison.timeline) and len(comparison.groups) >= _LEAST_FOR_A_LINE


def places(comparison: Comparison) -> dict[str, float]:
    """Where each group stands, in order, from 0 to 1."""
    times = {group: float(number) for number, group in enumerate(comparison.groups)}
    if comparison.timeline:
        times = comparison.timeline.times
    first = min(times.values())
    length = max(times.values()) - first
    return {group: (time - first) / length if length else 0.5 for group, time in times.items()}


def ticks(comparison: Comparison, most: int) -> dict[str, float]:
    """As many of the groups as there is room to name."""
    named: dict[str, float] = {}
    for group, x in places(comparison).items():
        if x - max(named.values(), default=-1) >= 1 / most:
            named[group] = x
    return named


def curves(usage: WordUsage, comparison: Comparison) -> list[Curve]:
    """The commonest sense comes first."""
    xs = places(comparison)
    seen = [group for group in xs if sum(usage.counts[group])]
    runs = [[group] for group in seen]
    if comparison.timeline and is_over_time(comparison):
        runs = comparison.timeline.runs(seen)
    shares = usage.shares

    def point(group: str, k: int) -> Point:
        return Point(group, xs[group], shares[group][k], *usage.intervals[group][k])

    return [
        Curve(sense, [[point(group, sense.number - 1) for group in run] for run in runs])
        for sense in usage.senses_in_use
    ]
