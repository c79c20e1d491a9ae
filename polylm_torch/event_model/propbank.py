"""Events from the columns that PropBank's labels add to CoNLL-U.

After the ten usual columns comes the predicate's frame, such as `eat.01`. Then comes either a column for each
predicate, with a label at the head of each argument, or one column that lists a predicate's heads, as `A0:1|A1:4`.
"""

import re
from collections.abc import Iterator, Sequence

from polylm_torch.errors import InputError
from polylm_torch.event_model.dependencies import Parse
from polylm_torch.event_model.roles import ROLE_ALIASES, Fillers

_FRAME = 10
_FIRST_LABELS = 11
_LISTED_HEAD = re.compile(r"([\w-]+):(\d+)")
_ARGUMENT = re.compile(r"a(rg)?(\d|m-(?!mod|neg|dis)\w+)")  # modals, negation and connectives are no participants

Rows = Sequence[Sequence[str]]  # the cells of each word of a sentence


def has_frames(rows: Rows) -> bool:
    return any(len(cells) > _FIRST_LABELS and cells[_FRAME] not in ("_", "") for cells in rows)


def labelled_events(rows: Rows, parse: Parse) -> Iterator[Fillers]:
    predicates = [index for index, cells in enumerate(rows) if has_frames([cells])]
    for number, predicate in enumerate(predicates):
        event = {"verb": parse.verb_at(predicate)}
        for label, head in _arguments(rows, predicate, number):
            if _ARGUMENT.fullmatch(label.lower()):
                event.setdefault(ROLE_ALIASES.get(label.lower(), "other"), parse.filler_at(head))
        yield event


def _arguments(rows: Rows, predicate: int, number: int) -> list[tuple[str, int]]:
    """Each label of the sentence's `number`th predicate, with the index of its head."""
    if any(len(cells) > _FIRST_LABELS and _LISTED_HEAD.match(cells[_FIRST_LABELS]) for cells in rows):
        listed = [(label, int(head) - 1) for label, head in _LISTED_HEAD.findall(rows[predicate][_FIRST_LABELS])]
        if any(head not in range(len(rows)) for _, head in listed):
            raise InputError(f"an argument in {rows[predicate][_FIRST_LABELS]!r:.40} is no word of the sentence")
        return listed
    column = _FIRST_LABELS + number
    return [(cells[column], index) for index, cells in enumerate(rows) if column < len(cells)]
