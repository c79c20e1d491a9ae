"""Meaning vectors, and the senses that are read from them.

1. Read the word in its window: 32 pieces for English with a map, and otherwise 64. The window goes by the word's
   place in its passage, and its words share one pass. A word's vector in a layer is the mean of its pieces, and a
   phrase's that of its words.
2. Standardise each dimension of each layer, or a few huge ones would decide every cosine. A model with no map takes
   the means and deviations from a short text that comes with the package.
3. Mix the upper 40% of the layers evenly, and add the mean of the whole window at 0.8 of that weight. The window
   tells homonyms apart by their topic.
4. Project through the model's map, if it has one, and scale to length 1.
"""

from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from polylm_torch.inference.passes import Query, Reading, read_vectors, usual_reading
from polylm_torch.model.contextualisers.base import at_positions
from polylm_torch.model.meaning import WINDOW_STAGE, MeaningSpace
from polylm_torch.model.polylm import PolyLM
from polylm_torch.sense_model import SenseModel

# For each network that has been asked: a sum that any training changes, and the space.
_STANDARD_SPACES: WeakKeyDictionary[PolyLM, tuple[float, MeaningSpace]] = WeakKeyDictionary()


class Vectors(NamedTuple):
    """What one pass tells about each of N occurrences."""

    r: Tensor  # [N, D] which predicts words, and the senses that were trained
    meaning: Tensor  # [N, M] of length 1


def space_of(model: SenseModel) -> MeaningSpace:
    """One that has none of its own is standardised on a fixed text, so that no answer depends on other questions."""
    if model.space:
        return model.space
    stamp = float(model.network.biases.detach().sum())
    known = _STANDARD_SPACES.get(model.network)
    if not known or known[0] != stamp:
        known = stamp, standard_space(model, _reference_queries(model), usual_reading(model, separately=False))
        _STANDARD_SPACES[model.network] = known
    return known[1]


def standard_space(model: SenseModel, queries: Sequence[Query], reading: Reading) -> MeaningSpace:
    """The one in which these words have a mean of 0 and a deviation of 1, in each layer and dimension."""
    stages = read_vectors(model, list(map(_at_all_its_pieces, queries)), reading, _every_stage)
    return MeaningSpace.standardising(stages, ends_in_a_head=model.stream.has_pieces)


def read_meanings(model: SenseModel, queries: Sequence[Query], reading: Reading) -> Vectors:
    space = space_of(model)
    r, mixed = read_mixed(model, space, queries, reading)
    return Vectors(r, space.vectors(mixed))


def read_mixed(
    model: SenseModel, space: MeaningSpace, queries: Sequence[Query], reading: Reading
) -> tuple[Tensor, Tensor]:
    """r, and the mix of layers that the space's map takes. Both are [N, D]."""
    if not queries:
        return torch.empty(0, len(space.offset)), torch.empty(0, len(space.offset))
    # r is read at a word's first piece, and its meaning at all of them. The two questions share a pass.
    asked = list(queries)
    rows_of_meanings = list(range(len(queries)))
    for row, query in enumerate(queries):
        if reading.is_visible and len(query.slot) > len(query.read_at):
            rows_of_meanings[row] = len(asked)
            asked.append(_at_all_its_pieces(query))
    vectors = read_vectors(model, asked, reading, partial(_r_and_mix, space))
    return vectors[: len(queries), 0], vectors[rows_of_meanings, 1]


def _every_stage(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
    return _at(_stages(network, tokens, lengths, positions), positions)


def _r_and_mix(
    space: MeaningSpace, network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor
) -> list[Tensor]:
    stages = _stages(network, tokens, lengths, positions)
    of_windows = _window_means(stages[WINDOW_STAGE], lengths)[positions // tokens.shape[1]]
    return [stages[-1], space.mix(_at(stages, positions), of_windows)]


def _stages(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
    """What enters the first layer, and each layer's output."""
    stages = network.predict(network.inventory(), tokens, lengths, positions).stages["prediction"]
    return stages[-1 - network.config.n_prediction_layers :]


def _at(stages: Sequence[Tensor], positions: Tensor) -> list[Tensor]:
    return [at_positions(x, positions) if x.dim() == 3 else x for x in stages]


def _window_means(x: Tensor, lengths: Tensor) -> Tensor:
    """[B, D], without the tokens that start, end and pad a row."""
    columns = torch.arange(x.shape[1], device=x.device)
    is_text = (columns > 0) & (columns < lengths[:, None] - 1)
    weights = is_text / is_text.sum(1, keepdim=True)
    return (weights[:, None] @ x.float())[:, 0]


def _at_all_its_pieces(query: Query) -> Query:
    return query._replace(read_at=tuple(query.slot))


def _reference_queries(model: SenseModel) -> list[Query]:
    """About each token of the reference text. Where the model lacks a word, one of its own stands in."""
    rng = np.random.default_rng(0)
    own_words = model.predicted_word_ids
    chances = 1 / (1 + np.arange(len(own_words)))  # a vocabulary starts with its commonest words
    chances /= chances.sum()
    queries = []
    for line in files(__package__).joinpath("reference.txt").read_text().splitlines():
        ids = np.array(model.vocabulary.encode(model.stream.tokens(line))[: model.config.max_seq_len - 2])
        is_unknown = ids == model.vocabulary.unknown_id
        ids[is_unknown] = rng.choice(own_words, is_unknown.sum(), p=chances)
        queries += [Query.of_token(ids.tolist(), index) for index in range(len(ids))]
    return queries
