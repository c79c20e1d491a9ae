"""`polylm learn_map`: teach a model which differences between usages are differences of meaning."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.extending import Extension
from polylm_torch.api.model import LoadedModel
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import guarding
from polylm_torch.errors import InputError
from polylm_torch.induction.learning import Labelled, learn_space
from polylm_torch.occurrences.usage_table import UsageTable, require_english_rows
from polylm_torch.writing import require_empty

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class MappedModel(LoadedModel):
    """A model, with what `learn_map` did to make it."""

    n_words: int = 0  # that the map was learned from
    n_usages: int = 0
    # On held-out words, how often a pair with one sense is nearer than a pair with two. 0.5 is chance.
    auc_without_map: float | None = None
    auc_with_map: float | None = None
    skipped: list[str] = field(default_factory=list)  # rows, each with its line and the cause
    doubtful: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        names = "n_words", "n_usages", "auc_without_map", "auc_with_map", "skipped", "doubtful"
        return {name: getattr(self, name) for name in names}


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
