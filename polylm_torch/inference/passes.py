"""The one function that runs a model for vectors: it shares passes between queries, and batches them.

Rows are sorted by length and padded only to the longest of their batch. Nothing here changes the model, so any
number of threads can ask at once, even while it is being trained.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.inference.workers import run_jobs
from polylm_torch.model.batch import pad_rows
from polylm_torch.model.config import WIDE
from polylm_torch.model.contextualisers.base import at_positions
from polylm_torch.model.polylm import PolyLM
from polylm_torch.model.prism import band_number, filtered
from polylm_torch.sense_model import SenseModel

CPU_BATCH_TOKENS = 2048  # a wide model gets twice as many, since fetching its weights costs more
GPU_BATCH_TOKENS = 32768


class Query(NamedTuple):
    """An occurrence as the network gets it."""

    ids: tuple[int, ...]  # a window, without <S> and </S>
    slot: range  # the tokens in it that one mask stands for
    read_at: tuple[int, ...]  # the tokens whose vectors are averaged, where nothing is masked

    @classmethod
    def of_token(cls, ids: Sequence[int], index: int) -> Query:
        return cls(tuple(ids), range(index, index + 1), (index,))

    def with_one_token(self, token: int) -> Query:
        """The query with that token in its slot."""
        return Query.of_token((*self.ids[: self.slot.start], token, *self.ids[self.slot.stop :]), self.slot.start)


class Reading(NamedTuple):
    """How the words that are asked about stand in the text."""

    is_visible: bool = False  # then the words of a window share its one pass
    tokens_a_mask: int | None = None  # several are masked in one pass, one in so many tokens at most
    visible_window: int = 64  # the most tokens, for a model whose words stay visible. Twice that scores no better.

    @property
    def shares_passes(self) -> bool:
        return self.is_visible or self.tokens_a_mask is not None


MASKED = Reading()  # each word has a pass of its own
VISIBLE = Reading(is_visible=True)
# Through a map, half the window tells senses apart almost as well: an AUC of 68.6 against 68.9 on SemCor.
# Senses that follow the topic lose a little: 1.1 AVG on SemEval-2010, and nothing on SemEval-2013.
# Other languages take more pieces to a word, and lose by it: 0.05 of ARI on NorDiaChange.
VISIBLE_NEARBY = Reading(is_visible=True, visible_window=32)
MASKED_TOGETHER = Reading(tokens_a_mask=8)  # which costs 0.2 AVG on SemCor, for a fifth of the work

# From a network, rows of ids [B, L], their lengths and flat positions [T], to one or more tensors [T, width].
# One that a command uses under torchrun must pickle.
Views = Callable[[PolyLM, Tensor, Tensor, Tensor], list[Tensor]]


class _Pass(NamedTuple):
    ids: tuple[int, ...]
    queries: list[int]  # the indices of those that it answers


class _Inputs(NamedTuple):
    """Of a batch of passes."""

    tokens: Tensor
    lengths: Tensor
    positions: Tensor
    starts: Tensor  # of each query's own among the positions


def usual_reading(model: SenseModel, separately: bool = True) -> Reading:
    """That in which the model's senses are read."""
    if model.reads_visible:
        return VISIBLE_NEARBY if model.has_map and model.stream.language == "en" else VISIBLE
    return MASKED if separately else MASKED_TOGETHER


