"""Reading users' text files, and writing results so that a crash leaves no half of one."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import re
import shutil
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from polylm_torch.errors import InputError

MAX_LINE_CHARACTERS = 250_000_000
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNDECODED = re.compile("[\udc80-\udcff]")
_PARTIAL_NAME = re.compile(r"\.partial-[0-9a-f]{12}(\.\w+)?")
_outputs: ContextVar[Sequence[Path]] = ContextVar("outputs", default=())


@contextmanager
def to_be_written(outputs: Sequence[Path]) -> Iterator[None]:
    """Within this, reading any of the outputs is an error, since writing it would destroy an input."""
    token = _outputs.set([path for path in outputs if path.is_file()])
    try:
        yield
    finally:
        _outputs.reset(token)


def require_not_output(path: Path) -> None:
    for output in _outputs.get():
        if path.is_file() and path.samefile(output):
            raise InputError(f"writing {output} would overwrite the input {path}; choose another name")


def open_input(path: Path | None, mode: str, **options: Any) -> IO[Any]:
    """Open a plain, gzip, bzip2 or xz file, or for None standard input."""
    if path is None:
        return open(sys.stdin.fileno(), mode, closefd=False, **options)
    require_not_output(path)
    return _OPENERS.get(path.suffix.lower(), open)(path, mode, **options)


def read_lines(
    path: Path | None, keep_blank: bool = False, verbatim: bool = False, keep_mark: bool = False
) -> Iterator[tuple[int, str]]:
    """The lines of a UTF-8 file with their numbers, less line ends and byte order marks.

    None is standard input. With `verbatim`, NUL is a character like any other, and so is a mark past the start.
    With `keep_mark` as well, so is one at the start.
    """
    name = path or "standard input"
    try:
        with open_input(path, "rt", encoding="utf-8" if keep_mark else "utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise InputError(f"{name}, line {number}: over {MAX_LINE_CHARACTERS:,} characters long")
                if _UNDECODED.search(line) or ("\0" in line and not verbatim):  # NUL: UTF-16, or binary data
                    raise InputError(f"{name}, line {number}: not UTF-8 text; save the file as UTF-8")
                # On every line, because joining files with `cat` leaves marks in the middle.
                line = (line if verbatim else line.removeprefix("\ufeff")).removesuffix("\n")
                if keep_blank or line.strip():
                    yield number, line
    except READ_ERRORS as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def read_text(path: Path) -> str:
    return "\n".join(line for _, line in read_lines(path, keep_blank=True))


def read_json(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is malformed: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object")
    return content


def sha256(*paths: Path) -> str:
    """Of the files' contents, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty; choose a new folder")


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
    existed = folder.exists()
    scratch = partial_name(folder / "files" if existed else folder)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for path in [*scratch.iterdir(), scratch]:
            _flush(path)
        if existed:
            for path in scratch.iterdir():
                path.rename(folder / path.name)
        else:
            scratch.rename(folder)
        _flush(scratch.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name that replaces the file `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if path.exists() and (path.is_symlink() or not path.is_file()):  # such as /dev/stdout
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = partial_name(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once the block has succeeded. It is compressed if its name says so."""
    with replacing(path) as scratch, _OPENERS.get(path.suffix.lower(), open)(scratch, "wb") as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with open_output(path) as file:
        file.write(text.encode())


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows can sync neither a folder nor a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
