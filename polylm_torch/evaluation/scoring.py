"""The four official WSI measures, quirks included. docs/evaluation.md states the rules."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from polylm_torch.errors import InputError
from polylm_torch.evaluation.keys import Key

MAX_GRADED_INSTANCES = 20_000  # for one lemma: fuzzy B-cubed compares every pair. SemEval has about 100.
MEASURES = {"2010": ("fscore", "vmeasure"), "2013": ("fbc", "fnmi")}

Labels = dict[str, dict[str, float]]  # one lemma's instances


class Scores(NamedTuple):
    overall: dict[str, float]  # the task's two measures, and their geometric mean `avg`
    by_lemma: dict[str, dict[str, float]]


def score(gold: Key, system: Key, task: str) -> Scores:
    per_lemma = _score_2010 if task == "2010" else _score_2013
    by_lemma = {lemma: per_lemma(labels, system.get(lemma, {})) for lemma, labels in gold.items()}
    weights = [len(labels) for labels in gold.values()] if task == "2010" else None

    def mean(name: str) -> float:
        return float(np.average([scores[name] for scores in by_lemma.values()], weights=weights))

    overall = {name: mean(name) for name in MEASURES[task]}
    if task == "2013":
        precision, recall = mean("fbc_precision"), mean("fbc_recall")
        overall |= {"fbc": _harmonic(precision, recall), "fbc_precision": precision, "fbc_recall": recall}
    first, second = (overall[name] for name in MEASURES[task])
    return Scores({**overall, "avg": math.sqrt(max(first * second, 0))}, by_lemma)


def _harmonic(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0


def _entropy(counts: Iterable[int]) -> float:
    shares = np.fromiter(counts, float)
    shares /= shares.sum()
    return float(_eta(shares).sum())


def _eta(p: np.ndarray) -> np.ndarray:
    return -p * np.log(np.where(p > 0, p, 1))


def _score_2010(gold: Labels, system: Labels) -> dict[str, float]:
    # Unanswered instances form one extra cluster, None.
    pairs = [(next(iter(labels)), next(iter(system.get(name, [None])))) for name, labels in gold.items()]
    cells, classes, clusters = Counter(pairs), Counter(g for g, _ in pairs), Counter(s for _, s in pairs)

    # An instance that is alone in its group forms a pair with itself.
    shared = sum(math.comb(n, 2) + (classes[g] == clusters[s] == 1) for (g, s), n in cells.items())
    recall, precision = (shared / sum(max(1, math.comb(n, 2)) for n in sizes.values()) for sizes in (classes, clusters))

    joint, of_gold, of_system = (_entropy(counts.values()) for counts in (cells, classes, clusters))
    homogeneity = 1 - (joint - of_system) / of_gold if of_gold else 1.0
    completeness = 1 - (joint - of_gold) / of_system if of_system else 1.0
    return {
        "fscore": _harmonic(precision, recall),
        "precision": precision,
        "recall": recall,
        "vmeasure": _harmonic(homogeneity, completeness),
        "homogeneity": homogeneity,
        "completeness": completeness,
    }


def _score_2013(gold: Labels, system: Labels) -> dict[str, float]:
    if not system:
        return dict.fromkeys(("fbc_precision", "fbc_recall", "fbc", "fnmi"), 0.0)
    instances = list({**gold, **system})
    if len(instances) > MAX_GRADED_INSTANCES:
        raise InputError(f"a lemma has {len(instances):,} instances; the graded measures take {MAX_GRADED_INSTANCES:,}")
    weights = _matrix(gold, instances), _matrix(system, instances)
    precision, recall = _fuzzy_b_cubed(*weights) / len(gold)
    return {
        "fbc_precision": float(precision),
        "fbc_recall": float(recall),
        "fbc": float(_harmonic(precision, recall)),
        "fnmi": _fuzzy_nmi(*map(np.nan_to_num, weights)),
    }


def _matrix(key: Labels, instances: list[str]) -> np.ndarray:
    """[labels, instances]: the weights, with NaN where a label is not listed, which differs from 0."""
    rows = {label: row for row, label in enumerate(dict.fromkeys(label for labels in key.values() for label in labels))}
    weights = np.full((len(rows), len(instances)), np.nan)
    for column, instance in enumerate(instances):
        for label, weight in key.get(instance, {}).items():
            weights[rows[label], column] = weight
    return weights


def _fuzzy_b_cubed(gold: np.ndarray, system: np.ndarray) -> np.ndarray:
    """The sums over instances, for the gold key and for the system's."""
    totals = np.zeros(2)
    for i in range(gold.shape[1]):
        closeness = [1 - np.abs(w[~np.isnan(w[:, i])] - w[~np.isnan(w[:, i]), i, None]) for w in (gold, system)]
        agreements = [np.nansum(c, axis=0) for c in closeness]
        shared = np.minimum(*agreements)
        for side, (c, agreement) in enumerate(zip(closeness, agreements, strict=True)):
            related = (~np.isnan(c)).any(0)
            related[i] = False
            if related.any():
                totals[side] += (shared / np.where(agreement > 0, agreement, 1))[related].mean()
    return totals


def _fuzzy_nmi(gold: np.ndarray, system: np.ndarray) -> float:
    gold_bins, system_bins = (np.searchsorted(np.arange(1, 11) / 10, w) for w in (gold, system))
    of_gold, of_system = _row_entropies(gold_bins), _row_entropies(system_bins)
    joint = np.array([_row_entropies(10 * x + system_bins) for x in gold_bins])

    x, y, n = (gold > 0).astype(float), (system > 0).astype(float), gold.shape[1]
    both, only_x, only_y, neither = (_eta(a @ b.T / n) for a in (x, 1 - x) for b in (y, 1 - y))
    eligible = both + neither >= only_x + only_y

    def unexplained(conditional: np.ndarray, allowed: np.ndarray, own: np.ndarray) -> float:
        return float(np.where(allowed.any(1), np.where(allowed, conditional, np.inf).min(1), own).sum())

    lost = unexplained(joint - of_system, eligible, of_gold) + unexplained(joint.T - of_gold, eligible.T, of_system)
    largest = max(of_gold.sum(), of_system.sum())
    return float((of_gold.sum() + of_system.sum() - lost) / 2 / largest) if largest else math.nan


def _row_entropies(bins: np.ndarray) -> np.ndarray:
    counts = np.bincount((bins + 100 * np.arange(len(bins))[:, None]).ravel(), minlength=100 * len(bins))
    return _eta(counts.reshape(-1, 100) / bins.shape[1]).sum(1)
