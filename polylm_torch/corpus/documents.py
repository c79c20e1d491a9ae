"""The one reader of users' raw text. docs/text.md lists what it takes."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from polylm_torch.corpus.counting import pieces
from polylm_torch.corpus.layouts import DOCUMENT_TAG, ENDS_SENTENCE, TIMES, recognise_layout
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.text.characters import blanked
from polylm_torch.text.forms import is_in_wordnet, is_known
from polylm_torch.text.languages import count_words, require_english

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 100_000  # from which a file's layout and language are judged
_LONGEST_BLOCK = 200  # lines. A paragraph that goes on is cut at the next end of a sentence.

_FILE_NAME = re.compile(r"[!-~]{1,500}|.{1,500}\.(?:txt|jsonl|[ct]sv|gz|bz2|xz)")
_ESCAPED_TAG = re.compile(r"&lt;/?[a-z]{2,20}(?: [a-z]{2,20}=[^&]{0,300}?)?/?&gt;")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_WIKITEXT_JOIN = re.compile(r" @([-.,])@ ")
_ITALICS = re.compile(r"(?<!\w)_(?=\S)([^_]{1,300})(?<=\S)_(?!\w)")
_BROKEN_WORD = re.compile(r"(?<!\w)(\w{1,40})([-\u00ad])\s*\n\s*(\w+)")
_SUBTITLE_STYLE = re.compile(r"</?[a-zA-Z][^<>]{0,100}>|\{\\[^{}]{0,100}\}")
_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG")


class Line(NamedTuple):
    number: int
    text: str  # as the user has it; of a JSON record, its text field


class Document(NamedTuple):
    path: Path | None
    layout: str
    blocks: Iterator[list[Line]]  # every line is in one, with the others of its paragraph


class Paragraph(NamedTuple):
    path: Path | None
    line: int  # where it starts
    text: str


@dataclass(frozen=True)
class Reader:
    sources: Sequence[Path | None]  # files and folders. None is standard input.
    layout: str | None = None  # recognised in each file, unless given
    text_field: str = "text"
    pretokenized: bool = False
    language: str | None = None  # for joining a word that a line break divides
    texts: Sequence[str] = ()  # documents in memory, with a paragraph on each line

    @classmethod
    def of(cls, given: Any, **options: Any) -> "Reader":
        """From Python: a path, a list of paths, or a list of texts."""
        items = [given] if isinstance(given, str | PathLike) else list(given)
        for number, item in enumerate(items):
            if not isinstance(item, str | PathLike):
                raise InputError(f"text {number} is {item!r:.40}, and neither a string nor a path")
        # A mistyped name must not pass for a very short corpus.
        if not isinstance(given, str) and not all(map(_is_path, items)):
            if any(isinstance(item, PathLike) for item in items):
                raise InputError("give a list of paths or a list of texts, not one of both")
            return cls([], texts=list(map(str, items)), **options)
        return cls([Path(item).expanduser() for item in items], **options)

    def files(self) -> list[Path | None]:
        """A folder stands for the files in it and below it, other than hidden ones."""
        files: list[Path | None] = []
        for source in self.sources:
            if source and source.is_dir():
                inside = sorted(path for path in source.rglob("*") if path.is_file() and _is_visible(path, source))
                if not inside:
                    raise InputError(f"the folder {source} holds no files")
                files += inside
            elif source and not source.exists():
                raise InputError(f"{source} is not a file or a folder")
            else:
                files.append(source)
        return files

    def documents(self) -> Iterator[Document]:
        """A source that is missing is refused at once, and not when its turn comes."""
        in_memory = Document(None, "jsonl", ([Line(number, text)] for number, text in enumerate(self.texts, 1)))
        return chain(map(self._open, self.files()), [in_memory] if self.texts else [])

    def paragraphs(self, must_be_english: bool = False, other_scripts_too: bool = True) -> Iterator[str]:
        """Clean text, a paragraph at a time. A very long one comes in parts."""
        paragraphs = (paragraph.text for paragraph in self.located_paragraphs())
        name = self.sources[0] if len(self.sources) == 1 else None
        return _if_english(paragraphs, name or "the text", other_scripts_too) if must_be_english else paragraphs

    def located_paragraphs(self) -> Iterator[Paragraph]:
        return chain.from_iterable(map(self._paragraphs, self.documents()))

    def require_rereadable(self, reason: str) -> None:
        if pipe := next((path for path in self.files() if path and not path.is_file()), None):
            raise InputError(f"{pipe} is no regular file, and {reason}; save the text first")

    def _open(self, path: Path | None) -> Document:
        numbered = read_lines(path, keep_blank=True, verbatim=True)
        lines = (Line(number, text.removeprefix("\ufeff")) for number, text in numbered)
        layout = self.layout or ("lines" if self.pretokenized else None)
        if layout is None:
            head = _first(lines)
            layout, lines = recognise_layout(path, [line.text for line in head]), (line for line in chain(head, lines))
        if layout == "jsonl":
            return Document(path, layout, ([self._record(line, path)] for line in lines))
        return Document(path, layout, ([line] for line in lines) if layout == "lines" else _blocks(lines, layout))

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

    def _paragraphs(self, document: Document) -> Iterator[Paragraph]:
        blocks = (Line(block[0].number, "\n".join(line.text for line in block)) for block in document.blocks)
        for number, text in self._running_text(blocks, document.layout):
            text = blanked(text if self.pretokenized else _without_markup(text)).replace("\n", " ").strip()
            yield from (Paragraph(document.path, number, piece) for piece in pieces(text))

    def _running_text(self, blocks: Iterable[Line], layout: str) -> Iterable[Line]:
        if layout == "jsonl":
            return (Line(number, paragraph) for number, text in blocks for paragraph in text.splitlines())
        if layout == "wrapped":
            return (Line(number, self._unwrapped(text)) for number, text in _inside_book(blocks))
        if layout == "conllu":
            return (Line(number, _conllu_sentence(text)) for number, text in blocks)
        return _spoken(blocks) if layout == "subtitles" else blocks

    def _unwrapped(self, text: str) -> str:
        return " ".join(_ITALICS.sub(r"\1", _BROKEN_WORD.sub(self._joined, text)).split())

    def _joined(self, match: re.Match[str]) -> str:
        before, hyphen, after = match.groups()
        whole, hyphenated = before + after, f"{before}-{after}"
        is_whole = is_known(whole, self.language or "en") and not is_in_wordnet(hyphenated.lower())
        return whole if is_whole or hyphen != "-" else hyphenated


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


def _if_english(paragraphs: Iterator[str], name: object, other_scripts_too: bool) -> Iterator[str]:
    head = [line.text for line in _first(Line(0, text) for text in paragraphs)]
    require_english(count_words(" ".join(head)), name, other_scripts_too)
    yield from chain(head, paragraphs)


def _blocks(lines: Iterable[Line], layout: str) -> Iterator[list[Line]]:
    """A blank line is a block of its own. In wrapped text, an indented line after a sentence also starts one."""
    block: list[Line] = []
    for line in lines:
        last = block[-1].text if block else ""
        is_indented = line.text[:1].isspace() and not last[:1].isspace()
        is_new = layout == "wrapped" and (is_indented or len(block) >= _LONGEST_BLOCK) and ENDS_SENTENCE.search(last)
        if block and (is_new or not line.text.strip() or not last.strip() or len(block) >= 10 * _LONGEST_BLOCK):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _inside_book(blocks: Iterable[Line]) -> Iterator[Line]:
    """Without the notices that Project Gutenberg puts before a book, and its licence after it."""
    blocks = iter(blocks)
    head = list(islice(blocks, 100))
    is_inside = not any((mark := _GUTENBERG.search(block.text)) and mark[1] == "START" for block in head)
    for block in chain(head, blocks):
        if mark := _GUTENBERG.search(block.text):
            is_inside = mark[1] == "START"
        elif is_inside:
            yield block


def _conllu_sentence(block: str) -> str:
    if written := re.search(r"^# *text *= *(.*)", block, re.MULTILINE):
        return written[1]
    rows = (line.split("\t") for line in block.split("\n"))
    return " ".join(row[1] for row in rows if len(row) == 10 and row[0].isdecimal())


def _spoken(blocks: Iterable[Line]) -> Iterator[Line]:
    """What follows the times in each subtitle. A sentence can run over several."""
    sentence: list[str] = []
    first = 0
    for number, text in blocks:
        first = first if sentence else number
        spoken = islice(dropwhile(_is_no_time, text.split("\n")), 1, None)
        sentence += (_SUBTITLE_STYLE.sub("", line) for line in spoken)
        if sentence and (ENDS_SENTENCE.search(sentence[-1]) or len(sentence) >= _LONGEST_BLOCK):
            yield Line(first, " ".join(sentence))
            sentence = []
    yield Line(first, " ".join(sentence))


def _is_no_time(line: str) -> bool:
    return not TIMES.match(line)


def _without_markup(text: str) -> str:
    """That of WikiExtractor, of WikiText and of terminals."""
    if DOCUMENT_TAG.fullmatch(text):
        return ""
    text = _WIKITEXT_JOIN.sub(r"\1", _TERMINAL_COLOUR.sub("", text).strip())
    if text.startswith("= ") and text.endswith(" ="):  # a heading
        text = text.strip("= ")
    return _ENTITY.sub(lambda match: html.unescape(match[0]), _ESCAPED_TAG.sub(" ", text)) if "&" in text else text
