"""The vectors of many words of running text, in one pass over it with nothing masked."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.inference.queries import in_batches
from polylm_torch.model.batch import pad_rows
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import Word

# From the prediction encoder's stages, each [B, L, D], and the rows' lengths, to what is wanted of them.
Views = Callable[[list[Tensor], Tensor], list[Tensor]]


class _Window(NamedTuple):
    ids: list[int]
    spans: list[range]  # the tokens of each word that is wanted
    numbers: list[int]  # of those words


def layer_names(model: SenseModel) -> list[str]:
    """What enters the first layer, and then the layers as `encode` numbers them."""
    return ["input", *map(str, range(model.config.n_prediction_layers))]


def every_layer(stages: list[Tensor], _lengths: Tensor) -> list[Tensor]:
    return stages


@torch.no_grad()
def word_views(
    model: SenseModel, texts: Sequence[Sequence[Word]], views: Views = every_layer, wanted: np.ndarray | None = None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of words: their numbers, counted through all the texts, and their vectors [N, views, D] on the CPU.

    A word is the mean of its tokens. `wanted` is True for those to give, by default all.
    """
    network, device = model.network, model.device
    windows = [window for window in _windows(model, texts, wanted) if window.numbers]
    with Progress("encoding", sum(len(window.ids) for window in windows)) as progress:
        for group in in_batches(windows, device):
            tokens, lengths = (x.to(device) for x in pad_rows([x.ids for x in group], *model.vocabulary.frame_ids))
            stages = network.predict(network.inventory(), tokens, lengths, None).stages["prediction"][1:]
            spans = [(row * tokens.shape[1] + 1, span) for row, window in enumerate(group) for span in window.spans]
            cells = torch.tensor([first + column for first, span in spans for column in span], device=device)
            starts = torch.tensor([0] + [len(span) for _, span in spans[:-1]], device=device).cumsum(0)
            means = [F.embedding_bag(cells, x.flatten(0, 1).float(), starts) for x in views(stages, lengths)]
            yield torch.tensor([number for x in group for number in x.numbers]), torch.stack(means, 1).cpu()
            progress.advance(sum(len(window.ids) for window in group))


def all_word_views(model: SenseModel, texts: Sequence[Sequence[Word]], views: Views = every_layer) -> Tensor:
    """[words, views, D], in float16 to save memory."""
    vectors = torch.empty(0)
    for numbers, some in word_views(model, texts, views):
        if not len(vectors):
            vectors = torch.empty(sum(map(len, texts)), *some.shape[1:], dtype=torch.float16)
        vectors[numbers] = some.half()
    return vectors


def _windows(model: SenseModel, texts: Sequence[Sequence[Word]], wanted: np.ndarray | None) -> Iterator[_Window]:
    """A long text is cut between words, into parts of about one length."""
    room, number = model.config.max_seq_len - 2, 0
    for text in filter(None, texts):
        words = [model.vocabulary.encode((word.stem, *word.suffixes)[:room]) for word in text]
        total = sum(map(len, words))
        usual, window = total / -(-total // room), _Window([], [], [])
        for ids in words:
            if len(window.ids) >= usual or len(window.ids) + len(ids) > room:
                yield window
                window = _Window([], [], [])
            if wanted is None or wanted[number]:
                window.spans.append(range(len(window.ids), len(window.ids) + len(ids)))
                window.numbers.append(number)
            window.ids.extend(ids)
            number += 1
        yield window
