"""The one place that checks a call's outputs before its work, and keeps its results if one fails all the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.checkpoint.locate import is_model_file, is_model_name
from polylm_torch.errors import InputError
from polylm_torch.files import require_not_output, to_be_written
from polylm_torch.writing import is_stream, replacing, require_writable, write_elsewhere

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEY_ENDING = ".key.txt"  # of the files in the folder that `wsd` writes

_failures: ContextVar[dict[Path, str] | None] = ContextVar("failures", default=None)


@contextmanager
def guarding(
    files: Iterable[Path | None] = (), folders: Iterable[Path | None] = (), inputs: Iterable[Path | None] = ()
) -> Iterator[None]:
    """Around the work that is to write these files and new folders.

    The inputs that are named are checked at once, and the files inside folders as they are opened.
    """
    file_paths = [path for path in files if path]
    folder_paths = [path for path in folders if path]
    for path in *file_paths, *folder_paths:
        require_writable(path)
    _require_apart(file_paths, folder_paths)
    with to_be_written([*file_paths, *folder_paths]), _reporting_failures():
        for path in filter(None, inputs):
            require_not_output(path)
        yield


def deliver(path: Path | None, write: Callable[[Path], object]) -> None:
    """Write a result, if it has a path. A failure is raised when the work ends, so that it costs no other result."""
    if not path:
        return
    with _reporting_failures() as failures:
        try:
            write(path)
        except BrokenPipeError:
            raise
        except (OSError, InputError) as error:
            cause = getattr(error, "strerror", None) or error
            failures[path] = f"cannot write {path}: {cause}. {write_elsewhere(path, write)}"


def has_failed(path: Path) -> bool:
    return path.expanduser() in (_failures.get() or {})


@contextmanager
def _reporting_failures() -> Iterator[dict[Path, str]]:
    """The outermost of these raises them."""
    failures = _failures.get()
    if failures is not None:
        yield failures
        return
    failures = {}
    token = _failures.set(failures)
    try:
        yield failures
    finally:
        _failures.reset(token)
        if failures:
            raise OSError("\n".join(failures.values()))


def _require_apart(files: list[Path], folders: list[Path]) -> None:
    """From each other, and from any model."""
    for first, second in combinations([*files, *folders], 2):
        if first.resolve() == second.resolve() and not is_stream(first):
            raise InputError(f"two outputs go to {second}, so one would overwrite the other")
    for path in *files, *folders:
        # Even one that this call would not read, such as the optimiser's.
        if is_model_file(path) or is_model_file(path.resolve()):
            raise InputError(f"writing {path} would overwrite part of a model, or pass for one; choose another name")
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder; give a file name")
    for file, other in product(files, [*files, *folders]):
        if file.resolve() in other.resolve().parents:
            raise InputError(f"{file} is to be a file, so {other} cannot lie in it")
    for file, folder in product(files, folders):
        if file.resolve().is_relative_to(folder.resolve()):
            name = file.resolve().relative_to(folder.resolve()).parts[0]
            if is_model_name(name) or name.endswith(KEY_ENDING):
                raise InputError(f"writing {file} would overwrite part of {folder}; choose another name")


def require_picture(name: str, path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{name} must end in .png, .svg or .pdf, unlike {path}")


def save_picture(figure: Figure, path: Path) -> None:
    def write(destination: Path) -> None:
        with replacing(destination) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower())

    deliver(path, write)
