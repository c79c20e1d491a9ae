"""`polylm teach`: give words the senses that a user names, from examples or from the corrected output of `usage`."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import cast

from polylm_torch.api.checks import PathName, as_list, as_path
from polylm_torch.api.extending import Extension
from polylm_torch.api.model import LoadedModel
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import guarding
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.corpus.records import DataFrame, Record, records_of
from polylm_torch.corpus.tables import row_of
from polylm_torch.errors import InputError, require_whole
from polylm_torch.induction.examples import PER_WORD, sample_passages
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import UsageTable, require_english_rows
from polylm_torch.sense_model import SenseModel
from polylm_torch.teaching import examples, from_lessons
from polylm_torch.teaching.from_lessons import Course
from polylm_torch.teaching.lessons import LESSON_COLUMNS, Lesson, joined, lessons_of, renamings
from polylm_torch.teaching.names import name_key
from polylm_torch.teaching.renaming import checked_namings, rename
from polylm_torch.writing import require_empty

log = logging.getLogger(__name__)

# A table's path, or several; a data frame; or rows, as dicts or as (word, sentence, label).
Rows = PathName | DataFrame | Iterable[PathName] | Iterable[Record] | Iterable[tuple[str, str, str]]


@dataclass(frozen=True, eq=False, repr=False)
class TaughtModel(LoadedModel):
    """A model, with what `teach` did to make it."""

    n_examples: dict[str, int] = field(default_factory=dict)  # for each word: the rows that were given or corrected
    n_others: dict[str, int] = field(default_factory=dict)  # the rows that were left, and occurrences in the text
    skipped: list[str] = field(default_factory=list)  # rows, each with its line and the cause
    doubtful: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        words = {}
        for word in self.n_examples:
            senses = [sense.summary() for sense in self.senses(word, 0)]
            words[word] = {"examples": self.n_examples[word], "others": self.n_others[word], "senses": senses}
        return {"words": words, "skipped": self.skipped, "doubtful": self.doubtful}


def teach(
    model: ModelLike,
    rows: Rows | None = None,
    *,
    names: Mapping[str, str] | None = None,
    text: Texts | None = None,
    granularity: str | None = None,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    seed: int = 0,
    out: PathName | None = None,
    slim: bool | None = None,
) -> TaughtModel:
    """`polylm teach`: a new model, in which words have the senses that you name.

    Args:
        model: One that is loaded, or its name or path. It is not changed. As `model.teach(...)`, this is left out.
        rows: A table with the columns `word`, `sentence` and `label`, or the rows of `usage` with their `name`
            corrected: as a path, a data frame, or a list of dicts or of such triples. Each of its words gets exactly
            those senses, beside any that it was taught before.
        names: Names for senses that the model has, such as `{"bank#2": "river"}`. Senses with one name are merged.
        text: Paths of raw text, or the texts themselves. Its occurrences refine the senses, and give their shares.
        granularity: `coarse` or `fine`: the senses whose numbers `names` has.
        language: The sentences' ISO 639 code, if it is not the model's. It is saved with the new one.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text, in `text`.
        seed: Chooses the sample of `text`.
        out: A new folder to save the model in.
        slim: Whether to save only what is added to an `hf://` encoder or a built-in model. By default, where possible.

    Returns:
        The new model, which also says how many rows each word had, and which were skipped.

    Raises:
        InputError: If no row can be read, a word has over 64 labels, or a sense that is to be named does not exist.
        OSError: If `out` fails after the work. The message says where the model is kept.
    """
    require_whole("seed", seed)
    if not isinstance(names, Mapping | None):
        raise InputError(f'names is a dict such as {{"bank#2": "river"}}, not {names!r:.40}')
    if rows is None and not names:
        raise InputError("give a table of examples, or names such as bank#2=river")
    if rows is None and text is not None:
        raise InputError("--text refines the senses of a table's words; names need none")
    paths, records = _tables(rows)
    corpus = Reader([], text_format, text_field, language=language).reading([] if text is None else text)
    corpus.files()  # fail now, not after a download
    folder = as_path(out, "out")
    if folder:
        require_empty(folder)

    with guarding(folders=[folder]):
        extension = Extension(model, folder, slim)
        old = extension.old.in_language(language).at_granularity(granularity)
        namings = checked_namings(old, names or {})
        reader = UsageTable(old, LESSON_COLUMNS)
        lessons = {} if rows is None else _read_lessons(old, paths, records, reader, is_checked=not language)
        if both := [entry.name for entry in lessons if entry.name in namings]:
            raise InputError(f"{both[0]!r} is both named and in the table; name its senses in the table")
        new = rename(old, namings) if namings else old
        courses = _courses(new, lessons, corpus, reader, seed)
        if courses:
            new = from_lessons.teach(new, courses).at_granularity(old.granularity)
        n_examples = dict.fromkeys(namings, 0)
        n_others = dict.fromkeys(namings, 0)
        for entry, course in courses.items():
            n_examples[entry.name] = sum(lesson.is_firm for lesson in course.lessons)
            n_others[entry.name] = len(course.lessons) - n_examples[entry.name] + len(course.unlabelled)
        parts = extension.finish(new, n_examples)
    return TaughtModel(
        **parts, n_examples=n_examples, n_others=n_others, skipped=reader.skipped, doubtful=reader.doubtful
    )


def _tables(rows: Rows | None) -> tuple[list[Path], list[Record]]:
    if hasattr(rows, "columns"):
        return [], records_of(cast(DataFrame, rows))
    items: list[object] = [rows] if isinstance(rows, str | PathLike) else as_list(cast(list[object], rows or []))
    paths = []
    records: list[Record] = []
    for number, item in enumerate(items):
        if isinstance(item, str | PathLike):
            paths.append(as_path(item, "rows"))
        elif isinstance(item, Mapping):
            records.append(item)
        elif isinstance(item, Sequence) and len(item) == 3:
            records.append(dict(zip(("word", "sentence", "label"), item, strict=True)))
        else:
            raise InputError(f"row {number} is {item!r:.40}, and neither a dict nor (word, sentence, label)")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{str(missing[0])[:200]} does not exist")
    return paths, records


def _read_lessons(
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


def _courses(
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
