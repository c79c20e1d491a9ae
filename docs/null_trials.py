"""Deal documents into groups at random, and count how often the test of `polylm usage` finds a difference.

python docs/null_trials.py MODEL DOCUMENTS

DOCUMENTS is any source of a few hundred documents. docs/results.md has the results for Wikipedia.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

import polylm_torch
from polylm_torch.comparison import statistics
from polylm_torch.comparison.results import Sampled
from polylm_torch.comparison.sources import Corpora
from polylm_torch.comparison.statistics import Meanings
from polylm_torch.comparison.study import Study
from polylm_torch.corpus.documents import Reader
from polylm_torch.process import reuse_freed_memory

N_WORDS = 120
N_TESTS = 2000  # of each design
N_TESTS_OF_POWER = 200

Documents = list[np.ndarray]  # of one word: for each document that has it, its meaning vectors
Design = Callable[[Documents], list[Documents]]  # from shuffled documents to groups


def long_against_short(documents: Documents) -> list[Documents]:
    """The short ones are cut from long ones, so that their topics are of the same kind."""
    long = [document for document in documents if len(document) > 1]
    return [long[:4], [document[:1] for document in long[4:]]]


DESIGNS: dict[str, Design] = {
    "halves": lambda documents: [documents[::2], documents[1::2]],
    "4 against 20": lambda documents: [documents[:4], documents[4:24]],
    "a few long against many short": long_against_short,
    "20 groups": lambda documents: [documents[start::20] for start in range(20)],
}


def by_document(sampled: Sampled, is_chosen: np.ndarray) -> Documents:
    vectors = defaultdict(list)
    for index in np.flatnonzero(is_chosen):
        row = sampled.rows[index]
        vectors[row.file, row.id or row.line].append(sampled.vectors[index])
    return [np.array(of_document) for of_document in vectors.values()]


def p_of(groups: list[Documents], seed: int) -> float | None:
    meanings = {}
    for number, documents in enumerate(filter(None, groups)):
        numbers = np.repeat(np.arange(len(documents)), list(map(len, documents)))
        meanings[str(number)] = Meanings(np.concatenate(documents), numbers)
    judged = statistics.judged_groups(meanings)
    return statistics.p_value([meanings[name] for name in judged], seed) if judged else None


def shuffled(documents: Documents, rng: np.random.Generator) -> Documents:
    return [documents[index] for index in rng.permutation(len(documents))]


def null_trials(words: list[Documents], design: Design) -> Iterator[float | None]:
    for seed in range(N_TESTS):
        yield p_of(design(shuffled(words[seed % len(words)], np.random.default_rng(seed))), seed)


def planted_trials(words: list[tuple[Documents, Documents]], n: int, n_planted: int) -> Iterator[float | None]:
    """Two groups of n documents have the commonest sense, but for some in one of them, which have other senses."""
    usable = [(usual, other) for usual, other in words if len(usual) >= 2 * n and len(other) >= n_planted]
    for seed in range(N_TESTS_OF_POWER):
        rng = np.random.default_rng(seed)
        usual, other = (shuffled(documents, rng) for documents in usable[seed % len(usable)])
        yield p_of([usual[:n], usual[n : 2 * n - n_planted] + other[:n_planted]], seed)


def report(name: str, trials: Iterator[float | None]) -> None:
    p_values = np.array([p for p in trials if p is not None])
    print(f"{name}: p is 0.05 or less in {np.mean(p_values <= 0.05):.1%} of {len(p_values):,} tests", flush=True)


def run_trials(samples: list[Sampled]) -> None:
    whole = [by_document(sampled, np.ones(len(sampled.rows))) for sampled in samples]
    for name, design in DESIGNS.items():
        report(name, null_trials(whole, design))
    by_sense = []
    for sampled in samples:
        senses = np.array([row.sense for row in sampled.rows])
        is_usual = senses == np.bincount(senses).argmax()
        by_sense.append((by_document(sampled, is_usual), by_document(sampled, ~is_usual)))
    for n, n_planted in (10, 5), (20, 4), (20, 10):
        report(f"{n_planted} of {n} planted", planted_trials(by_sense, n, n_planted))


def read_samples(model: str, source: str) -> list[Sampled]:
    study = Study(frequent=N_WORDS, sample=500, induce=False, keep_vectors=True)
    comparison, _ = study.run(polylm_torch.load(model, precision="fast"), Corpora([Reader([]).reading(source, "all")]))
    return [usage.sampled for usage in comparison.words.values() if usage.sampled]


if __name__ == "__main__":
    reuse_freed_memory()
    run_trials(read_samples(*sys.argv[1:]))
