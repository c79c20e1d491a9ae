"""PolyLM (Ansell et al., EACL 2021) in PyTorch. Start with `polylm_torch.load`."""

from typing import TYPE_CHECKING, Any

from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.api.functions import LoadedModel, induce, load, prepare, train

__version__ = "0.4.0"
__all__ = ["InputError", "LoadedModel", "induce", "load", "prepare", "train"]


def __getattr__(name: str) -> Any:
    # Deferred, so that `polylm --help` does not wait for torch.
    if name in __all__:
        from polylm_torch.api import functions

        return getattr(functions, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
