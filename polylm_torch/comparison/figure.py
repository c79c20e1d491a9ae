"""Words' senses over the groups, for a paper."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from polylm_torch.comparison import chart
from polylm_torch.comparison.results import Comparison, WordUsage

_MARKERS = {
    "circle": "o",
    "square": "s",
    "up": "^",
    "diamond": "D",
    "down": "v",
    "plus": "P",
    "star": "*",
    "cross": "X",
}
_LONGEST_LEVEL_NAMES = 70  # characters in all, from which the groups' names are slanted


def draw_shares(usages: Sequence[WordUsage], comparison: Comparison) -> Figure:
    """A panel for each word."""
    figure = Figure(figsize=(9, 3.4 * len(usages)), dpi=200, layout="constrained")
    for number, usage in enumerate(usages, 1):
        axes = figure.add_subplot(len(usages), 1, number)
        _draw_word(axes, usage, comparison)
        _name_groups(axes, comparison)
    return figure


def _draw_word(axes: Axes, usage: WordUsage, comparison: Comparison) -> None:
    places = chart.places(comparison)
    shares = usage.shares
    keys = []
    for sense in usage.senses_in_use:
        style = chart.style_of(sense.number)
        look: dict[str, Any] = {"color": style.colour, "marker": _MARKERS[style.marker], "markersize": 4}
        index = usage.index_of(sense.number)
        for run in chart.runs(usage, comparison):
            x = [places[group] + style.aside / len(comparison.groups) for group in run]
            lows, highs = zip(*(usage.intervals[group][index] for group in run), strict=True)
            axes.vlines(x, lows, highs, color=style.colour, linewidth=1, alpha=0.45)
            axes.plot(x, [shares[group][index] for group in run], clip_on=False, **look)
        keys.append(Line2D([], [], label=sense.heading(3), **look))
    legend = axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_title(usage.word, loc="left", style="italic", parse_math=False)
    axes.set(ylim=(0, 1), ylabel="Share, with 95% interval")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)


def _name_groups(axes: Axes, comparison: Comparison) -> None:
    n_groups = len(comparison.groups)
    ticks = chart.ticks(comparison)
    axes.set_xticks(list(ticks.values()), list(ticks), parse_math=False)
    if sum(map(len, ticks)) > _LONGEST_LEVEL_NAMES:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.7 / n_groups, 1 + 0.7 / n_groups)
