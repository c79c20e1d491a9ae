"""The models that `induce`, `teach` and `learn_map` return."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from polylm_torch.api.display import SenseList
from polylm_torch.api.model import LoadedModel


@dataclass(frozen=True, eq=False, repr=False)
class InducedModel(LoadedModel):
    """A model, with what `induce` did to make it."""

    occurrences: dict[str, int] = field(default_factory=dict)  # from which each word got its senses
    too_rare: dict[str, int] = field(default_factory=dict)  # the other words, which stay as they were
    forms: dict[str, dict[str, int]] = field(default_factory=dict)  # of each word, how often each is in the text

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        words = {}
        for word, senses in zip(self.occurrences, self.senses_batch(list(self.occurrences), 0), strict=True):
            described = [sense.summary() for sense in senses]
            words[word] = {"occurrences": self.occurrences[word], "forms": self.forms[word], "senses": described}
        return {"words": words, "too_rare": self.too_rare}

    def _repr_html_(self) -> str:
        return _senses_table(self, self.occurrences)


@dataclass(frozen=True, eq=False, repr=False)
class TaughtModel(LoadedModel):
    """A model, with what `teach` did to make it."""

    n_examples: dict[str, int] = field(default_factory=dict)  # for each word: the rows that were given or corrected
    n_others: dict[str, int] = field(default_factory=dict)  # the rows that were left, and occurrences in the text
    skipped: list[str] = field(default_factory=list)  # rows, each with its line and the cause
    doubtful: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        words = {}
        for word in self.n_examples:
            senses = [sense.summary() for sense in self.senses(word, 0)]
            words[word] = {"examples": self.n_examples[word], "others": self.n_others[word], "senses": senses}
        return {"words": words, "skipped": self.skipped, "doubtful": self.doubtful}

    def _repr_html_(self) -> str:
        return _senses_table(self, self.n_examples)


@dataclass(frozen=True, eq=False, repr=False)
class MappedModel(LoadedModel):
    """A model, with what `learn_map` did to make it."""

    n_words: int = 0  # that the map was learned from
    n_usages: int = 0
    # On held-out words, how often a pair with one sense is nearer than a pair with two. 0.5 is chance.
    auc_without_map: float | None = None
    auc_with_map: float | None = None
    skipped: list[str] = field(default_factory=list)  # rows, each with its line and the cause
    doubtful: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        names = "n_words", "n_usages", "auc_without_map", "auc_with_map", "skipped", "doubtful"
        return {name: getattr(self, name) for name in names}


def _senses_table(model: LoadedModel, words: Iterable[str]) -> str:
    return SenseList(sense for senses in model.senses_batch(list(words), 0) for sense in senses)._repr_html_()
