"""Dropout masks as a recording holds them, `keep/<pass>/<site>`, and as the port is given them."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from parity.recording import Arrays, ReplayError
from polylm_torch.model.batch import Batch
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.dropout import Masks, TensorMasks


def sites(config: ModelConfig) -> Iterator[str]:
    """In the order in which the port reaches them."""
    n_disambiguation_layers = config.n_disambiguation_layers if config.use_disambiguation_layer else 0
    passes = {
        "disambiguation_masked": n_disambiguation_layers,
        "prediction": config.n_prediction_layers,
        "disambiguation_unmasked": n_disambiguation_layers,
    }
    for name, n_layers in passes.items():
        if n_layers:
            yield f"keep/{name}/embeddings/dropout"
        for i in range(n_layers):
            for site in "attention/self/probabilities", "attention/output/dropout", "output/dropout":
                yield f"keep/{name}/layer_{i}/{site}"


def mask_shapes(config: ModelConfig, inputs: Arrays) -> dict[str, tuple[int, ...]]:
    B, L = inputs["masked"].shape
    attention = (B, config.n_attention_heads, L, L)
    dense = (B, L, config.embedding_size)
    return {site: attention if site.endswith("probabilities") else dense for site in sites(config)}


def draw_masks(config: ModelConfig, inputs: Arrays, rate: float, rng: np.random.Generator) -> Arrays:
    return {site: rng.random(shape, np.float32) >= rate for site, shape in mask_shapes(config, inputs).items()}


class GivenMasks(Masks):
    """Hands out a batch's recorded masks in place of new ones. All that applies them is the port's own code."""

    def __init__(self, config: ModelConfig, inputs: Arrays) -> None:
        super().__init__()
        self._inputs = inputs
        self._sites = deque(sites(config) if "dropout" in inputs else ())

    def kept(self, shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
        if not self._sites or rate != self._inputs["dropout"]:
            raise ReplayError(f"the port asked for a dropout mask, at the rate {rate}, that the batch does not have")
        site = self._sites.popleft()
        mask = torch.from_numpy(self._inputs[site])
        if len(shape) == 2:  # a last layer, which the port computes at the targets alone
            mask = mask.flatten(0, 1)[self._inputs["target_positions"].tolist()]
        if mask.shape != tuple(shape):
            raise ReplayError(f"{site} is {list(mask.shape)}, but the port's next dropout is of {list(shape)}")
        return mask.to(device)

    def dropped(self, shape: Sequence[int], rate: float) -> Tensor:
        return (~self.kept(shape, rate, torch.device("cpu"))).flatten().nonzero()[:, 0]

    def for_compiling(self, batch: Batch, most_masks: int) -> TensorMasks:
        """The recorded masks, padded as the batch has been."""
        L = batch.masked.shape[1]
        masks = []
        while self._sites:
            site = self._sites.popleft()
            mask = torch.from_numpy(self._inputs[site])
            spare = L - mask.shape[-2]
            masks.append(F.pad(mask, [0, spare, 0, spare] if site.endswith("probabilities") else [0, 0, 0, spare]))
        return _ListedMasks(batch.target_positions.clone(), *masks)

    def require_all_used(self) -> None:
        if self._sites:
            raise ReplayError(f"the port never applied {self._sites[0]}")


class _ListedMasks(TensorMasks):
    """Its tensors are the targets' positions, and then the masks in order."""

    def kept(self, shape: Sequence[int], rate: float, device: torch.device) -> Tensor:
        self.n_asked += 1
        mask = self.tensors[self.n_asked]
        return mask.flatten(0, 1)[self.tensors[0]] if len(shape) == 2 else mask
