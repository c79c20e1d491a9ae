"""Run a model on many questions about one token each, with no more work than the answers need.

Rows are sorted by length and padded only to the longest of their batch. Nothing here runs the unmasked
pass unless qd is asked for, or the softmax over all senses unless token probabilities are. Nothing changes
the model either, so any number of threads can ask at once, even while it is being trained.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model import ops
from polylm_torch.model.batch import Batch, pad_rows
from polylm_torch.model.contextualisers.base import at_positions
from polylm_torch.model.dropout import NO_DROPOUT
from polylm_torch.model.losses import log_token_probability
from polylm_torch.model.prism import band_number, filtered
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import Place, shared_window, window
from polylm_torch.text.vocabulary import Vocabulary

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 2048, 32768
VISIBLE_WINDOW = 64  # tokens. Twice that costs twice the time, and scored no better on SemCor.
# Where words are masked together. These cost 0.2 AVG on SemCor, for a fifth of the work.
_TOKENS_A_MASK, _MASKED_MIDDLE = 8, 0.75


class Query(NamedTuple):
    ids: Sequence[int]  # a window, without <S> and </S>
    focus: int  # its index in the window
    target: int  # the token whose senses are asked about
    n_pieces: int = 1  # from the focus on, which one mask stands for

    def with_one_token(self, token: int) -> "Query":
        """The query with that token in place of the word."""
        return Query([*self.ids[: self.focus], token, *self.ids[self.focus + self.n_pieces :]], self.focus, self.target)


class Reading(Enum):
    MASKED = auto()  # each word has a pass of its own
    VISIBLE = auto()  # the words of a window share one
    MASKED_TOGETHER = auto()  # a few of them do, at the price of some context


class _HasIds(Protocol):
    @property
    def ids(self) -> Sequence[int]: ...


Row = TypeVar("Row", bound=_HasIds)


class _Row(NamedTuple):
    ids: Sequence[int]
    queries: list[int]  # indices of those that it answers


def make_query(model: SenseModel, place: Place, shared: bool = False, ids: Sequence[int] | None = None) -> Query:
    """The window around a word. A `shared` one is the same for its neighbours, as it is wherever words are visible.

    A caller with many words of one text can give the `ids` of its tokens.
    """
    n_tokens, length = len(place.tokens), model.config.max_seq_len
    if model.reads_visible:
        kept = shared_window(n_tokens, place.focus, min(length, VISIBLE_WINDOW), 0.5)
    elif shared:
        kept = shared_window(n_tokens, place.focus, length, _MASKED_MIDDLE)
    else:
        kept = window(n_tokens, place.focus, length)
    window_ids = ids[kept] if ids else model.vocabulary.encode(place.tokens[kept])
    return Query(window_ids, place.focus - kept.start, model.vocabulary.id(model.entry(place.names)), place.n_pieces)


def sense_probabilities(
    model: SenseModel, queries: Sequence[Query], source: str = "prediction", together: bool = False
) -> np.ndarray:
    """[N, K]: qp, or for the source `disambiguation` qd, which is about the token at the focus."""
    if source == "prediction":
        return predict(model, queries, usual_reading(model, together))[1]
    if source != "disambiguation":
        raise InputError(f"the source is 'prediction' or 'disambiguation', not {source!r}")
    if not model.config.use_disambiguation_layer:
        raise InputError("this model has no disambiguation layer; use the source 'prediction'")
    network = model.network

    def qd(batch: Batch) -> Tensor:
        return network.disambiguate(network.inventory(), batch.unmasked, batch.lengths, batch.target_positions).q

    return _answer(model, queries, qd, model.config.max_senses_per_word, Reading.VISIBLE)


def probabilities_of_targets(
    model: SenseModel, queries: Sequence[Query], source: str, together: bool = False
) -> list[np.ndarray]:
    """For each query, those of its target's own senses, whichever form stands in the text."""
    if source == "disambiguation":
        queries = [query.with_one_token(query.target) for query in queries]
    padded = sense_probabilities(model, queries, source, together)
    return [p[: model.vocabulary.n_senses[query.target]] for p, query in zip(padded, queries, strict=True)]


