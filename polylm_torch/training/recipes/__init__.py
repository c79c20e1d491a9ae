"""The ways to train, by the name that `--preset` takes. They are imported when used, so that --help is instant."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.training.recipes.base import Recipe

RECIPES = {
    "paper": "polylm_torch.training.recipes.paper:PAPER",
    "small": "polylm_torch.training.recipes.paper:SMALL",
    "base": "polylm_torch.training.recipes.paper:BASE",
    "quick": "polylm_torch.training.recipes.quick:QUICK",
}


def recipe_named(name: str | None) -> Recipe:
    if name and name not in RECIPES:
        raise InputError(f"the recipe is one of {', '.join(RECIPES)}, not {name!r}")
    return resolve_name(RECIPES[name or "paper"])
