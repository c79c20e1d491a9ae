"""What is compared: corpora of raw text, or a table of usages. Both come down to occurrences in groups."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.paragraphs import LONGEST_PARAGRAPH
from polylm_torch.corpus.tables import as_typed
from polylm_torch.errors import InputError
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import COLUMNS, UsageTable
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.characters import blanked

log = logging.getLogger(__name__)

MAX_GROUPS = 200
GROUP_COLUMNS = "group", "grouping", "period", "corpus", "decade", "year"


@dataclass(frozen=True)
class Corpora:
    readers: Sequence[Reader]  # one for each group

    def __post_init__(self) -> None:
        _require_few_groups(len(self.readers), "put the files of one corpus into a folder")
        if repeated := [group for group, n in Counter(self.groups).items() if n > 1]:
            raise InputError(f"two groups are named {repeated[0]!r}; give each a name of its own")
        for reader in self.readers:
            reader.require_rereadable("it has to be read more than once")

    @property
    def groups(self) -> list[str]:
        return [reader.group for reader in self.readers]

    def occurrences(self, entries: Sequence[Entry], model: SenseModel) -> Iterator[Occurrence]:
        lexicon = Lexicon(entries, model)
        for reader in self.readers:
            yield from lexicon.find_all(reader.paragraphs_for(model.stream))


@dataclass(frozen=True)
class GroupedTable:
    rows: list[Occurrence]
    skipped: list[str]
    doubtful: list[str]

    @property
    def groups(self) -> list[str]:
        return sorted({row.paragraph.document.group for row in self.rows}, key=_numbers_in_order)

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


def position_of(occurrence: Occurrence) -> int:
    """In its group. The words of a passage have one, so that their samples share passes."""
    return occurrence.paragraph.position + occurrence.passage[0]


def group_names(paths: Sequence[Path]) -> list[str]:
    """As little of each path as tells them apart."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a source is given twice")
    stems = [re.sub(r"(\.(txt|jsonl|[ct]sv|gz|bz2|xz))+$", "", path.absolute().name) for path in paths]
    return stems if all(stems) and len(set(stems)) == len(stems) else list(map(str, paths))


def grouped(tables: Mapping[str, Iterable[Occurrence]], reader: UsageTable, group_column: str | None) -> GroupedTable:
    """The rows of some tables, by their names. One with no column for the group is one group."""
    columns = COLUMNS.named([group_column]) if group_column else GROUP_COLUMNS
    placed = []
    n_before: Counter[tuple[str, str]] = Counter()
    for name, table in tables.items():
        rows = list(table)
        filled = dict.fromkeys(column for row in rows for column in row.paragraph.document.columns)
        column = next((column for column in columns if column in filled), None)
        if rows and group_column and not column:
            raise InputError(f"{name} has nothing in a column `{group_column}`; it has {', '.join(filled)}")
        for row in rows:
            document = row.paragraph.document
            if column and column not in document.columns:
                reader.skip(row, f"the `{column}` is missing")
                continue
            group = blanked(as_typed(document.columns[column])) if column else name
            # A word's rows are spaced evenly, whatever their lengths.
            position = n_before[group, row.entry.lemma] * LONGEST_PARAGRAPH
            n_before[group, row.entry.lemma] += 1
            paragraph = replace(row.paragraph, document=replace(document, group=group), position=position)
            placed.append(row._replace(paragraph=paragraph))
    if not placed:
        raise reader.nothing_read(", ".join(tables))
    result = GroupedTable(placed, sorted(reader.skipped, key=_numbers_in_order), reader.doubtful)
    _require_few_groups(len(result.groups), "choose another column with --group_column")
    if len(result.groups) == 1:
        log.info("the table has one group, so nothing is compared; --group_column names a column that has several")
    return result


def _require_few_groups(n: int, advice: str) -> None:
    if n > MAX_GROUPS:
        raise InputError(f"there are {n:,} groups, and the limit is {MAX_GROUPS}; {advice}")


def _numbers_in_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
