"""Give words senses from raw text, in place of any that they had. docs/inducing.md describes the method."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.induction import inflection
from polylm_torch.induction.clustering import cluster, linear_rule
from polylm_torch.induction.examples import Passage
from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.induction.surgery import NewSenses, add_entries, replace_senses
from polylm_torch.induction.vectors import n_characters, stored_vectors
from polylm_torch.inference.passes import MASKED
from polylm_torch.occurrences.entries import Entry, entries_for
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import vectors_of
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

LEAST_OCCURRENCES = 20
LEAST_GIVEN = 4  # where the sentences are given, as in a table

_N_SLOTS = 128  # masked, on which a word's probability is kept as it was
_OF_AN_EXTRA_WORD = 100
_PASSAGES_FOR_EXTRA_WORDS = 4000
_MOST_RESTING = 0.2  # of a word's occurrences


class Induced(NamedTuple):
    model: SenseModel  # on the CPU
    used: dict[str, int]  # the occurrences from which each word got its senses
    too_rare: dict[str, int]  # the other words, which stay as they were
    occurrences: list[Occurrence]  # that were read
    vectors: np.ndarray  # of those, for as long as the scratch folder is there
    substitutes: Substitutes


def induce(
    model: SenseModel, counts: Mapping[Entry, int], passages: Sequence[Passage], scratch: Path, least: int, seed: int
) -> Induced:
    """`counts` has the entries, each with its occurrences in the whole text. One needs `least` in the passages.

    `scratch` is a folder that keeps what has been read, for a run with the same arguments to go on from.
    """
    passages = sorted(passages, key=lambda passage: (len(passage[0].paragraph.text), passage[0].paragraph.text))
    passages = _with_extra_words(model, passages, {entry.name for entry in counts})
    if passages:
        log.info("%s", f"reading {len(passages):,} passages, with {n_characters(passages):,} characters")
    stored = stored_vectors(model, [_as_own_words(passage) for passage in passages], scratch)
    occurrences = [occurrence for passage in passages for occurrence in passage]
    rows = defaultdict(list)
    for row, occurrence in enumerate(occurrences):
        rows[occurrence.entry].append(row)

    def examples_of(entry: Entry) -> tuple[Tensor, list[str]]:
        vectors = torch.from_numpy(np.array(stored[rows[entry]]))
        return _without_resting_places(model, vectors, [occurrences[row].form for row in rows[entry]])

    differences = [inflection.form_differences(*examples_of(entry)) for entry in list(rows)]
    directions = inflection.main_directions(torch.cat([torch.zeros(0, model.config.embedding_size), *differences]))
    substitutes = Substitutes(model)
    senses = {}
    with Progress("finding senses", len(counts)) as progress:
        for entry in counts:
            if len(rows[entry]) >= least:
                vectors = inflection.without(directions, examples_of(entry)[0])
                senses[entry] = _senses(entry.lemma, vectors, substitutes, model.config.max_senses_per_word)
            progress.advance()

    some_words = [passage[0] for passage in passages[:: 1 + len(passages) // _N_SLOTS]]
    slots = vectors_of(model, some_words, MASKED)
    grown = add_entries(model.on(), {entry: counts[entry] for entry in senses}, torch.Generator().manual_seed(seed))
    return Induced(
        replace_senses(grown, {entry.name: new for entry, new in senses.items()}, slots),
        used={entry.name: len(rows[entry]) for entry in senses},
        too_rare={entry.name: len(rows[entry]) for entry in counts if entry not in senses},
        occurrences=occurrences,
        vectors=stored,
        substitutes=substitutes,
    )


def _as_own_words(passage: Passage) -> Passage:
    """They are read as they will be once they have senses, and borrow none."""
    return [occurrence._replace(entry=occurrence.entry._replace(lender=None)) for occurrence in passage]


def _with_extra_words(model: SenseModel, passages: Sequence[Passage], wanted: set[str]) -> list[Passage]:
    """A few words cannot show what inflection is. Others in the same passages can, and need no pass of their own."""
    some = range(0, len(passages), 1 + len(passages) // _PASSAGES_FOR_EXTRA_WORDS)
    words = inflection.inflected_words((passages[index][0].paragraph.text for index in some), model.stream.language)
    lexicon = Lexicon([entry for entry in entries_for(words, model) if entry.name not in wanted], model)
    counts: Counter[Entry] = Counter()
    fuller = list(passages)
    for index in some:
        first = passages[index][0]
        found = [x for x in lexicon.find(first.paragraph) if x.passage == first.passage]
        # Not in names, nor where a sentence opens.
        extra = [x for x in found if counts[x.entry] < _OF_AN_EXTRA_WORD and x.form[0] == x.entry.lemma[0]]
        counts.update(occurrence.entry for occurrence in extra)
        fuller[index] = passages[index] + extra
    return fuller


@torch.no_grad()
def _without_resting_places(model: SenseModel, vectors: Tensor, forms: list[str]) -> tuple[Tensor, list[str]]:
    """BERT rests its attention on about one position in a hundred, and predicts `.` there whatever the word is.

    Such occurrences would form a cluster of their own. Where they are many, the encoder is of another kind.
    """
    if not (model.reads_visible and "." in model):
        return vectors, forms
    inventory = model.network.inventory()
    tokens = torch.tensor([model.vocabulary.encode([form, "."]) for form in forms], device=model.device)
    scores = inventory[tokens].scores(vectors[:, None].to(model.device), inventory.biases)[..., 0].cpu()
    # A word of several pieces has no score of its own.
    is_one_piece = torch.from_numpy(np.isin(tokens[:, 0].cpu(), model.predicted_word_ids))
    is_kept = ~(is_one_piece & (scores[:, 0] < scores[:, 1]))
    if is_kept.float().mean() <= 1 - _MOST_RESTING:
        return vectors, forms
    return vectors[is_kept], [form for form, keep in zip(forms, is_kept.tolist(), strict=True) if keep]


def _senses(word: str, vectors: Tensor, substitutes: Substitutes, most: int) -> NewSenses:
    bags = substitutes.bags(word, vectors)
    members = cluster(vectors, bags.weights, most, substitutes.by_chance)
    typical = [substitutes.typical(word, bags, is_member > 0) for is_member in members.T]
    return NewSenses(*linear_rule(vectors, members), typical)
