"""Inference with BERT's dense layers in whole numbers, which a CPU multiplies faster.

Each row of weights and each token's vector has a scale of its own, so no row of a batch sets another's.
"""

from functools import cache, cached_property
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from polylm_torch.errors import InputError
from polylm_torch.model import ops
from polylm_torch.model.contextualisers.bert import Bert, Dense, Layer, Output, SelfAttention, joined
from polylm_torch.model.devices import cpu_has, has_numba
from polylm_torch.model.dropout import Dropout
from polylm_torch.model.ops.cpu.gelu import gelu
from polylm_torch.pickling import WithoutCaches

# Weights have seven bits, since a processor without VNNI adds two products up in 16.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 255


def pays(device: torch.device) -> bool:
    """Other processors get oneDNN's plain loops."""
    return device.type == "cpu" and cpu_has("avx2") and is_available()


def use_int8(network: nn.Module) -> None:
    """The parameters stay as they are, so the model can still be saved. They are rounded once, on first use."""
    if not is_available():
        raise InputError("this build of PyTorch has no int8 products; use the precision float32")
    for bert in [module for module in network.modules() if isinstance(module, Bert)]:
        *layers, (_, last) = bert.encoder.items()
        for name, layer in layers:
            bert.encoder[name] = _Layer(cast(Layer, layer))
        # The rest of the last layer runs at the targets alone, so it has little to gain.
        attention = cast(Layer, last).attention
        attention["self"] = _Attention(cast(SelfAttention, attention["self"]))


class Rounded(NamedTuple):
    """Vectors in eight bits. Each is about lowest + step * whole."""

    whole: Tensor  # [T, width]
    ranges: Tensor  # [T, 2] the lowest, and the step


class Product:
    """x W^T + b."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        weight = weight.detach()
        self._scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-20) / _LARGEST_WEIGHT
        whole = (weight / self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._terms = torch.stack([bias.detach(), whole.sum(1) * self._scales])
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        return self.of_rounded(_rounded(x)).unflatten(0, x.shape[:-1])

    def of_rounded(self, x: Rounded) -> Tensor:
        y = self.of_whole(x.whole)
        if _uses_loops():
            _run("rescale_rows", y, x.ranges, self._terms)
            return y
        lowest, step = x.ranges.split(1, dim=1)
        biases, row_sums = self._terms
        return torch.addcmul(biases, y, step, out=y).addcmul_(lowest, row_sums)

    def rounded_gelu(self, x: Rounded) -> Rounded:
        """The widest vectors of a layer, for which one pass over memory in place of ten matters most."""
        if not _uses_loops():
            return _rounded(gelu(self.of_rounded(x)))
        y = self.of_whole(x.whole)
        result = _room_for(y)
        _run("round_gelu_of_rows", y, x.ranges, self._terms, *result)
        return result

    def of_whole(self, whole: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self._packed, self._scales, self._zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )


def _rounded(x: Tensor) -> Rounded:
    if x.requires_grad or not x.is_cpu:
        raise InputError("int8 runs on a CPU, and has no gradients; load the model in another precision")
    x = x.flatten(0, -2).contiguous()
    if _uses_loops():
        result = _room_for(x)
        _run("round_rows", x, *result)
        return result
    lowest = x.amin(1, keepdim=True)
    step = (x.amax(1, keepdim=True) - lowest).clamp_(min=1e-6) / _LARGEST_INPUT
    # One addcmul would be slower: it is not vectorised where two of its operands are broadcast.
    whole = (x * (1 / step)).add_(0.5 - lowest / step).to(torch.uint8)
    return Rounded(whole, torch.cat([lowest, step], 1))


def _room_for(x: Tensor) -> Rounded:
    return Rounded(torch.empty_like(x, dtype=torch.uint8), x.new_empty(len(x), 2))


def _uses_loops() -> bool:
    return not ops.PLAIN_ONLY and has_numba()


def _run(loop: str, *tensors: Tensor) -> None:
    from polylm_torch.model.ops.cpu import int8_loops, loops  # slow to import

    loops.run(getattr(int8_loops, loop), *(tensor.numpy() for tensor in tensors))


class _Attention(WithoutCaches, nn.Module):
    def __init__(self, attention: SelfAttention) -> None:
        super().__init__()
        self.query = attention.query
        self.key = attention.key
        self.value = attention.value
        self._n_heads = attention.n_heads

    @cached_property
    def _product(self) -> Product:
        return Product(*joined(self.query, self.key, self.value))

    def forward(self, x: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
        return ops.attention(self._product(x), key_bias, self._n_heads, dropout)


class _Layer(WithoutCaches, nn.Module):
    """One that is not the last. It has the parts of the layer that it stands for, and so the same state dict."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.attention = layer.attention
        self.attention["self"] = _Attention(cast(SelfAttention, layer.attention["self"]))
        self.intermediate = layer.intermediate
        self.output = layer.output

    @cached_property
    def _products(self) -> list[Product]:
        parts = self.attention["output"].dense, self.intermediate["dense"], self.output.dense
        return [Product(cast(Dense, part).weight, cast(Dense, part).bias) for part in parts]

    def forward(self, x: Tensor, key_bias: Tensor, dropout: Dropout, positions: None) -> Tensor:
        of_context, into_units, out_of_units = self._products
        context = self.attention["self"](x, key_bias, dropout)
        x = cast(Output, self.attention["output"]).LayerNorm(of_context(context).add_(x))
        units = into_units.rounded_gelu(_rounded(x))
        return self.output.LayerNorm(out_of_units.of_rounded(units).view_as(x).add_(x))


@cache
def is_available() -> bool:
    """The two calls are private, so they must show once that they compute the formula."""
    x = torch.linspace(-1, 1, 64, dtype=torch.float32, device="cpu").view(8, 8)
    try:
        whole = torch.arange(64, dtype=torch.uint8, device="cpu").view(8, 8)
        return torch.allclose(Product(x, x[0]).of_whole(whole), whole.float() @ x.T, atol=4)
    except AttributeError, RuntimeError, TypeError:
        return False