def predict(
    model: SenseModel, queries: Sequence[Query], reading: Reading | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The contextual vectors r [N, D], and qp [N, K]. By default they are read as the model's senses are."""
    r = layer_outputs(model, queries, [-1], "prediction", reading or usual_reading(model))[0]
    return r, sense_choices(model, [query.target for query in queries], torch.from_numpy(r)).numpy()


def usual_reading(model: SenseModel, together: bool = False) -> Reading:
    if model.reads_visible:
        return Reading.VISIBLE
    return Reading.MASKED_TOGETHER if together else Reading.MASKED


@torch.no_grad()
def sense_choices(model: SenseModel, targets: Sequence[int], r: Tensor) -> Tensor:
    """qp [N, K] of tokens with these contextual vectors, on the CPU."""
    inventory = model.network.inventory()
    parts = zip(torch.tensor(targets, dtype=torch.long).split(1024), r.split(1024), strict=True)
    scores = (inventory[x.to(model.device)].scores(y.to(inventory.biases), inventory.output_biases) for x, y in parts)
    return torch.cat([part.softmax(-1).float().cpu() for part in scores])


def layer_outputs(
    model: SenseModel,
    queries: Sequence[Query],
    layers: Sequence[int],
    encoder: str,
    reading: Reading,
    band: str | None = None,
) -> np.ndarray:
    """[layers, N, D]: their outputs at the focus. Layers count from 0, or from the end if negative.

    With a `band`, they are first filtered along each query's window.
    """
    require_layers(model, encoder, layers)
    network, n_layers, D = model.network, model.config.encoders[encoder], model.config.embedding_size
    number = None if band is None else band_number(band)

    def outputs(batch: Batch) -> Tensor:
        positions = batch.target_positions if number is None else None
        stages = network.predict(network.inventory(), batch.masked, batch.lengths, positions).stages
        chosen = [stages[encoder][-n_layers:][layer] for layer in layers]
        if number is not None:
            chosen = [filtered(x, batch.lengths, number) for x in chosen]
        return torch.cat([at_positions(x, batch.target_positions) if x.dim() == 3 else x for x in chosen], 1)

    return _answer(model, queries, outputs, len(layers) * D, reading).reshape(-1, len(layers), D).swapaxes(0, 1)


def require_layers(model: SenseModel, encoder: str, layers: Sequence[int]) -> None:
    if not (n_layers := model.config.encoders.get(encoder)):
        raise InputError(f"this model's encoders are {' and '.join(model.config.encoders)}, not {encoder!r}")
    if wrong := [layer for layer in layers if not -n_layers <= layer < n_layers]:
        raise InputError(f"the {encoder} encoder has layers 0 to {n_layers - 1}, not {wrong[0]}")


def token_probabilities(model: SenseModel, queries: Sequence[Query]) -> Iterator[np.ndarray]:
    """For each query, the probability [V] of every token in its masked slot."""
    embeddings, biases, owners = _output_layer(model)
    for r in torch.from_numpy(predict(model, queries, Reading.MASKED)[0]).split(64):
        with torch.no_grad():
            scores = ops.linear(r.to(biases), embeddings, biases)
            p = (scores - scores.amax(1, keepdim=True)).exp()
            p /= p.sum(1, keepdim=True)  # softmax's own sum loses the many tiny terms, which costs the fifth digit
            totals = p.new_zeros(len(p), len(model.vocabulary)).index_add_(1, owners, p)
        yield from totals.cpu().numpy()


@torch.no_grad()
def _output_layer(model: SenseModel) -> tuple[Tensor, Tensor, Tensor]:
    """The embeddings and biases that fill a slot, and the token of each.

    Induced senses win slots that are not theirs until they have been trained. So until then the words themselves
    are predicted, as the encoder predicts them.
    """
    network, vocabulary = model.network, model.vocabulary
    biases, rows = network.inventory().output_biases, network.sense_rows
    # A token's rows are adjacent, and the dummy's probability is 0.
    owners = F.pad(torch.repeat_interleave((rows > 0).sum(1)), (1, 0))
    if not (model.is_untrained_encoder and vocabulary.word_biases):
        return network.embeddings, biases, owners
    shares = network.sense_weights.masked_fill(rows == 0, -torch.inf).softmax(1)
    embeddings, biases = (
        F.embedding_bag(rows, network.embeddings, mode="sum", per_sample_weights=shares),
        biases[rows[:, 0]],
    )
    biases[vocabulary.encode(vocabulary.word_biases)] = biases.new_tensor(list(vocabulary.word_biases.values()))
    return embeddings, biases, torch.arange(len(rows), device=rows.device)


@torch.no_grad()
def mean_lm_loss(model: SenseModel, batches: Sequence[Batch]) -> float:
    """Over all the targets of the batches, with no dropout."""
    logs = [log_token_probability(model.network(batch.to(model.device), NO_DROPOUT)) for batch in batches]
    return -float(torch.cat(logs).mean())


def masked_batch(
    vocabulary: Vocabulary, rows: Sequence[Sequence[int] | np.ndarray], foci: Sequence[Sequence[int] | np.ndarray]
) -> Batch:
    """Rows of ids, with the tokens at each row's `foci` masked as the targets."""
    unmasked, lengths = pad_rows(rows, *vocabulary.frame_ids)
    cells = [np.add(columns, row * unmasked.shape[1] + 1) for row, columns in enumerate(foci)]
    positions = torch.from_numpy(np.concatenate(cells)).long()  # NumPy's default integer can be 32 bits wide
    masked = unmasked.flatten().index_fill(0, positions, vocabulary.mask_id).view_as(unmasked)
    return Batch(unmasked, masked, lengths, positions, unmasked.flatten()[positions])


def in_batches(rows: Iterable[Row], device: torch.device) -> Iterator[list[Row]]:
    """The longest first, so that rows need little padding."""
    budget = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
    ordered, done = sorted(rows, key=lambda row: -len(row.ids)), 0
    while done < len(ordered):
        size = max(1, budget // (len(ordered[done].ids) + 2))
        yield ordered[done : done + size]
        done += size


@torch.no_grad()
def _answer(
    model: SenseModel, queries: Sequence[Query], compute: Callable[[Batch], Tensor], width: int, reading: Reading
) -> np.ndarray:
    if reading != Reading.VISIBLE:
        queries = [query.with_one_token(query.ids[query.focus]) if query.n_pieces > 1 else query for query in queries]
    answers = np.empty((len(queries), width), np.float32)
    for group in in_batches(_rows(queries, reading), model.device):
        foci = [[queries[index].focus for index in row.queries] for row in group]
        indices = [index for row in group for index in row.queries]
        batch = masked_batch(model.vocabulary, [row.ids for row in group], foci)
        batch = batch._replace(targets=torch.tensor([queries[index].target for index in indices]))
        if reading == Reading.VISIBLE:
            batch = batch._replace(masked=batch.unmasked)
        answers[indices] = compute(batch.to(model.device)).float().cpu()
    return answers


def _rows(queries: Sequence[Query], reading: Reading) -> Iterator[_Row]:
    if reading == Reading.MASKED:
        yield from (_Row(query.ids, [index]) for index, query in enumerate(queries))
        return
    by_window: dict[tuple[int, ...], list[int]] = {}
    for index, query in enumerate(queries):
        by_window.setdefault(tuple(query.ids), []).append(index)
    for ids, indices in by_window.items():
        foci = sorted({queries[index].focus for index in indices})  # a text that is repeated is read once
        copies = 1 if reading == Reading.VISIBLE else -(-len(foci) // max(1, len(ids) // _TOKENS_A_MASK))
        turns = {focus: number % copies for number, focus in enumerate(foci)}
        yield from (_Row(ids, [i for i in indices if turns[queries[i].focus] == copy]) for copy in range(copies))
