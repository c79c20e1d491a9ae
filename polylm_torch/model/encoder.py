"""BERT's encoder: post-norm, with no token types and no pooler.

Attributes carry the names of the original's variable scopes. Shapes are as in polylm.py.
"""

import torch
from torch import Tensor, nn

from polylm_torch.model import ops
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.dropout import Dropout

LAYER_NORM_EPSILON = 1e-12
PADDED_KEY_BIAS = -10000.0


def random_parameter(*shape: int, std: float = 0.02, truncated: bool = True) -> nn.Parameter:
    """Normal values; if truncated, within two deviations."""
    values = torch.empty(shape)
    if values.is_meta:  # a model about to be loaded; drawing for it would import torch's compiler, for seconds
        return nn.Parameter(values)
    return nn.Parameter(
        nn.init.trunc_normal_(values, 0, std, -2 * std, 2 * std) if truncated else values.normal_(0, std)
    )


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = random_parameter(outputs, inputs)  # TensorFlow's kernel, transposed
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class DenseGelu(Dense):
    def forward(self, x: Tensor) -> Tensor:
        return ops.linear_gelu(x, self.weight, self.bias)


class LayerNorm(nn.LayerNorm):
    def __init__(self, size: int) -> None:
        super().__init__(size, eps=LAYER_NORM_EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        # Only the CPU's kernel takes bfloat16 input with float32 parameters.
        return super().forward(x if x.is_cpu else x.to(self.weight.dtype)).to(x.dtype)


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.position_embeddings = random_parameter(config.max_seq_len, config.embedding_size)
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
        parts = self.query, self.key, self.value
        qkv = ops.linear(x, torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))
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
        x = self.attention["output"](at(context, positions), at(x, positions), dropout)
        return self.output(self.intermediate["dense"](x), x, dropout)


class Bert(nn.Module):
    def __init__(self, config: ModelConfig, n_layers: int) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.encoder = nn.ModuleDict({f"layer_{i}": Layer(config) for i in range(n_layers)})

    def forward(self, x: Tensor, lengths: Tensor, dropout: Dropout, positions: Tensor | None = None) -> Tensor:
        """[B, L, D] to [B, L, D], or to [T, D] when only `positions` are wanted from the last layer."""
        padded = torch.arange(x.shape[1], device=x.device) >= lengths[:, None]
        key_bias = padded.to(x.dtype) * PADDED_KEY_BIAS
        *inner, last = self.encoder.values()
        x = self.embeddings(x, dropout)
        for layer in inner:
            x = layer(x, key_bias, dropout, None)
        return last(x, key_bias, dropout, positions)


def at(x: Tensor, positions: Tensor | None) -> Tensor:
    """[B, L, ...] at flat positions [T]; all of it for None."""
    return x if positions is None else x.flatten(0, 1).index_select(0, positions)
