"""What each word is to be taught: a table's lessons, those that it had before, and a sample of a text."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.records import Record
from polylm_torch.corpus.tables import row_of
from polylm_torch.errors import InputError
from polylm_torch.induction.examples import PER_WORD, sample_passages
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import UsageTable, require_english_rows
from polylm_torch.sense_model import SenseModel
from polylm_torch.teaching import examples
from polylm_torch.teaching.from_lessons import Course
from polylm_torch.teaching.lessons import LESSON_COLUMNS, Lesson, joined, lessons_of, renamings
from polylm_torch.teaching.names import name_key

log = logging.getLogger(__name__)


def read_lessons(
    model: SenseModel, paths: Sequence[Path], records: Sequence[Record], reader: UsageTable, is_checked: bool
) -> dict[Entry, list[Lesson]]:
    """`is_checked` is whether the rows must be in the model's language."""

    def occurrences() -> Iterator[Occurrence]:
        for path in paths:
            yield from reader.read(path)
        yield from reader.usable(row_of(record, number, LESSON_COLUMNS) for number, record in enumerate(records))

    lessons = lessons_of(model, occurrences(), reader)
    source = paths[0] if paths else "the table"
    if not lessons:
        raise reader.nothing_read(source)
    if is_checked:
        require_english_rows(model, (x.occurrence for of_word in lessons.values() for x in of_word), source)
    return lessons


def courses_for(
    model: SenseModel, lessons: Mapping[Entry, list[Lesson]], corpus: Reader, reader: UsageTable, seed: int
) -> dict[Entry, Course]:
    stored = examples.stored_rows(model, {entry.name for entry in lessons})
    earlier = lessons_of(model, reader.usable(stored, examples.TABLE_NAME), reader)
    unlabelled = _sample_of_text(model, list(lessons), corpus, seed)
    courses = {}
    for entry, new in lessons.items():
        before = earlier.get(entry, [])
        renamed = renamings(new)
        if not before and not renamed and all(lesson.draft and lesson.is_firm for lesson in new):
            log.warning("no row of %r is left as it was, so none of its draft's senses is kept", entry.name)
        inherited = _named_without_examples(model, entry.name, before, new)
        courses[entry] = Course(joined(before, new, renamed, reader), unlabelled[entry], inherited, renamed)
    return courses


def _sample_of_text(
    model: SenseModel, entries: list[Entry], corpus: Reader, seed: int
) -> dict[Entry, list[Occurrence]]:
    sample: dict[Entry, list[Occurrence]] = defaultdict(list)
    if not (corpus.sources or corpus.is_in_memory):
        return sample
    found = Lexicon(entries, model).find_all(corpus.paragraphs_for(model.stream))
    for passage in sample_passages(found, dict.fromkeys(entries, PER_WORD), seed, in_context=model.reads_visible):
        for occurrence in passage:
            sample[occurrence.entry].append(occurrence)
    if absent := [entry.name for entry in entries if entry not in sample]:
        log.warning("the text has no form of: %s", ", ".join(absent))
    return sample


def _named_without_examples(
    model: SenseModel, word: str, earlier: Sequence[Lesson], new: Sequence[Lesson]
) -> dict[str, int]:
    """By their names, the numbers of the coarse senses that would be lost, since no row stands for them."""
    with_rows = {name_key(lesson.name) for lesson in earlier} | {name_key(lesson.draft) for lesson in new}
    names = enumerate(model.vocabulary.names.get(word, ()), 1)
    without = {name: number for number, name in names if name and name_key(name) not in with_rows}
    if word in model.centres:
        return without
    with_rows = {name_key(lesson.name) for lesson in new}
    if lost := [name for name in without if name_key(name) not in with_rows]:
        raise InputError(f"{word!r} has a sense named {lost[0]!r}, which would be lost; add a row for it to the table")
    return {}
