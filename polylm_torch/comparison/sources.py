"""What is compared: documents of raw text, or a table of usages. Both come down to occurrences in groups."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.comparison.census import Census
from polylm_torch.comparison.grouping import Grouping, NoGroupError, numbers_in_order, require_few_groups
from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.errors import InputError
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import UsageTable

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

GROUP_COLUMNS = "group", "grouping", "period", "corpus", "decade", "year"  # of a table of usages

_FEWER_GROUPS = "cut dates into periods with --every, or choose another column with --group_column"
_ENDINGS = re.compile(r"(\.(txt|jsonl|[ct]sv|parquet|vert|vrt|gz|bz2|xz))+$")


class Corpora:
    """Each reader is a group, unless a `grouping` is given. The first reading of them all takes their census."""

    def __init__(self, readers: Sequence[Reader], grouping: Grouping | None = None) -> None:
        self.readers = readers
        self.grouping = grouping or Grouping()
        self._census: Census | None = None
        names = Counter(reader.group for reader in readers)
        if not self.grouping.is_given:
            require_few_groups(len(readers), "put the files of one corpus into a folder")
            if repeated := [group for group, n in names.items() if n > 1]:
                raise InputError(f"two groups are named {repeated[0]!r}; give each a name of its own")
        for reader in readers:
            reader.require_rereadable("it has to be read more than once")

    def census(self, model: SenseModel) -> Census:
        if not self._census:
            for _ in self._paragraphs(model):
                pass
        assert self._census
        return self._census

    def groups(self, model: SenseModel) -> list[str]:
        if self.grouping.is_given:
            return self.grouping.in_order(self.census(model).n_documents)
        return [reader.group for reader in self.readers]

    def occurrences(self, entries: Sequence[Entry], model: SenseModel) -> Iterator[Occurrence]:
        return Lexicon(entries, model).find_all(self._paragraphs(model))

    def _paragraphs(self, model: SenseModel) -> Iterator[Paragraph]:
        census = None if self._census else Census()  # to be taken in this reading
        paragraphs = (paragraph for reader in self.readers for paragraph in reader.paragraphs_for(model.stream))
        for document, of_document in groupby(paragraphs, key=lambda paragraph: paragraph.document):
            if self.grouping.is_given:
                try:
                    document = replace(document, group=self.grouping.group_of(document))
                except NoGroupError as cause:
                    if census:
                        census.leave_out(document, str(cause))
                    continue
            if census:
                census.add_document(document)
                require_few_groups(len(census.n_documents), _FEWER_GROUPS)
            for paragraph in of_document:
                if self.grouping.is_given:
                    paragraph = replace(paragraph, document=document)
                if census:
                    census.add_paragraph(paragraph)
                yield paragraph
        if census:
            if census.left_out and not census.n_documents:
                raise _no_groups(census, self.grouping)
            self._census = census


@dataclass(frozen=True)
class GroupedTable:
    rows: list[Occurrence]
    grouping: Grouping
    skipped: list[str]
    doubtful: list[str]

    def census(self, model: SenseModel) -> Census:
        census = Census()
        for row in self.rows:
            census.add_document(row.paragraph.document)
            census.add_paragraph(row.paragraph)
        return census

    def groups(self, model: SenseModel) -> list[str]:
        return self.grouping.in_order({row.paragraph.document.group for row in self.rows})

    def entries(self, model: SenseModel) -> list[Entry]:
        return list(dict.fromkeys(row.entry.as_inventory_of(model) for row in self.rows))

    def occurrences(self, entries: Sequence[Entry], model: SenseModel) -> Iterator[Occurrence]:
        """An entry with no part of speech has the rows of all of them."""
        wanted = {(entry.lemma, entry.pos): entry for entry in entries}
        for row in self.rows:
            for pos in dict.fromkeys([None, row.entry.pos]):
                if entry := wanted.get((row.entry.lemma, pos)):
                    yield row._replace(entry=entry)


Sources = Corpora | GroupedTable


def group_names(paths: Sequence[Path]) -> list[str]:
    """As little of each path as tells them apart."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a source is given twice")
    stems = [_ENDINGS.sub("", path.absolute().name) for path in paths]
    return stems if all(stems) and len(set(stems)) == len(stems) else list(map(str, paths))


def grouped(tables: Mapping[str, Iterable[Occurrence]], reader: UsageTable, grouping: Grouping) -> GroupedTable:
    """The rows of some tables, by their names. One with no column for the group is one group."""
    placed = []
    for name, table in tables.items():
        rows = list(table)
        of_table = _grouping_of(name, rows, grouping)
        for row in rows:
            document = row.paragraph.document
            try:
                group = of_table.group_of(document) if of_table else name
            except NoGroupError as cause:
                reader.skip(row, str(cause))
                continue
            placed.append(row._replace(paragraph=replace(row.paragraph, document=replace(document, group=group))))
    if not placed:
        raise reader.nothing_read(", ".join(tables))
    require_few_groups(len({row.paragraph.document.group for row in placed}), _FEWER_GROUPS)
    return GroupedTable(placed, grouping, sorted(reader.skipped, key=numbers_in_order), reader.doubtful)


def _grouping_of(name: str, rows: Sequence[Occurrence], asked: Grouping) -> Grouping | None:
    columns = (item for row in rows for item in row.paragraph.document.columns.items())
    filled = {column.lower(): column for column, cell in columns if cell}
    if not asked.is_given:
        return next((Grouping(column) for column in GROUP_COLUMNS if column in filled), None)
    if rows and not any(column.strip().lower() in (*filled, "file") for column in asked.columns):
        raise InputError(f"{name} has nothing in a column `{asked.columns[0]}`. {_about_columns(filled.values())}")
    return asked


def _no_groups(census: Census, grouping: Grouping) -> InputError:
    columns = {"file", *map(str.lower, census.columns)}
    cause = census.left_out[0]
    if columns.isdisjoint(map(str.lower, grouping.columns)):
        cause = f"There is no column `{'` or `'.join(grouping.columns)}`"
    return InputError(f"no document has a group. {cause}. {_about_columns(census.columns)}")


def _about_columns(columns: Iterable[str]) -> str:
    listed = ", ".join(list(columns)[:20])
    if not listed:
        return "These documents have no columns; `--group_column file` uses the names of their files"
    return f"--group_column can name one of: {listed}"
