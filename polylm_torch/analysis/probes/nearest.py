"""Word senses by the nearest mean vector of a sense in a labelled corpus, as ELMo's paper finds them.

A word gets the nearest of its senses by cosine, or WordNet's first if SemCor has none. The mix is learned on up to
4,000 instances that are held out of SemCor. If there is a test set `ALL`, only that is scored.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.analysis.probes import ProbeOptions, ProbeResult, by_row
from polylm_torch.analysis.probes.classifier import ScalarMix
from polylm_torch.analysis.probes.word_vectors import layer_names, word_queries, word_vector_batches
from polylm_torch.errors import InputError
from polylm_torch.evaluation.wordnet import read_wordnet
from polylm_torch.evaluation.wsd_data import WsdCorpus, corpus_name, find_corpora, find_semcor, read_corpus
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.sense_model import SenseModel

_HELD_OUT_SHARE = 0.2  # of the training instances, on which the mix is learned
_MOST_HELD_OUT = 4000
_MIX_STEPS = 60
_MIX_RATE = 0.1
_SHARPNESS = 10.0


class _Case(NamedTuple):
    instance: Occurrence
    keys: Sequence[str]  # the right answers


class _Senses:
    """The sum of each sense's vectors in each layer. Its cosines are those of the mean."""

    def __init__(self, model: SenseModel, keys: Mapping[Entry, Sequence[str]]) -> None:
        self.keys = keys
        all_keys = [key for of_entry in keys.values() for key in of_entry]
        self.rows = {key: row for row, key in enumerate(all_keys)}
        self.sums = torch.zeros(len(self.rows), len(layer_names(model)), model.config.embedding_size)

    def add(self, cases: Sequence[_Case], vectors: Tensor) -> None:
        self.sums.index_add_(0, torch.tensor([self.rows[case.keys[0]] for case in cases], dtype=torch.long), vectors)

    def of(self, case: _Case) -> Tensor:
        """[senses, layers, D]"""
        keys = self.keys[case.instance.entry]
        return self.sums[self.rows[keys[0]] :][: len(keys)]


