"""The states that a comparison can start from. Both sides derive each from the checkpoint, on their own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polylm_torch.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Start:
    note: str = ""  # tells its rows of the report apart
    rescaled: bool = False
    zeroed_moments: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)  # in place of the checkpoint's


def _at_rate(rate: float, **options: float) -> dict[str, Any]:
    return {"learning_rate": rate, "lr_warmup_steps": 0, "anneal_lr": False, **options}


CHECKPOINT = Start()
# By the name of their group in a recording.
BATCH_GROUPS = {"batches": CHECKPOINT, "rescaled_batches": Start(" (rescaled weights)", rescaled=True)}
STEP_GROUPS = {
    "steps": Start(" (steps)"),
    "unclipped_steps": Start(" (unclipped)", options=_at_rate(1e-5, max_gradient_norm=1e6)),
    # From zeroed moments Adam moves a weight by rate g / (|g| + 3e-7). Clipping hard brings many gradients
    # near that epsilon, whose place is what tells TensorFlow's Adam from torch's.
    "fresh_steps": Start(" (from zeroed moments)", zeroed_moments=True, options=_at_rate(1e-3, max_gradient_norm=0.05)),
    # Each step starts where the last one ended, so at a high rate rounding can grow until any two runs part.
    "slow_steps": Start(" (consecutive steps)", options=_at_rate(1e-5)),
}


def rescale(variables: Mapping[str, np.ndarray], vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """Trained variables, each multiplied to a size at which every part of the model shows in its outputs.

    Small weights hide the form of GELU and the heads, and senses that have collapsed hide two of the losses.
    """
    rescaled = {}
    for name, value in variables.items():
        if name.endswith("/kernel"):
            # By its largest gain, since a trained kernel's is far above its mean. GELU needs inputs near 1.
            size = np.linalg.norm(value, 2)
            wanted = 3.0 if "intermediate" in name else 1.2
        else:
            size = np.sqrt(np.mean(np.square(value)))
            wanted = value.shape[1] ** -0.5 if name == "polylm/embeddings" else 1.0 if name.endswith("/gamma") else 0.1
        # A power of two, so that the two sides get the same bits.
        rescaled[name] = value * np.float32(2 ** round(math.log2(wanted / float(size))) if size else 1)
    # The tokens that the model must never predict get a bias with which it would.
    first_senses = np.cumsum([0, *vocabulary.n_senses])[vocabulary.unpredictable_ids]
    rescaled["polylm/biases"][first_senses] = math.log(vocabulary.n_sense_rows)
    return rescaled
