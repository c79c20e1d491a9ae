"""From a table's rows to what they say about each word's senses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from polylm_torch.corpus.spreadsheets import unshielded
from polylm_torch.corpus.tables import as_typed, cell_named, row_name
from polylm_torch.errors import InputError
from polylm_torch.model.centres import NO_SENSE, NO_SENSE_NAME
from polylm_torch.occurrences.entries import Entry, entry_for
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import COLUMNS, UsageTable
from polylm_torch.sense_model import SenseModel, numbered
from polylm_torch.teaching.names import clean_name, is_no_sense, name_key, number_in
from polylm_torch.text.characters import blanked

# The output of `usage` has several columns that could be the label, and `_name_of` chooses among them.
LESSON_COLUMNS = COLUMNS._replace(aliases={alias: name for alias, name in COLUMNS.aliases.items() if name != "label"})

_LABEL_COLUMNS = "label", *(alias for alias, name in COLUMNS.aliases.items() if name == "label"), "name"
_LEAST_TO_RENAME = 10  # rows. Fewer were typed one by one.


class Lesson(NamedTuple):
    """An occurrence, with the name of its sense."""

    occurrence: Occurrence
    name: str
    draft: str = ""  # the name that a model gave it, if the row is from `usage`

    @property
    def is_firm(self) -> bool:
        """Whether the user chose its name, and did not just leave it."""
        return name_key(self.name) != name_key(self.draft)

    @property
    def place(self) -> tuple[str, int]:
        return self.occurrence.paragraph.text, self.occurrence.start


def lessons_of(model: SenseModel, rows: Iterable[Occurrence], reader: UsageTable) -> dict[Entry, list[Lesson]]:
    """By word. The `reader` of the rows lists those that are no lesson."""
    lessons = defaultdict(list)
    for occurrence in rows:
        document = occurrence.paragraph.document
        try:
            name = _cleaned(_name_of(document.columns))
            draft = _cleaned(cell_named("draft", document.columns))
        except InputError as error:
            reader.skip(occurrence, str(error))
            continue
        if not name:
            reader.skip(occurrence, "the `label` is missing")
            continue
        # A column of parts of speech does not part a word's senses, but `port_vb` does.
        has_suffix = "_" in document.word and entry_for(blanked(document.word), model).pos
        entry = (occurrence.entry if has_suffix else occurrence.entry.as_inventory_of(model))._replace(lender=None)
        lessons[entry].append(Lesson(occurrence._replace(entry=entry), name, draft))
    return {entry: _with_edited_numbers(of_word) for entry, of_word in lessons.items()}


def _with_edited_numbers(lessons: list[Lesson]) -> list[Lesson]:
    """A row whose `sense` was changed, and whose `name` was not, gets the name that goes with its new number."""
    cells = [as_typed(cell_named("sense", x.occurrence.paragraph.document.columns) or "") for x in lessons]
    files = [lesson.occurrence.paragraph.document.file for lesson in lessons]
    word = lessons[0].occurrence.entry.name
    # In each file, a draft had the number that most of its rows have, unless its name says which.
    written: dict[tuple[str, str], int] = {}
    seen = Counter(
        (file, x.draft, int(cell)) for file, x, cell in zip(files, lessons, cells, strict=True) if _is_number(cell)
    )
    for (file, draft, number), _ in seen.most_common():
        written.setdefault((file, draft), NO_SENSE if is_no_sense(draft) else number_in(draft, word) or number)
    names = {(file, number): draft for (file, draft), number in written.items() if draft}
    edited = []
    for file, lesson, cell in zip(files, lessons, cells, strict=True):
        if _is_number(cell) and not lesson.is_firm and int(cell) != written[file, lesson.draft]:
            unseen = NO_SENSE_NAME if int(cell) == NO_SENSE else numbered(word, int(cell))
            lesson = lesson._replace(name=names.get((file, int(cell)), unseen))
        edited.append(lesson)
    return edited


def _is_number(cell: str) -> bool:
    return cell.isdecimal() and len(cell) <= 4


def renamings(lessons: Sequence[Lesson]) -> dict[str, str]:
    """The new name of each draft sense whose name was replaced throughout, by the key of its old one."""
    names: dict[str, Counter[str]] = defaultdict(Counter)
    spellings: dict[str, str] = {}
    for lesson in lessons:
        if lesson.draft and not is_no_sense(lesson.draft):
            names[name_key(lesson.draft)][name_key(lesson.name)] += 1
            spellings.setdefault(name_key(lesson.name), lesson.name)
    renamed = {}
    for draft, counts in names.items():
        ((commonest, n),) = counts.most_common(1)
        if draft not in counts and n >= _LEAST_TO_RENAME and 2 * n > counts.total():
            renamed[draft] = spellings[commonest]
    return renamed


def joined(
    earlier: Sequence[Lesson], new: Sequence[Lesson], renamed: Mapping[str, str], reader: UsageTable
) -> list[Lesson]:
    """Each occurrence once. A firm name overrules one that was left, and a later one an earlier."""
    by_place = {}
    for lesson in earlier:
        name = renamed.get(name_key(lesson.name), lesson.name)
        by_place[lesson.place] = Lesson(lesson.occurrence, name, draft="" if lesson.is_firm else name)
    for lesson in _without_conflicts(new, renamed, reader):
        known = by_place.get(lesson.place)
        if not known or lesson.is_firm or not known.is_firm:
            by_place[lesson.place] = lesson
    return list(by_place.values())


def _without_conflicts(lessons: Sequence[Lesson], renamed: Mapping[str, str], reader: UsageTable) -> Iterator[Lesson]:
    """To rename a sense is not to vouch for each of its rows, so those count as left."""
    firm: dict[tuple[str, int], Lesson] = {}
    new_names = set(map(name_key, renamed.values()))
    for lesson in lessons:
        lesson = lesson._replace(draft=renamed.get(name_key(lesson.draft), lesson.draft))
        if name_key(lesson.name) not in new_names:  # it may have been moved to a sense under that one's old name
            lesson = lesson._replace(name=renamed.get(name_key(lesson.name), lesson.name))
        first = firm.setdefault(lesson.place, lesson) if lesson.is_firm else lesson
        if name_key(first.name) == name_key(lesson.name):
            yield lesson
        else:
            paragraph = first.occurrence.paragraph
            where = row_name(paragraph.document.file, paragraph.line)
            reader.skip(lesson.occurrence, f"the same occurrence is labelled {first.name!r} at {where}")


def _name_of(columns: Mapping[str, str]) -> str | None:
    is_from_usage = any(cell_named(column, columns) is not None for column in ("draft", "unsure"))
    candidates = ("name", *_LABEL_COLUMNS) if is_from_usage else _LABEL_COLUMNS
    cells = (cell_named(column, columns) for column in candidates)
    return next((cell for cell in cells if cell is not None), None)


def _cleaned(cell: str | None) -> str:
    return clean_name(as_typed(unshielded(cell or "")))
