"""Word sense disambiguation: map the model's senses to WordNet's through labelled examples."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polylm_torch.errors import InputError
from polylm_torch.evaluation.instances import Coverage, Instance, Item, coverage, lemma_sense_probabilities
from polylm_torch.evaluation.wordnet import WordNetSense, read_wordnet
from polylm_torch.evaluation.wsd_data import WsdCorpus
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.forms import is_form_of
from polylm_torch.text.streams.base import TokenStream


@dataclass(frozen=True)
class WsdOptions:
    definitions: bool = True
    usage_examples: bool = True
    max_examples_per_sense: int = 1_000_000
    source: str = "prediction"


@dataclass(frozen=True)
class WsdResult:
    answers: dict[str, str]  # a sense key for each instance
    coverage: Coverage
    accuracy: float | None  # equal to F1, since every instance is answered; None with no gold keys
    first_sense_accuracy: float | None


def evaluate_wsd(
    model: SenseModel,
    train: WsdCorpus | None,
    tests: Mapping[str, WsdCorpus],
    wordnet_folder: Path,
    options: WsdOptions,
) -> dict[str, WsdResult]:
    items = {instance.item for test in tests.values() for instance in test.instances.values()}
    wordnet = read_wordnet(wordnet_folder, items)
    if missing := sorted(items - wordnet.keys()):
        raise InputError(
            f"{wordnet_folder} lacks {len(missing)} lemmas of the test sets, such as {missing[0]}; is it WordNet 3.0?"
        )
    decidable = {item: senses for item, senses in wordnet.items() if model.n_senses(item[0]) > 1 and "_" not in item[0]}
    mappings = _fit(model, _examples(train, decidable, model.stream, options), options)

    results = {}
    for name, test in tests.items():
        instances = list(test.instances.values())
        first = {id_: wordnet[instance.item][0].key for id_, instance in test.instances.items()}
        answers = dict(first)
        for id_, instance, q in zip(
            first, instances, lemma_sense_probabilities(model, instances, options.source), strict=True
        ):
            if instance.item in mappings:
                keys, mapping = mappings[instance.item]
                answers[id_] = keys[int((q @ mapping).argmax())]
        lemmas = [instance.lemma for instance in instances]
        results[name] = WsdResult(answers, coverage(model, lemmas), _accuracy(answers, test), _accuracy(first, test))
    return results


def _accuracy(answers: Mapping[str, str], test: WsdCorpus) -> float | None:
    return sum(answers[id_] in keys for id_, keys in test.gold.items()) / len(test.gold) if test.gold else None


def _examples(
    train: WsdCorpus | None, wordnet: Mapping[Item, Sequence[WordNetSense]], stream: TokenStream, options: WsdOptions
) -> Iterator[tuple[Instance, str]]:
    """Labelled instances: the corpus's own, then those made from WordNet's glosses."""
    if train:
        yield from (
            (train.instances[id_], keys[0]) for id_, keys in train.gold.items() if train.instances[id_].item in wordnet
        )
    for (lemma, pos), senses in wordnet.items():
        for sense in senses:
            if options.definitions:
                words = f'" {lemma} " means " {sense.definition} "'.split()
                yield Instance(stream.analyse(words), 1, lemma, pos), sense.key
            for words in map(str.split, sense.examples if options.usage_examples else ()):
                is_form = [is_form_of(word, lemma, "en") for word in words]
                if any(is_form):
                    yield Instance(stream.analyse(words), is_form.index(True), lemma, pos), sense.key


def _fit(
    model: SenseModel, examples: Iterator[tuple[Instance, str]], options: WsdOptions
) -> dict[Item, tuple[list[str], np.ndarray]]:
    """For each lemma, its keys in alphabetical order and the probability [senses, keys] of a key given a sense."""
    seen: Counter[str] = Counter()
    kept = []
    for instance, key in examples:
        seen[key] += 1
        if seen[key] <= options.max_examples_per_sense:
            kept.append((instance, key))
    mass: dict[Item, dict[str, np.ndarray]] = defaultdict(dict)
    for (instance, key), p in zip(
        kept, lemma_sense_probabilities(model, [x for x, _ in kept], options.source), strict=True
    ):
        mass[instance.item][key] = mass[instance.item].get(key, 0) + p.astype(np.float64)
    mappings = {}
    for item, by_key in mass.items():
        table = np.stack([by_key[key] for key in sorted(by_key)], 1)
        mappings[item] = sorted(by_key), table / np.maximum(table.sum(1, keepdims=True), 1e-300)
    return mappings
