"""The one reader of users' raw text. docs/text.md lists what it takes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from polylm_torch.corpus.cleaning import spoken, unwrapped
from polylm_torch.corpus.edits import EditedText
from polylm_torch.corpus.layouts import LAYOUTS, Line, in_blocks, recognise_layout
from polylm_torch.corpus.paragraphs import POS_MARK, Document, Paragraph, clean_paragraphs, running_text
from polylm_torch.corpus.treebanks import read_treebank
from polylm_torch.errors import InputError, require_choice
from polylm_torch.files import read_lines
from polylm_torch.text.languages import SAMPLE_CHARACTERS, language_code, require_english_text
from polylm_torch.text.streams.base import TokenStream

_HEAD_LINES = 1000  # from which a file's layout is judged
_HEAD_CHARACTERS = 100_000
_MOST_WORDS_OF_PATH = 4  # a missing one with more is probably a text

_FILE_NAME = re.compile(r"[!-~]{1,500}|.{1,500}\.(?:txt|jsonl|[ct]sv|gz|bz2|xz)")
_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG")

Source = PathLike[str] | str
Texts = Source | Iterable[Source]  # a file or folder, a list of them, or a list of the texts themselves


class Block(NamedTuple):
    """Lines that belong together. Its paragraphs' offsets lead back to those lines, joined by line feeds."""

    lines: list[Line]
    paragraphs: list[Paragraph]


class OpenFile(NamedTuple):
    path: Path | None
    layout: str
    blocks: Iterator[Block]  # every line is in one


_RawBlock = tuple[list[Line], Iterable[EditedText]]  # lines, and their paragraphs before cleaning


@dataclass
class _Position:
    characters: int = 0  # of clean text so far, in all the files of one reading


@dataclass(frozen=True)
class Reader:
    sources: Sequence[Path | None]  # files and folders. None is standard input.
    layout: str | None = None  # recognised in each file, unless given
    text_field: str = "text"
    pretokenized: bool = False
    language: str | None = None  # for joining a word that a line break divides
    texts: Sequence[str] = ()  # documents in memory
    group: str = ""  # that its documents belong to

    def __post_init__(self) -> None:
        require_choice("text_format", self.layout, (*LAYOUTS, None))
        if not isinstance(self.text_field, str):
            raise InputError(f"text_field is the name of a field, not {self.text_field!r:.40}")
        if self.language is not None:
            language_code(self.language)

    def reading(self, given: Texts, group: str = "") -> "Reader":
        """A reader with these options, of a path, a list of paths, or a list of texts."""
        if not isinstance(given, str | PathLike | Iterable) or isinstance(given, Mapping) or hasattr(given, "columns"):
            raise InputError(f"a text is a path, a list of paths or a list of strings, not {type(given).__name__}")
        items = [given] if isinstance(given, str | PathLike) else list(given)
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
        position = _Position()
        in_memory = [self._open_texts(position)] if self.texts else []
        return chain((self._open(path, position) for path in self.files()), in_memory)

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

    def _open(self, path: Path | None, position: _Position) -> OpenFile:
        numbered = read_lines(path, keep_blank=True, verbatim=True)
        lines: Iterator[Line] = (Line(number, text.removeprefix("\ufeff")) for number, text in numbered)
        head = [] if self.is_typed else _first(lines)
        texts = [line.text for line in head]
        layout = self.layout or ("lines" if self.pretokenized else recognise_layout(path, texts))
        document = Document(str(path or ""), self.group, marks_pos=any(map(POS_MARK.search, texts)))
        blocks = self._running_text(chain(head, lines), layout, path)
        return OpenFile(path, layout, self._cleaned(blocks, document, position))

    def _open_texts(self, position: _Position) -> OpenFile:
        layout = self.layout if self.layout in ("lines", "wrapped") else None
        lines = (Line(number, text) for number, text in enumerate(self.texts, 1))
        blocks = (([line], running_text(line.text, layout, self.language or "en")) for line in lines)
        document = Document(group=self.group, marks_pos=any(map(POS_MARK.search, self.texts[:_HEAD_LINES])))
        return OpenFile(None, "jsonl", self._cleaned(blocks, document, position))

    def _running_text(self, lines: Iterator[Line], layout: str, path: Path | None) -> Iterator[_RawBlock]:
        language = self.language or "en"
        if layout == "jsonl":
            for record in (self._record(line, path) for line in lines):
                yield [record], running_text(record.text, "lines" if self.pretokenized else None, language)
        elif layout == "conllu":
            for sentence in read_treebank(lines, path or "standard input"):
                yield [Line(sentence.line, sentence.text)], [EditedText(sentence.text)]
        elif layout == "wrapped":
            for block, is_text in _with_notices_told_apart(in_blocks(lines, layout)):
                yield block, [unwrapped(_joined(block), language)] if is_text else []
        else:
            for block in in_blocks(lines, layout):
                yield block, [spoken(_joined(block)) if layout == "subtitles" else _joined(block)]

    def _cleaned(self, blocks: Iterable[_RawBlock], document: Document, position: _Position) -> Iterator[Block]:
        for lines, parts in blocks:
            paragraphs: list[Paragraph] = []
            for part in parts:
                paragraphs += clean_paragraphs(part, document, lines[0].number, position.characters, self.pretokenized)
                if paragraphs:
                    position.characters = paragraphs[-1].position + len(paragraphs[-1].text)
            yield Block(lines, paragraphs)

    def _record(self, line: Line, path: Path | None) -> Line:
        if not line.text.strip():
            return line
        where = f"{path or 'standard input'}, line {line.number}"
        try:
            record = json.loads(line.text, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where}: the file is JSON Lines, but this is not JSON ({error})") from error
        if not isinstance(record, dict) or not isinstance(record.get(self.text_field, 0), str | None):
            fields = f"; it has {', '.join(islice(record, 10))}" if isinstance(record, dict) else ""
            raise InputError(f"{where}: the record has no text under {self.text_field!r} (--text_field){fields}")
        return Line(line.number, record[self.text_field] or "")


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


def _joined(block: list[Line]) -> EditedText:
    return EditedText("\n".join(line.text for line in block))


def _with_notices_told_apart(blocks: Iterator[list[Line]]) -> Iterator[tuple[list[Line], bool]]:
    """Each block, with False for the notices that Project Gutenberg puts before a book and its licence after it."""

    def mark_in(block: list[Line]) -> str | None:
        match = _GUTENBERG.search(_joined(block).text)
        return match[1] if match else None

    head = list(islice(blocks, 100))
    is_inside = "START" not in map(mark_in, head)
    for block in chain(head, blocks):
        mark = mark_in(block)
        if mark:
            is_inside = mark == "START"
        yield block, is_inside and not mark
