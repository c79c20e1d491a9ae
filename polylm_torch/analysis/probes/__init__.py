"""Probes of what a model's layers know. docs/evaluation.md describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from polylm_torch.evaluation import WORDNET_FOLDER

Table = Mapping[str, Mapping[str, float]]  # by row, then by column

# Those that each probe takes.
OPTIONS = {
    "layers": ("sample", "tags", "seed", "wordnet", "encoding"),
    "bands": ("sample", "tags", "seed", "layer", "encoding"),
    "fit": ("encoding",),
    "paraphrase": ("encoding",),
}


@dataclass(frozen=True)
class ProbeOptions:
    sample: int = 100_000  # the most labelled words that are read from each of train, dev and test
    tags: str | None = None  # CoNLL-U's column: xpos or upos. By default xpos, if it is filled in.
    layer: int = -1  # whose bands are probed
    encoding: str | None = None
    wordnet: str = WORDNET_FOLDER
    seed: int = 0


@dataclass(frozen=True)
class ProbeResult:
    """What a probe finds."""

    measure: str  # what the figures are
    row_name: str
    scores: Table
    baselines: Table
    are_shares: bool  # and so are shown as percentages
    remarks: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)  # those that the remarks state, for scripts
    points: Sequence[tuple[float, float]] = ()  # ratings and scores, which are plotted in place of the table

    @property
    def title(self) -> str:
        return f"{self.measure} (%)" if self.are_shares else self.measure

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        return {"measure": self.measure, **self.facts, "scores": self.scores, "baselines": self.baselines}


def by_row(rows: Sequence[str], columns: Mapping[str, Sequence[float]]) -> Table:
    return {row: {name: column[index] for name, column in columns.items()} for index, row in enumerate(rows)}
