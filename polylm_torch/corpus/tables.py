"""The one reader of tables, as people save them: any usual separator, quoted or not, or JSON Lines."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from polylm_torch.errors import HeaderError, InputError
from polylm_torch.files import MAX_LINE_CHARACTERS, read_lines_with_ends

SEPARATORS = "\t,;|"

Cells = Mapping[str, str]  # by column, with blank ones left out


class Columns(NamedTuple):
    required: Collection[str]
    optional: Collection[str]
    aliases: Mapping[str, str]

    def named(self, header: Sequence[str]) -> list[str]:
        """An alias stands for its column only where no column has that name itself."""
        names = [name.strip().strip('"\ufeff').lower() for name in header]
        return [name if self.aliases.get(name) in names else self.aliases.get(name, name) for name in names]


class Row(NamedTuple):
    number: int  # of its first line
    # In a TSV, quotation marks may be CSV's or the text's own. Each reading is listed, CSV's first.
    readings: list[Cells]
    fault: str = ""  # if there is none


def read_rows(path: Path, columns: Columns, encoding: str | None = None) -> Iterator[Row]:
    lines = [line.removeprefix("\ufeff") for _, line in read_lines_with_ends(path, encoding)]
    if next((line for line in lines if line.strip()), "").lstrip().startswith(("{", "[")):
        return _json_rows(lines, columns)
    return _delimited_rows(lines, *_find_header(path, lines, columns), columns)


def split_cells(line: str, delimiter: str) -> list[str]:
    """One row of a table that has no header, and so no offsets to tell whose its quotation marks are."""
    as_written = line.split(delimiter)
    # A mark with a space after it is a token of the text. And bars seldom come from a spreadsheet.
    has_own_marks = any(cell.startswith('" ') for cell in as_written) or (delimiter == "|" and line[:1] != '"')
    if '"' not in line or has_own_marks:
        return as_written
    return _as_csv([line], 0, delimiter, len(as_written), is_spaced=False)[0] or as_written


def row_of(record: Mapping[Any, Any], number: int, columns: Columns) -> Row:
    values = ["" if _is_missing(value) else str(value) for value in record.values()]
    return Row(number, [_cells(columns.named(list(map(str, record))), values)])


def _is_missing(value: object) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")  # as data frames mark it


def _json_rows(lines: list[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield row_of(record, number, columns)
        else:
            yield Row(number, [], "expected one JSON object a line")


def _find_header(path: Path, lines: list[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The header names the columns, shows the separator, and may stand below a title."""
    filled = [index for index, line in enumerate(lines) if line.strip()][:20]
    for index in filled:
        for delimiter in SEPARATORS:
            header = columns.named(lines[index].split(delimiter))
            if set(columns.required) <= set(header):
                if repeated := [name for name in (*columns.required, *columns.optional) if header.count(name) > 1]:
                    raise InputError(f"{path}, line {index + 1}: two columns stand for `{repeated[0]}`")
                return index, delimiter, header
    names = " and ".join(f"`{name}`" for name in columns.required)
    raise HeaderError(f"{path}, line {filled[0] + 1 if filled else 1}: expected a header with the columns {names}")


def _delimited_rows(lines: list[str], first: int, delimiter: str, header: list[str], columns: Columns) -> Iterator[Row]:
    is_spaced = delimiter != "\t" and f"{delimiter} " in lines[first]  # as in `word, sentence`
    index = first + 1
    while index < len(lines):
        quoted, n_lines = _as_csv(lines, index, delimiter, len(header), is_spaced)
        readings = [] if quoted is None else [quoted]
        if delimiter == "\t" and n_lines == 1:
            as_written = lines[index].rstrip("\r\n").split(delimiter)
            if as_written != quoted:
                readings.append(as_written)
        fitting = [cells for cells in readings if not any(cell.strip() for cell in cells[len(header) :])]
        if not readings:
            yield Row(index + 1, [], "unbalanced quotation marks")
        elif not fitting:
            advice = f"quote any cell that holds {delimiter!r}"
            yield Row(index + 1, [], f"{len(readings[0])} cells under {len(header)} columns; {advice}")
        elif _cells(header, fitting[0]) and columns.named(fitting[0]) != header:  # neither blank nor the header again
            yield Row(index + 1, [_cells(header, cells) for cells in fitting])
        index += n_lines


def _as_csv(
    lines: list[str], first: int, delimiter: str, n_columns: int, is_spaced: bool
) -> tuple[list[str] | None, int]:
    """The cells of the record that starts at a line, and its number of lines. None if its quotes are not CSV's."""

    def record_lines() -> Iterator[str]:
        yield lines[first]
        n_tabs = lines[first].count("\t")
        for index in range(first + 1, len(lines)):
            n_tabs += lines[index].count("\t")
            if delimiter == "\t" and n_tabs >= n_columns:  # a stray quotation mark would swallow the next row
                return
            yield lines[index]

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
