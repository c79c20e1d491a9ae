"""The folder of a training run: one trainer at a time, and checkpoints that are whole or absent.

Users keep files of their own there too, so nothing is removed that the trainer did not write.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.folder import is_our_config, write_folder
from polylm_torch.checkpoint.pretrained.files import is_pretrained
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.locks import locked
from polylm_torch.training.job import PREPARED_FOLDER, Job
from polylm_torch.training.metrics import read_metrics
from polylm_torch.writing import is_partial, partial_name, write_elsewhere

_LOCK = ".lock"


@contextmanager
def claimed(job: Job) -> Iterator[None]:
    """Hold the run's folder."""
    folder = job.model_dir
    if locate.is_original(folder) or is_pretrained(folder):
        kind = "a checkpoint of the original" if locate.is_original(folder) else "a model in Hugging Face's format"
        raise InputError(
            f"{folder} holds {kind}, and two formats never share a folder. To continue it:\n"
            f"  {job.continuing(folder).command()}"
        )
    if job.init_from and folder.resolve().is_relative_to(Path(job.init_from).resolve()):
        raise InputError(f"--init_from is never changed, so --model_dir must lie outside {job.init_from}")
    is_new = not folder.exists()
    try:
        with locked(
            folder / _LOCK, 0, f"another trainer is already running in {folder}; stop it, or use another --model_dir"
        ):
            _require_nothing_in_the_way(folder)
            for leftover in filter(is_partial, folder.iterdir()):
                if leftover.is_dir() and not leftover.is_symlink():
                    shutil.rmtree(leftover)
                else:
                    leftover.unlink()
            yield
    except InputError:
        if is_new and {path.name for path in folder.iterdir()} <= {_LOCK, job.cache.name, PREPARED_FOLDER}:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def save(checkpoint: Checkpoint, folder: Path, best_step: int) -> Path:
    """Add a checkpoint, and only then drop those beyond `keep`, other than the best."""
    target = locate.step_folder(folder, checkpoint.training.global_step)
    _write(checkpoint, target)
    if keep := checkpoint.training.options.keep:
        for step, old in list(locate.step_folders(folder).items())[:-keep]:
            if step != best_step:
                _discard(old)
    return target


def set_aside(checkpoint: Checkpoint, folder: Path) -> Path:
    """Save a diverged checkpoint where nothing takes it for the run's model, in place of any earlier one."""
    for old in list(folder.glob(f"{locate.DIVERGED_PREFIX}*")):
        _discard(old)
    target = folder / f"{locate.DIVERGED_PREFIX}{checkpoint.training.global_step}"
    while target.exists():  # it holds a user's files
        target = target.with_name(f"{target.name}-again")
    _write(checkpoint, target)
    return target


def _write(checkpoint: Checkpoint, target: Path) -> None:
    try:
        write_folder(checkpoint, target)
    except OSError as error:
        kept = write_elsewhere(target, lambda folder: write_folder(checkpoint, folder))
        raise OSError(f"could not save {target}: {error}. {kept} Earlier checkpoints are intact.") from error


def _discard(folder: Path) -> None:
    """Remove a checkpoint's own files. A link is the user's way of keeping one, and stays."""
    if folder.is_symlink() or not is_our_config(folder / locate.CONFIG_FILE):
        return
    if {path.name for path in folder.iterdir()} <= set(locate.OUR_FILES):
        shutil.rmtree(folder.rename(partial_name(folder)))  # renamed first, so that no half of it looks whole
    else:
        for name in locate.OUR_FILES:
            (folder / name).unlink(missing_ok=True)


def _require_nothing_in_the_way(folder: Path) -> None:
    """Found now, and not after hours of training."""
    read_metrics(folder)
    newest = max(locate.step_folders(folder), default=0)
    for path in folder.glob("step-*"):
        number = path.name.removeprefix("step-")
        if number.isdecimal() and int(number) > newest and (path.is_symlink() or path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} is no checkpoint, and is in the way of one; move it, or use another --model_dir")
