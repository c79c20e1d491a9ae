"""A word's senses over the groups: all that the report and the figure decide alike. They only draw it."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from polylm_torch.comparison.results import Comparison, WordUsage
from polylm_torch.model.centres import NO_SENSE

LEAST_FOR_A_LINE = 3  # groups
MOST_TICKS = 12

# After Okabe and Ito's, which were chosen for people who are colour-blind. The last two are changed.
_COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#8a63d2"
# So that senses can be told apart in grey too. They are one fewer, so that a ninth sense is unlike the first.
_MARKERS = "circle", "square", "up", "diamond", "down", "plus", "star"
_PLACES_ASIDE = 0, 1, -1, 2, -2, 3, -3, 4  # of the senses, or their intervals would hide each other
_PARTS = re.compile(r"[^\W_]+|[\W_]")
_DATE_IN_A_NAME = re.compile(r"[12]\d{3}")


class Style(NamedTuple):
    colour: str
    marker: str
    aside: float  # from its group's place, as a share of the distance between groups


def style_of(sense_number: int) -> Style:
    if sense_number == NO_SENSE:
        return Style("#888888", "cross", -0.16)
    index = sense_number - 1
    aside = 0.04 * _PLACES_ASIDE[index % len(_PLACES_ASIDE)]
    return Style(_COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)], aside)


def is_over_time(comparison: Comparison) -> bool:
    return comparison.timeline is not None and len(comparison.timeline.times) >= LEAST_FOR_A_LINE


def places(comparison: Comparison) -> dict[str, float]:
    """Where each group stands, in order, from 0 to 1. Over time, one that has no date has no place."""
    times = {group: float(number) for number, group in enumerate(comparison.groups)}
    if comparison.timeline and is_over_time(comparison):
        times = comparison.timeline.times
    first = min(times.values())
    length = max(times.values()) - first
    return {group: (time - first) / length if length else 0.5 for group, time in times.items()}


def ticks(comparison: Comparison, most: int = MOST_TICKS) -> dict[str, float]:
    """Of as many groups as there is room to name, each by what tells it from the others."""
    xs = places(comparison)
    named: dict[str, float] = {}
    for name, x in zip(short_names(list(xs)), xs.values(), strict=True):
        if not is_over_time(comparison) or x - max(named.values(), default=-1) >= 1 / most - 1e-9:
            named[name] = x
    return named


def short_names(names: Sequence[str]) -> list[str]:
    """Without the words that all of them start or end with: `1990` for `parliament_1990`. A year always stays."""
    parts = [_PARTS.findall(name) for name in names]
    start = _n_shared(parts)
    end = _n_shared([of_name[start:][::-1] for of_name in parts])
    short = ["".join(of_name[start : len(of_name) - end]) for of_name in parts]
    return short if len(names) > 1 and all(short) and (start or end) and _are_worth_it(names, short) else list(names)


def _n_shared(parts: list[list[str]]) -> int:
    shared = os.path.commonprefix(parts)
    return next((index for index, part in enumerate(shared) if _DATE_IN_A_NAME.search(part)), len(shared))


def _are_worth_it(names: Sequence[str], short: Sequence[str]) -> bool:
    """`group a` reads better than `a`."""
    return max(map(len, names)) > 12 or all(map(_DATE_IN_A_NAME.search, short))


def runs(usage: WordUsage, comparison: Comparison) -> list[list[str]]:
    """The groups that have the word. A line joins those of one run; between runs there is no data, or no order."""
    seen = [group for group in places(comparison) if sum(usage.counts[group])]
    if comparison.timeline and is_over_time(comparison):
        return comparison.timeline.runs(seen)
    return [[group] for group in seen]
