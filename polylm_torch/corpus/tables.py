"""The one reader of tables, as people save them: any usual separator, quoted or not, JSON Lines or Parquet."""

import csv
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from polylm_torch.corpus.records import is_parquet, parquet_records
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.files import MAX_LINE_CHARACTERS, read_lines_with_ends

SEPARATORS = "\t,;|"

_MOST_ABOVE_HEADER = 20  # filled lines

Cells = Mapping[str, str]  # by column, with blank ones left out


class Columns(NamedTuple):
    required: Collection[str]
    optional: Collection[str]
    aliases: Mapping[str, str]

    def named(self, header: Sequence[str]) -> list[str]:
        """An alias stands for its column only where no column has that name itself."""
        names = [_trimmed(name).lower() for name in header]
        return [name if self.aliases.get(name) in names else self.aliases.get(name, name) for name in names]


class Row(NamedTuple):
    number: int  # of its first line
    # In a TSV, quotation marks may be CSV's or the text's own. Each reading is listed, CSV's first.
    readings: list[Cells]
    names: Mapping[str, str]  # for every column, the name that the table itself gives it
    fault: str = ""  # if there is no reading


class _Header(NamedTuple):
    delimiter: str
    is_spaced: bool  # as in `word, sentence`
    columns: list[str]
    names: dict[str, str]


def read_rows(path: Path, columns: Columns, encoding: str | None = None) -> Iterator[Row]:
    if is_parquet(path):
        return (row_of(record, number, columns) for number, record in enumerate(parquet_records(path), 1))
    lines = (line.removeprefix("\ufeff") for _, line in read_lines_with_ends(path, encoding))
    head = _first_lines(lines, 1)
    if head and head[-1].lstrip().startswith(("{", "[")):
        return _json_rows(chain(head, lines), columns)
    return delimited_rows(chain(head, lines), path, columns)


def delimited_rows(lines: Iterator[str], source: object, columns: Columns) -> Iterator[Row]:
    """From lines with their ends. The header is read at once, and each row when it is asked for."""
    head = _first_lines(lines, _MOST_ABOVE_HEADER)
    index, header = _find_header(source, head, columns)
    return _rows_below(header, _Lookahead(chain(head[index + 1 :], lines), first_number=index + 2), columns)


def row_name(file: str, line: int) -> str:
    return f"{file}, line {line}" if file else f"row {line}"


def cell_named(name: str, cells: Mapping[str, str]) -> str | None:
    """Whatever the letter case of its column."""
    if name in cells:
        return cells[name]
    return next((cell for column, cell in cells.items() if column.lower() == name.lower()), None)


def split_cells(line: str, delimiter: str) -> list[str]:
    """One row of a table that has no header, and so no offsets to tell whose its quotation marks are."""
    as_written = line.split(delimiter)
    # A mark with a space after it is a token of the text. And bars seldom come from a spreadsheet.
    has_own_marks = any(cell.startswith('" ') for cell in as_written) or (delimiter == "|" and line[:1] != '"')
    if '"' not in line or has_own_marks:
        return as_written
    return _as_csv(iter([line]), delimiter, len(as_written), is_spaced=False)[0] or as_written


def row_of(record: Mapping[Any, Any], number: int, columns: Columns) -> Row:
    own_names = list(map(str, record))
    header = _told_apart(columns.named(own_names))
    return Row(number, [_cells(header, list(map(_as_cell, record.values())))], _names(header, own_names))


def _as_cell(value: object) -> str:
    """As a CSV file would have it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    if text in ("None", "nan", "<NA>", "NaT"):  # as data frames mark what is missing
        return ""
    # A column of years turns into floats once one is missing.
    return text.removesuffix(".0") if isinstance(value, float) else text.removesuffix(" 00:00:00")


def _json_rows(lines: Iterable[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except ValueError, RecursionError:
            record = None
        if isinstance(record, dict):
            yield row_of(record, number, columns)
        else:
            yield Row(number, [], {}, "expected one JSON object a line")


def _first_lines(lines: Iterator[str], n_filled: int) -> list[str]:
    head = []
    while n_filled and (line := next(lines, None)) is not None:
        head.append(line)
        n_filled -= bool(line.strip())
    return head


def _find_header(source: object, lines: list[str], columns: Columns) -> tuple[int, _Header]:
    """The header names the columns, shows the separator, and may stand below a title."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    for index in filled:
        line = lines[index]
        for delimiter in SEPARATORS:
            is_spaced = delimiter != "\t" and f"{delimiter} " in line
            own_names = _as_csv(iter([line]), delimiter, 1, is_spaced)[0] or line.split(delimiter)
            header = columns.named(own_names)
            if set(columns.required) <= set(header):
                if repeated := [name for name in (*columns.required, *columns.optional) if header.count(name) > 1]:
                    raise InputError(f"{source}, line {index + 1}: two columns stand for `{repeated[0]}`")
                header = _told_apart(header)
                return index, _Header(delimiter, is_spaced, header, _names(header, own_names))
    names = " and ".join(f"`{name}`" for name in columns.required)
    wanted = f"the columns {names}" if len(columns.required) > 1 else f"the column {names}"
    found = f", not {lines[filled[0]].strip()[:100]!r}" if filled else ""
    raise HeaderError(f"{source}, line {filled[0] + 1 if filled else 1}: expected a header with {wanted}{found}")


