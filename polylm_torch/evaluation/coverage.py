"""How many of a task's instances the model can tell apart at all."""

from collections.abc import Iterable
from typing import NamedTuple

from polylm_torch.occurrences.entries import Entry
from polylm_torch.sense_model import SenseModel


class Coverage(NamedTuple):
    """Instances that get one answer whatever their context. They are answered and counted, never dropped."""

    instances: int
    unknown: int
    one_sense: int
    unknown_lemmas: list[str]
    one_sense_lemmas: list[str]

    def __str__(self) -> str:
        def part(n: int, lemmas: list[str]) -> str:
            if not lemmas:
                return f"{n:,} (0 lemmas)"
            names = ", ".join(lemmas[:5])
            if len(lemmas) > 5:
                names += ", ..."
            return f"{n:,} ({len(lemmas):,} lemmas: {names})"

        return (
            f"{self.instances:,} instances; unknown to the model: {part(self.unknown, self.unknown_lemmas)}; "
            f"with one sense: {part(self.one_sense, self.one_sense_lemmas)}"
        )


def coverage(model: SenseModel, entries: Iterable[Entry]) -> Coverage:
    """From each instance's entry."""
    words = [entry.word_in(model) for entry in entries]
    unknown = [word for word in words if word not in model]
    single = [word for word in words if word in model and model.n_senses(word) == 1]
    return Coverage(len(words), len(unknown), len(single), sorted(set(unknown)), sorted(set(single)))
