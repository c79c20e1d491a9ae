"""PolyLM (Ansell et al., EACL 2021) in PyTorch. Start with `polylm_torch.load`; each command is a function here too."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.api.checkpoints import convert, download, export, info
    from polylm_torch.api.compare import compare
    from polylm_torch.api.evaluation import wic, wsd, wsi
    from polylm_torch.api.events import events, load_events
    from polylm_torch.api.find import find
    from polylm_torch.api.induce import induce
    from polylm_torch.api.learn_map import learn_map
    from polylm_torch.api.model import LoadedModel, load
    from polylm_torch.api.prepare import prepare
    from polylm_torch.api.probe import probe
    from polylm_torch.api.score import score
    from polylm_torch.api.senses import list_senses, plot
    from polylm_torch.api.tagging import tag_files
    from polylm_torch.api.teach import teach
    from polylm_torch.api.train import train
    from polylm_torch.api.usage import usage

__version__ = "0.5.0"
__all__ = [
    "InputError",
    "LoadedModel",
    "compare",
    "convert",
    "download",
    "events",
    "export",
    "find",
    "induce",
    "info",
    "learn_map",
    "list_senses",
    "load",
    "load_events",
    "plot",
    "prepare",
    "probe",
    "score",
    "tag_files",
    "teach",
    "train",
    "usage",
    "wic",
    "wsd",
    "wsi",
]

# The module of api/ that holds each, where that has another name.
_MODULES = {
    **dict.fromkeys(["convert", "download", "export", "info"], "checkpoints"),
    **dict.fromkeys(["wic", "wsd", "wsi"], "evaluation"),
    **dict.fromkeys(["LoadedModel", "load"], "model"),
    **dict.fromkeys(["list_senses", "plot"], "senses"),
    "load_events": "events",
    "tag_files": "tagging",
}


def __getattr__(name: str) -> object:
    # Deferred, so that `polylm --help` does not wait for torch.
    if name in __all__:
        return getattr(import_module(f"polylm_torch.api.{_MODULES.get(name, name)}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
