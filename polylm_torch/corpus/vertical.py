"""Vertical files, as Sketch Engine and the Corpus Workbench have them: a token a line, between lines of tags."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polylm_torch.corpus.layouts import ENDS_SENTENCE, STRUCTURE_TAG, Line

_DOCUMENT_TAGS = "doc", "text"
_PARAGRAPH_TAGS = "p", "paragraph", "head", "u"
_SENTENCE_TAGS = "s", "sentence"
_MOST_TOKENS = 1000  # of a paragraph. One that goes on is cut at the next end of a sentence.

_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_DECLARED_COLUMNS = re.compile(r"<!-- #vrt positional-attributes: (.*) -->")
# Only some files mark where there was no space.
_NO_SPACE_BEFORE = re.compile(r"[.,;:!?)\]%…]+|n['’]t|['’](?:s|re|ve|ll|d|m)")


class VerticalParagraph(NamedTuple):
    line: Line  # where it starts, with all its text
    document_line: int
    attributes: dict[str, str]  # of its document


def attributes_in(tag: str) -> dict[str, str]:
    return {name: html.unescape("".join(values)) for name, *values in _ATTRIBUTE.findall(tag)}


def read_vertical(lines: Iterable[Line]) -> Iterator[VerticalParagraph]:
    """Outside any paragraph, a sentence stands alone: its neighbours may be from elsewhere."""
    state = _State()
    for line in lines:
        text = line.text.strip()
        if tag := STRUCTURE_TAG.fullmatch(text):
            yield from state.take_tag(line.number, text, tag["name"] or "")
        elif text:
            yield from state.take_token(line)
    yield from state.end_paragraph()


class _State:
    def __init__(self) -> None:
        self._word_column = 0
        self._open_documents: dict[str, dict[str, str]] = {}  # by tag, since a <text> can lie in a <doc>
        self._document_line = 0
        self._is_in_paragraph = False
        self._is_glued = False
        self._first_line = 0
        self._words: list[str] = []

    def take_tag(self, number: int, tag: str, name: str) -> Iterator[VerticalParagraph]:
        name = name.lower()
        opens = not tag.startswith("</") and not tag.endswith("/>")
        is_lone_sentence = name in _SENTENCE_TAGS and not self._is_in_paragraph
        if name in _DOCUMENT_TAGS or name in _PARAGRAPH_TAGS or is_lone_sentence:
            yield from self.end_paragraph()
            self._is_in_paragraph = opens and name in _PARAGRAPH_TAGS
        if name in _DOCUMENT_TAGS:
            self._open_documents.pop(name, None)
            if not self._open_documents:
                self._document_line = number
            if opens:
                self._open_documents[name] = attributes_in(tag)
        elif name == "g":
            self._is_glued = True
        elif (declared := _DECLARED_COLUMNS.match(tag)) and "word" in declared[1].split():
            self._word_column = declared[1].split().index("word")

    def take_token(self, line: Line) -> Iterator[VerticalParagraph]:
        cells = line.text.split("\t")
        word = cells[self._word_column].strip() if self._word_column < len(cells) else ""
        if not self._words:
            self._first_line = line.number
        has_space = self._words and not self._is_glued and not _NO_SPACE_BEFORE.fullmatch(word)
        self._words.append(f" {word}" if has_space else word)
        self._is_glued = False
        n_words = len(self._words)
        if n_words >= _MOST_TOKENS and (ENDS_SENTENCE.search(word) or n_words >= 2 * _MOST_TOKENS):
            yield from self.end_paragraph()

    def end_paragraph(self) -> Iterator[VerticalParagraph]:
        if self._words:
            attributes = {name: value for of_tag in self._open_documents.values() for name, value in of_tag.items()}
            yield VerticalParagraph(Line(self._first_line, "".join(self._words)), self._document_line, attributes)
        self._words = []
