"""Reading users' text files."""

import bz2
import codecs
import gzip
import hashlib
import io
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from typing import IO, Any

import filetype
import platformdirs
import webencodings

from polylm_torch.errors import EncodingError, InputError

MAX_LINE_CHARACTERS = 250_000_000
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)

_BLOCK = 1 << 18
OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNDECODED = re.compile("[\udc80-\udcff]")
_outputs: ContextVar[Sequence[Path]] = ContextVar("outputs", default=())


@contextmanager
def to_be_written(outputs: Sequence[Path]) -> Iterator[None]:
    """Within this, reading any of the outputs is an error, since writing it would destroy an input."""
    token = _outputs.set([*_outputs.get(), *(path for path in outputs if path.is_file())])
    try:
        yield
    finally:
        _outputs.reset(token)


def require_not_output(path: Path) -> None:
    for output in _outputs.get():
        if path.is_file() and path.samefile(output):
            raise InputError(f"writing {output} would overwrite the input {path}; choose another name")


def ending_of(path: Path | None) -> str:
    """In small letters, and before any that says how the file is compressed."""
    endings = [ending.lower() for ending in path.suffixes] if path else []
    return next((ending for ending in reversed(endings) if ending not in OPENERS), "")


def open_input(path: Path | None, mode: str, **options: Any) -> Any:
    """Open a plain, gzip, bzip2 or xz file, or for None standard input."""
    if path is None:
        return open(sys.stdin.fileno(), mode, closefd=False, **options)
    require_not_output(path)
    return OPENERS.get(path.suffix.lower(), open)(path, mode, **options)


def read_lines(
    path: Path | None,
    keep_blank: bool = False,
    verbatim: bool = False,
    keep_mark: bool = False,
    encoding: str | None = None,
) -> Iterator[tuple[int, str]]:
    """The lines of a text file with their numbers, less line ends and byte order marks.

    None is standard input. With `verbatim`, NUL is a character like any other, and so is a mark past the start.
    With `keep_mark` as well, so is one at the start.
    """
    for number, line in read_lines_with_ends(path, "utf-8" if keep_mark else encoding):
        if "\0" in line and not verbatim:
            raise InputError(f"{path or 'standard input'}, line {number}: holds a NUL character; remove it")
        # On every line, because joining files with `cat` leaves marks in the middle.
        line = (line if verbatim else line.removeprefix("\ufeff")).rstrip("\r\n")
        if keep_blank or line.strip():
            yield number, line


def read_lines_with_ends(path: Path | None, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """By default the file is UTF-8, or UTF-16 with a byte order mark."""
    name = path or "standard input"
    number = 0
    try:
        with open_input(path, "rb") as file:
            head = file.read1(_BLOCK)
            blocks = chain([head], iter(lambda: file.read1(_BLOCK), b""))
            if encoding:
                text = codecs.iterdecode(blocks, encoding, "surrogateescape")
            else:
                text, _ = webencodings.iter_decode(blocks, "utf-8", "surrogateescape")
            for number, line in enumerate(_lines(text), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise InputError(f"{name}, line {number}: over {MAX_LINE_CHARACTERS:,} characters long")
                if _UNDECODED.search(line) or line.count("\0") > max(1, len(line) // 4):
                    if kind := filetype.guess(head):
                        advice = "unpack it, or save it as UTF-8 text or CSV"
                        raise InputError(f"{name} is a {kind.extension} file, not text; {advice}")
                    raise EncodingError(f"{name}, line {number}: not UTF-8 text; save the file as UTF-8")
                yield number, line
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is UTF-16 text that is damaged after line {number}: {error.reason}") from error
    except READ_ERRORS as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    """A line that passes the limit is given before its end, so that it never fills the memory."""
    parts: list[str] = []
    size = 0
    newlines = io.IncrementalNewlineDecoder(None, translate=False)  # which keeps a CR with the LF of the next block
    for block in chain(map(newlines.decode, blocks), map(newlines.decode, [""], [True], strict=True)):
        for part in io.StringIO(block, newline=""):
            parts.append(part)
            size += len(part)
            if part.endswith(("\n", "\r")) or size > MAX_LINE_CHARACTERS:
                yield "".join(parts)
                parts = []
                size = 0
    if parts:
        yield "".join(parts)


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


def cache_folder() -> Path:
    return Path(os.environ.get("POLYLM_CACHE") or platformdirs.user_cache_dir("polylm-torch"))
