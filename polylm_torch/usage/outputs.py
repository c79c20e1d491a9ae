"""A study's results for other programs: JSON, and a spreadsheet."""

import codecs
import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polylm_torch.files import open_output
from polylm_torch.usage.results import Findings, Occurrence, WordUsage

_OPENS_FORMULA = "=", "+", "-", "@", "\t", "\r"


def figures(findings: Findings) -> dict[str, Any]:
    return vars(findings) | {"words": {word: _of_word(usage) for word, usage in findings.words.items()}}


def _of_word(usage: WordUsage) -> dict[str, Any]:
    plain = {name: value for name, value in vars(usage).items() if name not in ("word", "sampled")}
    return plain | {
        "senses": [vars(sense) | {"examples": [x._asdict() for x in sense.examples]} for sense in usage.senses],
        "unsure": [occurrence._asdict() for occurrence in usage.unsure],
        "shares": usage.shares,
        "significant": usage.significant,
    }


@contextmanager
def spreadsheet(path: Path) -> Iterator[Callable[[Occurrence], object]]:
    """Yields a function that writes a row. The file appears only if the block succeeds."""
    with open_output(path) as file:
        # Without the byte order mark, Excel takes the file for another encoding.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "replace"))
        writer.writerow(Occurrence._fields)
        yield lambda occurrence: writer.writerow(map(_as_text, occurrence))


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that opens like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_OPENS_FORMULA) else cell