def contextual_vector(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
    """The view r, from which senses are read."""
    return [network.predict(network.inventory(), tokens, lengths, positions).r]


def layer_views(
    model: SenseModel, layers: Sequence[int], encoder: str = "prediction", band: str | None = None
) -> Views:
    """Some layers' outputs. They count from 0, or from the end if negative. A `band` filters them along the window."""
    require_layers(model, encoder, layers)
    n_layers = model.config.encoders[encoder]
    number = None if band is None else band_number(band)

    def views(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
        stages = network.predict(network.inventory(), tokens, lengths, positions if number is None else None).stages
        chosen = [stages[encoder][-n_layers:][layer] for layer in layers]
        if number is not None:
            chosen = [filtered(x, lengths, number) for x in chosen]
        return [at_positions(x, positions) if x.dim() == 3 else x for x in chosen]

    return views


def require_layers(model: SenseModel, encoder: str, layers: Sequence[int]) -> None:
    if not (n_layers := model.config.encoders.get(encoder)):
        raise InputError(f"this model's encoders are {' and '.join(model.config.encoders)}, not {encoder!r}")
    if wrong := [layer for layer in layers if layer not in range(-n_layers, n_layers)]:
        raise InputError(f"the {encoder} encoder has layers 0 to {n_layers - 1}, not {wrong[0]!r}")


def read_vectors(
    model: SenseModel, queries: Sequence[Query], reading: Reading, views: Views = contextual_vector
) -> Tensor:
    """[N, views, width], on the CPU."""
    if not queries:
        return torch.empty(0, 1, model.config.embedding_size)
    return collected(vector_batches(model, queries, reading, views), len(queries), torch.float32)


def collected(batches: Iterable[tuple[list[int], Tensor]], n: int, dtype: torch.dtype) -> Tensor:
    """The vectors of all the batches, in the order of their queries."""
    vectors = torch.empty(0)
    for indices, some in batches:
        if not len(vectors):
            vectors = torch.empty(n, *some.shape[1:], dtype=dtype)
        vectors[indices] = some.to(dtype)
    return vectors


def vector_batches(
    model: SenseModel, queries: Sequence[Query], reading: Reading, views: Views = contextual_vector
) -> Iterator[tuple[list[int], Tensor]]:
    """`read_vectors` a batch at a time, each with the indices of its queries, for callers that cannot hold them all."""
    if not reading.is_visible:
        queries = [_with_one_token_to_mask(query, model.vocabulary.mask_id) for query in queries]
    batches = list(_in_batches(_passes(queries, reading), _batch_tokens(model)))
    jobs = (partial(_read_batch, views, _inputs(model, batch, queries, reading)) for batch in batches)
    for batch, vectors in zip(batches, run_jobs(model, jobs), strict=True):
        yield [index for one_pass in batch for index in one_pass.queries], vectors


def _inputs(model: SenseModel, batch: Sequence[_Pass], queries: Sequence[Query], reading: Reading) -> _Inputs:
    tokens, lengths = pad_rows([one_pass.ids for one_pass in batch], *model.vocabulary.frame_ids)
    positions: list[int] = []
    starts = []
    for row, one_pass in enumerate(batch):
        first = row * tokens.shape[1] + 1
        for index in one_pass.queries:
            starts.append(len(positions))
            positions += (first + column for column in queries[index].read_at)
    if not reading.is_visible:
        tokens.view(-1)[positions] = model.vocabulary.mask_id
    return _Inputs(tokens, lengths, torch.tensor(positions), torch.tensor(starts))


@torch.no_grad()
def _read_batch(views: Views, inputs: _Inputs, network: PolyLM) -> Tensor:
    tokens, lengths, positions, starts = inputs
    on_device = (tensor.to(network.embeddings.device) for tensor in (tokens, lengths, positions))
    vectors = torch.stack([view.float() for view in views(network, *on_device)], 1).cpu()
    if len(positions) == len(starts):
        return vectors
    means = F.embedding_bag(torch.arange(len(positions)), vectors.flatten(1), starts, mode="mean")
    return means.view(len(starts), *vectors.shape[1:])


def _with_one_token_to_mask(query: Query, mask: int) -> Query:
    return query if len(query.slot) == 1 else query.with_one_token(mask)


def _passes(queries: Sequence[Query], reading: Reading) -> Iterator[_Pass]:
    if not reading.shares_passes:
        yield from (_Pass(query.ids, [index]) for index, query in enumerate(queries))
        return
    by_window: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, query in enumerate(queries):
        by_window[query.ids].append(index)
    for ids, indices in by_window.items():
        slots = sorted({queries[index].slot.start for index in indices})  # a text that is repeated is read once
        masks_a_pass = max(1, len(ids) // reading.tokens_a_mask) if reading.tokens_a_mask else len(slots)
        passes = [_Pass(ids, []) for _ in range(0, len(slots), masks_a_pass)]
        # Neighbours go to different passes, so each keeps its nearest context.
        turns = {slot: passes[number % len(passes)] for number, slot in enumerate(slots)}
        for index in indices:
            turns[queries[index].slot.start].queries.append(index)
        yield from passes


def _batch_tokens(model: SenseModel) -> int:
    if model.device.type != "cpu":
        return GPU_BATCH_TOKENS
    return 2 * CPU_BATCH_TOKENS if model.config.embedding_size >= WIDE else CPU_BATCH_TOKENS


def _in_batches(passes: Iterator[_Pass], budget: int) -> Iterator[list[_Pass]]:
    """The longest first, so that rows need little padding."""
    ordered = sorted(passes, key=lambda one_pass: -len(one_pass.ids))
    done = 0
    while done < len(ordered):
        size = max(1, budget // (len(ordered[done].ids) + 2))
        yield ordered[done : done + size]
        done += size
