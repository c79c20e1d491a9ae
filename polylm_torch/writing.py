"""Writing results so that a crash leaves no half of one, and a place that fails loses none."""

import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from typing import IO

from polylm_torch.errors import InputError
from polylm_torch.files import OPENERS

_PARTIAL_NAME = re.compile(r"\.partial-[0-9a-f]{12}(\.\w+)?")
# In the hidden folder from which one that exists is filled.
_WAITING = "waiting"
_NAMES = "names.json"
_LOCK = "lock"


def require_writable(path: Path) -> None:
    """Of a file or a folder, before the work that it is to hold. Nothing is left behind."""
    try:
        with suppress(FileNotFoundError):
            path.stat()  # which fails for a file in place of a folder, and for a loop of links
        if is_stream(path):
            return
        target = path.resolve()
        folder = next(place for place in (target, *target.parents) if place.is_dir())
        for name in target.relative_to(folder).parts:
            with suppress(FileNotFoundError):
                (folder / name).stat()  # which fails for a name that is too long
        with TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"\0")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def require_empty(folder: Path) -> None:
    """What a process left there when it was killed while filling it does not count."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not a folder; choose a new folder")
    if folder.exists() and set(folder.iterdir()) - _leftovers(folder):
        raise InputError(f"{folder} exists and is not empty; choose a new folder")


def is_stream(path: Path) -> bool:
    """Whether it can be added to but not replaced: a pipe, a device, or wherever standard output goes."""
    return (path.exists() and not path.is_file() and not path.is_dir()) or _own_descriptor(path) is not None


def is_standard_output(path: Path) -> bool:
    return _own_descriptor(path) == 1


def partial_name(path: Path) -> Path:
    """A hidden name beside `path`, for something that is not whole."""
    return path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")


def is_partial(path: Path) -> bool:
    return bool(_PARTIAL_NAME.fullmatch(path.name))


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` once the block has succeeded and is on disk."""
    require_empty(folder)
    folder = folder.resolve()
    # A folder that exists may be a mount point or someone's working directory: fill it, do not replace it.
    with _filling(folder) if folder.exists() else _becoming(folder) as scratch:
        yield scratch
        for path in [*scratch.iterdir(), scratch]:
            _flush(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name that replaces the file `path`, or the one that it links to, once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if is_stream(path):
        with TemporaryDirectory(prefix="polylm-") as folder:
            yield Path(folder, path.name)
            _send(Path(folder, path.name), path)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = partial_name(target)
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)  # a private file stays private
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once the block has succeeded. It is compressed if its name says so."""
    with replacing(path) as scratch, OPENERS.get(path.suffix.lower(), open)(scratch, "wb") as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with open_output(path) as file:
        file.write(text.encode())


def write_json(path: Path, figures: object) -> None:
    plain = json.loads(json.dumps(figures), parse_constant=lambda _: None)  # JSON has no NaN or infinity
    write_text(path, json.dumps(plain, indent=2) + "\n")


def copy_file(source: Path, path: Path) -> None:
    with open(source, "rb") as content, open_output(path) as file:
        shutil.copyfileobj(content, file)


def write_elsewhere(path: Path, write: Callable[[Path], object]) -> str:
    """For a result that could not be written to `path`. Returns the sentence that says where it is now."""
    folder = None
    try:
        folder = Path(mkdtemp(prefix="polylm-kept-"))
        write(folder / path.name)
    except OSError:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        return "Nor could it be written to the temporary folder."
    return f"It is kept at {folder / path.name}."


@contextmanager
def _becoming(folder: Path) -> Iterator[Path]:
    scratch = partial_name(folder)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.rename(folder)
        _flush(folder.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """The files are moved one by one, so their names are noted first, for `_leftovers`."""
    from filelock import FileLock  # not at the top, where it would slow `--help`

    _remove_leftovers(folder)
    hidden = partial_name(folder / "files")
    waiting = hidden / _WAITING
    waiting.mkdir(parents=True)
    try:
        with FileLock(hidden / _LOCK):
            yield waiting
            names = sorted(path.name for path in waiting.iterdir())
            write_text(hidden / _NAMES, json.dumps(names))
            for name in names:
                (waiting / name).rename(folder / name)
            _flush(folder)
    finally:
        _remove_leftovers(folder)


def _leftovers(folder: Path) -> set[Path]:
    """The hidden folders that no process is filling it from, and the files of any that were only partly moved."""
    from filelock import FileLock, Timeout

    found = set()
    for hidden in (path for path in folder.iterdir() if is_partial(path) and path.is_dir()):
        with suppress(Timeout), FileLock(hidden / _LOCK, timeout=0):
            found.add(hidden)
            if (hidden / _NAMES).exists() and any((hidden / _WAITING).glob("*")):
                names = json.loads((hidden / _NAMES).read_text())
                found.update(path for path in folder.iterdir() if path.name in names and path.is_file())
    return found


def _remove_leftovers(folder: Path) -> None:
    for path in sorted(_leftovers(folder), key=is_partial):  # the notes go last
        if is_partial(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def _own_descriptor(path: Path) -> int | None:
    """That of standard output or error, if the path leads there."""
    for descriptor in 1, 2:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _send(source: Path, stream: Path) -> None:
    """Opening /dev/stdout anew would write over what has been printed, if that goes to a file."""
    descriptor = _own_descriptor(stream)
    sys.stdout.flush()
    with open(source, "rb") as content, open(os.dup(descriptor) if descriptor else stream, "wb") as sink:
        shutil.copyfileobj(content, sink)


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows can sync neither a folder nor a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
