"""Arguments that several calls share, checked and brought into one form."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Literal, overload

from polylm_torch.corpus.word_lists import read_word_list
from polylm_torch.errors import InputError, require_choice

Errors = Literal["raise", "skip"]
PathName = PathLike[str] | str


def as_list[T](items: Iterable[T], what: str = "a list") -> list[T]:
    """By position, whatever index a data frame's column has."""
    if isinstance(items, str):  # which would be read one character at a time
        raise InputError(f"expected {what}, not the single string {items[:40]!r}")
    if not isinstance(items, Iterable) or isinstance(items, Mapping) or hasattr(items, "columns"):
        raise InputError(f"expected {what} or a data frame's column, not {type(items).__name__}")
    return list(items)


def as_string(cell: object, what: str) -> str:
    if not isinstance(cell, str):
        raise InputError(f"the {what} is {cell!r:.40}, and no string")
    return cell


@overload
def as_path(given: PathName, name: str) -> Path: ...
@overload
def as_path(given: PathName | None, name: str) -> Path | None: ...
def as_path(given: PathName | None, name: str) -> Path | None:
    if not isinstance(given, str | PathLike | None):
        raise InputError(f"{name} is the path of one file or folder, not {given!r:.60}")
    return None if given is None else Path(given).expanduser()


def require_number(name: str, value: object, least: float, most: float) -> None:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} is a number from {least} to {most}, not {value!r:.40}")


def as_words(words: Iterable[str] | None, words_file: PathName | None = None) -> list[str]:
    listed = [] if words is None else [as_string(word, "word") for word in as_list(words, "a list of words")]
    path = as_path(words_file, "words_file")
    return listed + read_word_list(path) if path else listed


def each_row[T](work: Callable[..., T], errors: Errors, *columns: Iterable[object]) -> list[T | None]:
    """`work` for each row. A bad one is named in the error or, where `errors` is `skip`, gets None."""
    require_choice("errors", errors, ("raise", "skip"))
    cells = [as_list(column) for column in columns]
    if len(cells[0]) != len(cells[-1]):
        raise InputError(f"got {len(cells[0])} texts but {len(cells[-1])} words; give one for each, or one for all")
    results: list[T | None] = []
    for number, row in enumerate(zip(*cells, strict=True)):
        try:
            results.append(work(*row))
        except InputError as error:
            if errors == "raise":
                raise InputError(f"row {number}: {error}" if len(cells[0]) > 1 else error) from None
            results.append(None)
    return results
