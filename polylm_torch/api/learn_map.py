"""`polylm learn_map`: teach a model which differences between usages are differences of meaning."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.extending import Extension
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import guarding
from polylm_torch.errors import InputError
from polylm_torch.occurrences.usage_table import UsageTable, require_english_rows
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.api.new_models import MappedModel
    from polylm_torch.induction.learning import Labelled

log = logging.getLogger(__name__)


def learn_map(
    model: ModelLike,
    table: PathName,
    *,
    language: str | None = None,
    out: PathName | None = None,
    slim: bool | None = None,
) -> MappedModel:
    """`polylm learn_map`: a new model, whose meaning vectors go through a map that is learned from labelled usages.

    Args:
        model: One that is loaded, or its name or path. It is not changed.
        table: A table of usages with the columns `word`, `sentence` and `label`, as `wsi` reads it.
        language: The sentences' ISO 639 code, if it is not the model's. It is saved with the new one.
        out: A new folder to save the model in.
        slim: Whether to save only what is added to an `hf://` encoder or a built-in model. By default, where possible.

    Returns:
        The new model, which also says how well the map does on words that were held out.

    Raises:
        InputError: If the table cannot be read, or has too few words with several labels.
        OSError: If `out` fails after the work. The message says where the model is kept.
    """
    path = as_path(table, "table")
    if not path.exists():
        raise InputError(f"{path} does not exist")
    folder = as_path(out, "out")
    if folder:
        require_empty(folder)
    with guarding(folders=[folder]):
        extension = Extension(model, folder, slim)

        from polylm_torch.api.new_models import MappedModel
        from polylm_torch.induction.learning import learn_space

        old = extension.old
        if old.centres:
            log.warning("the model's senses were made without this map; run `polylm induce` again to use it for them")
        old = old.in_language(language)
        reader = UsageTable(old)
        usages = list(_labelled(reader, path))
        if not usages:
            raise reader.nothing_read(path)
        if not language:
            require_english_rows(old, (occurrence for occurrence, _ in usages), path)
        learned = learn_space(old, usages)
        parts = extension.finish(replace(old, space=learned.space, centres={}), words=())
    return MappedModel(
        **parts,
        n_words=learned.n_words,
        n_usages=learned.n_usages,
        auc_without_map=learned.auc_without_map,
        auc_with_map=learned.auc_with_map,
        skipped=reader.skipped,
        doubtful=reader.doubtful,
    )


def _labelled(reader: UsageTable, path: Path) -> Iterator[Labelled]:
    for occurrence in reader.read(path):
        label = occurrence.paragraph.document.label
        if label:
            yield occurrence, label
        else:
            reader.skip(occurrence, "the `label` is missing")
