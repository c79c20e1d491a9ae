"""The vectors that the probes read: of many words of running text, in one pass over it with nothing masked."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from polylm_torch.inference.passes import VISIBLE, Query, Views, collected, vector_batches
from polylm_torch.model.contextualisers.base import at_positions
from polylm_torch.model.polylm import PolyLM
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import Word


def layer_names(model: SenseModel) -> list[str]:
    """What enters the first layer, and then the layers as `encode` numbers them."""
    return ["input", *map(str, range(model.config.n_prediction_layers))]


def every_layer(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
    stages = network.predict(network.inventory(), tokens, lengths, None).stages["prediction"]
    return [at_positions(x, positions) for x in stages[1:]]


def word_queries(model: SenseModel, text: Sequence[Word]) -> list[Query]:
    """One for each word, which is read as the mean of its tokens. A long text is cut into parts of about one length."""
    room = model.config.max_seq_len - 2
    words = [model.vocabulary.encode((word.stem, *word.suffixes)[:room]) for word in text]
    total = sum(map(len, words))
    usual_length = total / max(1, -(-total // room))
    parts: list[list[list[int]]] = [[]]
    length = 0
    for ids in words:
        if length >= usual_length or length + len(ids) > room:
            parts.append([])
            length = 0
        parts[-1].append(ids)
        length += len(ids)

    queries = []
    for part in parts:
        window = tuple(token for ids in part for token in ids)
        start = 0
        for ids in part:
            slot = range(start, start + len(ids))
            queries.append(Query(window, slot, tuple(slot)))
            start = slot.stop
    return queries


def word_vector_batches(
    model: SenseModel, queries: Sequence[Query], views: Views = every_layer
) -> Iterator[tuple[list[int], Tensor]]:
    """Batches of indices into `queries`, and their vectors [N, views, D]."""
    with Progress("encoding", len(queries)) as progress:
        for indices, vectors in vector_batches(model, queries, VISIBLE, views):
            yield indices, vectors
            progress.advance(len(indices))


def all_word_vectors(model: SenseModel, texts: Sequence[Sequence[Word]], views: Views = every_layer) -> Tensor:
    """[words, views, D], in float16 to save memory."""
    queries = [query for text in texts for query in word_queries(model, text)]
    return collected(word_vector_batches(model, queries, views), len(queries), torch.float16)
