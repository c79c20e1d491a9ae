"""How well labels can be read from words' vectors: in each layer, or in each frequency band of one.

A softmax classifier learns from standardised vectors, one word at a time. Each word takes the label of its utterance
or document. For layers, each sentence is read alone, and the row `mix` is ELMo's scalar mix (Peters et al. 2018): a
weighted sum of the layers, whose weights are learned with the classifier.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, cast

import numpy as np
from torch import Tensor

from polylm_torch.analysis.probes import ProbeOptions, ProbeResult, by_row
from polylm_torch.analysis.probes.classifier import Classifiers, Examples, label_numbers
from polylm_torch.analysis.probes.labelled import LabelledData, LabelledText, TaggedSentence, Units, read_labelled
from polylm_torch.analysis.probes.word_vectors import all_word_vectors, every_layer, layer_names
from polylm_torch.errors import InputError
from polylm_torch.inference.passes import Views, require_layers
from polylm_torch.model.contextualisers.base import at_positions
from polylm_torch.model.polylm import PolyLM
from polylm_torch.model.prism import BANDS, filtered
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import Word
from polylm_torch.text.tokeniser import map_tokens

WORDS_OF_A_DOCUMENT = 200  # that has one label, so that long ones do not outweigh the rest
MOST_LABELS = 5000


class _Sample(NamedTuple):
    texts: list[list[Word]]
    labels: list[str]  # of each of their words

    @property
    def words(self) -> list[Word]:
        return [word for text in self.texts for word in text]


def probe_tags(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    """Each sentence is read alone."""
    labelled = read_labelled(data, options, only_words=True)
    parts: dict[str, list[Units]] = {
        name: [[sentence] for x in documents for sentence in x] for name, documents in labelled.parts.items()
    }
    return _probe(model, labelled._replace(parts=parts), options, "layer", [*layer_names(model), "mix"], every_layer)


def probe_bands(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    """Documents are read as running text, since the lower bands span many sentences."""
    require_layers(model, "prediction", [options.layer])

    def bands(network: PolyLM, tokens: Tensor, lengths: Tensor, positions: Tensor) -> list[Tensor]:
        layers = network.predict(network.inventory(), tokens, lengths, None).stages["prediction"][2:]
        whole = layers[options.layer]
        parts = [filtered(whole, lengths, band) for band in range(len(BANDS))]
        return [at_positions(x, positions) for x in (*parts, whole)]

    return _probe(model, read_labelled(data, options), options, "band", [*BANDS, "unfiltered"], bands)


def _probe(
    model: SenseModel, labelled: LabelledData, options: ProbeOptions, row_name: str, rows: Sequence[str], views: Views
) -> ProbeResult:
    parts = {name: _sample(model, documents, labelled.level, options) for name, documents in labelled.parts.items()}
    known = {label: number for number, label in enumerate(sorted(set(parts["train"].labels)))}
    if not 1 < len(known) <= MOST_LABELS:
        some = ", ".join(map(repr, list(known)[:3]))
        raise InputError(f"a probe needs 2 to {MOST_LABELS:,} labels, and the training text has {len(known):,}: {some}")
    for name, part in parts.items():
        if known.keys().isdisjoint(part.labels):
            found = f"no label of the training text's, such as {next(iter(known))!r}" if part.labels else "no words"
            raise InputError(f"the {name} set has {found}")

    def examples(part: _Sample) -> Examples:
        return Examples(all_word_vectors(model, part.texts, views), label_numbers(part.labels, known))

    train = examples(parts["train"])
    classifiers = Classifiers(train, mix="mix" in rows).learn(train, options.seed)
    del train
    held_out = {name: part for name, part in parts.items() if name != "train"}
    columns = {name: classifiers.accuracies(examples(part)) for name, part in held_out.items()}
    sizes = {name: len(part.labels) for name, part in parts.items()}
    remarks = [f"{len(known)} labels.", *(_describe(model, name, part, known) for name, part in parts.items())]
    facts = {"level": labelled.level, "labels": len(known), "words": sizes}
    if classifiers.mix:
        facts["mix"] = classifiers.mix.shares(rows)
        remarks.append(classifiers.mix.describe(rows))
    scores = by_row(rows, columns)
    baselines = _baselines(parts["train"], held_out)
    return ProbeResult(f"accuracy on {labelled.level} labels", row_name, scores, baselines, True, remarks, facts)


def _describe(model: SenseModel, name: str, part: _Sample, known: Container[str]) -> str:
    line = f"{name}: {len(part.labels):,} words of {len(part.texts):,} texts"
    unknown = fmean(word.stem not in model for word in part.words)
    unseen = fmean(label not in known for label in part.labels)
    for share, fault in (unknown, "are unknown to the model"), (unseen, "have a label that training never saw"):
        if share >= 0.001:
            line += f"; {share:.1%} {fault}"
    return line


def _sample(model: SenseModel, documents: list[Units], level: str, options: ProbeOptions) -> _Sample:
    """Documents in a random order, until there are enough words."""
    part = _Sample([], [])
    shuffled = [documents[index] for index in np.random.default_rng(options.seed).permutation(len(documents))]
    for document in _labels_in_turn(shuffled) if level == "document" else shuffled:
        if not (room := options.sample - len(part.labels)):
            break
        most = min(room, WORDS_OF_A_DOCUMENT) if level == "document" else room
        pairs = list(islice(_labelled_words(model, document), most))
        part.texts.append([word for word, _ in pairs])
        part.labels.extend(label for _, label in pairs)
    return part


def _labels_in_turn(documents: list[Units]) -> list[Units]:
    """Reordered so that any first part of them has every label that it can, each in about its share of the whole."""
    by_label = defaultdict(list)
    for document in documents:
        by_label[cast(LabelledText, document[0]).label].append(document)
    turns = [(rank / len(own), document) for own in by_label.values() for rank, document in enumerate(own)]
    return [document for _, document in sorted(turns, key=lambda turn: turn[0])]


def _labelled_words(model: SenseModel, document: Units) -> Iterator[tuple[Word, str]]:
    for unit in document:
        if isinstance(unit, TaggedSentence):
            yield from zip(model.stream.analyse(map_tokens(unit.words)), unit.tags, strict=True)
        else:
            yield from ((word, unit.label) for word in model.stream.read(unit.text).analysed())


def _baselines(train: _Sample, held_out: dict[str, _Sample]) -> dict[str, dict[str, float]]:
    """They see the words as the model does, so a lemmatiser's suffixes help them too."""
    counts: dict[Word, Counter[str]] = defaultdict(Counter)
    for word, label in zip(train.words, train.labels, strict=True):
        counts[word][label] += 1
    commonest = Counter(train.labels).most_common(1)[0][0]
    by_word = {word: labels.most_common(1)[0][0] for word, labels in counts.items()}
    return {
        baseline: {
            name: fmean(table.get(word, commonest) == x for word, x in zip(part.words, part.labels, strict=True))
            for name, part in held_out.items()
        }
        for baseline, table in (("the word's commonest label", by_word), ("the commonest label", {}))
    }
