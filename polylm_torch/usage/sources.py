"""What is compared: corpora of raw text, or a table of usages. Both come down to passages in groups."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.passages import LONGEST, split_passages
from polylm_torch.corpus.sampling import Passage
from polylm_torch.corpus.usages import COLUMNS, TableReader, TableRow, is_table
from polylm_torch.errors import InputError
from polylm_torch.sense_model import SenseModel
from polylm_torch.tables import as_typed, row_of
from polylm_torch.text.characters import blanked
from polylm_torch.text.words import Finder, Mention

log = logging.getLogger(__name__)

MAX_GROUPS = 200
GROUP_COLUMNS = "group", "grouping", "period", "corpus", "decade", "year"


class Excerpt(NamedTuple):
    group: str
    position: int  # in its group: characters of text, or rows of its word
    passage: Passage
    file: str = ""
    line: int = 0
    id: str = ""


@dataclass(frozen=True)
class Corpora:
    readers: dict[str, Reader]  # by group

    @property
    def groups(self) -> list[str]:
        return list(self.readers)

    def excerpts(self, words: Sequence[str], model: SenseModel) -> Iterator[Excerpt]:
        finder = Finder(words, model.stream.language, model.vocabulary.spelling.lower_case)
        for group, reader in self.readers.items():
            position = 0
            for path, line, paragraph in replace(reader, language=model.stream.language).located_paragraphs():
                for text in split_passages(paragraph) if finder.is_any_in(paragraph) else [""]:
                    if mentions := list(finder.find(text)):
                        yield Excerpt(group, position, Passage(text, mentions), str(path or ""), line)
                    position += len(text or paragraph)


@dataclass(frozen=True)
class Table:
    rows: list[Excerpt]
    skipped: list[str]
    doubtful: list[str]

    @property
    def groups(self) -> list[str]:
        return sorted({row.group for row in self.rows}, key=_numbers_in_order)

    @property
    def words(self) -> list[str]:
        return list(dict.fromkeys(row.passage.mentions[0].word for row in self.rows))

    def excerpts(self, words: Sequence[str], model: SenseModel) -> Iterator[Excerpt]:
        wanted = set(words)
        return (row for row in self.rows if row.passage.mentions[0].word in wanted)


Sources = Corpora | Table


def open_sources(given: Any, model: SenseModel, group_column: str | None = None, **options: Any) -> Sources:
    """Paths; a mapping from each group's name to its paths or texts; or a table's rows. `options` are a Reader's."""
    given = given.to_dict("records") if hasattr(given, "columns") else given  # a data frame
    given = [given] if isinstance(given, str | PathLike) else given if isinstance(given, Mapping) else list(given)
    if not given:
        raise InputError("there are no sources to read")
    table = TableReader(model.stream, model.vocabulary.ids)
    if isinstance(given, Mapping):
        readers = {str(name): Reader.of(source, **options) for name, source in given.items()}
    elif all(isinstance(record, Mapping) for record in given):
        rows = table.usable(row_of(record, number, COLUMNS) for number, record in enumerate(given))
        return _table({"all": rows}, table, group_column)
    elif not (reader := Reader.of(given, **options)).sources:
        readers = {"all": reader}
    else:
        paths = _by_name([path for path in reader.sources if path])
        tables = [path for path in paths.values() if not reader.layout and is_table(path)]
        if len(tables) == len(paths):
            return _table({name: table.read(path) for name, path in paths.items()}, table, group_column)
        if tables:
            raise InputError(f"{tables[0]} is a table of usages, and cannot be compared with raw text")
        readers = {name: replace(reader, sources=[path]) for name, path in paths.items()}
    if group_column:
        raise InputError("--group_column is for a table of usages; of raw text, each source is a group")
    _require_few_groups(len(readers), "put the files of one corpus into a folder")
    for reader in readers.values():
        reader.require_rereadable("it has to be read more than once")
    return Corpora(readers)


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """By as little of each path as tells them apart."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a source is given twice")
    stems = [re.sub(r"(\.(txt|jsonl|[ct]sv|gz|bz2|xz))+$", "", path.absolute().name) for path in paths]
    return dict(zip(stems if len(set(stems)) == len(stems) and all(stems) else map(str, paths), paths, strict=True))


def _table(sources: Mapping[str, Iterable[TableRow]], reader: TableReader, group_column: str | None) -> Table:
    """A table with no column for the group is one group."""
    columns = COLUMNS.named([group_column]) if group_column else GROUP_COLUMNS
    excerpts: list[Excerpt] = []
    for name, source in sources.items():
        rows = list(source)
        column = next((column for column in columns if any(column in row.cells for row in rows)), None)
        if rows and group_column and not column:
            raise InputError(f"{name} has nothing in a column `{group_column}`; it has {', '.join(rows[0].cells)}")
        for row in rows:
            if column and column not in row.cells:
                reader.skipped.append(f"{row.where}: the `{column}` is missing")
            else:
                excerpts.append(_excerpt(row, blanked(as_typed(row.cells[column])) if column else name))
    if not excerpts:
        raise reader.nothing_read(", ".join(sources))
    n_groups = len({excerpt.group for excerpt in excerpts})
    _require_few_groups(n_groups, "choose another column with --group_column")
    if n_groups == 1:
        log.info("the table has one group, so nothing is compared; --group_column names a column that has several")
    counts: dict[tuple[str, str], int] = {}
    for index, excerpt in enumerate(excerpts):
        key = excerpt.group, excerpt.passage.mentions[0].word
        counts[key] = counts.get(key, -1) + 1
        excerpts[index] = excerpt._replace(position=counts[key])
    return Table(excerpts, sorted(reader.skipped, key=_numbers_in_order), reader.doubtful)


def _excerpt(row: TableRow, group: str) -> Excerpt:
    """A long cell is cut to the words around its focus."""
    text, (start, end) = blanked(row.cells["sentence"]), row.span
    first, last = max(0, start - LONGEST), end + LONGEST
    if first and " " in text[first:start]:
        first = text.index(" ", first) + 1
    if last < len(text) and " " in text[end:last]:
        last = text.rindex(" ", end, last)
    passage = Passage(text[first:last], [Mention(row.word, start - first, end - first)])
    return Excerpt(group, 0, passage, str(row.path or ""), row.line, blanked(as_typed(row.cells.get("id", ""))))


def _require_few_groups(n: int, advice: str) -> None:
    if n > MAX_GROUPS:
        raise InputError(f"there are {n:,} groups, and the limit is {MAX_GROUPS}; {advice}")


def _numbers_in_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
