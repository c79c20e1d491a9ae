"""Clean running text, with the document that it comes from and the passages that it falls into."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import regex

from polylm_torch.corpus.cleaning import stripped, unwrapped, without_markup
from polylm_torch.corpus.edits import EditedText
from polylm_torch.corpus.layouts import Line, in_blocks, layout_of_string
from polylm_torch.corpus.tables import as_typed, cell_named
from polylm_torch.text.characters import blanked
from polylm_torch.text.forms import POS_SUFFIXES
from polylm_torch.text.streams.base import Sentence, TokenStream, flatten
from polylm_torch.text.streams.plain import Pretokenized
from polylm_torch.text.tokeniser import Span, Token

LONGEST_PARAGRAPH = 10_000  # characters. A longer one is cut into several.
# In characters: a passage takes sentences until it has the first of these, unless its whole paragraph is within the
# second. A sentence that is longer than the third gives passages that overlap.
SHORTEST_PASSAGE = 110
WHOLE_PASSAGE = 300
LONGEST_PASSAGE = 600
MARGIN = 150  # characters on each side of a passage, which fill its window up

POS_MARK = re.compile(rf"(?<=[^\W_])_({'|'.join(POS_SUFFIXES)})\b")  # as in `plane_nn`

_SENTENCE_END = regex.compile(r"""[.!?…।؟]["”'’)\]»]*\s+(?=\P{Ll})|[。！？]""")
_LINE = re.compile(r"([^\n\r\v\f\x85\u2028\u2029]*)(?:\r\n|.|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Document:
    """What is known about a text besides its words."""

    file: str = ""
    group: str = ""  # the corpus that it belongs to, where several are compared
    id: str = ""
    line: int = 0  # of its file, where it starts; or its number among those in memory
    columns: Mapping[str, str] = field(default_factory=dict)  # of its row or its tag, under their own names
    signature: str = ""  # tells it from others in a way that neither their order nor the file's format changes
    word: str = ""  # these two are as a table of usages has them
    label: str = ""
    marks_pos: bool = False  # whether it marks parts of speech, so that a word with no mark has none

    @property
    def key(self) -> tuple[str, str, int]:
        """What tells it from other documents."""
        return self.group, self.file, self.line

    def part_at(self, line: int, columns: Mapping[str, str] | None = None, signature: str = "") -> Document:
        """A document within this file."""
        columns = columns or {}
        name = blanked(as_typed(cell_named("id", columns) or ""))
        return Document(self.file, self.group, name, line, columns, signature or name, marks_pos=self.marks_pos)


_NO_DOCUMENT = Document()


@dataclass(frozen=True, eq=False)
class Paragraph:
    edited: EditedText  # its text, which leads back to the user's own
    document: Document = _NO_DOCUMENT
    line: int = 0  # of its file, where it starts
    position: int = 0  # the characters of text before it in its document
    pos_marks: Mapping[int, str] = field(default_factory=dict)  # by the end of the word that had one
    sentence: Sentence | None = None  # of a text that came in words already

    @classmethod
    def of_words(cls, words: Sequence[str], stream: TokenStream) -> Paragraph:
        """From a data set that is tokenised. The model reads those very words."""
        return cls.of_sentence(words, *flatten(stream.analyse(words)))

    @classmethod
    def of_sentence(cls, words: Sequence[str], tokens: list[str], starts: list[int]) -> Paragraph:
        """From words, the model's tokens for them, and where each word starts among those."""
        placed = []
        start = 0
        for word in words:
            placed.append(Token(word, start, start + len(word)))
            start += len(word) + 1
        return cls(EditedText(" ".join(words)), sentence=Sentence(placed, tokens, starts))

    @property
    def text(self) -> str:
        return self.edited.text

    def part(self, start: int, end: int) -> Paragraph:
        """It keeps nothing of the rest, nor the way back to the user's offsets."""
        return Paragraph(EditedText(self.text[start:end]), self.document, self.line, self.position + start)

    def passage_at(self, start: int, end: int) -> Span:
        """The passage that holds a span: a sentence or a few, enough to show a word's sense."""
        cuts = self._passage_cuts
        before, after = self._cuts_around(start, end)
        first = cuts[before]
        last = max(end, first + len(self.text[first : cuts[after]].rstrip()))
        if last - first <= LONGEST_PASSAGE:
            return first, last
        # The words of the middle half share a passage, so each has text on both sides.
        step = LONGEST_PASSAGE // 2
        left = first + (start - first) // step * step - step // 2
        left = max(first, min(left, last - LONGEST_PASSAGE))
        return self._at_spaces((left, max(end, left + LONGEST_PASSAGE)), (start, end))

    def context_at(self, start: int, end: int) -> Span:
        """The passage with some of its neighbours' words. Cut out on its own, it is its own context again."""
        cuts = self._passage_cuts
        before, after = self._cuts_around(start, end)
        first, last = self.passage_at(start, end)
        if any(self.cuts_sentence((first, last))):
            return first, last
        left = max(first - MARGIN, cuts[max(0, before - 1)])
        right = min(last + MARGIN, cuts[min(after + 1, len(cuts) - 1)])
        return self._at_spaces((left, right), (first, last))

    def cuts_sentence(self, passage: Span) -> tuple[bool, bool]:
        """Whether a passage starts, and whether it ends, in the middle of a very long sentence."""
        first, last = passage
        before, after = self._cuts_around(first, last)
        return first > self._passage_cuts[before], bool(self.text[last : self._passage_cuts[after]].strip())

    def _cuts_around(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._passage_cuts, start) - 1, bisect_left(self._passage_cuts, end)

    def _at_spaces(self, span: Span, kept: Span) -> Span:
        """A span without the words that its ends fall in, as long as it still holds `kept`."""
        left, right = span
        if left and left not in self._passage_cuts and " " in self.text[left - 1 : kept[0]]:
            left = self.text.index(" ", left - 1) + 1
        if right not in self._passage_cuts and " " in self.text[kept[1] : right + 1]:
            right = self.text.rindex(" ", kept[1], right + 1)
        return left, max(kept[1], left + len(self.text[left:right].rstrip()))

    @cached_property
    def _passage_cuts(self) -> list[int]:
        size = len(self.text)
        cuts = [0]
        if size > WHOLE_PASSAGE:
            for match in _SENTENCE_END.finditer(self.text):
                if match.end() - cuts[-1] >= SHORTEST_PASSAGE and match.end() < size:
                    cuts.append(match.end())
        if len(cuts) > 1 and size - cuts[-1] < SHORTEST_PASSAGE and size - cuts[-2] <= WHOLE_PASSAGE:
            cuts.pop()  # what is left is too short to stand alone
        return [*cuts, size]


def running_text(text: str, layout: str | None, language: str) -> Iterator[EditedText]:
    """The paragraphs of a string, a record's field or a table's cell. They are not clean yet."""
    if text.isprintable():  # so it has no line break
        yield unwrapped(EditedText(text), language) if layout == "wrapped" else EditedText(text)
        return
    lines = [Line(match.start(), match[1]) for match in _LINE.finditer(text)]  # numbered by their offsets
    layout = layout or layout_of_string([line.text for line in lines])
    whole = EditedText(text)
    for block in in_blocks(lines, layout):
        part = whole.part(block[0].number, block[-1].number + len(block[-1].text))
        yield unwrapped(part, language) if layout == "wrapped" else part


def clean_paragraphs(
    edited: EditedText, document: Document, line: int = 0, position: int = 0, pretokenized: bool = False
) -> Iterator[Paragraph]:
    """One for a paragraph of running text; or none if it is blank, and several if it is very long."""
    if not pretokenized:
        edited = without_markup(edited)
    edited = edited._replace(text=blanked(edited.text).replace("\n", " "))
    for start, end in _parts(edited.text):
        part = stripped(edited.part(start, end))
        pos_marks: dict[int, str] = {}
        if document.marks_pos and not pretokenized:
            part, pos_marks = _without_pos_marks(part)
        if part.text:
            yield Paragraph(part, document, line, position + start, pos_marks)


def paragraphs_of(text: str, stream: TokenStream, document: Document = _NO_DOCUMENT, line: int = 0) -> list[Paragraph]:
    """Of a text that a user gives as a string, or in a table's cell."""
    pretokenized = isinstance(stream, Pretokenized)
    if POS_MARK.search(text):
        document = replace(document, marks_pos=True)
    parts = running_text(text, "lines" if pretokenized else None, stream.language)
    return [paragraph for part in parts for paragraph in clean_paragraphs(part, document, line, 0, pretokenized)]


def _parts(text: str) -> Iterator[Span]:
    """Cuts fall after a sentence if possible, and else at a space."""
    start = 0
    while len(text) - start > LONGEST_PARAGRAPH:
        earliest = start + LONGEST_PARAGRAPH // 2
        latest = start + LONGEST_PARAGRAPH
        ends = [match.end() for match in _SENTENCE_END.finditer(text, earliest, latest)]
        end = ends[-1] if ends else text.rfind(" ", earliest, latest) + 1 or latest
        yield start, end
        start = end
    yield start, len(text)


def _without_pos_marks(edited: EditedText) -> tuple[EditedText, dict[int, str]]:
    marks = list(POS_MARK.finditer(edited.text))
    pos_marks = {}
    n_removed = 0
    for mark in marks:
        pos_marks[mark.start() - n_removed] = POS_SUFFIXES[mark[1]]
        n_removed += len(mark[0])
    return edited.with_replacements((*mark.span(), "") for mark in marks), pos_marks
