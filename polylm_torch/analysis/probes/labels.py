"""How well labels can be read from words' vectors: in each layer, or in each frequency band of one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from torch import Tensor

from polylm_torch.analysis.probes import Findings, Options
from polylm_torch.analysis.probes.classifier import Classifiers, Examples, label_numbers
from polylm_torch.analysis.probes.labelled import Document, Labelled, Tagged, read_labelled
from polylm_torch.errors import InputError
from polylm_torch.inference.queries import require_layers
from polylm_torch.inference.words import Views, all_word_views, every_layer, layer_names
from polylm_torch.model.prism import BANDS, filtered
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams.base import Word
from polylm_torch.text.tokeniser import map_tokens

WORDS_OF_A_DOCUMENT = 200  # that has one label, so that long ones do not outweigh the rest
MOST_LABELS = 5000


class _Part(NamedTuple):
    texts: list[list[Word]]
    labels: list[str]  # of each of their words

    @property
    def words(self) -> list[Word]:
        return [word for text in self.texts for word in text]


def probe_tags(model: SenseModel, data: Path, options: Options) -> Findings:
    """Each sentence is read alone."""
    labelled = read_labelled(data, options, only_words=True)
    parts: dict[str, list[Document]] = {
        name: [[sentence] for x in documents for sentence in x] for name, documents in labelled.parts.items()
    }
    return _probe(model, labelled._replace(parts=parts), options, "layer", [*layer_names(model), "mix"], every_layer)


def probe_bands(model: SenseModel, data: Path, options: Options) -> Findings:
    """Documents are read as running text, since the lower bands span many sentences."""
    require_layers(model, "prediction", [options.layer])

    def bands(stages: list[Tensor], lengths: Tensor) -> list[Tensor]:
        x = stages[1:][options.layer]
        return [*(filtered(x, lengths, band) for band in range(len(BANDS))), x]

    return _probe(model, read_labelled(data, options), options, "band", [*BANDS, "unfiltered"], bands)


def _probe(
    model: SenseModel, labelled: Labelled, options: Options, row_name: str, rows: Sequence[str], views: Views
) -> Findings:
    parts = {name: _sample(model, documents, labelled.level, options) for name, documents in labelled.parts.items()}
    known = {label: number for number, label in enumerate(sorted(set(parts["train"].labels)))}
    if not 1 < len(known) <= MOST_LABELS:
        some = ", ".join(map(repr, list(known)[:3]))
        raise InputError(f"a probe needs 2 to {MOST_LABELS:,} labels, and the training text has {len(known):,}: {some}")
    if empty := [name for name, part in parts.items() if not part.labels]:
        raise InputError(f"the {empty[0]} set has no words")

    def examples(part: _Part) -> Examples:
        return Examples(all_word_views(model, part.texts, views), label_numbers(part.labels, known))

    train = examples(parts["train"])
    classifiers = Classifiers(train, mix="mix" in rows).learn(train, options.seed)
    del train
    held_out = {name: part for name, part in parts.items() if name != "train"}
    columns = {name: classifiers.accuracies(examples(part)) for name, part in held_out.items()}
    sizes = {name: len(part.labels) for name, part in parts.items()}
    remarks = [f"{len(known)} labels. Words: {', '.join(f'{n:,} {name}' for name, n in sizes.items())}."]
    facts = {"level": labelled.level, "labels": len(known), "words": sizes}
    if classifiers.mix:
        facts["mix"] = dict(zip(rows, classifiers.mix.shares(), strict=False))
        remarks.append(classifiers.mix.describe(rows))
    scores = {row: {name: column[index] for name, column in columns.items()} for index, row in enumerate(rows)}
    baselines = _baselines(parts["train"], held_out)
    return Findings(f"accuracy on {labelled.level} labels", row_name, scores, baselines, True, remarks, facts)


def _sample(model: SenseModel, documents: list[Document], level: str, options: Options) -> _Part:
    """Documents in a random order, until there are enough words."""
    part = _Part([], [])
    for index in np.random.default_rng(options.seed).permutation(len(documents)):
        if not (room := options.sample - len(part.labels)):
            break
        most = min(room, WORDS_OF_A_DOCUMENT) if level == "document" else room
        pairs = list(islice(_labelled_words(model, documents[index]), most))
        part.texts.append([word for word, _ in pairs])
        part.labels.extend(label for _, label in pairs)
    return part


def _labelled_words(model: SenseModel, document: Document) -> Iterator[tuple[Word, str]]:
    for unit in document:
        if isinstance(unit, Tagged):
            yield from zip(model.stream.analyse(map_tokens(unit.words)), unit.tags, strict=True)
        else:
            yield from ((word, unit.label) for word in model.stream.read(unit.text).analysed())


def _baselines(train: _Part, held_out: dict[str, _Part]) -> dict[str, dict[str, float]]:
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
