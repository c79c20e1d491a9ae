"""How well senses are taught from a few examples, and how well "none of these" finds one that was left out.

python docs/teaching_trials.py MODEL DATA [LANGUAGE]

DATA is a SemEval folder or a table of labelled usages. Only senses with at least 8 occurrences take part.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor

import polylm_torch
from polylm_torch.evaluation.wsi.semeval import read_semeval
from polylm_torch.evaluation.wsi.table import read_table
from polylm_torch.inference.likeness import Likeness, likeness_for
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.vectors import cached_meanings
from polylm_torch.sense_model import SenseModel
from polylm_torch.teaching.fitting import Evidence, Fitted, fit

LEAST_OF_A_SENSE = 8
N_DRAWS = 5

Word = list[Tensor]  # the meaning vectors of each of its senses


def words_in(model: SenseModel, data: Path) -> list[Word]:
    task = read_semeval(data, model.stream, False) if data.is_dir() else read_table(data, model)
    assert task.gold
    meanings = cached_meanings(model)([instance.occurrence for instance in task.instances]).meaning
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, instance in enumerate(task.instances):
        if labels := task.gold[instance.item].get(instance.id):
            rows[instance.item][next(iter(labels))].append(row)
    words = [[meanings[x] for x in senses.values() if len(x) >= LEAST_OF_A_SENSE] for senses in rows.values()]
    return [word for word in words if len(word) > 1]


def taught(word: Word, n: int, likeness: Likeness, with_text: bool = False) -> Fitted:
    """From the first n occurrences of each sense. The others are the text."""
    examples = torch.cat([sense[:n] for sense in word])
    meanings = torch.cat([examples, *(sense[n:] for sense in word if with_text)])
    senses = torch.full([len(meanings)], NO_SENSE)
    senses[: len(examples)] = 1 + torch.arange(len(word)).repeat_interleave(n)
    return fit(Evidence(meanings, senses, senses != NO_SENSE), likeness)


def accuracy(word: Word, n: int, likeness: Likeness, with_text: bool) -> float:
    """Of the likeliest sense, on the occurrences that were no examples."""
    centres, members, *_ = taught(word, n, likeness, with_text)
    answers = [centres.probabilities(sense[n:], members.mean(0))[0].argmax(1) for sense in word]
    return float(torch.cat([of_sense == index for index, of_sense in enumerate(answers)]).float().mean())


def left_out(word: Word, n: int, likeness: Likeness) -> tuple[float, float, float]:
    """With the first sense untaught: the AUC, the share of it that gets no sense, and that of the others."""
    unknown, *known = word
    centres = taught(known, n, likeness).centres
    meanings = torch.cat([unknown, *(sense[n:] for sense in known)])
    is_unknown = torch.arange(len(meanings)) < len(unknown)
    weights = centres.weights.float()
    distances = ((centres.reach - meanings @ weights.T) / weights.norm(dim=1)).amin(1)
    is_far = centres.probabilities(meanings, torch.ones(len(known)))[1].float()
    return roc_auc_score(is_unknown, distances), float(is_far[is_unknown].mean()), float(is_far[~is_unknown].mean())


def found(word: Word, likeness: Likeness) -> tuple[float, float]:
    """With one example of the first sense: the share of that sense that `find` gives, and that of the others."""
    wanted, *others = word
    shares = ((rows @ wanted[0] >= likeness.cut_off).float().mean() for rows in (wanted[1:], torch.cat(others)))
    of_wanted, of_others = map(float, shares)
    return of_wanted, of_others


def mean_cosine(sense: Tensor) -> float:
    return float(F.pdist(sense).square().div(-2).add(1).mean())


def main(name: str, data: str, language: str | None = None) -> None:
    model = polylm_torch.load(name, precision="fast").in_language(language)
    likeness = likeness_for(model)
    words = words_in(model, Path(data))
    torch.manual_seed(0)
    draws = [[sense[torch.randperm(len(sense))] for sense in word] for word in words * N_DRAWS]
    each_first = [word[turn:] + word[:turn] for word in draws for turn in range(len(word))]
    commonest = fmean(max(map(len, word)) / sum(map(len, word)) for word in words)
    within = fmean(mean_cosine(sense) for word in words for sense in word)
    print(f"{len(words)} words; commonest sense {commonest:.1%}; cosine within a sense {within:.2f}")
    for n in 1, 3, 5:
        alone, refined = (
            fmean(accuracy(word, n, likeness, with_text) for word in draws) for with_text in (False, True)
        )
        auc, caught, false = map(fmean, zip(*(left_out(word, n, likeness) for word in each_first), strict=True))
        print(f"{n} examples: accuracy {alone:.1%}, with text {refined:.1%}", end="; ")
        print(f"none of these: AUC {auc:.2f}, caught {caught:.0%}, false alarms {false:.1%}")
    of_wanted, of_others = map(fmean, zip(*(found(word, likeness) for word in each_first), strict=True))
    print(f"find gives {of_wanted:.0%} of the example's sense, and {of_others:.0%} of the others")


if __name__ == "__main__":
    main(*sys.argv[1:])
