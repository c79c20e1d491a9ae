"""A checkpoint in memory, whichever kind of folder it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.polylm import PolyLM
from polylm_torch.text.vocabulary import Vocabulary

# As float32 holds them: 1 - beta2 differs from 0.001 in the fifth digit.
BETA1, BETA2 = float(np.float32(0.9)), float(np.float32(0.999))


@dataclass
class AdamState:
    m: dict[str, Tensor]
    v: dict[str, Tensor]
    beta1_power: float = BETA1
    beta2_power: float = BETA2


@dataclass(frozen=True)
class Restart:
    """A fresh warm-up and decay of the rate, over the `steps` steps that follow step `start`."""

    start: int
    steps: int

    @property
    def warmup_steps(self) -> int:
        return max(1, self.steps // 10)


@dataclass
class Run:
    """What `polylm train` needs beyond the weights to go on exactly where it stopped."""

    first_step: int
    last_step: int
    seed: int = 0
    precision: str = "float32"
    origin: dict[str, str] = field(default_factory=dict)  # the flags that set the model up, files by digest
    senses_to_come: dict[str, int] | None = None  # the quick recipe's, until it splits
    corpus: str = ""  # a digest of the ids
    position: tuple[int, int] = (0, 0)  # the pool of examples, and the next batch in it


@dataclass
class Checkpoint:
    config: ModelConfig
    options: TrainingOptions
    vocabulary: Vocabulary
    weights: dict[str, Tensor]  # the model's state dict
    adam: AdamState | None = None
    global_step: int = 0
    restart: Restart | None = None
    run: Run | None = None
    sources: dict[str, Path] = field(default_factory=dict)  # the files it was read from, by role

    def build_model(self) -> PolyLM:
        """A model that shares this checkpoint's tensors."""
        model = empty_model(self.config, self.vocabulary)
        model.load_state_dict(self.weights, assign=True)
        return model

    @property
    def n_parameters(self) -> int:
        return sum(tensor.numel() for key, tensor in self.weights.items() if not key.startswith("mean_q"))

    def validate(self, where: Path) -> None:
        """Require the tensors that the sizes and vocabulary imply, and finite values in them."""
        model = empty_model(self.config, self.vocabulary)
        _validate(self.weights, model.state_dict(), f"{where}: the weights")
        if self.adam:
            _validate(self.adam.m, dict(model.named_parameters()), f"{where}: Adam's m")
            _validate(self.adam.v, dict(model.named_parameters()), f"{where}: Adam's v")
            if not (0 <= self.adam.beta1_power < 1 and 0 <= self.adam.beta2_power < 1):
                raise InputError(f"{where}: Adam's beta1_power and beta2_power must be at least 0 and below 1")


def _validate(tensors: Mapping[str, Tensor], expected: Mapping[str, Tensor], what: str) -> None:
    if key := min(tensors.keys() ^ expected.keys(), default=None):
        raise InputError(f"{what}: {key} is {'missing' if key in expected else 'not part of this model'}")
    for key, tensor in tensors.items():
        if tensor.shape != expected[key].shape or tensor.dtype != torch.float32:
            raise InputError(
                f"{what}: {key} is {tensor.dtype} {list(tensor.shape)}, but the sizes and vocabulary "
                f"imply torch.float32 {list(expected[key].shape)}"
            )
        if not torch.stack(tensor.aminmax()).isfinite().all():
            raise InputError(f"{what}: {key} has non-finite values (NaN or infinity); use an earlier checkpoint")


def new_model(config: ModelConfig, vocabulary: Vocabulary) -> PolyLM:
    return PolyLM(config, vocabulary.n_senses, vocabulary.unpredictable_ids)


def empty_model(config: ModelConfig, vocabulary: Vocabulary) -> PolyLM:
    """A model whose parameters have shapes but no memory."""
    with torch.device("meta"):
        return new_model(config, vocabulary)
