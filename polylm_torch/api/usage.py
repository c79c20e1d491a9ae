"""`polylm usage`: from a user's sources and options to a study."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polylm_torch
from polylm_torch.api.checks import PathName, as_list, as_path, as_words
from polylm_torch.api.extending import Extension
from polylm_torch.api.opening import ModelLike
from polylm_torch.api.outputs import deliver, guarding, require_picture
from polylm_torch.comparison.grouping import Grouping
from polylm_torch.comparison.rows import Cell
from polylm_torch.comparison.sources import Corpora, GroupedTable, group_names, grouped
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.corpus.records import Record
from polylm_torch.corpus.spreadsheets import spreadsheet
from polylm_torch.corpus.tables import row_of
from polylm_torch.errors import InputError, require_whole
from polylm_torch.occurrences.usage_table import COLUMNS, UsageTable, has_usages, is_table, require_english_rows
from polylm_torch.writing import copy_file, require_empty

if TYPE_CHECKING:
    from polylm_torch.api.model import LoadedModel
    from polylm_torch.api.usage_result import Usage
    from polylm_torch.comparison.study import RowTaker, Studied, Study
    from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

_ROWS_JUDGED = 100


def usage(
    model: ModelLike,
    sources: Texts | Mapping[str, Texts] | Mapping[int, Texts],
    words: Iterable[str] | None = None,
    *,
    words_file: PathName | None = None,
    frequent: int | None = None,
    sample: int | None = None,
    induce: bool | None = None,
    group_column: str | None = None,
    every: int | None = None,
    cuts: Iterable[int | str] | None = None,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    seed: int = 0,
    html: PathName | None = None,
    csv: PathName | None = None,
    json: PathName | None = None,
    summary: PathName | None = None,
    figure: PathName | None = None,
    keep_rows: bool = True,
    granularity: str | None = None,
    out: PathName | None = None,
) -> Usage:
    """`polylm usage`: how words are used in corpora, and which of them differ between the corpora.

    Args:
        model: One that is loaded, or its name or path. As `model.usage(...)`, this is left out.
        sources: Paths, each of which is a group; a dict from each group's name to its paths or texts; or a table of
            documents or of usages, as a path, a data frame or a list of dicts.
        words: The words and phrases to study. By default a table's own, or the commonest of raw text.
        words_file: A file with more of them, one on each line.
        frequent: Also study this many of the commonest content words. With no words listed, 100.
        sample: The most occurrences of a word to label in each group. By default all, or 100 if no words are listed.
        induce: Whether to make the senses from these sources: for all the words, for none, or by default for those
            that have none in the model.
        group_column: The column whose values are the groups, or with `every` or `cuts` the dates. For those it is by
            default `year`, `date` or `decade`. `file` stands for the name of a document's file.
        every: Cut the dates into periods of this many years, each named by its first.
        cuts: Cut them at these years, or at dates such as `1914-07-28`. Each begins a period.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        seed: Chooses the samples and the permutations.
        html: A file to write the report to.
        csv: A file to write the rows to.
        json: A file to write the figures to.
        summary: A file to write the table of words, groups and senses to.
        figure: A .svg, .pdf or .png file to draw the first 12 words' senses in. It needs matplotlib.
        keep_rows: With False the result holds only the figures, so that memory does not grow with the text.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.
        out: A new folder to save the model in, with the senses that were made from the sources.

    Returns:
        The rows, with the figures as attributes.

    Raises:
        InputError: If an option is wrong, a source cannot be read or is in another language, or no word occurs.
        OSError: If an output fails after the work. The message says where that result is kept.
    """
    for name, value in ("frequent", frequent), ("sample", sample):
        if value is not None:
            require_whole(name, value, least=1)
    require_whole("seed", seed)
    grouping = Grouping.checked(group_column, every, _listed(cuts))
    named = {"html": html, "csv": csv, "json": json, "summary": summary, "figure": figure}
    outputs = {name: as_path(path, name) for name, path in named.items()}
    require_picture("figure", outputs["figure"])
    if figure:
        import_module("matplotlib")  # so that its lack is found before the work

    folder = as_path(out, "out")
    if folder:
        require_empty(folder)

    with guarding(outputs.values(), [folder]):
        listed = as_words(words, words_file)
        readers = _readers(sources, Reader([], text_format, text_field, language=language))
        tables = _tables_of_usages(readers)
        _require_outside(readers, [*outputs.values(), folder])
        corpora = None if tables else Corpora(readers, grouping)
        extension = Extension(model, folder)

        from polylm_torch.api.usage_result import Usage
        from polylm_torch.comparison.study import Study
        from polylm_torch.teaching import examples

        study = Study(listed, frequent, sample, induce, seed)
        loaded = extension.old.in_language(language).at_granularity(granularity)
        opened_sources = corpora or _read_tables(tables, loaded, grouping, language)
        rows, (comparison, used_model) = _run(study, loaded, opened_sources, outputs["csv"], keep_rows)
        if folder:
            induced = [word for word, found in comparison.words.items() if found.origin == "induced"]
            extension.finish(replace(used_model, examples=examples.without_words(loaded, induced)), induced)
        if len(comparison.groups) == 1 and comparison.columns and not grouping.is_given:
            log.info("there is one group; --group_column can name one of: %s", ", ".join(comparison.columns))
        result = Usage(rows, comparison, _provenance(loaded, study, readers, grouping))
        deliver(outputs["json"], result.to_json)
        deliver(outputs["summary"], result.to_summary)
        deliver(outputs["html"], result.to_html)
        if figure:
            result.to_figure(figure)
    return result


_Tables = Mapping[str, Path | Sequence[Record]]  # by name: a file or folder, or rows in memory


def _listed(cuts: Iterable[object] | None) -> Iterable[object]:
    if cuts is None:
        return ()
    return [cuts] if isinstance(cuts, str) or not isinstance(cuts, Iterable) else as_list(cuts)


def _readers(given: Any, options: Reader) -> list[Reader]:
    """One for each source, with its name as the group."""
    if isinstance(given, Mapping):
        readers = [options.reading(texts, group=str(name)) for name, texts in given.items()]
    else:
        everything = options.reading(given, group="all")
        everything.files()
        paths = [path for path in everything.sources if path]
        by_name = zip(group_names(paths), paths, strict=True)
        readers = [replace(options, sources=[path], group=name) for name, path in by_name]
        readers += [everything] if everything.is_in_memory else []
    if not readers:
        raise InputError("there are no sources to read")
    return readers


def _tables_of_usages(readers: Sequence[Reader]) -> _Tables:
    """None, or all the sources."""
    tables: dict[str, Path | Sequence[Record]] = {}
    for reader in readers:
        reader.files()  # fail now, not after a download
        if reader.layout or reader.text_field != "text":  # which are options of raw text
            return {}
        path = reader.sources[0] if len(reader.sources) == 1 else None
        if path and is_table(path):
            tables[reader.group] = path
        elif any(map(has_usages, reader.records[:_ROWS_JUDGED])):
            tables[reader.group] = reader.records
    if 0 < len(tables) < len(readers):
        name, table = next(iter(tables.items()))
        shown = table if isinstance(table, Path) else name
        raise InputError(f"{shown} is a table of usages, and cannot be compared with raw text")
    return tables


def _require_outside(readers: Sequence[Reader], outputs: Iterable[Path | None]) -> None:
    folders = [source for reader in readers for source in reader.sources if source and source.is_dir()]
    for output in filter(None, outputs):
        for folder in folders:
            if output.resolve().is_relative_to(folder.resolve()) and not is_table(folder):
                raise InputError(f"{output} lies in {folder}, where it would be read as text; write it elsewhere")


def _read_tables(tables: _Tables, model: SenseModel, grouping: Grouping, language: str | None) -> GroupedTable:
    reader = UsageTable(model)
    occurrences = {}
    for name, table in tables.items():
        if isinstance(table, Path):
            occurrences[name] = reader.read(table)
        else:
            occurrences[name] = reader.usable(row_of(record, number, COLUMNS) for number, record in enumerate(table))
    result = grouped(occurrences, reader, grouping)
    if not language:
        require_english_rows(model, result.rows, "the table")
    return result


def _run(
    study: Study, model: SenseModel, sources: Corpora | GroupedTable, csv: Path | None, keep_rows: bool
) -> tuple[list[dict[str, Cell]], Studied]:
    rows: list[dict[str, Cell]] = []
    takers: list[RowTaker] = [rows.append] if keep_rows else []
    with TemporaryDirectory(prefix="polylm-") as scratch:
        # The rows wait here, so that a place which fails cannot stop the labelling.
        spool = Path(scratch, "rows.csv")
        with spreadsheet(spool) as write_row:
            studied = study.run(model, sources, [*takers, write_row] if csv else takers)
        deliver(csv, lambda path: copy_file(spool, path))
    return rows, studied


def _provenance(model: LoadedModel, study: Study, readers: Sequence[Reader], grouping: Grouping) -> dict[str, Any]:
    """What it takes to run the study again."""
    return {
        "polylm_version": polylm_torch.__version__,
        "model": {"name": model.name, "step": model.training.global_step, "fingerprint": model.fingerprint},
        "options": {
            "sources": {reader.group: list(map(str, reader.sources)) for reader in readers},
            "words": list(study.words),
            "frequent": study.frequent,
            "sample": study.sample,
            "induce": study.induce,
            "granularity": model.granularity,
            "group_column": grouping.column,
            "every": grouping.every,
            "cuts": list(map(str, grouping.cuts)),
            "language": model.stream.language,
            "text_format": readers[0].layout,
            "text_field": readers[0].text_field,
            "precision": str(model.network.precision or "float32").removeprefix("torch."),
        },
        "seed": study.seed,
    }
