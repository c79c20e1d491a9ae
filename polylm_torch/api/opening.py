"""A model as a call takes it: loaded already, or by its name, to be opened once the other arguments are checked."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.checkpoint.tensorflow.read import Overrides
from polylm_torch.checkpoint.validation import checked_model
from polylm_torch.errors import InputError, require_choice, require_whole
from polylm_torch.model import int8
from polylm_torch.model.devices import choose_device, choose_precision
from polylm_torch.sense_model import GRANULARITIES, SenseModel

if TYPE_CHECKING:
    from polylm_torch.api.model import LoadedModel

_WIDE = 512  # a narrower model gains little from a rougher precision


@dataclass(frozen=True)
class ModelSource:
    """The arguments of `load`."""

    path: PathLike[str] | str
    device: str | torch.device = "auto"
    precision: str = "float32"
    checkpoint_version: int | None = None
    overrides: Overrides = field(default_factory=Overrides)
    granularity: str = "coarse"

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | PathLike):
            raise InputError(f"a model is one that was loaded, or its name or path, not {self.path!r:.40}")
        if self.checkpoint_version is not None:
            require_whole("checkpoint_version", self.checkpoint_version, least=-1)
        require_choice("granularity", self.granularity, GRANULARITIES)

    def read(self, with_optimizer: bool = False) -> Checkpoint:
        source = self.path if isinstance(self.path, str) else Path(self.path)
        checkpoint = read_checkpoint(source, self.checkpoint_version, self.overrides, with_optimizer)
        return replace(checkpoint, model=checkpoint.model.at_granularity(self.granularity))

    def open(self) -> tuple["LoadedModel", Checkpoint]:
        """The model, ready to run, and what it was read as."""
        from polylm_torch.api.model import LoadedModel  # which has some of the calls as its methods

        device = choose_device(self.device)
        dtype = None if self.precision == "fast" else choose_precision(self.precision, device)
        checkpoint = self.read()
        dtype = dtype or _fast_precision(checkpoint.model, device)
        model = checkpoint.model.on(device, None if dtype == torch.float32 else dtype)
        return LoadedModel.of(model, Path(self.path).name or "model", checkpoint.training, checkpoint.base), checkpoint


def _fast_precision(model: SenseModel, device: torch.device) -> torch.dtype:
    """A model that was trained here or by the original keeps float32, in which its parity is proved."""
    if not model.stream.has_pieces or model.config.embedding_size < _WIDE:
        return torch.float32
    return torch.int8 if int8.pays(device) else choose_precision("auto", device)


ModelLike = SenseModel | ModelSource | PathLike[str] | str


def source_of(model: ModelSource | PathLike[str] | str, precision: str = "float32") -> ModelSource:
    """`precision` is the command's default, for a model that is only named."""
    return model if isinstance(model, ModelSource) else ModelSource(model, precision=precision)


def opened(model: ModelLike, precision: str = "float32") -> "LoadedModel":
    from polylm_torch.api.model import LoadedModel

    if isinstance(model, LoadedModel):
        return model
    if isinstance(model, SenseModel):
        return LoadedModel.of(model)
    return source_of(model, precision).open()[0]


def checkpoint_of(model: ModelLike, with_optimizer: bool = False) -> Checkpoint:
    """On the CPU. One that is loaded has its weights as they now are, and no optimiser state."""
    if not isinstance(model, SenseModel):
        return source_of(model).read(with_optimizer)
    loaded = opened(model)
    weights = {key: tensor.to("cpu", torch.float32) for key, tensor in loaded.weights.items()}
    plain = checked_model(loaded.config, loaded.vocabulary, loaded.stream, weights, loaded.name, loaded.reads_visible)
    plain = replace(
        plain, space=loaded.space, centres=loaded.centres, examples=loaded.examples, granularity=loaded.granularity
    )
    return Checkpoint(plain, replace(loaded.training, adam=None))


def name_of(model: ModelLike) -> str:
    """For messages."""
    return opened(model).name if isinstance(model, SenseModel) else str(source_of(model).path)
