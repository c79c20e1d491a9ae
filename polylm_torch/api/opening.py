"""A model as a call takes it: loaded already, or by its name, to be opened once the other arguments are checked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Union, cast

from polylm_torch.checkpoint.locate import require_model
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.errors import InputError, require_choice, require_whole
from polylm_torch.model.config import GRANULARITIES

if TYPE_CHECKING:
    import torch

    from polylm_torch.api.model import LoadedModel
    from polylm_torch.checkpoint.state import Checkpoint
    from polylm_torch.sense_model import SenseModel


@dataclass(frozen=True)
class ModelSource:
    """The arguments of `load`."""

    path: PathLike[str] | str
    device: str | torch.device = "auto"
    precision: str = "float32"
    checkpoint_version: int | None = None
    overrides: Overrides = field(default_factory=Overrides)
    granularity: str = "coarse"
    before_opening: Callable[[], object] | None = None  # for a command's settings, which need torch

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | PathLike):
            raise InputError(f"a model is one that was loaded, or its name or path, not {self.path!r:.40}")
        if self.checkpoint_version is not None:
            require_whole("checkpoint_version", self.checkpoint_version, least=-1)
        require_choice("granularity", self.granularity, GRANULARITIES)

    def require_exists(self) -> None:
        require_model(self._source)

    @property
    def _source(self) -> Path | str:
        return self.path if isinstance(self.path, str) else Path(self.path)

    def read(self, with_optimizer: bool = False, mapped: bool = False) -> Checkpoint:
        """The arguments are those of `read_checkpoint`."""
        self.require_exists()

        from polylm_torch.checkpoint.source import read_checkpoint

        checkpoint = read_checkpoint(self._source, self.checkpoint_version, self.overrides, with_optimizer, mapped)
        return replace(checkpoint, model=checkpoint.model.at_granularity(self.granularity))

    def open(self) -> tuple[LoadedModel, Checkpoint]:
        """The model, ready to run, and what it was read as."""
        self.require_exists()
        if self.before_opening:
            self.before_opening()

        import torch

        from polylm_torch.api.model import LoadedModel
        from polylm_torch.model.devices import choose_device, choose_precision

        device = choose_device(self.device)
        dtype = None if self.precision == "fast" else choose_precision(self.precision, device)
        checkpoint = self.read(mapped=True)
        dtype = dtype or checkpoint.model.fast_precision(device)
        needs_copy = checkpoint.base is not None and dtype != torch.int8
        model = checkpoint.model.on(device, None if dtype == torch.float32 else dtype, copy=needs_copy)
        return LoadedModel.of(model, Path(self.path).name or "model", checkpoint.training, checkpoint.base), checkpoint


ModelLike = Union["SenseModel", ModelSource, PathLike[str], str]


def source_of(model: ModelLike, precision: str = "float32") -> ModelSource | None:
    """None for a model that is loaded. `precision` is the command's default, for one that is only named."""
    if isinstance(model, ModelSource):
        return model
    if isinstance(model, str | PathLike):
        return ModelSource(model, precision=precision)

    from polylm_torch.sense_model import SenseModel

    return None if isinstance(model, SenseModel) else ModelSource(model)  # which refuses it


def opened(model: ModelLike, precision: str = "float32") -> LoadedModel:
    if source := source_of(model, precision):
        return source.open()[0]

    from polylm_torch.api.model import LoadedModel

    return model if isinstance(model, LoadedModel) else LoadedModel.of(cast("SenseModel", model))


def opened_for_its_tables(model: ModelLike) -> SenseModel:
    """For questions that run no encoder, whose layers then need not be copied."""
    source = source_of(model)
    return source.read(mapped=True).model if source else opened(model)


def checkpoint_of(model: ModelLike, with_optimizer: bool = False) -> Checkpoint:
    """On the CPU. One that is loaded has its weights as they now are, and no optimiser state."""
    if source := source_of(model):
        return source.read(with_optimizer)

    from polylm_torch.checkpoint.state import Checkpoint
    from polylm_torch.checkpoint.validation import checked_model

    loaded = opened(model)
    weights = {key: tensor.cpu().float() for key, tensor in loaded.weights.items()}
    plain = checked_model(loaded.config, loaded.vocabulary, loaded.stream, weights, loaded.name, loaded.reads_visible)
    plain = replace(
        plain, space=loaded.space, centres=loaded.centres, examples=loaded.examples, granularity=loaded.granularity
    )
    return Checkpoint(plain, replace(loaded.training, adam=None))


def name_of(model: ModelLike) -> str:
    """For messages."""
    source = source_of(model)
    return str(source.path) if source else opened(model).name
