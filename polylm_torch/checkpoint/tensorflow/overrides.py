"""What a user can say about an original folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Overrides:
    """For a folder that does not say these itself, or says them wrongly."""

    vocab_path: Path | str | None = None
    n_senses_file: Path | str | None = None
    n_attention_heads: int | None = None
    min_occurrences_for_vocab: int | None = None
    min_occurrences_for_polysemy: int | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}
