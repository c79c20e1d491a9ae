"""A study's results for other programs: JSON, and a spreadsheet."""

import codecs
import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polylm_torch.comparison.results import Comparison, UsageRow, WordUsage
from polylm_torch.writing import open_output

_OPENS_FORMULA = "=", "+", "-", "@", "\t", "\r"


def figures(comparison: Comparison) -> dict[str, Any]:
    return vars(comparison) | {"words": {word: _of_word(usage) for word, usage in comparison.words.items()}}


def _of_word(usage: WordUsage) -> dict[str, Any]:
    plain = {name: value for name, value in vars(usage).items() if name not in ("word", "sampled")}
    return plain | {
        "senses": [vars(sense) | {"examples": [x._asdict() for x in sense.examples]} for sense in usage.senses],
        "unsure": [row._asdict() for row in usage.unsure],
        "shares": usage.shares,
        "significant": usage.significant,
    }


@contextmanager
def spreadsheet(path: Path) -> Iterator[Callable[[UsageRow], object]]:
    """Yields a function that writes a row. The file appears only if the block succeeds."""
    with open_output(path) as file:
        # Without the byte order mark, Excel takes the file for another encoding.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "replace"))
        writer.writerow(UsageRow._fields)
        yield lambda row: writer.writerow(map(_as_text, row))


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that opens like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_OPENS_FORMULA) else cell
