"""PolyLM (Ansell et al., EACL 2021) in PyTorch. Start with `polylm_torch.load`."""

from typing import TYPE_CHECKING, Any

from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.api import LoadedModel, load

__version__ = "0.3.0"
__all__ = ["InputError", "LoadedModel", "load"]


def __getattr__(name: str) -> Any:
    # Deferred, so that `polylm --help` does not wait for torch.
    if name in ("LoadedModel", "load"):
        from polylm_torch import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
