"""`polylm usage`, and what it returns."""

import html as markup
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, cast, runtime_checkable

from polylm_torch.api.checks import PathName, as_list, as_path, as_words
from polylm_torch.api.opening import ModelLike, opened
from polylm_torch.api.outputs import deliver, guarding
from polylm_torch.comparison.outputs import figures, spreadsheet
from polylm_torch.comparison.report import html_report
from polylm_torch.comparison.results import Comparison, UsageRow, WordUsage
from polylm_torch.comparison.sources import Corpora, GroupedTable, group_names, grouped
from polylm_torch.comparison.study import Study
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.corpus.tables import row_of
from polylm_torch.errors import InputError, require_whole
from polylm_torch.occurrences.usage_table import COLUMNS, UsageTable, is_table, require_english_rows
from polylm_torch.sense_model import SenseModel
from polylm_torch.writing import copy_file, write_json, write_text

Record = Mapping[str, object]


@runtime_checkable
class DataFrame(Protocol):
    columns: object

    def to_dict(self, orient: str) -> object: ...


class Usage(list[dict[str, str | int | float | bool]]):
    """A row for each occurrence that was labelled, with the figures beside them. A notebook shows the report."""

    groups: list[str]
    words: dict[str, WordUsage]  # those that differ most come first
    notes: list[str]  # what a reader has to know to judge the figures
    skipped: list[str]  # rows of a table, each with its line and the cause
    doubtful: list[str]

    def __init__(self, rows: Iterable[UsageRow], comparison: Comparison, model_name: str) -> None:
        super().__init__(row._asdict() for row in rows)
        self._comparison = comparison
        self._model_name = model_name
        self.groups = comparison.groups
        self.words = comparison.words
        self.notes = comparison.notes
        self.skipped = comparison.skipped
        self.doubtful = comparison.doubtful

    def to_html(self, path: PathName | None = None) -> str:
        """The report, as one page that needs no other file. With a `path` it is written there too."""
        page = html_report(self._comparison, self._model_name)
        if path:
            write_text(as_path(path, "path"), page)
        return page

    def to_csv(self, path: PathName) -> None:
        """Write the rows to `path`, for a spreadsheet."""
        with spreadsheet(as_path(path, "path")) as write_row:
            for row in self:
                write_row(UsageRow._make(row[name] for name in UsageRow._fields))

    def to_json(self, path: PathName) -> None:
        """Write the figures to `path`."""
        write_json(as_path(path, "path"), figures(self._comparison))

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's keep apart.
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{markup.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"<Usage: {len(self):,} occurrences of {len(self.words):,} words in {len(self.groups):,} groups>"


def usage(
    model: ModelLike,
    sources: Texts | Mapping[str, Texts] | Mapping[int, Texts] | Iterable[Record] | DataFrame,
    words: Iterable[str] | None = None,
    *,
    words_file: PathName | None = None,
    frequent: int | None = None,
    sample: int | None = None,
    induce: bool | None = None,
    group_column: str | None = None,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    seed: int = 0,
    html: PathName | None = None,
    csv: PathName | None = None,
    json: PathName | None = None,
    keep_rows: bool = True,
    granularity: str | None = None,
) -> Usage:
    """`polylm usage`: how words are used in corpora, and which of them differ between the corpora.

    Args:
        model: One that is loaded, or its name or path. As `model.usage(...)`, this is left out.
        sources: Paths, each of which is a group; a dict from each group's name to its paths or texts; or a table of
            usages, as a path, a data frame or a list of dicts.
        words: The words and phrases to study. By default a table's own, or the commonest of raw text.
        words_file: A file with more of them, one on each line.
        frequent: Also study this many of the commonest content words. With no words listed, 100.
        sample: The most occurrences of a word to label in each group. By default all, or 100 if no words are listed.
        induce: Whether to make the senses from these sources: for all the words, for none, or by default for those
            that have none in the model.
        group_column: Of a table. By default `group`, `grouping`, `period`, `corpus`, `decade` or `year`.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: `lines`, `wrapped`, `jsonl`, `conllu` or `subtitles`. By default it is recognised in each file.
        text_field: The key of a JSON record's text.
        seed: Chooses the samples and the permutations.
        html: A file to write the report to.
        csv: A file to write the rows to.
        json: A file to write the figures to.
        keep_rows: With False the result holds only the figures, so that memory does not grow with the text.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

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
    outputs = as_path(html, "html"), as_path(csv, "csv"), as_path(json, "json")
    html_path, csv_path, json_path = outputs
    with guarding(outputs):
        study = Study(as_words(words, words_file), frequent, sample, induce, seed)
        given = _given_sources(sources, Reader([], text_format, text_field, language=language))
        if isinstance(given, Corpora):
            _require_suitable(given, group_column, outputs)
        loaded = opened(model, "auto").in_language(language).at_granularity(granularity)
        opened_sources = given if isinstance(given, Corpora) else _read_tables(given, loaded, group_column, language)

        rows: list[UsageRow] = []
        takers: list[Callable[[UsageRow], object]] = [rows.append] if keep_rows else []
        with TemporaryDirectory(prefix="polylm-") as scratch:
            # The rows wait here, so that a place which fails cannot stop the labelling.
            spool = Path(scratch, "rows.csv")
            with spreadsheet(spool) as write_row:
                comparison = study.run(loaded, opened_sources, [*takers, write_row] if csv_path else takers)
            deliver(csv_path, lambda path: copy_file(spool, path))
        result = Usage(rows, comparison, loaded.name)
        deliver(json_path, result.to_json)
        deliver(html_path, result.to_html)
    return result


_Tables = Mapping[str, Path | list[Record]]  # by name: a file or folder, or rows in memory


def _given_sources(given: object, options: Reader) -> Corpora | _Tables:
    if isinstance(given, DataFrame):
        given = given.to_dict("records")
    if isinstance(given, Mapping):
        readers = [options.reading(texts, group=str(name)) for name, texts in given.items()]
        items: list[object] = list(readers)
    else:
        readers = []
        items = [given] if isinstance(given, str | PathLike) else as_list(cast(Iterable[object], given))
    if not items:
        raise InputError("there are no sources to read")
    if readers:
        return Corpora(readers)
    if all(isinstance(item, Mapping) for item in items):
        return {"all": cast(list[Record], items)}

    everything = options.reading(given if isinstance(given, str) else cast(Texts, items), group="all")
    if everything.texts:
        return Corpora([everything])
    everything.files()
    paths = [path for path in everything.sources if path]
    by_name = dict(zip(group_names(paths), paths, strict=True))
    tables = [] if options.layout else [path for path in paths if is_table(path)]
    if not tables:
        return Corpora([replace(options, sources=[path], group=name) for name, path in by_name.items()])
    if len(tables) < len(paths):
        raise InputError(f"{tables[0]} is a table of usages, and cannot be compared with raw text")
    return by_name


def _require_suitable(corpora: Corpora, group_column: str | None, outputs: Iterable[Path | None]) -> None:
    if group_column:
        raise InputError("--group_column is for a table of usages; of raw text, each source is a group")
    folders = [source for reader in corpora.readers for source in reader.sources if source and source.is_dir()]
    for output in filter(None, outputs):
        for folder in folders:
            if output.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{output} lies in {folder}, where it would be read as text; write it elsewhere")


def _read_tables(tables: _Tables, model: SenseModel, group_column: str | None, language: str | None) -> GroupedTable:
    reader = UsageTable(model)
    occurrences = {}
    for name, table in tables.items():
        if isinstance(table, Path):
            occurrences[name] = reader.read(table)
        else:
            occurrences[name] = reader.usable(row_of(record, number, COLUMNS) for number, record in enumerate(table))
    result = grouped(occurrences, reader, group_column)
    if not language:
        require_english_rows(model, result.rows, "the table")
    return result