def _trimmed(name: str) -> str:
    return name.strip().strip('"\ufeff')


def _told_apart(names: list[str]) -> list[str]:
    """A name that is repeated gets its column's number."""
    if len(set(names)) == len(names):
        return names
    return [f"{name}_{index + 1}" if name and name in names[:index] else name for index, name in enumerate(names)]


def _names(header: list[str], own_names: list[str]) -> dict[str, str]:
    """A column with no name, such as a data frame's index, is left out."""
    told_apart = _told_apart(list(map(_trimmed, own_names)))
    return {column: own for column, own in zip(header, told_apart, strict=True) if column}


class _Lookahead:
    """Lines that can be looked at before they are taken, since a record can run over several."""

    def __init__(self, lines: Iterator[str], first_number: int) -> None:
        self.number = first_number  # of the next line
        self._lines = lines
        self._seen: deque[str] = deque()

    def ahead(self) -> Iterator[str]:
        yield from self._seen
        for line in self._lines:
            self._seen.append(line)
            yield line

    def take(self, n: int) -> list[str]:
        self.number += n
        return [self._seen.popleft() for _ in range(n)]


def _rows_below(header: _Header, lines: _Lookahead, columns: Columns) -> Iterator[Row]:
    delimiter = header.delimiter
    n_columns = len(header.columns)
    while next(lines.ahead(), None) is not None:
        number = lines.number
        quoted, n_lines = _as_csv(lines.ahead(), delimiter, n_columns, header.is_spaced)
        first_line = lines.take(n_lines)[0]
        readings = [] if quoted is None else [quoted]
        if delimiter == "\t" and n_lines == 1:
            as_written = first_line.rstrip("\r\n").split(delimiter)
            if as_written != quoted:
                readings.append(as_written)
        fitting = [cells for cells in readings if not any(cell.strip() for cell in cells[n_columns:])]
        if not readings:
            yield Row(number, [], header.names, "unbalanced quotation marks")
        elif not fitting:
            advice = f"quote any cell that holds {delimiter!r}"
            yield Row(number, [], header.names, f"{len(readings[0])} cells under {n_columns} columns; {advice}")
        elif _cells(header.columns, fitting[0]) and columns.named(fitting[0]) != header.columns:
            # It is neither blank nor the header again.
            yield Row(number, [_cells(header.columns, cells) for cells in fitting], header.names)


def _as_csv(lines: Iterator[str], delimiter: str, n_columns: int, is_spaced: bool) -> tuple[list[str] | None, int]:
    """The cells of the first record, and its number of lines. None if its quotes are not CSV's."""

    def record_lines() -> Iterator[str]:
        n_tabs = 0
        for index, line in enumerate(lines):
            n_tabs += line.count("\t")
            if index and delimiter == "\t" and n_tabs >= n_columns:  # a stray quotation mark would swallow the next row
                return
            yield line

    reader = csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    usual_limit = csv.field_size_limit(MAX_LINE_CHARACTERS)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, 1
    finally:
        csv.field_size_limit(usual_limit)


def _cells(header: Sequence[str], values: Sequence[str]) -> Cells:
    return {name: value for name, value in zip(header, values, strict=False) if value.strip()}


def as_typed(cell: str) -> str:
    """One spelling for the whole numbers that spreadsheets and data frames write in several."""
    text = cell.strip()
    is_number = re.fullmatch(r"\d{1,9}\.0+|\d\.\d+E\+0\d", text) and float(text).is_integer()
    return str(int(float(text))) if is_number else text
