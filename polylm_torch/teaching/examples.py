"""The table of what a model was taught. It is kept with the model, for people to read and for teaching again."""

import io
from collections.abc import Container, Iterable, Mapping

from polylm_torch.corpus.spreadsheets import row_writer, unshielded
from polylm_torch.corpus.tables import Cells, Row, delimited_rows
from polylm_torch.errors import InputError
from polylm_torch.occurrences.vectors import text_read
from polylm_torch.sense_model import SenseModel
from polylm_torch.teaching.lessons import LESSON_COLUMNS, Lesson
from polylm_torch.teaching.names import name_key

TABLE_NAME = "the model's examples.csv"

_COLUMNS = "word", "name", "draft", "sentence", "start", "end"


def stored_rows(model: SenseModel, words: Container[str]) -> list[Row]:
    return [row for row in _rows(model) if _cells(row)["word"] in words]


def with_lessons(model: SenseModel, lessons: Mapping[str, Iterable[Lesson]]) -> bytes:
    """The model's table, with these in place of all that it has about their words."""
    rows = [cells for cells in map(_cells, _rows(model)) if cells["word"] not in lessons]
    for word, of_word in lessons.items():
        rows += (_cells_of_lesson(model, word, lesson) for lesson in of_word)
    return _table(rows)


def without_words(model: SenseModel, words: Iterable[str]) -> bytes:
    return with_lessons(model, dict.fromkeys(words, ()))


def with_names(model: SenseModel, renamed: Mapping[tuple[str, str], str]) -> bytes:
    """`renamed` is by word, and the key of the old name."""
    rows = []
    for cells in map(_cells, _rows(model)):
        names = {x: renamed.get((cells["word"], name_key(cells[x])), cells[x]) for x in ("name", "draft")}
        rows.append({**cells, **names})
    return _table(rows)


def _rows(model: SenseModel) -> list[Row]:
    if not model.examples:
        return []
    try:
        lines = io.StringIO(model.examples.decode("utf-8-sig"), newline="")
    except UnicodeDecodeError as error:
        raise InputError(f"{TABLE_NAME} is not in UTF-8; save it so, or delete it") from error
    rows = list(delimited_rows(lines, TABLE_NAME, LESSON_COLUMNS))
    if faulty := next((row for row in rows if row.fault), None):
        raise InputError(f"{TABLE_NAME}, line {faulty.number}: {faulty.fault}")
    return rows


def _cells(row: Row) -> Cells:
    return {column: unshielded(row.readings[0].get(column, "")) for column in _COLUMNS}


def _cells_of_lesson(model: SenseModel, word: str, lesson: Lesson) -> Cells:
    occurrence = lesson.occurrence
    first, last = text_read(model, occurrence)
    draft = "" if lesson.is_firm else lesson.name
    place = occurrence.paragraph.text[first:last], occurrence.start - first, occurrence.end - first
    return dict(zip(_COLUMNS, map(str, (word, lesson.name, draft, *place)), strict=True))


def _table(rows: Iterable[Cells]) -> bytes:
    file = io.BytesIO()
    write_row = row_writer(file)
    for cells in rows:
        write_row(cells)
    return file.getvalue()
