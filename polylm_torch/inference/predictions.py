"""What a model predicts from a contextual vector: a word's sense, or the word itself.

Nothing here runs the unmasked pass unless qd is asked for, or the softmax over all senses unless words are.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError, require_choice
from polylm_torch.inference.passes import MASKED, VISIBLE, Query, read_vectors
from polylm_torch.model import ops
from polylm_torch.model.batch import Batch
from polylm_torch.model.config import SOURCES
from polylm_torch.model.dropout import NO_DROPOUT
from polylm_torch.model.losses import log_token_probability
from polylm_torch.model.polylm import PolyLM
from polylm_torch.sense_model import SenseModel


def require_source(model: SenseModel, source: str) -> None:
    require_choice("the source", source, SOURCES)
    if source == "disambiguation" and not model.config.use_disambiguation_layer:
        raise InputError("this model has no disambiguation layer; use the source 'prediction'")


@torch.no_grad()
def prediction_probabilities(model: SenseModel, tokens: Sequence[int], r: Tensor) -> list[np.ndarray]:
    """qp of each token's own senses, from its contextual vector."""
    inventory = model.network.inventory()
    parts = []
    for some_tokens, vectors in zip(torch.tensor(tokens, dtype=torch.long).split(1024), r.split(1024), strict=True):
        senses = inventory[some_tokens.to(model.device)]
        scores = senses.scores(vectors.to(inventory.biases), inventory.output_biases)
        parts.append(scores.softmax(-1).float().cpu())
    return _of_own_senses(model, tokens, torch.cat(parts))


def disambiguation_probabilities(
    model: SenseModel, tokens: Sequence[int], queries: Sequence[Query]
) -> list[np.ndarray]:
    """qd of each token's own senses, with the token put in its query's slot."""
    with_tokens = [query.with_one_token(token) for query, token in zip(queries, tokens, strict=True)]
    return _of_own_senses(model, tokens, read_vectors(model, with_tokens, VISIBLE, _qd)[:, 0])


def _qd(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
    return [network.disambiguate(network.inventory(), tokens, lengths, positions).q]


def _of_own_senses(model: SenseModel, tokens: Sequence[int], padded: Tensor) -> list[np.ndarray]:
    return [p[: model.vocabulary.n_senses[token]] for token, p in zip(tokens, padded.numpy(), strict=True)]


def token_probabilities(model: SenseModel, queries: Sequence[Query]) -> Iterator[np.ndarray]:
    """For each query, the probability [V] of every token in its masked slot."""
    embeddings, biases, owners = _output_layer(model)
    for r in read_vectors(model, queries, MASKED)[:, 0].split(64):
        with torch.no_grad():
            scores = ops.linear(r.to(biases), embeddings, biases)
            p = (scores - scores.amax(1, keepdim=True)).exp()
            p /= p.sum(1, keepdim=True)  # softmax's own sum loses the many tiny terms, which costs the fifth digit
            totals = p.new_zeros(len(p), len(model.vocabulary)).index_add_(1, owners, p)
        yield from totals.cpu().numpy()


def word_probabilities(model: SenseModel, queries: Sequence[Query]) -> Iterator[np.ndarray]:
    """As `token_probabilities`, with a word's other spelling counted for it where no space comes before the slot.

    That is how RoBERTa spells a text's first word, and any after a quotation mark.
    """
    for query, p in zip(queries, token_probabilities(model, queries), strict=True):
        own_token = model.vocabulary.tokens[query.ids[query.slot.start]]
        if model.stream.is_suffix(own_token):
            words, unspaced = model.unspaced_spellings
            p[words] += p[unspaced]
        yield p


@torch.no_grad()
def _output_layer(model: SenseModel) -> tuple[Tensor, Tensor, Tensor]:
    """The embeddings and biases that fill a slot, and the token of each.

    Induced senses win slots that are not theirs until they have been trained. So until then the words themselves
    are predicted, as the encoder predicts them.
    """
    network = model.network
    word_biases = model.vocabulary.word_biases
    biases = network.inventory().output_biases
    rows = network.sense_rows
    if not (model.is_untrained_encoder and word_biases):
        # A token's rows are adjacent, and the dummy's probability is 0.
        return network.embeddings, biases, F.pad(torch.repeat_interleave((rows > 0).sum(1)), (1, 0))
    shares = network.sense_weights.masked_fill(rows == 0, -torch.inf).softmax(1)
    embeddings = F.embedding_bag(rows, network.embeddings, mode="sum", per_sample_weights=shares)
    biases = biases[rows[:, 0]]
    biases[model.vocabulary.encode(word_biases)] = biases.new_tensor(list(word_biases.values()))
    return embeddings, biases, torch.arange(len(rows), device=rows.device)


@torch.no_grad()
def mean_lm_loss(model: SenseModel, batches: Sequence[Batch]) -> float:
    """Over all the targets of the batches, with no dropout."""
    logs = [log_token_probability(model.network(batch.to(model.device), NO_DROPOUT)) for batch in batches]
    return -float(torch.cat(logs).mean())
