"""Word sense induction: label each context with the model's senses, and score the clusters."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from polylm_torch.evaluation.instances import Coverage, coverage, lemma_sense_probabilities
from polylm_torch.evaluation.wsi.keys import Key, normalised
from polylm_torch.evaluation.wsi.scoring import score
from polylm_torch.evaluation.wsi.semeval import WsiData
from polylm_torch.model.usage import COLLAPSED_BELOW, IN_USE
from polylm_torch.sense_model import SenseModel

RANDOM_CLUSTERS = 4  # as in SemEval-2010's own random baseline


@dataclass(frozen=True)
class WsiResult:
    key: Key
    coverage: Coverage
    senses_used: float  # a lemma, among those with several
    collapsed: bool
    scores: dict[str, dict[str, float]]  # of the model and the baselines; empty with no gold labels


def label_senses(
    model: SenseModel, data: WsiData, source: str = "prediction", threshold: float = 0.2, as_published: bool = False
) -> WsiResult:
    instances = [context.instance for context in data.contexts]
    key: Key = {}
    winners: dict[str, list[int]] = {}
    for context, p in zip(
        data.contexts, lemma_sense_probabilities(model, instances, source, as_published), strict=True
    ):
        best = int(p.argmax())
        chosen = [k for k in range(len(p)) if k == best or (data.task == "2013" and p[k] > threshold)]
        # Rounded as the key file is, so that scoring the file gives the same figures.
        labels = {f"{context.item}.{k + 1}": round(float(p[k]), 4) for k in chosen}
        key.setdefault(context.item, {})[context.id] = labels
        if model.n_senses(context.instance.lemma) > 1:
            winners.setdefault(context.item, []).append(best)

    used = fmean(int((np.bincount(best) >= IN_USE * len(best)).sum()) for best in winners.values()) if winners else 1.0
    collapsed = used < COLLAPSED_BELOW and any(len(best) >= 10 for best in winners.values())
    scores = _scores(key, data.gold, data.task) if data.gold else {}
    return WsiResult(key, coverage(model, [instance.lemma for instance in instances]), used, collapsed, scores)


def _scores(key: Key, gold: Key, task: str) -> dict[str, dict[str, float]]:
    rng = np.random.default_rng(0)
    systems: dict[str, Key] = {
        "model": {
            item: {name: normalised(labels) for name, labels in answers.items()} for item, answers in key.items()
        },
        "one cluster per lemma": {item: {name: {"1": 1.0} for name in answers} for item, answers in gold.items()},
        f"random, {RANDOM_CLUSTERS} clusters": {
            item: {name: {str(rng.integers(RANDOM_CLUSTERS)): 1.0} for name in answers}
            for item, answers in gold.items()
        },
    }
    return {name: score(gold, system, task).overall for name, system in systems.items()}
