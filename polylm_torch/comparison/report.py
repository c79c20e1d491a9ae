"""The report: one HTML page that needs no other file. The template escapes all that it is given."""

import re
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from polylm_torch.comparison.results import Comparison, WordUsage

# After Okabe and Ito's, which were chosen for people who are colour-blind. The last two are changed.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#777777"

_LEAST_FOR_A_TIMELINE = 3  # groups
_MOST_TICKS = 6


class Curve(NamedTuple):
    """One sense's share over time. Coordinates are percentages of the chart, from its top left."""

    number: int
    points: list[tuple[float, float, str]]  # each with its group
    band: list[tuple[float, float]]  # the outline of its intervals


def html_report(comparison: Comparison, model_name: str) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": "{:.0%}".format, "thousands": "{:,}".format}
    times = _timeline(comparison.groups)
    return pages.get_template("report.html").render(
        comparison=comparison,
        model_name=model_name,
        colours=COLOURS,
        ticks=_ticks(times),
        curves={word: _curves(usage, times) for word, usage in comparison.words.items()} if times else None,
    )


def _timeline(groups: list[str]) -> dict[str, float]:
    """Where each group stands, if their names are times: each holds a year, or is a number."""
    matches = [re.search(r"(?<!\d)[12]\d{3}(?!\d)|^\d{1,4}$", group) for group in groups]
    times = {group: int(match[0]) for group, match in zip(groups, matches, strict=True) if match}
    if not len(set(times.values())) == len(groups) >= _LEAST_FOR_A_TIMELINE:
        return {}
    first = min(times.values())
    last = max(times.values())
    return {
        group: round(100 * (times[group] - first) / (last - first), 1) for group in sorted(times, key=times.__getitem__)
    }


def _ticks(times: dict[str, float]) -> dict[str, float]:
    """As many of the groups as there is room to name."""
    ticks: dict[str, float] = {}
    for group, x in times.items():
        if x - max(ticks.values(), default=-100) >= 100 / _MOST_TICKS:
            ticks[group] = x
    return ticks


def _curves(usage: WordUsage, times: dict[str, float]) -> list[Curve]:
    def height(share: float) -> float:
        return round(100 * (1 - share), 1)

    seen = [group for group in times if sum(usage.counts[group])]
    shares = usage.shares
    curves = []
    for sense in usage.senses_in_use:
        points = []
        lower_edge = []
        upper_edge = []
        for group in seen:
            low, high = usage.intervals[group][sense.number - 1]
            points.append((times[group], height(shares[group][sense.number - 1]), group))
            lower_edge.append((times[group], height(low)))
            upper_edge.append((times[group], height(high)))
        curves.append(Curve(sense.number, points, lower_edge + upper_edge[::-1]))
    return curves[::-1]  # so that the commonest is drawn last, on top
