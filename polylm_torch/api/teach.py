"""`polylm teach`: give words the senses that a user names, from examples or from the corrected output of `usage`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from polylm_torch.api.checks import PathName, as_list, as_path
from polylm_torch.api.extending import Extension
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import guarding
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.corpus.records import DataFrame, Record, records_of
from polylm_torch.errors import InputError, require_whole
from polylm_torch.occurrences.usage_table import UsageTable
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.api.new_models import TaughtModel


# A table's path, or several; a data frame; or rows, as dicts or as (word, sentence, label).
Rows = PathName | DataFrame | Iterable[PathName] | Iterable[Record] | Iterable[tuple[str, str, str]]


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

        from polylm_torch.api.new_models import TaughtModel
        from polylm_torch.teaching import from_lessons
        from polylm_torch.teaching.courses import courses_for, read_lessons
        from polylm_torch.teaching.lessons import LESSON_COLUMNS
        from polylm_torch.teaching.renaming import checked_namings, rename

        old = extension.old.in_language(language).at_granularity(granularity)
        namings = checked_namings(old, names or {})
        reader = UsageTable(old, LESSON_COLUMNS)
        lessons = {} if rows is None else read_lessons(old, paths, records, reader, is_checked=not language)
        if both := [entry.name for entry in lessons if entry.name in namings]:
            raise InputError(f"{both[0]!r} is both named and in the table; name its senses in the table")
        new = rename(old, namings) if namings else old
        courses = courses_for(new, lessons, corpus, reader, seed)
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
