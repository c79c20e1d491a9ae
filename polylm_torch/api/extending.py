"""What the calls that add senses or a map to a model share: opening it, and saving and returning the new one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polylm_torch.api.opening import ModelLike, name_of, opened, source_of
from polylm_torch.api.outputs import deliver
from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel


class Extension:
    def __init__(self, model: ModelLike, folder: Path | None, slim: bool | None = None) -> None:
        """`slim` says whether the folder holds only what is added to an encoder. By default it does where it can."""
        self._folder = folder
        self._slim = slim
        source = source_of(model, "fast")
        self._was_loaded = source is None
        if source is None:
            self.old = opened(model)
        else:
            self.old, checkpoint = source.open()
            checkpoint.require_whole_model(name_of(model))
        if slim and not (self.old.base and folder):
            raise InputError(f"--slim is for saving an hf:// encoder or a slim model, and {name_of(model)} is neither")

    def finish(self, new: SenseModel, words: Iterable[str]) -> dict[str, Any]:
        """Save a model in which these words have new senses. Returns the fields of a `LoadedModel` that is it."""
        from polylm_torch.checkpoint.folder import fits_its_base, write_folder
        from polylm_torch.checkpoint.state import Checkpoint

        old = self.old
        state = replace(old.training, adam=None)
        base = old.base.with_own(words) if old.base else None
        checkpoint = Checkpoint(new.on(), state, base=base)
        if self._folder:
            # A program may have changed the weights of a model that it had loaded.
            is_slim = self._slim is not False and (not self._was_loaded or fits_its_base(checkpoint))
            deliver(self._folder, lambda path: write_folder(checkpoint, path, is_slim=is_slim))
        # Training the new model must not change the caller's old one.
        ready = checkpoint.model.on(old.device, old.network.precision, copy=self._was_loaded)
        return ready.parts | {"name": old.name, "training": state, "base": base}
