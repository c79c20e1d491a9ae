"""Run a model on many questions about one token each, with no more work than the answers need.

Rows are sorted by length and padded only to the longest of their batch. Nothing here runs the unmasked
pass unless qd is asked for, or the softmax over all senses unless token probabilities are. Nothing changes
the model either, so any number of threads can ask at once, even while it is being trained.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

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
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import window
from polylm_torch.text.vocabulary import Vocabulary

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 2048, 32768


class Query(NamedTuple):
    ids: Sequence[int]  # a window, without <S> and </S>
    focus: int  # its index in the window
    target: int  # the token whose senses are asked about


def make_query(model: SenseModel, tokens: Sequence[str], focus: int, target: str | None = None) -> Query:
    """The window around a token. The target is that token unless another is named."""
    kept = window(len(tokens), focus, model.config.max_seq_len)
    target_id = model.vocabulary.id(tokens[focus] if target is None else target)
    return Query(model.vocabulary.encode(tokens[kept]), focus - kept.start, target_id)


def sense_probabilities(model: SenseModel, queries: Sequence[Query], source: str = "prediction") -> np.ndarray:
    """[N, K]: qp, or for the source `disambiguation` qd, which is about the token at the focus."""
    if source == "prediction":
        return predict(model, queries)[1]
    if source != "disambiguation":
        raise InputError(f"the source is 'prediction' or 'disambiguation', not {source!r}")
    if not model.config.use_disambiguation_layer:
        raise InputError("this model has no disambiguation layer; use the source 'prediction'")
    network = model.network

    def qd(batch: Batch) -> Tensor:
        return network.disambiguate(network.inventory(), batch.unmasked, batch.lengths, batch.target_positions).q

    return _answer(model, queries, qd, model.config.max_senses_per_word)


def predict(model: SenseModel, queries: Sequence[Query]) -> tuple[np.ndarray, np.ndarray]:
    """The contextual vectors r [N, D], and qp [N, K]."""

    def both(batch: Batch) -> Tensor:
        inventory = model.network.inventory()
        r = model.network.predict(inventory, batch.masked, batch.lengths, batch.target_positions).r
        return torch.cat([r, inventory[batch.targets].scores(r, inventory.output_biases).softmax(-1)], 1)

    D, K = model.config.embedding_size, model.config.max_senses_per_word
    answers = _answer(model, queries, both, D + K)
    return answers[:, :D], answers[:, D:]


def layer_outputs(model: SenseModel, queries: Sequence[Query], layer: int, encoder: str) -> np.ndarray:
    """[N, D]: a layer's output at the masked focus. Layers count from 0, or from the end if negative."""
    network, encoders = model.network, model.config.encoders
    if encoder not in encoders:
        raise InputError(f"this model's encoders are {' and '.join(encoders)}, not {encoder!r}")
    n_layers = encoders[encoder]
    if not -n_layers <= layer < n_layers:
        raise InputError(f"the {encoder} encoder has layers 0 to {n_layers - 1}, not {layer}")

    def output(batch: Batch) -> Tensor:
        stages = network.predict(network.inventory(), batch.masked, batch.lengths, batch.target_positions).stages
        x = stages[encoder][-n_layers:][layer]
        return at_positions(x, batch.target_positions) if x.dim() == 3 else x

    return _answer(model, queries, output, model.config.embedding_size)


def token_probabilities(model: SenseModel, queries: Sequence[Query]) -> Iterator[np.ndarray]:
    """For each query, the probability [V] of every token in its masked slot."""
    network = model.network
    # The token of each row: a token's rows are adjacent, and the dummy's probability is 0.
    owners = F.pad(torch.repeat_interleave((network.sense_rows > 0).sum(1)), (1, 0))
    for r in torch.from_numpy(predict(model, queries)[0]).split(64):
        with torch.no_grad():
            biases = network.inventory().output_biases
            p = ops.linear(r.to(biases.device), network.embeddings, biases).softmax(-1)
            totals = p.new_zeros(len(p), len(model.vocabulary)).index_add_(1, owners, p)
        yield from totals.cpu().numpy()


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


@torch.no_grad()
def _answer(model: SenseModel, queries: Sequence[Query], compute: Callable[[Batch], Tensor], width: int) -> np.ndarray:
    budget = CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS
    order = sorted(range(len(queries)), key=lambda index: -len(queries[index].ids))
    answers, done = np.empty((len(queries), width), np.float32), 0
    while done < len(order):
        indices = order[done : done + max(1, budget // (len(queries[order[done]].ids) + 2))]
        group = [queries[index] for index in indices]
        batch = masked_batch(model.vocabulary, [query.ids for query in group], [[query.focus] for query in group])
        batch = batch._replace(targets=torch.tensor([query.target for query in group]))
        answers[indices] = compute(batch.to(model.device)).float().cpu()
        done += len(group)
    return answers
