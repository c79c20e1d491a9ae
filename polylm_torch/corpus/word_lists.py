"""A user's list of words and phrases, as typed or as a spreadsheet saves it."""

import logging
import re
from pathlib import Path

from polylm_torch.corpus.tables import Columns, read_rows, split_cells
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines

log = logging.getLogger(__name__)

_COLUMNS = Columns(("word",), (), dict.fromkeys(["words", "lemma", "lemmas", "phrase", "term", "target"], "word"))
_MOST_TITLE_ROWS = 5
_SEPARATOR = re.compile("[\t,;]")
_NUMBER = re.compile(r"[\d.,]+")
_NUMBERS_AT_END = re.compile(r"(\s+\d+)+$")


def read_word_list(path: Path) -> list[str]:
    """A table's column `word`; or else the first cell of each line, or all the cells of a single line."""
    lines = [line.strip() for _, line in read_lines(path)]
    rows = [_cells(line) for line in lines if not line.startswith("# ")]
    words = _word_column(path) if _has_header(path, rows) else _first_cells(path, rows)
    if not words:
        raise InputError(f"{path} lists no words")
    return words


def _cells(line: str) -> list[str]:
    separator = _SEPARATOR.search(line)
    cells = split_cells(line, separator[0] if separator else "\t")
    return [cell.strip() for cell in cells]


def _without_counts(row: list[str]) -> list[str]:
    if len(row) == 1:  # which may be a year
        return row
    return [cell for cell in row if cell and not _NUMBER.fullmatch(cell)]


def _has_header(path: Path, rows: list[list[str]]) -> bool:
    """`word` can be one of the words: alone on a line of a plain list, or beside its count."""
    is_spreadsheet = bool({".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes})
    for row in rows[:-1][:_MOST_TITLE_ROWS]:
        if any(_NUMBER.fullmatch(cell) for cell in row):
            return False
        if len(row) > 1 and "word" in _COLUMNS.named(row):
            return True
    return is_spreadsheet and bool(rows) and _COLUMNS.named(rows[0]) == ["word"]


def _word_column(path: Path) -> list[str]:
    words = []
    for row in read_rows(path, _COLUMNS):
        if not row.readings:
            raise InputError(f"{path}, line {row.number}: {row.fault}")
        if "word" in row.readings[0]:
            words.append(row.readings[0]["word"].strip())
    return list(dict.fromkeys(words))


def _first_cells(path: Path, rows: list[list[str]]) -> list[str]:
    filled = [cells for cells in map(_without_counts, rows) if cells]
    if len(filled) == 1:
        words = filled[0]
    else:
        words = [row[0] for row in filled]
        if any(len(row) > 1 for row in filled):
            log.warning("%s: only the first word of each line is read; give each a line of its own", path)
    has_columns = any(len(row) > 1 for row in rows)
    return words if has_columns else _without_numbers(path, words)


def _without_numbers(path: Path, lines: list[str]) -> list[str]:
    """A senses file has its second column after a space, which looks just like `Article 5`."""
    numbered = [line for line in lines if _NUMBERS_AT_END.search(line)]
    if numbered:
        named = ", ".join(map(repr, numbered[:5]))
        advice = f"if one is part of its phrase, write it as {'_'.join(numbered[0].split())}"
        log.warning("%s: numbers are left out of %d lines, such as %s; %s", path, len(numbered), named, advice)
    return [_NUMBERS_AT_END.sub("", line) for line in lines]
