"""Word sense induction: label each context with the model's senses, and score the clusters."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from polylm_torch.evaluation.coverage import Coverage, coverage
from polylm_torch.evaluation.wsi.keys import Key, normalised
from polylm_torch.evaluation.wsi.scoring import score
from polylm_torch.evaluation.wsi.semeval import WsiData
from polylm_torch.model.usage import COLLAPSED_BELOW, IN_USE
from polylm_torch.occurrences.vectors import all_sense_probabilities
from polylm_torch.sense_model import SenseModel

RANDOM_CLUSTERS = 4  # as in SemEval-2010's own random baseline


@dataclass(frozen=True)
class WsiResult:
    """What `polylm wsi` finds. Scores are from 0 to 1."""

    name: str  # of the data
    task: str  # 2010 or 2013, whose key format and measures apply
    key: Key  # by lemma and then by instance, the senses with their probabilities
    coverage: Coverage
    senses_used: float  # a lemma, among those with several
    collapsed: bool  # whether nearly every lemma uses one sense
    senses_are_induced: bool  # and not trained
    scores: dict[str, dict[str, float]]  # of `model` and of the baselines; empty with no gold labels
    skipped: list[str]  # rows of a table, each with its line and the cause
    doubtful: list[str]

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        return {
            **self.scores.get("model", {}),
            "senses_used": self.senses_used,
            "collapsed": self.collapsed,
            **self.coverage._asdict(),
            "skipped": self.skipped,
            "doubtful": self.doubtful,
            "baselines": {name: scores for name, scores in self.scores.items() if name != "model"},
        }


def label_senses(model: SenseModel, data: WsiData, source: str, threshold: float, as_published: bool) -> WsiResult:
    occurrences = [instance.occurrence for instance in data.instances]
    probabilities = all_sense_probabilities(model, occurrences, source, as_published)
    key: Key = {}
    winners: dict[str, list[int]] = {}
    for (item, name, occurrence), p in zip(data.instances, probabilities, strict=True):
        best = int(p.argmax())
        chosen = [best]
        if data.task == "2013":
            chosen = [k for k in range(len(p)) if k == best or p[k] > threshold]
        # Rounded as the key file is, so that scoring the file gives the same figures.
        key.setdefault(item, {})[name] = {f"{item}.{k + 1}": round(float(p[k]), 4) for k in chosen}
        if model.n_senses(occurrence.entry.word_in(model)) > 1:
            winners.setdefault(item, []).append(best)

    in_use = []
    for senses in winners.values():
        is_in_use = np.bincount(senses) >= IN_USE * len(senses)
        in_use.append(int(is_in_use.sum()))
    senses_used = fmean(in_use) if in_use else 1.0
    return WsiResult(
        data.name,
        data.task,
        key,
        coverage(model, (occurrence.entry for occurrence in occurrences)),
        senses_used,
        collapsed=senses_used < COLLAPSED_BELOW and any(len(senses) >= 10 for senses in winners.values()),
        senses_are_induced=bool(model.vocabulary.substitutes),
        scores=_scores(key, data.gold, data.task) if data.gold else {},
        skipped=data.skipped,
        doubtful=data.doubtful,
    )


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
