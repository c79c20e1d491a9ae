"""From a file's lines to its documents, and the running text of each, in every layout."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polylm_torch.corpus.cleaning import unwrapped
from polylm_torch.corpus.edits import EditedText
from polylm_torch.corpus.layouts import DOCUMENT_TAG, NUMBERED_LINE, Line, in_blocks
from polylm_torch.corpus.paragraphs import Document, running_text
from polylm_torch.corpus.records import Record
from polylm_torch.corpus.subtitles import spoken_blocks
from polylm_torch.corpus.tables import Columns, delimited_rows, row_name, row_of
from polylm_torch.corpus.treebanks import read_treebank
from polylm_torch.corpus.vertical import attributes_in, read_vertical
from polylm_torch.errors import HeaderError, InputError

_GUTENBERG_START = re.compile(r"\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG|\*END\*THE SMALL PRINT")
_GUTENBERG_END = re.compile(r"\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG|^End of (?:the )?Project Gutenberg")
_LONGEST_NOTICE = 100_000  # characters


class RawBlock(NamedTuple):
    lines: list[Line]
    parts: Iterable[EditedText]  # their paragraphs, before cleaning
    document: Document


@dataclass(frozen=True)
class BlockReader:
    whole: Document  # the file, which is one document unless its layout has several
    text_field: str
    language: str
    layout_of_cells: str | None  # by default, judged in each

    def of_lines(self, lines: Iterator[Line], layout: str, head: Sequence[str]) -> Iterator[RawBlock]:
        if layout == "jsonl":
            return map(self._of_json, lines)
        if layout == "table":
            return self._of_table(lines)
        if layout == "conllu":
            return self._of_treebank(lines)
        if layout == "vertical":
            return self._of_vertical(lines)
        if layout == "documents":
            return map(self._of_own_line, lines)
        if layout == "subtitles":
            return (RawBlock(block, [speech], self.whole) for block, speech in spoken_blocks(lines))
        return self._of_prose(lines, layout, head)

    def of_text(self, number: int, text: str, columns: Mapping[str, str] | None = None) -> RawBlock:
        """A string that is one document."""
        parts = running_text(text, self.layout_of_cells, self.language)
        if "PROJECT GUTENBERG" in text:
            notices = _Notices([text[:_LONGEST_NOTICE]])
            parts = (part for part in parts if not notices.include(part.text))
        checksum = zlib.crc32("".join(text.split()).encode(errors="replace"))
        return RawBlock([Line(number, text)], parts, self.whole.part_at(number, columns, str(checksum)))

    def of_record(self, number: int, record: Record) -> RawBlock:
        row = row_of(record, number, self._columns)
        if self._field not in row.names:
            raise self._no_text(number, f"; it has {', '.join(list(row.names.values())[:10])}")
        value = next(value for name, value in record.items() if str(name).strip().lower() == self._field)
        if isinstance(value, list | dict | bytes):
            raise self._no_text(number, f", but {type(value).__name__}")
        return self._of_row(number, row.readings[0], row.names)

    @property
    def _field(self) -> str:
        return self.text_field.strip().lower()

    @property
    def _columns(self) -> Columns:
        return Columns([self._field], optional=[], aliases={})

    @property
    def _name(self) -> str:
        return self.whole.file or "standard input"

    def _no_text(self, number: int, detail: str = "") -> InputError:
        place = row_name(self.whole.file, number)
        return InputError(f"{place}: the record has no text under {self.text_field!r} (--text_field){detail}")

    def _of_row(self, number: int, cells: Mapping[str, str], names: Mapping[str, str]) -> RawBlock:
        columns = {own: cells.get(name, "") for name, own in names.items() if name != self._field}
        return self.of_text(number, cells.get(self._field, ""), columns)

    def _of_json(self, line: Line) -> RawBlock:
        if not line.text.strip():
            return RawBlock([line], [], self.whole)
        try:
            record = json.loads(line.text, strict=False)
        except (ValueError, RecursionError) as error:
            where = f"{self._name}, line {line.number}"
            raise InputError(f"{where}: the file is JSON Lines, but this is not JSON ({error})") from error
        if not isinstance(record, dict):
            raise self._no_text(line.number)
        return self.of_record(line.number, record)

    def _of_table(self, lines: Iterator[Line]) -> Iterator[RawBlock]:
        try:
            rows = delimited_rows((f"{line.text}\n" for line in lines), self._name, self._columns)
        except HeaderError as error:
            advice = "Name the column of the text with --text_field. --text_format lines reads every file as it is"
            raise InputError(f"{error}. It seems to be a table. {advice}") from error
        for row in rows:
            if row.fault:
                raise InputError(f"{self._name}, line {row.number}: {row.fault}")
            yield self._of_row(row.number, row.readings[0], row.names)

    def _of_treebank(self, lines: Iterator[Line]) -> Iterator[RawBlock]:
        document = self.whole
        for sentence in read_treebank(lines, self._name):
            if sentence.opens_document:
                document = self.whole.part_at(sentence.line, {"id": sentence.document_id})
            yield RawBlock([Line(sentence.line, sentence.text)], [EditedText(sentence.text)], document)

    def _of_vertical(self, lines: Iterator[Line]) -> Iterator[RawBlock]:
        for line, document_line, attributes in read_vertical(lines):
            yield RawBlock([line], [EditedText(line.text)], self.whole.part_at(document_line, attributes))

    def _of_own_line(self, line: Line) -> RawBlock:
        numbered = NUMBERED_LINE.match(line.text)
        document = self.whole.part_at(line.number, {"id": numbered[1]} if numbered else None)
        text = EditedText(line.text).part(numbered.end() if numbered else 0, len(line.text))
        return RawBlock([line], [text], document)

    def _of_prose(self, lines: Iterator[Line], layout: str, head: Sequence[str]) -> Iterator[RawBlock]:
        document = self.whole
        notices = _Notices(head)
        for block in in_blocks(lines, layout):
            text = EditedText("\n".join(line.text for line in block))
            if text.text.startswith("<doc ") and DOCUMENT_TAG.fullmatch(text.text):
                document = self.whole.part_at(block[0].number, attributes_in(text.text))
                notices = _Notices([])
            if notices.include(text.text):
                yield RawBlock(block, [], document)
            else:
                yield RawBlock(block, [unwrapped(text, self.language) if layout == "wrapped" else text], document)


class _Notices:
    """Those that Project Gutenberg puts before a book, and its licence after it."""

    def __init__(self, head: Sequence[str]) -> None:
        self._is_inside = not any(map(_GUTENBERG_START.search, head))

    def include(self, paragraph: str) -> bool:
        """It must be asked about each paragraph in turn."""
        if "*" in paragraph and _GUTENBERG_START.search(paragraph):
            self._is_inside = True
            return True
        if ("*" in paragraph or paragraph.startswith("End")) and _GUTENBERG_END.search(paragraph):
            self._is_inside = False
        return not self._is_inside
