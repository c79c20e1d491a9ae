"""What a parity check is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from polylm_torch.checkpoint.tensorflow.overrides import Overrides


@dataclass(frozen=True)
class CheckOptions:
    source: Path | str
    version: int | None = None
    overrides: Overrides = field(default_factory=Overrides)
    against: Path | None = None  # a recording, in place of the live reference
    converted: Path | None = None  # the port's weights, if not those of `source`
    check_reference: bool = False  # judge the reference, not the port
    record_to: Path | None = None
    corpus: Path | None = None
    self_test: bool = False
    seed: int = 0
    towers: int = 2
    device: str = "cpu"
    precision: str = "float32"
    compiled: bool = False  # the steps
