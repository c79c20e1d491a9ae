"""Pictures of words' senses: among the words that they are like, or as their occurrences in a text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from torch import Tensor

from polylm_torch.comparison.chart import style_of
from polylm_torch.comparison.results import WordUsage
from polylm_torch.inference.senses import Sense, senses_of
from polylm_torch.model.usage import IN_USE
from polylm_torch.sense_model import SenseModel, numbered

_PULL = 2.0  # of the senses on a word, for each standard deviation of its likeness to them
_OWN_PULL = 0.5  # of the sense whose substitute it is


def plot_senses(model: SenseModel, ids: Sequence[int], n_words: int = 6) -> Figure:
    """For each token, its senses in a ring. Each has its substitutes, drawn towards the other senses that they fit."""
    figure, panels = _panels(len(ids))
    for axes, senses in zip(panels, senses_of(model, ids, n_words), strict=False):
        most = max(sense.prior for sense in senses)
        _draw_ring(axes, model, [sense for sense in senses if sense.prior >= min(IN_USE, most)], n_words)
    return figure


def plot_occurrences(usages: Sequence[WordUsage]) -> Figure:
    """For each word, its occurrences by their meaning vectors, in the colours of their senses."""
    figure, panels = _panels(len(usages))
    for axes, usage in zip(panels, usages, strict=False):
        assert usage.sampled
        points = _plane(usage.sampled.vectors)
        labels = np.array([x.sense for x in usage.sampled.rows])
        for sense in usage.senses:
            if (members := labels == sense.number).any():
                name = f"{members.mean():.0%}  {sense.heading()}"
                x, y = points[members].T
                axes.scatter(x, y, color=style_of(sense.number).colour, s=22, alpha=0.8, linewidths=0, label=name)
        axes.set_title(f"{usage.word}: {len(labels):,} occurrences", parse_math=False)
        for text in axes.legend(loc="upper left", bbox_to_anchor=(0, 0), frameon=False).get_texts():
            text.set_parse_math(False)
    figure.set_layout_engine("constrained")
    return figure


def _panels(n: int) -> tuple[Figure, Iterator[Axes]]:
    columns = n if n <= 3 else math.ceil(math.sqrt(n))
    rows = -(-n // columns)
    figure = Figure(figsize=(5.5 * columns, 5 * rows), dpi=110)
    figure.subplots_adjust(0.01, 0.01, 0.99, 0.99, 0.02, 0.02)
    return figure, (figure.add_subplot(rows, columns, number + 1, xticks=[], yticks=[]) for number in range(n))


def _draw_ring(axes: Axes, model: SenseModel, senses: list[Sense], n_words: int) -> None:
    # An odd number of senses has one at the top, and an even number one at each side of it.
    half_steps = 2 * np.arange(len(senses)) + 1 - len(senses) % 2
    angles = np.pi / 2 + np.pi * half_steps / len(senses)
    corners = np.stack([np.cos(angles), np.sin(angles)], 1) * (len(senses) > 1)
    left, bottom = corners.min(0) - 0.4
    right, top = corners.max(0) + 0.4
    axes.set(xlim=(left, right), ylim=(bottom, top))
    labels = []
    points = list(corners)
    for sense, corner in zip(senses, corners, strict=True):
        axes.scatter(
            corner[0],
            corner[1],
            s=150 + 3000 * sense.prior,
            color=style_of(sense.number).colour,
            alpha=0.25,
            linewidths=0,
        )
        name = sense.name or numbered(sense.word, sense.number)
        labels.append(_label(axes, f"{name}  {sense.prior:.0%}", corner, sense, 13, "bold"))
    owners: dict[str, int] = {}
    for index, sense in enumerate(senses):
        candidates = dict.fromkeys([*sense.substitutes, *(neighbour.word for neighbour in sense.neighbours)])
        free = [word for word in candidates if word in model and word not in owners]
        owners |= dict.fromkeys(free[:n_words], index)
    if owners:
        weights = _pulls(model, senses, list(owners)) + _OWN_PULL * np.eye(len(senses))[list(owners.values())]
        for (word, index), point in zip(owners.items(), 0.9 * weights @ corners / (1 + _OWN_PULL), strict=True):
            axes.scatter(point[0], point[1], s=12, color=style_of(senses[index].number).colour)
            labels.append(_label(axes, word, point, senses[index], 10, "normal"))
            points.append(point)
    _spread(axes, labels, np.array(points))


@torch.no_grad()
def _pulls(model: SenseModel, senses: list[Sense], words: list[str]) -> np.ndarray:
    """[words, senses], with rows that sum to 1: how much each word's embedding lies in each sense's direction."""
    tokens = torch.tensor([model.vocabulary.encode(words)], device=model.device)
    embeddings: Tensor = F.normalize(model.network.embed(model.network.inventory(), tokens)[0].float().cpu())
    vectors = torch.from_numpy(np.stack([sense.vector for sense in senses]))
    likeness = (embeddings - embeddings.mean(0)) @ F.normalize(vectors - vectors.mean(0)).T
    return (_PULL * likeness / likeness.square().mean().sqrt().clamp(min=1e-9)).softmax(1).numpy()


def _label(axes: Axes, text: str, point: np.ndarray, sense: Sense, size: int, weight: str) -> Any:
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": size, "weight": weight, "parse_math": False}
    return axes.annotate(
        text, tuple(point), (0, 0), textcoords="offset pixels", color=style_of(sense.number).colour, **style
    )


def _plane(vectors: np.ndarray) -> np.ndarray:
    """By t-SNE, which keeps near vectors near. Its larger distances mean little."""
    from sklearn.manifold import TSNE

    if len(np.unique(vectors, axis=0)) < 4:
        return vectors[:, :2]
    return TSNE(perplexity=min(30, (len(vectors) - 1) / 3), metric="cosine", random_state=0).fit_transform(vectors)


def _spread(axes: Axes, labels: list[Any], points: np.ndarray) -> None:
    """Move each label to the nearest free place on a spiral round its point, with a line if that is far."""
    renderer = FigureCanvasAgg(cast(Figure, axes.figure)).get_renderer()
    axes.set_autoscale_on(False)
    anchors = axes.transData.transform(points)
    taken = np.hstack([anchors - 4, anchors + 4])
    turns = np.arange(20_000)
    radii = 8 + 4 * np.sqrt(turns)
    angles = 2.4 * turns  # the golden angle, which spreads places evenly
    spiral = np.stack([radii * np.sin(angles), radii * np.cos(angles)], 1)
    for label, anchor, point in zip(labels, anchors, points, strict=True):
        extent = Bbox(label.get_window_extent(renderer).get_points()).padded(2).extents
        for offset in spiral:
            box = extent + np.tile(offset, 2)
            inside = axes.bbox.contains(*box[:2]) and axes.bbox.contains(*box[2:])
            if inside and not ((box[:2] < taken[:, 2:]) & (box[2:] > taken[:, :2])).all(1).any():
                break
        label.set_position(tuple(offset))
        taken = np.vstack([taken, box])
        nearest = np.clip(anchor, box[:2], box[2:])
        if np.hypot(*(nearest - anchor)) > 10:
            ends = np.stack([point, axes.transData.inverted().transform(nearest)])
            axes.plot(*ends.T, color=label.get_color(), linewidth=0.5, alpha=0.5)
