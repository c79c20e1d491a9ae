"""Each architecture's names for its sizes and its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Family:
    sizes: Mapping[str, str]  # our flag: the key in config.json
    activation: str  # the key in config.json
    embeddings: str  # the prefix of the word, position and token type tables, and of their LayerNorm
    layer: str  # the prefix of a layer, with {} for its number
    sublayers: Mapping[str, str]  # ours: theirs
    head_dense: str
    head_norm: str
    head_biases: tuple[str, ...]  # one tensor, which a file can hold under any of these names
    head_table: str  # absent where the output table is the input table
    has_token_types: bool = True
    positions_follow_padding: bool = False  # the first position is the padding token's id plus 1


_BERT = Family(
    sizes={
        "embedding_size": "hidden_size",
        "bert_intermediate_size": "intermediate_size",
        "n_prediction_layers": "num_hidden_layers",
        "n_attention_heads": "num_attention_heads",
    },
    activation="hidden_act",
    embeddings="bert.embeddings",
    layer="bert.encoder.layer.{}",
    sublayers={
        "attention.self.query": "attention.self.query",
        "attention.self.key": "attention.self.key",
        "attention.self.value": "attention.self.value",
        "attention.output.dense": "attention.output.dense",
        "attention.output.LayerNorm": "attention.output.LayerNorm",
        "intermediate.dense": "intermediate.dense",
        "output.dense": "output.dense",
        "output.LayerNorm": "output.LayerNorm",
    },
    head_dense="cls.predictions.transform.dense",
    head_norm="cls.predictions.transform.LayerNorm",
    head_biases=("cls.predictions.bias", "cls.predictions.decoder.bias"),
    head_table="cls.predictions.decoder.weight",
)

_DISTILBERT = Family(
    sizes={
        "embedding_size": "dim",
        "bert_intermediate_size": "hidden_dim",
        "n_prediction_layers": "n_layers",
        "n_attention_heads": "n_heads",
    },
    activation="activation",
    embeddings="distilbert.embeddings",
    layer="distilbert.transformer.layer.{}",
    sublayers={
        "attention.self.query": "attention.q_lin",
        "attention.self.key": "attention.k_lin",
        "attention.self.value": "attention.v_lin",
        "attention.output.dense": "attention.out_lin",
        "attention.output.LayerNorm": "sa_layer_norm",
        "intermediate.dense": "ffn.lin1",
        "output.dense": "ffn.lin2",
        "output.LayerNorm": "output_layer_norm",
    },
    head_dense="vocab_transform",
    head_norm="vocab_layer_norm",
    head_biases=("vocab_projector.bias",),
    head_table="vocab_projector.weight",
    has_token_types=False,
)

_ROBERTA = replace(
    _BERT,
    embeddings="roberta.embeddings",
    layer="roberta.encoder.layer.{}",
    head_dense="lm_head.dense",
    head_norm="lm_head.layer_norm",
    head_biases=("lm_head.bias", "lm_head.decoder.bias"),
    head_table="lm_head.decoder.weight",
    positions_follow_padding=True,
)

# By config.json's `model_type`. XLM-R and CamemBERT differ from RoBERTa in their tokenisers alone.
FAMILIES = {
    "bert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}
