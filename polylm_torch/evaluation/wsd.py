"""Word sense disambiguation: map the model's senses to WordNet's through labelled examples."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.errors import InputError
from polylm_torch.evaluation.coverage import Coverage, coverage
from polylm_torch.evaluation.wordnet import WordNetSense, read_wordnet
from polylm_torch.evaluation.wsd_data import WsdCorpus
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lemmas import is_form_of
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import all_sense_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import TokenStream


@dataclass(frozen=True)
class WsdOptions:
    definitions: bool = True
    usage_examples: bool = True
    max_examples_per_sense: int = 1_000_000
    source: str = "prediction"


@dataclass(frozen=True)
class WsdResult:
    """What `polylm wsd` finds for one test set. Accuracies are from 0 to 1."""

    answers: dict[str, str]  # a sense key for each instance
    coverage: Coverage
    accuracy: float | None  # equal to F1, since every instance is answered; None with no gold keys
    first_sense_accuracy: float | None

    def figures(self) -> dict[str, object]:
        """What `--json` writes for it."""
        return {"f1": self.accuracy, "first_sense_f1": self.first_sense_accuracy, **self.coverage._asdict()}


def evaluate_wsd(
    model: SenseModel,
    train: WsdCorpus | None,
    tests: Mapping[str, WsdCorpus],
    wordnet_folder: Path,
    options: WsdOptions,
) -> dict[str, WsdResult]:
    entries = {instance.entry for test in tests.values() for instance in test.instances.values()}
    wordnet = read_wordnet(wordnet_folder, entries)
    if missing := sorted(entry.lemma for entry in entries - wordnet.keys()):
        raise InputError(
            f"{wordnet_folder} lacks {len(missing)} lemmas of the test sets, such as {missing[0]}; is it WordNet 3.0?"
        )
    decidable = {
        x: senses for x, senses in wordnet.items() if model.n_senses(x.word_in(model)) > 1 and "_" not in x.lemma
    }
    mappings = _fit(model, _examples(train, decidable, model.stream, options), options)

    results = {}
    for name, test in tests.items():
        first_senses = {id_: wordnet[instance.entry][0].key for id_, instance in test.instances.items()}
        answers = dict(first_senses)
        probabilities = all_sense_probabilities(model, list(test.instances.values()), options.source)
        for (id_, instance), q in zip(test.instances.items(), probabilities, strict=True):
            if instance.entry in mappings:
                keys, mapping = mappings[instance.entry]
                answers[id_] = keys[int((q @ mapping).argmax())]
        covered = coverage(model, (instance.entry for instance in test.instances.values()))
        results[name] = WsdResult(answers, covered, _accuracy(answers, test), _accuracy(first_senses, test))
    return results


def _accuracy(answers: Mapping[str, str], test: WsdCorpus) -> float | None:
    return sum(answers[id_] in keys for id_, keys in test.gold.items()) / len(test.gold) if test.gold else None


def _examples(
    train: WsdCorpus | None, wordnet: Mapping[Entry, Sequence[WordNetSense]], stream: TokenStream, options: WsdOptions
) -> Iterator[tuple[Occurrence, str]]:
    """Labelled instances: the corpus's own, then those made from WordNet's glosses."""
    if train:
        labelled = ((train.instances[id_], keys[0]) for id_, keys in train.gold.items())
        yield from ((instance, key) for instance, key in labelled if instance.entry in wordnet)
    for entry, senses in wordnet.items():
        for sense in senses:
            if options.definitions:
                words = f'" {entry.lemma} " means " {sense.definition} "'.split()
                yield Occurrence.of_word(Paragraph.of_words(words, stream), 1, entry), sense.key
            examples = sense.examples if options.usage_examples else []
            for words in map(str.split, examples):
                is_form = [is_form_of(word, entry.lemma, "en") for word in words]
                if any(is_form):
                    yield Occurrence.of_word(Paragraph.of_words(words, stream), is_form.index(True), entry), sense.key


def _fit(
    model: SenseModel, examples: Iterator[tuple[Occurrence, str]], options: WsdOptions
) -> dict[Entry, tuple[list[str], np.ndarray]]:
    """For each lemma, its keys in alphabetical order and the probability [senses, keys] of a key given a sense."""
    seen: Counter[str] = Counter()
    kept = []
    for instance, key in examples:
        seen[key] += 1
        if seen[key] <= options.max_examples_per_sense:
            kept.append((instance, key))
    mass: dict[Entry, dict[str, np.ndarray]] = defaultdict(dict)
    probabilities = all_sense_probabilities(model, [instance for instance, _ in kept], options.source)
    for (instance, key), p in zip(kept, probabilities, strict=True):
        mass[instance.entry][key] = mass[instance.entry].get(key, 0) + p.astype(np.float64)
    mappings = {}
    for entry, by_key in mass.items():
        table = np.stack([by_key[key] for key in sorted(by_key)], 1)
        mappings[entry] = sorted(by_key), table / np.maximum(table.sum(1, keepdims=True), 1e-300)
    return mappings