def probe_senses(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    train_path = find_semcor(data)
    test_paths = find_corpora(data / "Evaluation_Datasets")
    if not train_path or not test_paths:
        raise InputError(f"{data} needs Training_Corpora/*/semcor.data.xml and Evaluation_Datasets/*/*.data.xml")
    # ALL is the union of the others.
    test_paths = [path for path in test_paths if corpus_name(path) == "ALL"] or test_paths
    tests = {corpus_name(path): _cases(read_corpus(path, model), path) for path in test_paths}
    entries = {case.instance.entry for cases in tests.values() for case in cases}
    first_sense = {entry: senses[0].key for entry, senses in read_wordnet(Path(options.wordnet), entries).items()}

    train = [case for case in _cases(read_corpus(train_path, model), train_path) if case.instance.entry in entries]
    seen: dict[Entry, dict[str, None]] = defaultdict(dict)
    for case in train:
        seen[case.instance.entry][case.keys[0]] = None
    senses = _Senses(model, {entry: list(keys) for entry, keys in seen.items() if len(keys) > 1})
    mix, on_training = _learn(
        model, senses, [case for case in train if case.instance.entry in senses.keys], options.seed
    )

    rows = [*layer_names(model), "mix"]
    columns = {"held out": on_training}
    baseline = {}
    for name, cases in tests.items():
        # With one sense in training, or none, there is nothing to choose.
        fixed = [
            next(iter(seen[case.instance.entry]), first_sense.get(case.instance.entry)) in case.keys for case in cases
        ]
        is_right = np.tile(fixed, (len(rows), 1))
        asked = [index for index, case in enumerate(cases) if case.instance.entry in senses.keys]
        for indices, vectors in _vectors(model, [cases[index] for index in asked]):
            for index, x in zip(indices, vectors, strict=True):
                is_right[:, asked[index]] = _is_right(senses, mix, cases[asked[index]], x)
        columns[name] = is_right.mean(1).tolist()
        baseline[name] = fmean(first_sense.get(case.instance.entry) in case.keys for case in cases)
    scores = by_row(rows, columns)
    remarks = [
        "`held out` is a sample of the training corpus's ambiguous words. Choose a layer by it, not by a test set.",
        mix.describe(rows),
    ]
    facts = {
        "instances": {name: len(x) for name, x in tests.items()},
        "mix": mix.shares(rows),
    }
    return ProbeResult("F1 of the nearest sense", "layer", scores, {"first sense": baseline}, True, remarks, facts)


def _cases(corpus: WsdCorpus, path: Path) -> list[_Case]:
    if not corpus.gold:
        raise InputError(f"{path} has no .gold.key.txt beside it")
    return [_Case(corpus.instances[name], keys) for name, keys in corpus.gold.items()]


def _vectors(model: SenseModel, cases: Sequence[_Case]) -> Iterator[tuple[list[int], Tensor]]:
    """Batches of indices into `cases`, and their vectors [N, layers, D]."""
    queries = []
    for paragraph, instances in groupby((case.instance for case in cases), key=lambda instance: instance.paragraph):
        assert paragraph.sentence
        of_words = word_queries(model, paragraph.sentence.analysed())
        queries += [of_words[paragraph.sentence.words_touching(x.start, x.end)[0]] for x in instances]
    return word_vector_batches(model, queries)


def _learn(model: SenseModel, senses: _Senses, cases: Sequence[_Case], seed: int) -> tuple[ScalarMix, list[float]]:
    """Fill the senses and learn the mix. Returns it, and the accuracies on the cases that were held out for it."""
    n_held_out = min(_MOST_HELD_OUT, int(_HELD_OUT_SHARE * len(cases)))
    if not n_held_out:
        raise InputError("the training corpus has next to no test word in two senses, so there is nothing to learn")
    is_held_out = np.random.default_rng(seed).permutation(len(cases)) < n_held_out
    held_out: list[tuple[_Case, Tensor]] = []
    for indices, vectors in _vectors(model, cases):
        held_out += [(cases[index], x.clone()) for index, x in zip(indices, vectors, strict=True) if is_held_out[index]]
        rest = [row for row, index in enumerate(indices) if not is_held_out[index]]
        senses.add([cases[indices[row]] for row in rest], vectors[rest])
    mix = _learn_mix(senses, held_out)
    accuracies = np.mean([_is_right(senses, mix, case, x) for case, x in held_out], 0).tolist()
    senses.add([case for case, _ in held_out], torch.stack([x for _, x in held_out]))
    return mix, accuracies


@torch.enable_grad()
def _learn_mix(senses: _Senses, held_out: Sequence[tuple[_Case, Tensor]]) -> ScalarMix:
    """By the cross-entropy of a softmax over the cosines with a word's senses, which g sharpens."""
    mix = ScalarMix(senses.sums.shape[1])
    vectors = torch.stack([x for _, x in held_out])
    right = torch.tensor([senses.rows[case.keys[0]] for case, _ in held_out])
    pairs = [
        (index, senses.rows[key])
        for index, (case, _) in enumerate(held_out)
        for key in senses.keys[case.instance.entry]
    ]
    which, rivals = torch.tensor(pairs).T  # each case, with each sense of its word
    optimiser = torch.optim.Adam(mix.parameters(), _MIX_RATE)
    for _ in range(_MIX_STEPS):
        cosines = (F.normalize(mix(vectors))[which] * F.normalize(mix(senses.sums))[rivals]).sum(1)
        scores = _SHARPNESS * mix.g * cosines
        totals = scores.new_zeros(len(held_out)).index_add(0, which, scores.exp())
        optimiser.zero_grad()
        (totals.log() - scores[rivals == right[which]]).mean().backward()
        optimiser.step()
    return mix


@torch.no_grad()
def _is_right(senses: _Senses, mix: ScalarMix, case: _Case, vector: Tensor) -> list[bool]:
    """For each layer, and for the mix."""
    x, means = (torch.cat([layers, mix(layers)[..., None, :]], -2) for layers in (vector, senses.of(case)))
    nearest = F.cosine_similarity(means, x, -1).argmax(0)
    return [senses.keys[case.instance.entry][sense] in case.keys for sense in nearest.tolist()]
