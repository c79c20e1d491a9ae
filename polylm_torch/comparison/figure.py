"""Words' senses over the groups, for a paper."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from polylm_torch.comparison import chart
from polylm_torch.comparison.results import Comparison, WordUsage

_MARKERS = "os^Dv<>P"  # so that the senses can be told apart in grey too
_MOST_TICKS = 12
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
    curves = chart.curves(usage, comparison)
    # The senses stand a little apart, or their intervals would hide each other.
    spread = (0.3 if chart.is_over_time(comparison) else 0.6) / len(comparison.groups)
    shifts = spread * (np.arange(len(curves)) - (len(curves) - 1) / 2) / len(curves)
    keys = []
    for curve, shift, marker in zip(curves, shifts, cycle(_MARKERS), strict=False):
        colour = chart.colour_of(curve.sense.number)
        for run in curve.runs:
            x, shares, lows, highs = np.array([point[1:] for point in run]).T
            axes.vlines(x + shift, lows, highs, color=colour, linewidth=1, alpha=0.45)
            axes.plot(x + shift, shares, color=colour, marker=marker, markersize=4, clip_on=False)
        keys.append(Line2D([], [], color=colour, marker=marker, markersize=4, label=curve.sense.name(3)))
    legend = axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_title(usage.word, loc="left", style="italic", parse_math=False)
    axes.set(ylim=(0, 1), ylabel="Share, with 95% interval")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)


def _name_groups(axes: Axes, comparison: Comparison) -> None:
    n_groups = len(comparison.groups)
    ticks = chart.ticks(comparison, _MOST_TICKS) if chart.is_over_time(comparison) else chart.places(comparison)
    axes.set_xticks(list(ticks.values()), list(ticks), parse_math=False)
    if sum(map(len, ticks)) > _LONGEST_LEVEL_NAMES:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.7 / n_groups, 1 + 0.7 / n_groups)
