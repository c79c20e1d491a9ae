"""`polylm compare`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from polylm_torch.api.checks import as_list
from polylm_torch.api.opening import ModelLike, opened
from polylm_torch.errors import InputError, require_whole

if TYPE_CHECKING:
    from polylm_torch.analysis.stability import Stability


def compare(models: Iterable[ModelLike], moved: int = 10) -> Stability:
    """`polylm compare`: how far models agree on each word's ten nearest neighbours.

    Args:
        models: Two or more, each loaded or given by its name or path.
        moved: How many of the words that differ most to name.

    Returns:
        The overlap of each word that all the models know, and its means.

    Raises:
        InputError: If a model cannot be opened, or they share too few words.
    """
    listed = as_list(models)
    if len(listed) < 2:
        raise InputError("give at least two models to compare")
    require_whole("moved", moved)
    loaded = [opened(model) for model in listed]

    from polylm_torch.analysis.stability import measure_stability

    return measure_stability(loaded, moved)
