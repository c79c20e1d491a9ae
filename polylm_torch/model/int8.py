"""Inference with BERT's dense layers in whole numbers, which a CPU multiplies faster.

Each row of weights and each token's vector has a scale of its own, so no row of a batch sets another's.
"""

from functools import cache, cached_property

import torch
from torch import Tensor, nn

from polylm_torch.errors import InputError
from polylm_torch.model import ops
from polylm_torch.model.contextualisers.bert import Bert, Dense, DenseGelu, SelfAttention, joined
from polylm_torch.model.dropout import Dropout
from polylm_torch.model.ops.cpu.gelu import gelu
from polylm_torch.pickling import WithoutCaches

# Weights have seven bits, since a processor without VNNI adds two products up in 16.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 255


def use_int8(network: nn.Module) -> None:
    """The parameters stay as they are, so the model can still be saved. They are rounded once, on first use."""
    if not _works():
        raise InputError("this build of PyTorch has no int8 products; use the precision float32")
    for bert in [module for module in network.modules() if isinstance(module, Bert)]:
        for number, layer in enumerate(bert.encoder.values(), 1):
            for name, module in list(layer.named_modules()):
                if isinstance(module, SelfAttention):
                    layer.set_submodule(name, _Attention(module))
                # The rest of the last layer runs at the targets alone, so it has little to gain.
                elif isinstance(module, Dense) and name.endswith("dense") and number < bert.n_layers:
                    layer.set_submodule(name, _Dense(module))


class Product:
    """x W^T + b."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        weight, self._bias = weight.detach(), bias.detach().clone()
        self._scales = weight.abs().amax(1).clamp(min=1e-20) / _LARGEST_WEIGHT
        whole = (weight / self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._row_sums, self._zero_points = whole.sum(1) * self._scales, torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad or not x.is_cpu:
            raise InputError("int8 runs on a CPU, and has no gradients; load the model in another precision")
        # x is about lowest + step * whole.
        lowest = x.amin(-1, keepdim=True)
        step = (x.amax(-1, keepdim=True) - lowest).clamp_(min=1e-6) / _LARGEST_INPUT
        # One addcmul would be slower: it is not vectorised where two of its operands are broadcast.
        whole = (x * (1 / step)).add_(0.5 - lowest / step).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self._packed, self._scales, self._zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y).addcmul_(lowest, self._row_sums)


class _Dense(WithoutCaches, nn.Module):
    def __init__(self, dense: Dense) -> None:
        super().__init__()
        self.weight, self.bias, self._has_gelu = dense.weight, dense.bias, isinstance(dense, DenseGelu)

    @cached_property
    def _product(self) -> Product:
        return Product(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return gelu(self._product(x)) if self._has_gelu else self._product(x)


class _Attention(WithoutCaches, nn.Module):
    def __init__(self, attention: SelfAttention) -> None:
        super().__init__()
        self.query, self.key, self.value = attention.query, attention.key, attention.value
        self._n_heads = attention.n_heads

    @cached_property
    def _product(self) -> Product:
        return Product(*joined(self.query, self.key, self.value))

    def forward(self, x: Tensor, key_bias: Tensor, dropout: Dropout) -> Tensor:
        return ops.attention(self._product(x), key_bias, self._n_heads, dropout)


@cache
def _works() -> bool:
    """The two calls are private, so they must show once that they compute the formula."""
    x = torch.linspace(-1, 1, 64, dtype=torch.float32, device="cpu").view(8, 8)
    try:
        return torch.allclose(Product(x, x[0])(x), x @ x.T + x[0], atol=0.1)
    except (AttributeError, RuntimeError, TypeError):
        return False
