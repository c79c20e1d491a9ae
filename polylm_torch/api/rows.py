"""The rows of a batched call, of which some may be bad."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from polylm_torch.errors import InputError

T = TypeVar("T")


def as_list(items: Iterable[T]) -> list[T]:
    """By position, whatever index a data frame's column has."""
    if isinstance(items, str):  # which would be read one character at a time
        raise InputError(f"expected a list, not the single string {items[:40]!r}")
    return list(items)


def each_row(work: Callable[..., T], errors: str, *columns: Iterable[Any]) -> list[T | None]:
    """`work` for each row. A bad one is named in the error or, where `errors` is `skip`, gets None."""
    if errors not in ("raise", "skip"):
        raise InputError(f"errors is 'raise' or 'skip', not {errors!r}")
    cells = [as_list(column) for column in columns]
    if len(cells[0]) != len(cells[-1]):
        raise InputError(f"got {len(cells[0])} texts but {len(cells[-1])} words; give one word for each text")
    results: list[T | None] = []
    for number, row in enumerate(zip(*cells, strict=True)):
        try:
            results.append(work(*row))
        except InputError as error:
            if errors == "raise":
                raise InputError(f"row {number}: {error}" if len(cells[0]) > 1 else error) from None
            results.append(None)
    return results


def as_string(cell: object, what: str) -> str:
    if not isinstance(cell, str):
        raise InputError(f"the {what} is {cell!r:.40}, and no string")
    return cell


def as_words(words: Iterable[str] | None) -> list[str]:
    return [] if words is None else [as_string(word, "word") for word in as_list(words)]
