"""A BERT with its masked-LM head is exactly a PolyLM prediction encoder with one more layer.

Both use one table for input and output. Two things differ, and both fold away. The first token type's embedding is
added to every position's. The head becomes an ordinary layer, whose attention is 0 and whose feed-forward block
cancels its own residual. So bert-base has 13 layers here, and the twelfth's output lacks its LayerNorm's gain and
bias, which have moved to the thirteenth. The first 128 positions are kept.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.checkpoint.pretrained.families import Family
from polylm_torch.model.config import ModelConfig

_ENCODER = "prediction.bert"

Tensors = Mapping[str, Tensor]


def folded(theirs: Tensors, family: Family, config: ModelConfig, n_tokens: int, first_position: int) -> Tensors:
    """Our state dict, with one sense for each token. A tensor that is missing raises KeyError."""
    positions = theirs[f"{family.embeddings}.position_embeddings.weight"][first_position:][: config.max_seq_len]
    if family.has_token_types:  # every token is of the first type
        positions = positions + theirs[f"{family.embeddings}.token_type_embeddings.weight"][0]
    first_slot = F.pad(torch.ones(n_tokens, 1), (0, config.max_senses_per_word - 1))
    biases = theirs[next((name for name in family.head_biases if name in theirs), family.head_biases[0])]
    ours = {
        # Some tables are padded past the tokeniser's last token. Row 0 is our dummy.
        "embeddings": F.pad(theirs[f"{family.embeddings}.word_embeddings.weight"][:n_tokens], (0, 0, 1, 0)),
        "biases": biases[:n_tokens],
        "sense_weights": torch.zeros_like(first_slot),
        "mean_qp": first_slot,
        "mean_qd": first_slot.clone(),
        f"{_ENCODER}.embeddings.position_embeddings": positions,
        **_copy(theirs, f"{family.embeddings}.LayerNorm", f"{_ENCODER}.embeddings.LayerNorm"),
    }
    n_layers = config.n_prediction_layers - 1
    for number in range(n_layers):
        for our_name, their_name in family.sublayers.items():
            ours |= _copy(theirs, f"{family.layer.format(number)}.{their_name}", f"{_layer(number)}.{our_name}")

    # The head's layer opens with a LayerNorm. Normalising twice changes nothing, so it takes over the
    # gain and bias of the one before it, and its attention adds nothing.
    D = config.embedding_size
    last_norm = f"{_layer(n_layers - 1)}.output.LayerNorm"
    head = _layer(n_layers)
    ours |= _copy(ours, last_norm, f"{head}.attention.output.LayerNorm")
    ours |= _pair(last_norm, torch.ones(D), torch.zeros(D))
    for name in "self.query", "self.key", "self.value", "output.dense":
        ours |= _pair(f"{head}.attention.{name}", torch.zeros(D, D), torch.zeros(D))
    ours |= _head_as_feed_forward(theirs, family, config, head)
    return ours | _copy(theirs, family.head_norm, f"{head}.output.LayerNorm")


def _head_as_feed_forward(theirs: Tensors, family: Family, config: ModelConfig, layer: str) -> dict[str, Tensor]:
    """D units compute the head's dense layer. Another 2 D cancel the residual, since gelu(x) - gelu(-x) = x."""
    D = config.embedding_size
    eye = torch.eye(config.embedding_size)
    spare = config.bert_intermediate_size - 3 * D
    into = F.pad(torch.cat([theirs[f"{family.head_dense}.weight"], eye, -eye]), (0, 0, 0, spare))
    into_bias = F.pad(theirs[f"{family.head_dense}.bias"], (0, 2 * D + spare))
    out_of = F.pad(torch.cat([eye, -eye, eye], 1), (0, spare))
    return _pair(f"{layer}.intermediate.dense", into, into_bias) | _pair(
        f"{layer}.output.dense", out_of, torch.zeros(D)
    )


def _layer(number: int) -> str:
    return f"{_ENCODER}.encoder.layer_{number}"


def _pair(name: str, weight: Tensor, bias: Tensor) -> dict[str, Tensor]:
    return {f"{name}.weight": weight, f"{name}.bias": bias}


def _copy(tensors: Tensors, source: str, name: str) -> dict[str, Tensor]:
    return _pair(name, tensors[f"{source}.weight"], tensors[f"{source}.bias"])
