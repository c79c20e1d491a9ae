"""A table of usages: on each row, a word in a sentence. docs/text.md has the format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.corpus.paragraphs import Document, Paragraph, paragraphs_of
from polylm_torch.corpus.spreadsheets import unshielded
from polylm_torch.corpus.tables import Cells, Columns, Row, as_typed, read_rows, row_name
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.occurrences.entries import Entry, entry_for
from polylm_torch.occurrences.lemmas import is_form_of
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.locating import in_paragraphs
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.text.characters import blanked, canonical
from polylm_torch.text.forms import POS_NAMES
from polylm_torch.text.languages import require_english_text
from polylm_torch.text.tokeniser import Span
from polylm_torch.text.words import UNIT, is_inside_word

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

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
_PLACE_A_USAGE = "word", "sentence", "id", "start", "end", "span"
_LONGEST_ENDING = 4


def tables_in(source: Path) -> list[Path]:
    """A file, or the `uses` files of a DWUG folder."""
    return sorted(source.rglob("uses.[ct]sv*")) if source.is_dir() else [source]


def is_table(source: Path) -> bool:
    """As against raw text, or a table of documents."""
    if source.is_dir():
        return bool(tables_in(source))
    if not source.is_file():
        return False
    try:
        first = next(read_rows(source, COLUMNS), None)
    except HeaderError:
        return False
    return first is None or has_usages(first.names)


def has_usages(columns: Iterable[object]) -> bool:
    return set(COLUMNS.required) <= set(COLUMNS.named(list(map(str, columns))))


def require_english_rows(model: SenseModel, rows: Iterable[Occurrence], name: object) -> None:
    if model.stream.language == "en":
        require_english_text((row.paragraph.text for row in rows), name)


class UsageTable:
    """Reads each row as an occurrence. One that cannot be read is left out, and listed."""

    def __init__(self, model: SenseModel, columns: Columns = COLUMNS) -> None:
        self._columns = columns
        self._model = model
        self._entry_for = cache(lambda word: entry_for(blanked(word), model))
        self._lexicon_of = cache(lambda lemma: Lexicon([Entry(lemma)], model))
        self.skipped: list[str] = []
        self.doubtful: list[str] = []  # rows that are read, though their word may not be there

    def read(self, source: Path) -> Iterator[Occurrence]:
        for path in tables_in(source):
            yield from self.usable(read_rows(path, self._columns), str(path))

    def usable(self, rows: Iterable[Row], file: str = "") -> Iterator[Occurrence]:
        """Of a row's readings, the offsets tell which is right."""
        for row in rows:
            readings = []
            errors = [row.fault] if row.fault else []
            for cells in _with_unshielded(row.readings):
                try:
                    readings.append(self._occurrence(cells, _document(file, row, cells)))
                except InputError as error:
                    errors.append(str(error))
            if not readings:
                self.skipped.append(f"{row_name(file, row.number)}: {errors[0]}")
                continue
            best, doubt = min(readings, key=lambda reading: bool(reading[1]))
            if doubt:
                self.doubtful.append(f"{row_name(file, row.number)}: {doubt}")
            yield best

    def skip(self, occurrence: Occurrence, cause: str) -> None:
        self.skipped.append(f"{row_name(occurrence.paragraph.document.file, occurrence.paragraph.line)}: {cause}")

    def nothing_read(self, source: object) -> InputError:
        return InputError(f"no row can be read. {self.skipped[0]}" if self.skipped else f"{source} holds no sentences")

    def _occurrence(self, cells: Cells, document: Document) -> tuple[Occurrence, str]:
        """With what is doubtful about it."""
        for column in COLUMNS.required:
            if column not in cells:
                raise InputError(f"the `{column}` is missing")
        entry = self._entry_for(cells["word"])
        pos = POS_NAMES.get(cells.get("pos", "").strip().lower())  # a tag set of the table's own is passed over
        entry = entry._replace(pos=entry.pos or pos)
        paragraphs = paragraphs_of(cells["sentence"], self._model.stream, document, document.line)
        if span := _given_span(cells):
            return self._at_offsets(entry, cells["sentence"], paragraphs, span)
        return self._by_name(entry, paragraphs)

    def _by_name(self, entry: Entry, paragraphs: list[Paragraph]) -> tuple[Occurrence, str]:
        """The row says which part of speech its word is, so the tagger is not asked."""
        lexicons = map(self._lexicon_of, dict.fromkeys([entry.name, entry.lemma]))
        found = {(x.paragraph, x.start): x for lexicon in lexicons for x in lexicon.find_all(paragraphs)}
        places = [occurrence[:3] for occurrence in found.values()]
        doubt = ""
        if not places:
            units = ((paragraph, unit) for paragraph in paragraphs for unit in UNIT.finditer(paragraph.text))
            forms = [(x, unit) for x, unit in units if is_form_of(unit[0], entry.lemma, self._model.stream.language)]
            if not forms:
                raise InputError(f"no form of {entry.lemma!r} is in the sentence")
            places = [(paragraph, unit.start(), unit.end()) for paragraph, unit in forms]
            doubt = f"{forms[0][1][0]!r} seems to be another word than {entry.lemma!r} there"
        if len(places) > 1:
            advice = "choose with `start` and `end` columns"
            raise InputError(f"{entry.lemma!r} is in the sentence more than once; {advice}")
        return Occurrence(*places[0], entry), doubt

    def _at_offsets(self, entry: Entry, text: str, paragraphs: list[Paragraph], span: Span) -> tuple[Occurrence, str]:
        start, end = span
        # Some of RUSSE's files count the last character in, and some offsets take in the next space or sign.
        for stop in end, end + 1, end - 1:
            is_whole = start < stop <= len(text) and not (is_inside_word(text, start) or is_inside_word(text, stop))
            place = in_paragraphs(paragraphs, (start, stop)) if is_whole else None
            if place and self._may_be(occurrence := Occurrence(*place, entry)):
                return occurrence, ""
        if not start < end <= len(text):
            raise InputError(f"the span {span} is not within the sentence's {len(text)} characters")
        while is_inside_word(text, start) and start:
            start -= 1
        while is_inside_word(text, end):
            end += 1
        place = in_paragraphs(paragraphs, (start, end))
        if not place or not text[start:end].strip():
            raise InputError(f"the span {span} holds no word")
        doubt = f"the offsets are on {text[start:end][:40]!r}, which is no known form of {entry.lemma!r}"
        return Occurrence(*place, entry), doubt

    def _may_be(self, occurrence: Occurrence) -> bool:
        paragraph, start, end, entry = occurrence
        form = occurrence.form
        language = self._model.stream.language
        if form == entry.name or is_form_of(form, entry.lemma, language):
            return True
        if any(x.end == end for x in self._lexicon_of(entry.lemma).starting_at(paragraph, start)):  # a phrase
            return True
        # Outside English the lemmatiser misses many endings.
        has_ending = form.lower().startswith(entry.lemma.lower()) and len(form) <= len(entry.lemma) + _LONGEST_ENDING
        return language != "en" and has_ending and form.isalpha()


def _with_unshielded(readings: Iterable[Cells]) -> Iterator[Cells]:
    """In a table that `usage` wrote, the offsets do not count a `'` that keeps a cell from being a formula."""
    for cells in readings:
        plain = {column: unshielded(cell) if column in COLUMNS.required else cell for column, cell in cells.items()}
        if plain != cells:
            yield plain
        yield cells


def _document(file: str, row: Row, cells: Cells) -> Document:
    columns = {own: cells.get(name, "") for name, own in row.names.items() if name not in _PLACE_A_USAGE}
    label = canonical(as_typed(cells.get("label", "")))
    name = blanked(as_typed(cells.get("id", "")))
    return Document(file, id=name, line=row.number, columns=columns, word=cells.get("word", "").strip(), label=label)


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
