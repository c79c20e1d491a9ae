"""The order in which a run meets its examples (Burdick et al.). docs/training.md describes the flags."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polylm_torch.checkpoint.state import Curriculum, Run
from polylm_torch.corpus.store import Corpus
from polylm_torch.errors import InputError


@dataclass(frozen=True)
class Portion:
    """Examples of a corpus, as if they were laid end to end."""

    corpus: Corpus
    examples: np.ndarray | None = None  # None is all of them, in the corpus's order
    in_order: bool = False  # or each pass over them is shuffled

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def bounds(self) -> np.ndarray:
        """Example i is at the places from bounds[i] to bounds[i + 1]."""
        if self.examples is None:
            return self.corpus.bounds
        return np.append(0, np.diff(self.corpus.bounds)[self.examples].cumsum())

    def tokens(self, places: np.ndarray) -> np.ndarray:
        if self.examples is not None:
            which = np.searchsorted(self.bounds, places, "right") - 1
            places = places - self.bounds[which] + self.corpus.bounds[self.examples[which]]
        return self.corpus.ids[places]


def portion_at(corpus: Corpus, run: Run, step: int) -> tuple[Portion, int]:
    """The stage of the run's curriculum that follows `step`, and the step at which it is over.

    One stage is read in order. With several, they carry the order, and each is shuffled: a stage that ends
    before a whole pass would otherwise never reach its last examples.
    """
    order = run.curriculum.order
    n_stages = run.curriculum.stages
    n_steps = run.last_step - run.first_step
    if n_stages == 1:
        examples = None if order in ("shuffled", "corpus") else _ordered(corpus, run)
        return Portion(corpus, examples, in_order=order != "shuffled"), run.last_step
    stage = (step - run.first_step) * n_stages // n_steps
    first = 0 if run.curriculum.cumulative else len(corpus) * stage // n_stages
    examples = _ordered(corpus, run)[first : len(corpus) * (stage + 1) // n_stages]
    return Portion(corpus, examples), run.first_step + -(-n_steps * (stage + 1) // n_stages)


def require_room(curriculum: Curriculum, n_examples: int, n_steps: int) -> None:
    for n, things in (n_examples, "examples"), (n_steps, "steps"):
        if curriculum.stages > max(1, n):
            raise InputError(f"--stages {curriculum.stages:,} is more than the run's {n:,} {things}")
    if curriculum.cumulative and curriculum.stages == 1:
        raise InputError("--cumulative needs --stages of 2 or more")


def _ordered(corpus: Corpus, run: Run) -> np.ndarray:
    if run.curriculum.order == "corpus":
        return np.arange(len(corpus))
    if run.curriculum.order == "shuffled":
        return np.random.default_rng([run.seed, 4]).permutation(len(corpus))
    sizes = np.diff(corpus.bounds)
    return np.argsort(sizes if run.curriculum.order == "ascending" else -sizes, kind="stable")
