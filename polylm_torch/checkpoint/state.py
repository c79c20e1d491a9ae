"""A checkpoint in memory, whichever kind of folder it came from: a model, and apart from it how its training stands.

All of it is a snapshot. Training works on a copy.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from torch import Tensor

from polylm_torch.checkpoint.options import Order, TrainingOptions
from polylm_torch.errors import InputError
from polylm_torch.sense_model import SenseModel

# As float32 holds them: 1 - beta2 differs from 0.001 in the fifth digit.
BETA1 = float(np.float32(0.9))
BETA2 = float(np.float32(0.999))
# The highest rate at which a model whose schedule has ended is trained on, unless the user gives one. The rate
# that it was first trained at undoes much of what it learned within a few hundred steps.
CONTINUING_RATE = 2e-5
MAX_TOWERS = 65_536

# What a saved folder is checked against.
Count = Annotated[int, Meta(ge=0, lt=1 << 62)]
Positive = Annotated[int, Meta(ge=1, lt=1 << 62)]


@dataclass(frozen=True)
class AdamState:
    m: Mapping[str, Tensor]
    v: Mapping[str, Tensor]
    beta1_power: float = BETA1
    beta2_power: float = BETA2


@dataclass(frozen=True)
class Restart:
    """A fresh warm-up and decay of the rate, over the `steps` steps that follow step `start`."""

    start: Count
    steps: Positive

    @property
    def warmup_steps(self) -> int:
        return max(1, self.steps // 10)


@dataclass(frozen=True)
class TrainingState:
    """What goes with a model into any run that continues it."""

    options: TrainingOptions = field(default_factory=TrainingOptions)
    global_step: int = 0
    adam: AdamState | None = None
    restart: Restart | None = None
    towers: int | None = None  # batches a step; None where the folder does not say


@dataclass(frozen=True)
class HeldOutLoss:
    step: Count
    loss: float
    batches: str  # a digest, since only losses on the same batches can be compared


@dataclass(frozen=True)
class Curriculum:
    order: Order = "shuffled"
    stages: Positive = 1  # each has an equal share of the examples, and of the run's steps
    cumulative: bool = False  # whether a stage also has the examples of those before it


@dataclass(frozen=True)
class Run:
    """What one run of `polylm train` needs besides, to go on exactly where it stopped."""

    first_step: Count
    last_step: Count
    seed: Annotated[int, Meta(ge=0)] = 0
    precision: str = "float32"
    compile: bool = False  # which draws other dropout masks
    origin: dict[str, str] = field(default_factory=dict)  # the flags that set the model up, files by digest
    recipe: str = "paper"
    stages_left: Count = 0  # after the present one
    settings: dict[str, Any] = field(default_factory=dict)  # the recipe's own
    corpus: str = ""  # a digest of the ids
    position: tuple[Count, Count] = (0, 0)  # the pool of examples, and the next batch in it
    curriculum: Curriculum = Curriculum()
    is_continued: bool = False  # from a model that was trained before, on other text
    set_aside: Count = 0  # examples at the corpus's end that are held out
    held_out_before: HeldOutLoss | None = None
    best_step: Count | None = None  # the checkpoint that is kept for as long as later ones are much worse


@dataclass(frozen=True)
class Parent:
    """A model that comes with the package, on the same encoder. Words have its senses, unless they have their own."""

    name: str
    checksum: str  # of its files as they were
    own_words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Base:
    """An encoder on the Hub."""

    name: str  # hf://org/name@revision
    n_tokens: Positive
    checksums: dict[str, str]  # the SHA-256 of each of its files that is read
    follows_settings: bool = False  # whether tokenizer_config.json overrules tokenizer.json, as from format 5 on
    parent: Parent | None = None

    def with_own(self, words: Iterable[str]) -> Base:
        """That of a model in which these words have new senses."""
        if not self.parent:
            return self
        return replace(self, parent=replace(self.parent, own_words=sorted({*self.parent.own_words, *words})))


@dataclass(frozen=True)
class Checkpoint:
    model: SenseModel
    training: TrainingState = field(default_factory=TrainingState)
    run: Run | None = None  # None unless it was read from the folder of a run
    sources: Mapping[str, Path] = field(default_factory=dict)  # the files it was read from, by role
    base: Base | None = None  # where the model is known to be that encoder, with nothing added but senses

    def require_whole_model(self, name: object) -> None:
        if self.run and self.run.stages_left:
            raise InputError(f"{name} is a {self.run.recipe} run that has no senses yet; finish that run first")
