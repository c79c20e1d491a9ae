"""A labelled occurrence, as users get it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from polylm_torch.corpus.tables import cell_named

N_EXAMPLES = 12  # of each sense, and of unsure occurrences
SURE_FROM = 0.7  # the probability of the likeliest sense

Cell = str | int | float | bool


class UsageRow(NamedTuple):
    word: str
    group: str
    sense: int  # from 1, or 0 for none of the word's
    name: str  # of that sense, or else one such as `bank#2`
    probability: float
    unsure: bool
    form: str
    text: str
    start: int
    end: int
    file: str
    line: int
    id: str
    draft: str  # the name again, by which `teach` tells the rows that were corrected
    columns: Mapping[str, str]  # of its document


def cells_of(fields: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Cell]:
    """A row's fields, and in place of its `columns` each of those, under the `names` that `carried_names` gives."""
    own = {name: cell for name, cell in fields.items() if name != "columns"}
    return own | {name: cell_named(column, fields["columns"]) or "" for column, name in names.items()}


def carried_names(columns: Iterable[str], ours: Collection[str] = UsageRow._fields) -> dict[str, str]:
    """For each of the documents' columns, its name in a row. That is its own, unless one of ours has it."""
    columns = [column for column in columns if column.lower() != "id"]  # which a row has already
    taken = {column.lower() for column in columns}
    names = {}
    for column in columns:
        name = column
        while name.lower() in ours or (name != column and name.lower() in taken):
            name = f"source_{name}"
        names[column] = name
    return names
