"""The training options that are saved with a model, under the names and defaults of the original's flags."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig

MAX_BATCH_SIZE = 65_536

Order = Literal["shuffled", "corpus", "ascending", "descending"]  # of a curriculum; the last two go by length

_LARGEST = 1e18
_MAY_BE_ZERO = {
    *("lr_warmup_steps", "dl_warmup_steps", "ml_warmup_steps", "ml_coeff", "keep", "learning_rate"),
    *("min_occurrences_for_vocab", "min_occurrences_for_polysemy"),
}


@dataclass(frozen=True)
class TrainingOptions:
    n_batches: int = 6_000_000
    batch_size: int = 64  # rows for each tower
    learning_rate: float = 3e-5
    lr_warmup_steps: int = 10_000
    anneal_lr: bool = True
    max_gradient_norm: float = 5.0
    dl_r: float = 1.5  # the distinctness loss's exponent
    dl_warmup_steps: int = 2_000_000
    ml_coeff: float = 0.1  # the match loss's weight
    ml_warmup_steps: int = 1_000_000
    mask_prob: float = 0.15
    masking_policy: str = "0.8 0.1 0.1"  # the shares of targets masked, kept, and replaced at random
    min_occurrences_for_vocab: int = 500
    min_occurrences_for_polysemy: int = 20_000
    print_every: int = 100
    test_every: int = 500
    save_every: int = 10_000
    keep: int = 1  # checkpoints; 0 keeps all
    test_words: str = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type in (int, float):
                value = getattr(self, field.name)
                may_be_zero = field.name in _MAY_BE_ZERO
                if not (0 < value < _LARGEST or (value == 0 and may_be_zero)):
                    least = "0 or more" if may_be_zero else "above 0"
                    raise InputError(f"--{field.name} must be {least} and below {_LARGEST:.0e}, not {value}")
        if self.batch_size > MAX_BATCH_SIZE:
            raise InputError(f"--batch_size must be at most {MAX_BATCH_SIZE:,}, not {self.batch_size}")
        if self.mask_prob > 1:
            raise InputError(f"--mask_prob must be at most 1, not {self.mask_prob}")
        self.masking_shares()

    def masking_shares(self) -> list[float]:
        try:
            shares = [float(share) for share in self.masking_policy.split()]
        except ValueError:
            shares = []
        if len(shares) != 3 or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=1e-4):
            raise InputError(f"--masking_policy must be three shares that sum to 1, not {self.masking_policy!r}")
        return shares


FLAG_TYPES: dict[str, Any] = {field.name: field.type for field in (*fields(ModelConfig), *fields(TrainingOptions))}


def with_flags[Settings: (ModelConfig, TrainingOptions)](settings: Settings, flags: Mapping[str, Any]) -> Settings:
    """`settings` with those of the flags that are its fields."""
    return replace(settings, **{field.name: flags[field.name] for field in fields(settings) if field.name in flags})
