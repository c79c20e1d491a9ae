"""BERT's encoder: post-norm, with no token types and no pooler.

Attributes carry the names of the original's variable scopes. Shapes are as in polylm.py.
"""

import torch
from torch import Tensor, nn

from polylm_torch.model import ops
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.model.contextualisers.bert_head_start import attend_to_neighbours
from polylm_torch.model.dropout import Dropout

LAYER_NORM_EPSILON = 1e-12
PADDED_KEY_BIAS = -10000.0
INITIAL_DEVIATION = 0.02


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))  # TensorFlow's kernel, transposed
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


def joined(*parts: Dense) -> tuple[Tensor, Tensor]:
    """The weight and bias of one product that gives all their outputs."""
    return torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])


class DenseGelu(Dense):
    def forward(self, x: Tensor) -> Tensor:
        return ops.linear_gelu(x, self.weight, self.bias)


class LayerNorm(nn.LayerNorm):
    def __init__(self, size: int) -> None:
        super().__init__(size, eps=LAYER_NORM_EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return ops.layer_norm(x, self.weight, self.bias, self.eps)


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.position_embeddings = nn.Parameter(torch.empty(config.max_seq_len, config.embedding_size))
        self.LayerNorm = LayerNorm(config.embedding_size)

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        x = self.LayerNorm(x + self.position_embeddings[: x.shape[1]].to(x.dtype))
        return ops.drop(x, dropout)


class SelfAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.n_heads = config.n_attention_heads
        self.query = Dense(config.embedding_size, config.embedding_size)
        self.key = Dense(config.embedding_size, config.embedding_size)
        self.value = Dense(config.embedding_size, config.embedding_size)

    def forward(self, x: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
        qkv = ops.linear(x, *joined(self.query, self.key, self.value))
        return ops.attention(qkv, key_bias, self.n_heads, dropout)


class Output(nn.Module):
    """Dense, dropout, add the sublayer's input, LayerNorm."""

    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__()
        self.dense = Dense(inputs, config.embedding_size)
        self.LayerNorm = LayerNorm(config.embedding_size)

    def forward(self, x: Tensor, residual: Tensor, dropout: Dropout) -> Tensor:
        return self.LayerNorm(ops.add_dropped(residual, self.dense(x), dropout))


class Layer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        D, F = config.embedding_size, config.bert_intermediate_size
        self.attention = nn.ModuleDict({"self": SelfAttention(config), "output": Output(D, config)})
        self.intermediate = nn.ModuleDict({"dense": DenseGelu(D, F)})
        self.output = Output(F, config)

    def forward(self, x: Tensor, key_bias: Tensor, dropout: Dropout, positions: Tensor | None) -> Tensor:
        context = self.attention["self"](x, key_bias, dropout)
        x = self.attention["output"](at_positions(context, positions), at_positions(x, positions), dropout)
        return self.output(self.intermediate["dense"](x), x, dropout)


class Bert(Contextualiser):
    def __init__(self, config: ModelConfig, n_layers: int) -> None:
        super().__init__(config, n_layers)
        self.embeddings = Embeddings(config)
        self.encoder = nn.ModuleDict({f"layer_{i}": Layer(config) for i in range(n_layers)})

    def initialise(self, generator: torch.Generator | None) -> None:
        limit = 2 * INITIAL_DEVIATION
        for matrix in self.embeddings.position_embeddings, *self.hidden_matrices():
            nn.init.trunc_normal_(matrix, 0, INITIAL_DEVIATION, -limit, limit, generator)

    def forward(self, x: Tensor, lengths: Tensor, dropout: Dropout, positions: Tensor | None) -> list[Tensor]:
        padded = torch.arange(x.shape[1], device=x.device) >= lengths[:, None]
        key_bias = padded.to(x.dtype) * PADDED_KEY_BIAS
        stages = [self.embeddings(x, dropout)]
        for number, layer in enumerate(self.encoder.values(), 1):
            stages.append(layer(stages[-1], key_bias, dropout, positions if number == self.n_layers else None))
        return stages

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [module.weight for module in self.modules() if isinstance(module, Dense)]

    @torch.no_grad()
    def give_head_start(self) -> int:
        attentions = [module for module in self.modules() if isinstance(module, SelfAttention)]
        queries_and_keys = [(attention.query.weight, attention.key.weight) for attention in attentions[:2]]
        return attend_to_neighbours(
            self.embeddings.position_embeddings, queries_and_keys, self.config.n_attention_heads
        )

    @torch.no_grad()
    def start_from(self, other: Contextualiser, gain: float) -> None:
        super().start_from(other, gain)
        *_, last_norm = (module for module in self.modules() if isinstance(module, LayerNorm))
        last_norm.weight.mul_(gain)
