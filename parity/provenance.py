"""What was checked, and with what, exactly enough for someone else to do it again."""

import platform
import sys
from dataclasses import dataclass
from glob import escape
from pathlib import Path

import torch

import polylm_torch
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.files import sha256


@dataclass(frozen=True)
class Provenance:
    checkpoint: str
    sha256: str  # of the file that holds its weights, or of its shards end to end
    files: dict[str, str]  # the SHA-256 of each file that was read, by name
    step: int
    seed: int

    @classmethod
    def of(cls, checkpoint: Checkpoint, source: Path | str, others: list[Path | None], seed: int) -> Provenance:
        sources = dict(checkpoint.sources)
        if prefix := sources.pop("checkpoint", None):
            weights = sorted(prefix.parent.glob(f"{escape(prefix.name)}.data-*-of-*"))
            sources["index"] = Path(f"{prefix}.index")
        else:
            weights = [sources.pop("weights")]
        files = {path.name: sha256(path) for path in [*weights, *sources.values(), *others] if path}
        whole = files[weights[0].name] if len(weights) == 1 else sha256(*weights)
        return cls(str(source), whole, files, checkpoint.training.global_step, seed)


def versions() -> dict[str, str | None]:
    """TensorFlow's is None where the check did not use it."""
    return {
        "polylm_torch": polylm_torch.__version__,
        "torch": torch.__version__,
        "tensorflow": getattr(sys.modules.get("tensorflow"), "__version__", None),
        "python": platform.python_version(),
    }
