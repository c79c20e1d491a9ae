"""A picture of words' senses among their neighbours."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from polylm_torch.errors import InputError
from polylm_torch.inference.senses import nearest_senses
from polylm_torch.model.usage import IN_USE
from polylm_torch.sense_model import SenseModel

MAX_LABELS = 300


def plot_senses(model: SenseModel, words: Sequence[str], n_neighbours: int = 6) -> Figure:
    """The first two principal components of the senses in use and of their nearest other words."""
    senses = _senses_in_use(model, words)
    _require_readable(len(senses))
    colours = _with_neighbours(model, senses, n_neighbours)
    _require_readable(len(colours))

    vocabulary, rows = model.vocabulary, list(colours)
    points = _principal_plane(model.network.embeddings[rows].detach().cpu().numpy())
    side = max(6.0, 0.85 * len(rows) ** 0.5)
    figure = Figure(figsize=(1.5 * side, side), dpi=110)
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.96), xticks=[], yticks=[])
    axes.margins(0.12)
    labels = []
    for row, point in zip(rows, points, strict=True):
        (word, number), is_sense, colour = vocabulary.sense_names[row], row in senses, f"C{colours[row] % 10}"
        axes.scatter(point[0], point[1], color=colour, s=110 if is_sense else 14, marker="*" if is_sense else "o")
        text = f"{word}#{number}" if vocabulary.n_senses[vocabulary.id(word)] > 1 else word
        style: dict[str, Any] = {"fontsize": 12, "weight": "bold"} if is_sense else {"fontsize": 9}
        labels.append(
            axes.annotate(
                text,
                point,
                (0, 0),
                textcoords="offset pixels",
                ha="center",
                va="center",
                color=colour,
                parse_math=False,
                **style,
            )
        )
    _spread(figure, labels, points)
    return figure


def _senses_in_use(model: SenseModel, words: Sequence[str]) -> list[int]:
    """Their rows of the embedding table."""
    ids = list(dict.fromkeys(map(model.word_id, words)))
    rows, shares = model.network.sense_rows[ids], model.network.mean_qp[ids]
    return rows[(rows > 0) & (shares >= shares.amax(1, keepdim=True).clamp(max=IN_USE))].tolist()


def _with_neighbours(model: SenseModel, senses: list[int], n_neighbours: int) -> dict[int, int]:
    """The senses' rows and those of their nearest other words, each with the index of the sense that it goes with."""
    names = model.vocabulary.sense_names
    own_words = {names[row][0] for row in senses}
    passed_over = model.config.max_senses_per_word * (len(own_words) + len(model.vocabulary.special_ids))
    nearest, _ = nearest_senses(model, senses, min(n_neighbours, MAX_LABELS) + passed_over)
    colours = {row: index for index, row in enumerate(senses)}
    for index, rows in enumerate(nearest):
        others = (int(row) for row in rows if names[row][0] not in own_words and names[row][0] in model)
        for row in islice(others, n_neighbours):
            colours.setdefault(row, index)
    return colours


def _require_readable(n_labels: int) -> None:
    if n_labels > MAX_LABELS:
        raise InputError(f"over {MAX_LABELS} labels would not be readable; plot fewer words or neighbours")


def _principal_plane(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)  # neighbours go by cosine
    vectors -= vectors.mean(0)
    plane = vectors @ np.linalg.svd(vectors)[2][:2].T
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))


def _spread(figure: Figure, labels: list[Any], points: np.ndarray) -> None:
    """Move each label to the nearest free place on a spiral round its point, with a line if that is far."""
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    axes.set_autoscale_on(False)
    anchors = axes.transData.transform(points)
    taken = np.hstack([anchors - 4, anchors + 4])
    turns = np.arange(20_000)
    spiral = (8 + 4 * np.sqrt(turns))[:, None] * np.stack([np.sin(2.4 * turns), np.cos(2.4 * turns)], 1)
    for label, anchor, point in zip(labels, anchors, points, strict=True):
        extent = Bbox(label.get_window_extent().get_points()).padded(2).extents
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
