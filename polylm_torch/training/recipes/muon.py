"""Muon (Jordan et al. 2024) for an encoder's matrices, with its momentum kept as Adam's m, and Adam for the rest."""

import math
from collections import defaultdict

import torch
from torch import Tensor

from polylm_torch.checkpoint.state import AdamState
from polylm_torch.model.polylm import PolyLM
from polylm_torch.training.adam import TensorFlowAdam, gradient

BETA2 = 0.98
MOMENTUM = 0.95
WEIGHT_DECAY = 0.05


class MuonAndAdam(TensorFlowAdam):
    def __init__(self, network: PolyLM, state: AdamState | None) -> None:
        parameters: dict[str, Tensor] = dict(network.named_parameters())
        matrices = set(network.encoder("prediction").hidden_matrices())
        names = [name for name, parameter in parameters.items() if parameter in matrices]
        self._network = network
        super().__init__(parameters, state, BETA2, leaving=names)
        self._by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for name in names:
            self._by_shape[parameters[name].shape].append((parameters[name], self.m[name]))

    @torch.no_grad()
    def step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        if skip:
            return
        super().step(rate, divisor, skip)
        self._network.embeddings.mul_(1 - rate * WEIGHT_DECAY)
        for shape, group in self._by_shape.items():
            directions = []
            for weight, momentum in group:
                clipped = gradient(weight) / divisor
                directions.append(clipped.lerp_(momentum.lerp_(clipped, 1 - MOMENTUM), MOMENTUM))
            updates = orthogonalise(torch.stack(directions).to(self._network.precision))
            for (weight, _), update in zip(group, updates.float(), strict=True):
                # Scaled to the size of a typical Adam update, so that one rate serves both.
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate * 0.2 * math.sqrt(max(shape)))


def orthogonalise(x: Tensor) -> Tensor:
    """Bring the singular values of a stack of matrices near 1, by Newton-Schulz iteration."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT.contiguous()).mT
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
