"""The folder of a training run: one trainer at a time, and checkpoints that are whole or absent."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import PARTIAL_PREFIX, partial_name
from polylm_torch.training.request import Request

_LOCK = ".lock"


def continue_command(request: Request, source: Path) -> str:
    """The command that trains a copy of `source` in a new folder."""
    words = [
        "--init_from",
        source,
        "--model_dir",
        f"{request.model_dir}-continued",
        "--corpus_path",
        request.corpus_path,
    ]
    return "polylm train " + shlex.join([*map(str, words), "--steps", str(request.steps or 1000)])


@contextmanager
def claimed(request: Request) -> Iterator[None]:
    """Hold the run's folder. The system releases the lock however the process ends."""
    folder = request.model_dir
    if locate.is_original(folder):
        raise InputError(
            f"{folder} holds a checkpoint of the original, and two formats never share a folder. To continue it:\n"
            f"  {continue_command(request, folder)}"
        )
    if request.init_from and folder.resolve().is_relative_to(Path(request.init_from).resolve()):
        raise InputError(f"--init_from is never changed, so --model_dir must lie outside {request.init_from}")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another trainer is already running in {folder}; stop it, or use another --model_dir"
        ) from None
    try:
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()
        yield
    except InputError:
        if is_new and {path.name for path in folder.iterdir()} <= {_LOCK, request.cache.name}:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        lock.release()


def save(checkpoint: Checkpoint, folder: Path) -> Path:
    """Add a checkpoint, and only then drop those beyond `keep`."""
    target = locate.step_folder(folder, checkpoint.global_step)
    checkpoint.validate(target)
    try:
        write_folder(checkpoint, target)
    except OSError as error:
        raise OSError(f"could not save {target}: {error}. Earlier checkpoints are intact.") from error
    if keep := checkpoint.options.keep:
        for old in list(locate.step_folders(folder).values())[:-keep]:
            shutil.rmtree(old.rename(partial_name(old)))  # renamed first, so that no half of it looks whole
    return target
