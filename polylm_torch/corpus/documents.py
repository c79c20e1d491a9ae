"""The one reader of users' raw text. docs/text.md lists what it takes."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, starmap
from os import PathLike
from pathlib import Path
from typing import NamedTuple, cast

from polylm_torch.corpus.blocks import BlockReader, RawBlock
from polylm_torch.corpus.layouts import LAYOUTS, Line
from polylm_torch.corpus.paragraphs import POS_MARK, Document, Paragraph, clean_paragraphs
from polylm_torch.corpus.recognition import recognise_layout
from polylm_torch.corpus.records import DataFrame, Record, is_parquet, parquet_records, records_of
from polylm_torch.errors import InputError, require_choice
from polylm_torch.files import read_lines
from polylm_torch.text.languages import SAMPLE_CHARACTERS, language_code, require_english_text
from polylm_torch.text.streams.base import TokenStream

_HEAD_LINES = 1000  # from which a file's layout is judged
_HEAD_CHARACTERS = 100_000
_HEAD_RECORDS = 64
_MOST_WORDS_OF_PATH = 4  # a missing one with more is probably a text

_FILE_NAME = re.compile(r"[!-~]{1,500}|.{1,500}\.(?:txt|jsonl|[ct]sv|parquet|gz|bz2|xz)")

Source = PathLike[str] | str
# A file or folder, or a list of them; a list of the texts themselves; or a table, as a data frame or a list of dicts.
Texts = Source | Iterable[Source] | DataFrame | Iterable[Record]


class Block(NamedTuple):
    """Lines that belong together. Its paragraphs' offsets lead back to those lines, joined by line feeds."""

    lines: list[Line]
    paragraphs: list[Paragraph]
    document: Document


class OpenFile(NamedTuple):
    path: Path | None
    layout: str
    blocks: Iterator[Block]  # every line is in one


