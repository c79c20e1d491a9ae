"""A table of usages: on each row, a word in a sentence. docs/evaluation.md has the format."""

import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.tables import Cells, Columns, Row, as_typed, read_rows
from polylm_torch.text.characters import blanked, canonical
from polylm_torch.text.focus import Span, spans_of
from polylm_torch.text.forms import POS_NAMES, is_form_of
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.words import is_inside_word

COLUMNS = Columns(
    required=("word", "sentence"),
    optional=("label", "id", "pos", "start", "end", "span"),
    aliases={
        "lemma": "word",
        **dict.fromkeys(["text", "context"], "sentence"),
        **dict.fromkeys(["gold", "sense", "gold_sense_id"], "label"),
        **dict.fromkeys(["identifier", "context_id"], "id"),
        **dict.fromkeys(["indexes_target_token", "positions"], "span"),
    },
)
_LONGEST_ENDING = 4
_POS_SUFFIXES = {"nn": "noun", "vb": "verb", "jj": "adj", "rb": "adv"}  # as in DWUG's `plane_nn`


class TableRow(NamedTuple):
    path: Path | None  # None for rows in memory
    line: int
    word: str
    pos: str | None
    span: Span  # in the cell `sentence`
    cells: Cells

    @property
    def where(self) -> str:
        return _where(self.path, self.line)


def tables_in(source: Path) -> list[Path]:
    """A file, or the `uses` files of a DWUG folder."""
    return sorted(source.rglob("uses.[ct]sv*")) if source.is_dir() else [source]


def is_table(source: Path) -> bool:
    """As against raw text. JSON Lines can be either."""
    if source.is_dir():
        return bool(tables_in(source))
    if {".csv", ".tsv"} & {suffix.lower() for suffix in source.suffixes[-2:]}:
        return True
    first = next((line for _, line in read_lines(source, verbatim=True)), "")[:100_000] if source.is_file() else ""
    names = re.findall(r'"(\w+)"\s*:', first) if first.lstrip().startswith("{") else re.split("[\t,;|]", first)
    return set(COLUMNS.required) <= set(COLUMNS.named(names))


class TableReader:
    """A row that cannot be read is left out, and listed. `known` words are never taken for DWUG's `plane_nn`."""

    def __init__(self, stream: TokenStream, known: Container[str] = ()) -> None:
        self._stream, self._known = stream, known
        self.skipped: list[str] = []
        self.doubtful: list[str] = []  # rows that are read, though their offsets are on another word

    def read(self, source: Path) -> Iterator[TableRow]:
        for path in tables_in(source):
            yield from self.usable(read_rows(path, COLUMNS), path)

    def usable(self, rows: Iterable[Row], path: Path | None = None) -> Iterator[TableRow]:
        """Of a row's readings, the offsets tell which is right."""
        for row in rows:
            readings, errors = [], [row.fault] if row.fault else []
            for cells in row.readings:
                try:
                    readings.append(self._read(cells, path, row.number))
                except InputError as error:
                    errors.append(str(error))
            if not readings:
                self.skipped.append(f"{_where(path, row.number)}: {errors[0]}")
                continue
            best, doubt = min(readings, key=lambda reading: bool(reading[1]))
            if doubt:
                self.doubtful.append(f"{best.where}: {doubt}")
            yield best

    def nothing_read(self, source: object) -> InputError:
        return InputError(f"no row can be read. {self.skipped[0]}" if self.skipped else f"{source} holds no sentences")

    def _read(self, cells: Cells, path: Path | None, line: int) -> tuple[TableRow, str]:
        for column in COLUMNS.required:
            if column not in cells:
                raise InputError(f"the `{column}` is missing")
        lemma = self._stream.spelling.normalise(canonical(blanked(cells["word"]).strip()))
        if len(lemma.split()) != 1:
            raise InputError(f"{lemma!r} is not one word; the model has senses for single ones")
        pos = POS_NAMES.get(cells.get("pos", "").strip().lower())  # a tag set of the table's own is passed over
        stem, _, suffix = lemma.rpartition("_")
        if stem and suffix in _POS_SUFFIXES and lemma not in self._known:
            lemma, pos = stem, _POS_SUFFIXES[suffix]
        span, doubt = _span(cells, lemma, self._stream)
        return TableRow(path, line, lemma, pos, span, cells), doubt


def _where(path: Path | None, line: int) -> str:
    return f"{path}, line {line}" if path else f"row {line}"


def _span(cells: Cells, lemma: str, stream: TokenStream) -> tuple[Span, str]:
    """With what is doubtful about it."""
    text, given = cells["sentence"], _given_span(cells)
    if given is None:
        spans = spans_of(text, lemma, stream, inflected=True)
        if not spans:
            advice = "; if its tokens are the model's already, give --pretokenized" if lemma in text.split() else ""
            raise InputError(f"no form of {lemma!r} is in the sentence{advice}")
        if len(spans) > 1:
            raise InputError(f"{lemma!r} is in the sentence more than once; choose with `start` and `end` columns")
        return spans[0], ""
    start, end = given
    # Some of RUSSE's files count the last character in, and some offsets take in the next space or sign.
    for stop in end, end + 1, end - 1:
        is_whole = start < stop <= len(text) and not (is_inside_word(text, start) or is_inside_word(text, stop))
        if is_whole and _may_be(text[start:stop], lemma, stream.language):
            return (start, stop), ""
    if not start < end <= len(text):
        raise InputError(f"the span {given} is not within the sentence's {len(text)} characters")
    while is_inside_word(text, start) and start:
        start -= 1
    while is_inside_word(text, end):
        end += 1
    return (start, end), f"the offsets are on {text[start:end][:40]!r}, which is no known form of {lemma!r}"


def _may_be(form: str, lemma: str, language: str) -> bool:
    """Outside English the lemmatiser knows one lemma for a form, and misses many endings."""
    has_ending = form.lower().startswith(lemma.lower()) and len(form) <= len(lemma) + _LONGEST_ENDING
    return is_form_of(form, lemma, language) or (language != "en" and has_ending)


def _given_span(cells: Cells) -> Span | None:
    if "start" in cells or "end" in cells:
        written = ":".join(as_typed(cells.get(name, "")) for name in ("start", "end"))
    elif "span" in cells:
        written = re.split("[,;]", cells["span"])[0].strip()  # RUSSE lists every occurrence
    else:
        return None
    if not (match := re.fullmatch(r"(\d{1,9}) ?[:-] ?(\d{1,9})", written)):
        raise InputError(f"the offsets are two whole numbers, not {written[:40]!r}")
    return int(match[1]), int(match[2])
