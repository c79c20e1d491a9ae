"""Run a model on many questions about one token each, with no more work than the answers need.

Rows are sorted by length and padded only to the longest of their batch. Nothing here runs the unmasked
pass unless qd is asked for, or the softmax over all senses unless token probabilities are.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model import ops
from polylm_torch.model.batch import Batch, pad_rows
from polylm_torch.model.encoder import at
from polylm_torch.model.losses import log_token_probability
from polylm_torch.model.polylm import PolyLM
from polylm_torch.model.runtime import fast_products
from polylm_torch.model.taps import tap
from polylm_torch.text.stream import window
from polylm_torch.text.vocabulary import BOS, EOS, MASK, PAD, Vocabulary

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 2048, 32768


class Query(NamedTuple):
    ids: Sequence[int]  # a window, without <S> and </S>
    focus: int  # its index in the window
    target: int  # the token whose senses are asked about


class Inference:
    def __init__(self, model: PolyLM, vocabulary: Vocabulary) -> None:
        self.model, self.vocabulary = model, vocabulary

    def query(self, tokens: Sequence[str], focus: int, target: str | None = None) -> Query:
        """The window around a token. The target is that token unless another is named."""
        kept = window(len(tokens), focus, self.model.config.max_seq_len)
        target_id = self.vocabulary.id(tokens[focus] if target is None else target)
        return Query(self.vocabulary.encode(tokens[kept]), focus - kept.start, target_id)

    def sense_probabilities(self, queries: Sequence[Query], source: str = "prediction") -> np.ndarray:
        """[N, K]: qp, or for the source `disambiguation` qd, which is about the token at the focus."""
        if source == "prediction":
            return self.predict(queries)[1]
        if source != "disambiguation":
            raise InputError(f"the source is 'prediction' or 'disambiguation', not {source!r}")
        if not self.model.config.use_disambiguation_layer:
            raise InputError("this model has no disambiguation layer; use the source 'prediction'")

        def qd(batch: Batch) -> Tensor:
            return self.model.disambiguate(
                self.model.inventory(), batch.unmasked, batch.lengths, batch.target_positions
            )[0]

        return self._map(qd, queries, self.model.config.max_senses_per_word)

    def predict(self, queries: Sequence[Query]) -> tuple[np.ndarray, np.ndarray]:
        """The contextual vectors r [N, D], and qp [N, K]."""

        def both(batch: Batch) -> Tensor:
            inventory = self.model.inventory()
            r = self.model.predict(inventory, batch.masked, batch.lengths, batch.target_positions)
            return torch.cat([r, inventory[batch.targets].scores(r, inventory.output_biases).softmax(-1)], 1)

        D, K = self.model.config.embedding_size, self.model.config.max_senses_per_word
        answers = self._map(both, queries, D + K)
        return answers[:, :D], answers[:, D:]

    def layer_outputs(self, queries: Sequence[Query], layer: int, encoder: str = "prediction") -> np.ndarray:
        """[N, D]: a layer's output at the masked focus. Layers count from 0, or from the end if negative."""
        encoders = [name for name, _ in self.model.named_children()]
        if encoder not in encoders:
            raise InputError(f"this model's encoders are {' and '.join(encoders)}, not {encoder!r}")
        n_layers = getattr(self.model.config, f"n_{encoder}_layers")
        if not -n_layers <= layer < n_layers:
            raise InputError(f"the {encoder} encoder has layers 0 to {n_layers - 1}, not {layer}")

        def output(batch: Batch) -> Tensor:
            with tap(self.model.get_submodule(f"{encoder}.bert")) as calls:
                self.model.predict(self.model.inventory(), batch.masked, batch.lengths, batch.target_positions)
            x = calls[0][f"layer_{layer % n_layers}"]
            return at(x, batch.target_positions) if x.dim() == 3 else x

        return self._map(output, queries, self.model.config.embedding_size)

    def token_probabilities(self, queries: Sequence[Query]) -> Iterator[np.ndarray]:
        """For each query, the probability [V] of every token in its masked slot."""
        # The token of each row: a token's rows are adjacent, and the dummy's probability is 0.
        owners = F.pad(torch.repeat_interleave((self.model.sense_rows > 0).sum(1)), (1, 0))
        for r in torch.from_numpy(self.predict(queries)[0]).split(64):
            with torch.no_grad():
                biases = self.model.inventory().output_biases
                p = ops.linear(r.to(biases.device), self.model.embeddings, biases).softmax(-1)
                totals = p.new_zeros(len(p), len(self.vocabulary)).index_add_(1, owners, p)
            yield from totals.cpu().numpy()

    @torch.no_grad()
    def neighbours(self, rows: Sequence[int], n: int) -> tuple[np.ndarray, np.ndarray]:
        """For rows of the embedding table, the n other rows nearest by cosine, and those cosines."""
        table = F.normalize(self.model.embeddings, dim=1)
        n = min(n, len(table) - 2)
        nearest = []
        for some in torch.tensor(rows, dtype=torch.long, device=table.device).split(128):
            cosines = (table[some] @ table.T).scatter_(1, some[:, None], -torch.inf)
            cosines[:, 0] = -torch.inf
            nearest.append(cosines.topk(n))
        values, indices = (torch.cat(parts).cpu().numpy() for parts in zip(*nearest, strict=True))
        return indices, values

    def _map(self, compute: Callable[[Batch], Tensor], queries: Sequence[Query], width: int) -> np.ndarray:
        device = self.model.embeddings.device
        budget = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
        order = sorted(range(len(queries)), key=lambda index: -len(queries[index].ids))
        answers, done = np.empty((len(queries), width), np.float32), 0
        with evaluating(self.model):
            while done < len(order):
                group = order[done : done + max(1, budget // (len(queries[order[done]].ids) + 2))]
                answers[group] = compute(self._batch([queries[index] for index in group]).to(device)).float().cpu()
                done += len(group)
        return answers

    def _batch(self, queries: Sequence[Query]) -> Batch:
        batch = masked_batch(self.vocabulary, [query.ids for query in queries], [[query.focus] for query in queries])
        return batch._replace(targets=torch.tensor([query.target for query in queries]))


def masked_batch(
    vocabulary: Vocabulary, rows: Sequence[Sequence[int] | np.ndarray], foci: Sequence[Sequence[int] | np.ndarray]
) -> Batch:
    """Rows of ids, with the tokens at each row's `foci` masked as the targets."""
    unmasked, lengths = pad_rows(rows, *vocabulary.encode([BOS, EOS, PAD]))
    cells = [np.add(columns, row * unmasked.shape[1] + 1) for row, columns in enumerate(foci)]
    positions = torch.from_numpy(np.concatenate(cells))
    masked = unmasked.flatten().index_fill(0, positions, vocabulary.id(MASK)).view_as(unmasked)
    return Batch(unmasked, masked, lengths, positions, unmasked.flatten()[positions])


def mean_lm_loss(model: PolyLM, batches: Sequence[Batch]) -> float:
    """Over all the targets of the batches, with no dropout."""
    with evaluating(model):
        logs = [log_token_probability(model(batch.to(model.embeddings.device))) for batch in batches]
    return -float(torch.cat(logs).mean())


@contextmanager
def evaluating(model: PolyLM) -> Iterator[None]:
    """No dropout and no gradients, even if the model is being trained."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad(), fast_products():
            yield
    finally:
        model.train(was_training)
