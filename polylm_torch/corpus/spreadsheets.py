"""Tables that people will open in a spreadsheet, where users' text must stay text."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from polylm_torch.writing import open_output

RowWriter = Callable[[Mapping[str, object]], None]

# A cell that a spreadsheet would run. One that only looks shielded is shielded too, so that reading undoes writing.
FORMULA = re.compile(r"'* *[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


@contextmanager
def spreadsheet(path: Path) -> Iterator[RowWriter]:
    """The file appears only if the block succeeds."""
    with open_output(path) as file:
        yield row_writer(file)


def write_spreadsheet(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    with spreadsheet(path) as write_row:
        for row in rows:
            write_row(row)


def row_writer(file: IO[bytes]) -> RowWriter:
    """The first row has the columns."""
    # Without the byte order mark, Excel takes the file for another encoding.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "replace"))
    columns: list[str] = []

    def write_row(row: Mapping[str, object]) -> None:
        if not columns:
            columns.extend(row)
            writer.writerow(map(_shielded, columns))
        writer.writerow(_shielded(row.get(column)) for column in columns)

    return write_row


def unshielded(cell: str) -> str:
    """A cell as it was before it was written."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _shielded(cell: object) -> object:
    is_formula = isinstance(cell, str) and FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
