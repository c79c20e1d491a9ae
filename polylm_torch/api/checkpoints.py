"""`polylm convert`, `export`, `info` and `download`. docs/checkpoints.md describes the formats."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.opening import ModelLike, ModelSource, checkpoint_of, name_of
from polylm_torch.api.outputs import guarding
from polylm_torch.checkpoint import published
from polylm_torch.checkpoint.locate import HUB_SCHEME, SHIPPED
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.errors import InputError, require_choice
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.api.model_info import ModelInfo

FORMATS = "tf", "word2vec", "compact"


def info(model: ModelLike) -> ModelInfo:
    """`polylm info`: describe a model.

    Args:
        model: One that is loaded, or its name or path.

    Returns:
        Its sizes, step, schedule and senses in use.

    Raises:
        InputError: If it cannot be found, fetched or read.
    """
    checkpoint = checkpoint_of(model, with_optimizer=True)

    from polylm_torch.api.model_info import ModelInfo

    return ModelInfo.of(checkpoint)


def convert(model: ModelLike, out: PathName) -> ModelInfo:
    """`polylm convert`: write a checkpoint of the original, or any other model, as a self-contained folder of ours.

    Args:
        model: Its name or path. One that is loaded already has no optimiser state.
        out: A new folder.

    Returns:
        A description of what was read.

    Raises:
        InputError: If the model cannot be read, or `out` is not empty.
    """
    folder = as_path(out, "out")
    require_empty(folder)
    with guarding(folders=[folder]):
        checkpoint = checkpoint_of(model, with_optimizer=True)

        from polylm_torch.api.model_info import ModelInfo
        from polylm_torch.checkpoint.folder import write_folder

        write_folder(checkpoint, folder)
    return ModelInfo.of(checkpoint)


def export(model: ModelLike, out: PathName, format: str, *, granularity: str | None = None) -> TrainingOptions | None:
    """`polylm export`: write a model in another format.

    Args:
        model: One that is loaded, or its name or path.
        out: A new folder, or for word2vec a new file.
        format: `tf`, a folder for the original program; `word2vec`, sense vectors with keys such as `bank#2`, binary
            if the name has `.bin`; or `compact`, our folder with float16 weights and no optimiser state.
        granularity: For `word2vec`, `coarse` or `fine` senses. By default, those that the model was loaded with.

    Returns:
        For `tf`, the options with which the original goes on training it, as its `flags` file has them.

    Raises:
        InputError: If `out` exists, or the format cannot hold this model.
    """
    require_choice("format", format, FORMATS)
    path = as_path(out, "out")
    if format != "word2vec":
        require_empty(path)
    elif path.is_file():
        raise InputError(f"{path} exists; choose a new file")
    with guarding([path]) if format == "word2vec" else guarding(folders=[path]):
        checkpoint = checkpoint_of(model, with_optimizer=format == "tf")
        checkpoint.require_whole_model(name_of(model))

        from polylm_torch.checkpoint.folder import write_folder
        from polylm_torch.checkpoint.tensorflow.write import export_original
        from polylm_torch.checkpoint.word2vec import export_word2vec

        if format == "tf":
            return export_original(checkpoint, path)
        if format == "word2vec":
            export_word2vec(checkpoint.model.at_granularity(granularity), path)
        else:
            write_folder(checkpoint, path, compact=True)
    return None


def download(name: str | ModelSource) -> Path:
    """`polylm download`: fetch a model into the cache, so that it opens with no network.

    Args:
        name: `wiki-bert`, `multilingual`, `hf://org/name`, or the authors' `base` or `large`.

    Returns:
        Its folder.

    Raises:
        InputError: If the name is none of those, or the model cannot be fetched or used.
    """
    named = name if isinstance(name, ModelSource) else ModelSource(name)
    if named.path in published.URLS:
        from polylm_torch.checkpoint import source

        return source.download(str(named.path), named.overrides)
    if named.path in SHIPPED or str(named.path).startswith(HUB_SCHEME):
        return named.read(mapped=True).sources["config"].parent
    raise InputError(f"{named.path!r} is not wiki-bert, multilingual, base, large or of the form {HUB_SCHEME}org/name")
