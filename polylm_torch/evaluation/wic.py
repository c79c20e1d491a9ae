"""Word-in-Context: does a lemma have the same sense in two sentences?"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.corpus.tables import split_cells
from polylm_torch.errors import InputError
from polylm_torch.evaluation import WIC_FEATURES
from polylm_torch.evaluation.coverage import Coverage, coverage
from polylm_torch.files import read_lines
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lemmas import is_form_of
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import meanings_of, senses_from_vectors
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.forms import POS_NAMES
from polylm_torch.text.tokeniser import map_tokens, tokenise

_PUBLISHED_FEATURES = slice(0, 2)
_PAIRS_AT_ONCE = 1024


class WicPair(NamedTuple):
    entry: Entry
    sides: list[tuple[list[str], int]]  # two tokenised sentences, each with its focus


class WicSet(NamedTuple):
    pairs: list[WicPair]
    gold: np.ndarray | None


@dataclass(frozen=True)
class WicResult:
    """What `polylm wic` finds. Accuracies are from 0 to 1."""

    same: np.ndarray  # the answers for the evaluated set
    coverage: Coverage
    accuracy: float | None  # None with no gold labels
    majority_accuracy: float | None  # of always giving the training set's commoner answer

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        return {"accuracy": self.accuracy, "majority_accuracy": self.majority_accuracy, **self.coverage._asdict()}


def read_wic(folder: Path, name: str) -> WicSet:
    """The set `name` (train, dev or test), from its own subfolder or from the folder itself."""
    path = (folder / name if (folder / name).is_dir() else folder) / f"{name}.data.txt"
    pairs = [_pair(line, f"{path}, line {number}") for number, line in read_lines(path)]
    if not pairs:
        raise InputError(f"{path} is empty")
    gold_path = path.with_name(f"{name}.gold.txt")
    if not gold_path.exists():
        return WicSet(pairs, None)
    gold = []
    for number, line in read_lines(gold_path):
        if line.strip().upper() not in ("T", "F"):
            raise InputError(f"{gold_path}, line {number}: expected T or F, not {line[:60]!r}")
        gold.append(line.strip().upper() == "T")
    if len(gold) != len(pairs):
        raise InputError(f"{gold_path} has {len(gold)} labels, but {path} has {len(pairs)} pairs")
    return WicSet(pairs, np.array(gold))


def _pair(line: str, where: str) -> WicPair:
    fields = [field.strip() for field in split_cells(line.strip(), "\t")]
    if len(fields) != 5 or fields[1].lower() not in POS_NAMES or not re.fullmatch(r"\d{1,9}-\d{1,9}", fields[2]):
        raise InputError(f"{where}: expected five tab-separated fields: lemma, N or V, i-j, and two sentences")
    entry = Entry(fields[0].lower(), POS_NAMES[fields[1].lower()])
    sides = []
    for sentence, position in zip(fields[3:], map(int, fields[2].split("-")), strict=True):
        spans = [match.span() for match in re.finditer(r"\S+", sentence)]
        tokens = tokenise(sentence)
        start, end = spans[position] if position < len(spans) else (0, 0)
        inside = [index for index, token in enumerate(tokens) if start <= token.start < end]
        if not inside:
            raise InputError(f"{where}: a sentence of {len(spans)} words has no word at position {position}")
        # A word can be several tokens, as in `well-known`. The lemma's is the one to mask.
        focus = next((index for index in inside if is_form_of(tokens[index].text, entry.lemma, "en")), inside[0])
        sides.append((map_tokens([token.text for token in tokens]), focus))
    return WicPair(entry, sides)


def features(model: SenseModel, pairs: list[WicPair]) -> np.ndarray:
    """For each pair: the cosine of r, the dot product of the sense distributions, and the cosine of the meanings."""
    starts = range(0, len(pairs), _PAIRS_AT_ONCE)
    return np.concatenate([_features(model, pairs[start : start + _PAIRS_AT_ONCE]) for start in starts])


def _features(model: SenseModel, pairs: list[WicPair]) -> np.ndarray:
    occurrences = [
        Occurrence.of_word(Paragraph.of_words(words, model.stream), focus, entry)
        for entry, sides in pairs
        for words, focus in sides
    ]
    r, meanings = meanings_of(model, occurrences)
    qp = [choice.probabilities for choice in senses_from_vectors(model, occurrences, r, meanings)]
    same_sense = [first @ second for first, second in zip(qp[::2], qp[1::2], strict=True)]
    of_r, of_meanings = (F.cosine_similarity(x[::2], x[1::2]).numpy() for x in (r, meanings))
    return np.column_stack([of_r, same_sense, of_meanings])


def evaluate_wic(
    model: SenseModel, train: WicSet, test: WicSet, use: str = "both", threshold: float | None = None
) -> WicResult:
    """With `both`, the features go to a logistic regression. One alone is held against `threshold` or its median."""
    if train.gold is None or len(set(train.gold)) < 2:
        raise InputError("the training set needs gold labels, with both T and F among them")
    is_as_published = use == "both" and not model.judges_by_meaning
    columns = _PUBLISHED_FEATURES if is_as_published else WIC_FEATURES[use]
    values = features(model, test.pairs)[:, columns]
    if use == "both":
        from sklearn.linear_model import LogisticRegression

        same = LogisticRegression().fit(features(model, train.pairs)[:, columns], train.gold).predict(values)
    else:
        same = values[:, 0] >= (np.median(values) if threshold is None else threshold)
    covered = coverage(model, [pair.entry for pair in test.pairs])
    if test.gold is None:
        return WicResult(same, covered, None, None)
    majority = train.gold.mean() >= 0.5
    return WicResult(same, covered, float((test.gold == same).mean()), float((test.gold == majority).mean()))