@dataclass(frozen=True)
class Reader:
    sources: Sequence[Path | None]  # files and folders. None is standard input.
    layout: str | None = None  # recognised in each file, unless given
    text_field: str = "text"
    pretokenized: bool = False
    language: str | None = None  # for joining a word that a line break divides
    texts: Sequence[str] = ()  # documents in memory
    records: Sequence[Record] = ()  # the same, as the rows of a table
    group: str = ""  # that its documents belong to

    def __post_init__(self) -> None:
        require_choice("text_format", self.layout, (*LAYOUTS, None))
        if not isinstance(self.text_field, str):
            raise InputError(f"text_field is the name of a field, not {self.text_field!r:.40}")
        if self.language is not None:
            language_code(self.language)

    def reading(self, given: Texts, group: str = "") -> Reader:
        """A reader with these options, of other texts."""
        if hasattr(given, "columns"):
            return replace(self, records=records_of(cast(DataFrame, given)), group=group)
        if not isinstance(given, str | PathLike | Iterable) or isinstance(given, Mapping):
            kinds = "a path, a list of paths, a list of strings or a data frame"
            raise InputError(f"a text is {kinds}, not {type(given).__name__}")
        listed = [given] if isinstance(given, str | PathLike) else list(given)
        if listed and all(isinstance(item, Mapping) for item in listed):
            return replace(self, records=cast(list[Record], listed), group=group)
        items = cast(list[Source], listed)
        for number, item in enumerate(items):
            if not isinstance(item, str | PathLike):
                raise InputError(f"text {number} is {item!r:.40}, and neither a string nor a path")
        if isinstance(given, str) and len(given.split()) > _MOST_WORDS_OF_PATH and not os.path.exists(given):
            raise InputError(f"there is no file {given[:40]!r}... A single string is a path; put a text in a list")
        # A mistyped name must not pass for a very short corpus.
        if isinstance(given, str) or all(map(_is_path, items)):
            return replace(self, sources=[Path(item).expanduser() for item in items], group=group)
        if any(isinstance(item, PathLike) for item in items):
            raise InputError("give a list of paths or a list of texts, not one of both")
        return replace(self, texts=list(map(str, items)), group=group)

    @property
    def is_in_memory(self) -> bool:
        return bool(self.texts or self.records)

    def files(self) -> list[Path | None]:
        """A folder stands for the files in it and below it, other than hidden ones."""
        files: list[Path | None] = []
        for source in self.sources:
            if source and os.path.isdir(source):  # unlike Path's, which raise for a name that is too long
                inside = sorted(path for path in source.rglob("*") if path.is_file() and _is_visible(path, source))
                if not inside:
                    raise InputError(f"the folder {source} holds no files")
                files += inside
            elif source and not os.path.exists(source):
                raise InputError(f"{source} is not a file or a folder")
            else:
                files.append(source)
        return files

    def open_files(self) -> Iterator[OpenFile]:
        """A source that is missing is refused at once, and not when its turn comes."""
        in_memory = [self._open_texts()] if self.texts else []
        in_memory += [self._open_records(None, iter(self.records))] if self.records else []
        return chain(map(self._open, self.files()), in_memory)

    def paragraphs(self) -> Iterator[Paragraph]:
        return _paragraphs_in(self.open_files())

    @property
    def is_typed(self) -> bool:
        """Whether the text comes from a keyboard, so that each line wants its answer before the next comes."""
        return list(self.sources) == [None] and os.isatty(0)

    def open_files_for(self, stream: TokenStream, other_scripts_too: bool = True) -> Iterator[OpenFile]:
        """In a stream's language. An English one gets no text that plainly is not, unless the user has insisted."""
        files = replace(self, language=stream.language).open_files()
        if stream.language != "en" or self.language or self.is_typed:
            return files
        return _if_english(files, other_scripts_too)

    def paragraphs_for(self, stream: TokenStream, other_scripts_too: bool = True) -> Iterator[Paragraph]:
        return _paragraphs_in(self.open_files_for(stream, other_scripts_too))

    def require_rereadable(self, reason: str) -> None:
        if pipe := next((path for path in self.files() if path and not path.is_file()), None):
            raise InputError(f"{pipe} is no regular file, and {reason}; save the text first")

    def _open(self, path: Path | None) -> OpenFile:
        if path and is_parquet(path):
            return self._open_records(path, parquet_records(path))
        numbered = read_lines(path, keep_blank=True, verbatim=True)
        lines: Iterator[Line] = (Line(number, text.removeprefix("\ufeff")) for number, text in numbered)
        head = [] if self.is_typed else _first(lines)
        texts = [line.text for line in head]
        layout = self.layout or ("lines" if self.pretokenized else recognise_layout(path, texts, self.text_field))
        blocks = self._block_reader(path, texts).of_lines(chain(head, lines), layout, texts)
        return OpenFile(path, layout, self._cleaned(blocks))

    def _open_texts(self) -> OpenFile:
        reader = self._block_reader(None, self.texts[:_HEAD_LINES])
        return OpenFile(None, "table", self._cleaned(starmap(reader.of_text, enumerate(self.texts, 1))))

    def _open_records(self, path: Path | None, records: Iterator[Record]) -> OpenFile:
        head = list(islice(records, _HEAD_RECORDS))
        reader = self._block_reader(path, [str(cell) for record in head for cell in record.values()])
        blocks = starmap(reader.of_record, enumerate(chain(head, records), 1))
        return OpenFile(path, "table", self._cleaned(blocks))

    def _block_reader(self, path: Path | None, head: Sequence[str]) -> BlockReader:
        stem = path.name.partition(".")[0] if path else ""
        whole = Document(str(path or ""), self.group, signature=stem, marks_pos=any(map(POS_MARK.search, head)))
        layout_of_cells = self.layout if self.layout in ("lines", "wrapped") else None
        if self.pretokenized:
            layout_of_cells = "lines"
        return BlockReader(whole, self.text_field, self.language or "en", layout_of_cells)

    def _cleaned(self, blocks: Iterable[RawBlock]) -> Iterator[Block]:
        for _, of_document in groupby(blocks, key=lambda block: block.document.line):
            position = 0
            for lines, parts, document in of_document:
                paragraphs: list[Paragraph] = []
                for part in parts:
                    paragraphs += clean_paragraphs(part, document, lines[0].number, position, self.pretokenized)
                    if paragraphs:
                        position = paragraphs[-1].position + len(paragraphs[-1].text)
                yield Block(lines, paragraphs, document)


def _is_path(item: str | PathLike[str]) -> bool:
    return isinstance(item, PathLike) or bool(_FILE_NAME.fullmatch(item)) or os.path.exists(item)


def _is_visible(path: Path, folder: Path) -> bool:
    return not any(part.startswith((".", "__MACOSX", "Thumbs.db")) for part in path.relative_to(folder).parts)


def _first(lines: Iterator[Line]) -> list[Line]:
    head: list[Line] = []
    size = 0
    while len(head) < _HEAD_LINES and size < _HEAD_CHARACTERS and (line := next(lines, None)):
        head.append(line)
        size += len(line.text)
    return head


def _paragraphs_in(files: Iterable[OpenFile]) -> Iterator[Paragraph]:
    return (paragraph for file in files for block in file.blocks for paragraph in block.paragraphs)


def _if_english(files: Iterator[OpenFile], other_scripts_too: bool) -> Iterator[OpenFile]:
    """The files, once their first paragraphs have been judged. Short ones are judged together."""
    opened = []
    texts: list[str] = []
    size = 0
    while size < SAMPLE_CHARACTERS and (file := next(files, None)):
        head = []
        while size < SAMPLE_CHARACTERS and (block := next(file.blocks, None)):
            head.append(block)
            texts += (paragraph.text for paragraph in block.paragraphs)
            size += sum(len(line.text) for line in block.lines)
        opened.append(file._replace(blocks=chain(head, file.blocks)))
    name = opened[0].path if len(opened) == 1 else None
    require_english_text(texts, name or "the text", other_scripts_too)
    yield from chain(opened, files)
