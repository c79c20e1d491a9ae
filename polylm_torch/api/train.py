"""`polylm train`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, cast

from polylm_torch.api.checks import PathName
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import InputError
from polylm_torch.training.job import Job

if TYPE_CHECKING:
    from polylm_torch.api.model import LoadedModel

Flag = bool | int | float | str | PathName | Iterable[PathName] | Iterable[int] | None


def train(model_dir: PathName, **flags: Flag) -> LoadedModel:
    """`polylm train`: train a model on one device, from scratch, from another model, or from where a run stopped.

    Args:
        model_dir: Where the run is saved, and resumed from.
        **flags: The command's flags, by their names: `text` or `corpus_path`, and such as `init_from` and `steps`.
            docs/training.md lists them.

    Returns:
        The model at the end of the run.

    Raises:
        InputError: If a flag is unknown or wrong, or the text does not suit the model.
        ArithmeticError: If training diverges. The last good checkpoint is kept.
    """
    if flags.get("gpus"):
        raise InputError("`train` uses one device; for several, run `polylm train --gpus`")
    job = checked_job({**flags, "model_dir": model_dir, "workers": 1})

    from polylm_torch.api.model import load
    from polylm_torch.training import loop

    loop.train(job)
    return load(job.model_dir)


def checked_job(flags: Mapping[str, object]) -> Job:
    """From the flags of the command or of `train`. Those that are None were not given."""
    given = dict(flags)
    if (given.get("text") is None) == (given.get("corpus_path") is None):
        raise InputError("give either `text`, which is raw, or `corpus_path`, which is prepared")
    if not isinstance(given.get("init_from"), str | PathLike | None):
        raise InputError("`init_from` is a model's path or name; `save` the model first")
    if given.get("text") is not None:
        reader = Reader([]).reading(cast(Texts, given["text"]))
        if reader.is_in_memory:
            raise InputError("a run must be able to read its text again; `prepare` the texts, and give `corpus_path`")
        given["text"] = list(map(str, reader.sources))
    return Job.checked(given)
