"""The four official WSI measures, quirks included.

| | 2010 | 2013 |
| --- | --- | --- |
| Labels | The first; weights are ignored | All, divided by the largest weight; all 1 if any lacks one |
| An instance listed twice | The first line wins | The last line wins |
| Instances not in the gold key | Dropped | Kept, and they change both scores |
| Unanswered instances | One extra cluster | Have no labels |
| One alone in its cluster | Forms a pair with itself | Scores 0 in B-cubed |
| Overall | Mean over lemmas, weighted by instances | Plain mean; for FBC, of precision and recall first |
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from polylm_torch.errors import InputError
from polylm_torch.evaluation.wsi.keys import Key

MAX_GRADED_INSTANCES = 20_000  # for one lemma: fuzzy B-cubed compares every pair. SemEval has about 100.
MEASURES = {"2010": ("fscore", "vmeasure"), "2013": ("fbc", "fnmi")}

Labels = dict[str, dict[str, float]]  # one lemma's instances


class Scores(NamedTuple):
    """A key's scores, from 0 to 1."""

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
        precision = mean("fbc_precision")
        recall = mean("fbc_recall")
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
    cells = Counter(pairs)
    classes = Counter(g for g, _ in pairs)
    clusters = Counter(s for _, s in pairs)

    # An instance that is alone in its group forms a pair with itself.
    shared = sum(math.comb(n, 2) + (classes[g] == clusters[s] == 1) for (g, s), n in cells.items())
    recall = shared / sum(max(1, math.comb(n, 2)) for n in classes.values())
    precision = shared / sum(max(1, math.comb(n, 2)) for n in clusters.values())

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
    keys = _GradedKey(gold, instances), _GradedKey(system, instances)
    precision, recall = _fuzzy_b_cubed(*keys) / len(gold)
    return {
        "fbc_precision": float(precision),
        "fbc_recall": float(recall),
        "fbc": float(_harmonic(precision, recall)),
        "fnmi": _fuzzy_nmi(*keys),
    }


class _GradedKey:
    """One lemma's weights. They are sparse, since a key can have as many labels as instances."""

    def __init__(self, key: Labels, instances: list[str]) -> None:
        self.n_instances = len(instances)
        self.by_instance = [key.get(instance, {}) for instance in instances]
        listed: dict[str, list[tuple[int, float]]] = {}
        for column, labels in enumerate(self.by_instance):
            for label, weight in labels.items():
                listed.setdefault(label, []).append((column, weight))
        # For each label, the instances that list it, even with a weight of 0, and those weights.
        self.by_label = {label: tuple(map(np.array, zip(*pairs, strict=True))) for label, pairs in listed.items()}

    def agreement_with(self, instance: int) -> tuple[np.ndarray, np.ndarray]:
        """Every instance's agreement with one, and whether it is another that shares a label with it."""
        agreement = np.zeros(self.n_instances)
        related = np.zeros(self.n_instances, bool)
        for label, own in self.by_instance[instance].items():
            columns, weights = self.by_label[label]
            agreement[columns] += 1 - np.abs(weights - own)
            related[columns] = True
        related[instance] = False
        return agreement, related

    def in_bins(self) -> sparse.csr_array:
        """[labels, instances]: 0 for no weight, and otherwise 1 more than the weight's bin, of ten."""
        columns, weights = map(np.concatenate, zip(*self.by_label.values(), strict=True))
        ends = np.cumsum([0, *(len(columns) for columns, _ in self.by_label.values())])
        bins = (1 + np.searchsorted(np.arange(1, 11) / 10, weights)) * (weights > 0)
        return sparse.csr_array((bins, columns, ends), shape=(len(self.by_label), self.n_instances))


def _fuzzy_b_cubed(gold: _GradedKey, system: _GradedKey) -> np.ndarray:
    """The sums over instances, for the gold key and for the system's."""
    totals = np.zeros(2)
    for instance in range(gold.n_instances):
        sides = gold.agreement_with(instance), system.agreement_with(instance)
        shared = np.minimum(sides[0][0], sides[1][0])
        for side, (agreement, related) in enumerate(sides):
            if related.any():
                own = agreement[related]
                totals[side] += (shared[related] / np.where(own > 0, own, 1)).mean()
    return totals


def _fuzzy_nmi(gold: _GradedKey, system: _GradedKey) -> float:
    keys = gold.in_bins(), system.in_bins()
    histograms = [_histograms(key) for key in keys]
    entropies = [_eta(_by_bin(counts) / gold.n_instances).sum(1) for counts in histograms]
    unexplained = _unexplained(keys[0], keys[1], *histograms) + _unexplained(keys[1], keys[0], *histograms[::-1])
    totals = [float(of_labels.sum()) for of_labels in entropies]
    return (sum(totals) - unexplained) / 2 / max(totals) if max(totals) else math.nan


def _histograms(key: sparse.csr_array) -> np.ndarray:
    """[labels, 11]: how many instances have each of the values that `in_bins` gives."""
    rows = np.repeat(np.arange(key.shape[0]), np.diff(key.indptr))
    counts = np.bincount(11 * rows + key.data, minlength=11 * key.shape[0]).reshape(-1, 11)
    counts[:, 0] = key.shape[1] - counts[:, 1:].sum(1)
    return counts


def _by_bin(counts: np.ndarray, axis: int = -1) -> np.ndarray:
    """From those 11 values to the ten bins, the first of which also holds the instances with no weight."""
    return np.add.reduceat(counts, [0, *range(2, 11)], axis)


def _unexplained(key: sparse.csr_array, other: sparse.csr_array, own: np.ndarray, others: np.ndarray) -> float:
    """The sum, over a key's labels, of the least entropy that is left given one eligible label of the other key."""
    n = key.shape[1]
    by_instance = other.T.tocsr()
    # Labels that share no instance with a label differ only in their histograms, of which there are few.
    kinds, kind_of, n_of_kind = np.unique(others, axis=0, return_inverse=True, return_counts=True)
    total = 0.0
    for label, histogram in enumerate(own):
        entries = slice(key.indptr[label], key.indptr[label + 1])
        met = by_instance[key.indices[entries]].tocoo()
        meeting, place = np.unique(met.col, return_inverse=True)
        apart = n_of_kind > np.bincount(kind_of.ravel()[meeting], minlength=len(kinds))
        candidates = np.concatenate([others[meeting], kinds[apart]])

        joint = np.zeros((len(candidates), 11, 11))  # instances, by this label's value and the candidate's
        np.add.at(joint, (place, key.data[entries][met.row], met.data), 1)
        joint[:, 1:, 0] = histogram[1:] - joint[:, 1:, 1:].sum(2)
        joint[:, 0] = candidates - joint[:, 1:].sum(1)

        present = _eta(np.add.reduceat(np.add.reduceat(joint, [0, 1], 1), [0, 1], 2) / n)
        eligible = present[:, 1, 1] + present[:, 0, 0] >= present[:, 1, 0] + present[:, 0, 1]
        if eligible.any():
            joint_entropy = _eta(_by_bin(_by_bin(joint, 1), 2) / n).sum((1, 2))
            candidate_entropy = _eta(_by_bin(candidates) / n).sum(1)
            total += (joint_entropy - candidate_entropy)[eligible].min()
        else:
            total += _eta(_by_bin(histogram) / n).sum()
    return float(total)
