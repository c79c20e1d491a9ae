"""A picture of what a probe finds."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polylm_torch.analysis.probes import ProbeResult

_APART = ("mix", "unfiltered")  # rows that are no step along the axis


def draw(result: ProbeResult) -> Figure:
    figure = Figure((9, 4.5), dpi=150, layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    if result.points:
        ratings, scores = zip(*result.points, strict=True)
        axes.scatter(ratings, scores, s=8, alpha=0.5)
        axes.set(
            xlabel="rating",
            ylabel="the model's score",
            title=f"Spearman {result.facts['spearman']:.2f}".replace("nan", "undefined"),
        )
    else:
        _draw_table(axes, result)
    return figure


def _draw_table(axes: Axes, result: ProbeResult) -> None:
    """A line for each column, with the strongest baseline dotted in the same colour."""
    rows = list(result.scores)
    scale = 100 if result.are_shares else 1
    n_joined = len([row for row in rows if row not in _APART])
    baseline, levels = max(result.baselines.items(), key=lambda item: sum(item[1].values()))
    for column in result.scores[rows[0]]:
        values = [scale * result.scores[row][column] for row in rows]
        (line,) = axes.plot(values[:n_joined], "o-", label=column.replace("$", r"\$"))  # which would start a formula
        axes.plot(range(n_joined, len(rows)), values[n_joined:], "D", color=line.get_color())
        if column in levels:
            axes.axhline(scale * levels[column], color=line.get_color(), linestyle=":")
    axes.plot([], [], ":", color="grey", label=baseline)
    axes.set_xticks(range(len(rows)), rows)
    axes.set(xlabel=result.row_name, ylabel=result.title)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
