"""A labelled occurrence, as users get it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from polylm_torch.corpus.tables import cell_named

SURE_FROM = 0.7  # the probability of the likeliest sense

Cell = str | int | float | bool


class UsageRow(NamedTuple):
    word: str
    group: str
    sense: int  # from 1
    probability: float
    unsure: bool
    form: str
    text: str
    start: int
    end: int
    file: str
    line: int
    id: str
    columns: Mapping[str, str]  # of its document

    def cells(self, names: Mapping[str, str]) -> dict[str, Cell]:
        """With the documents' columns after the others, under the `names` that `carried_names` gives."""
        cells = self._asdict()
        del cells["columns"]
        return cells | {name: cell_named(column, self.columns) or "" for column, name in names.items()}


def carried_names(columns: Iterable[str]) -> dict[str, str]:
    """For each of the documents' columns, its name in a row. That is its own, unless one of ours has it."""
    columns = [column for column in columns if column.lower() != "id"]  # which a row has already
    taken = {column.lower() for column in columns}
    names = {}
    for column in columns:
        name = column
        while name.lower() in UsageRow._fields or (name != column and name.lower() in taken):
            name = f"source_{name}"
        names[column] = name
    return names
