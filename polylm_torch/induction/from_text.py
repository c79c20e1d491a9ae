"""Give words senses from raw text, in place of any that they had.

1. Sample. The text is cut into passages of a sentence or two. The sample is spread over the text, and repeated
   passages count once. A word's use in names can make up a quarter of it. The words share passages as far as they
   can, and each uses up to 600 occurrences if the passages hold them anyway.
2. Read. One pass over a passage gives the meaning vectors of all its words. A few in a hundred of BERT's vectors lie
   in one place, whatever the word, and take no part in clustering.
3. Cluster. Ward's method and k-means make eight clusters, and those under 2% are absorbed.
4. Merge. Clusters whose centres are alike become one fine sense, and at a lower likeness one coarse sense. The
   likeness is a cosine, corrected for the clusters' sizes. An occurrence gets its sense by its nearness to the
   centres.
5. Name. Each occurrence gets a bag of its 200 best substitutes, after Amrami and Goldberg (2019). A sense is named by
   the heaviest of its occurrences' bags.
6. Make embeddings. Linear discriminant analysis turns the fine senses into a linear rule on the contextual vector.
   Each sense's embedding is the word's, shifted by that rule's terms. The shifts cancel out, so as an input the word
   is what it was. Training, exports and the parity check use these.

A model that masks, and has no map, does better by substitutes. There, the six directions in which a lemma's forms
differ most are taken out of the contextual vectors. Those and the bags are clustered together by average linkage, and
clusters whose bags agree are merged. Its senses are read from the embeddings.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.induction import inflection
from polylm_torch.induction.clustering import Clusters, centres_of, cluster, cluster_into
from polylm_torch.induction.dividing import divide_at_both_levels
from polylm_torch.induction.examples import Passage
from polylm_torch.induction.linear_rule import linear_rule
from polylm_torch.induction.naming import Example, Namer
from polylm_torch.induction.surgery import NewSenses, add_entries, replace_senses, with_room_for
from polylm_torch.induction.vectors import StoredVectors, n_characters, stored_vectors
from polylm_torch.inference.likeness import likeness_for
from polylm_torch.inference.meaning import Vectors, space_of
from polylm_torch.inference.passes import MASKED
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import vectors_of
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

LEAST_GIVEN = 4  # where the sentences are given, as in a table

_N_SLOTS = 32  # masked, on which a word's probability is kept as it was
_MOST_RESTING = 0.2  # of a word's occurrences


class Induced(NamedTuple):
    model: SenseModel  # on the CPU
    used: dict[str, int]  # the occurrences from which each word got its senses
    too_rare: dict[str, int]  # the other words, which stay as they were
    namer: Namer


def induce(
    model: SenseModel,
    counts: Mapping[Entry, int],
    passages: Sequence[Passage],
    scratch: Path,
    least: int,
    seed: int,
    n_senses: int | None = None,
) -> Induced:
    """`counts` has the entries, each with its occurrences in the whole text. One needs `least` in the passages.

    `scratch` is a folder that keeps what has been read, for a run with the same arguments to go on from.
    `n_senses` is the number that each word is to get, in place of as many as it seems to have.
    """
    if model.judges_by_meaning:
        model = replace(model, space=space_of(model))  # the centres will hold in this one alone
    passages = sorted(passages, key=lambda passage: (len(passage[0].paragraph.text), passage[0].paragraph.text))
    if not model.judges_by_meaning:
        passages = inflection.with_extra_words(model, passages, {entry.name for entry in counts})
    if passages:
        log.info("%s", f"reading {len(passages):,} passages, with {n_characters(passages):,} characters")
    stored = stored_vectors(model, [_as_own_words(passage) for passage in passages], scratch)
    occurrences = [occurrence for passage in passages for occurrence in passage]
    rows = defaultdict(list)
    for row, occurrence in enumerate(occurrences):
        rows[occurrence.entry].append(row)

    directions = None if model.judges_by_meaning else _inflection_directions(model, rows, occurrences, stored)
    namer = Namer(model)
    senses = {}
    with Progress("finding senses", len(counts)) as progress:
        for entry in counts:
            if len(rows[entry]) >= least:
                awake = _without_resting_places(model, rows[entry], occurrences, stored)
                vectors = stored[awake]
                if directions is not None:
                    vectors = vectors._replace(r=inflection.without(directions, vectors.r))
                clusters = _clusters(model, entry.lemma, vectors, namer, n_senses)
                examples = [Example.of(occurrences[row]) for row in awake]
                senses[entry] = _senses(model, entry.lemma, examples, vectors, clusters, namer)
            progress.advance()

    some_words = [passage[0] for passage in passages]
    return Induced(
        with_senses(model, senses, counts, some_words, seed),
        used={entry.name: len(rows[entry]) for entry in senses},
        too_rare={entry.name: len(rows[entry]) for entry in counts if entry not in senses},
        namer=namer,
    )


def with_senses(
    model: SenseModel,
    senses: Mapping[Entry, NewSenses],
    counts: Mapping[Entry, int],
    words: Sequence[Occurrence],
    seed: int,
) -> SenseModel:
    """A new model, on the CPU. In the slots of `words`, each entry stays as likely as it was."""
    slots = vectors_of(model, words[:: 1 + len(words) // _N_SLOTS], MASKED)
    roomy = with_room_for(model.on(), max((len(new.shares) for new in senses.values()), default=1))
    grown = add_entries(roomy, {entry: counts[entry] for entry in senses}, torch.Generator().manual_seed(seed))
    return replace_senses(grown, {entry.name: new for entry, new in senses.items()}, slots)


def _as_own_words(passage: Passage) -> Passage:
    """They are read as they will be once they have senses, and borrow none."""
    return [occurrence._replace(entry=occurrence.entry._replace(lender=None)) for occurrence in passage]


def _inflection_directions(
    model: SenseModel, rows: Mapping[Entry, list[int]], occurrences: Sequence[Occurrence], stored: StoredVectors
) -> Tensor:
    differences = [torch.zeros(0, model.config.embedding_size)]
    for of_word in rows.values():
        differences.append(inflection.form_differences(stored[of_word].r, [occurrences[row].form for row in of_word]))
    return inflection.main_directions(torch.cat(differences))


@torch.no_grad()
def _without_resting_places(
    model: SenseModel, rows: list[int], occurrences: Sequence[Occurrence], stored: StoredVectors
) -> list[int]:
    """BERT rests its attention on about one position in a hundred, and predicts `.` there whatever the word is.

    Such occurrences would form a cluster of their own. Where they are many, the encoder is of another kind.
    """
    if not (model.reads_visible and "." in model):
        return rows
    inventory = model.network.inventory()
    tokens = torch.tensor([model.vocabulary.encode([occurrences[row].form, "."]) for row in rows], device=model.device)
    scores = inventory[tokens].scores(stored[rows].r[:, None].to(model.device), inventory.biases)[..., 0].cpu()
    # A word of several pieces has no score of its own.
    is_one_piece = torch.from_numpy(np.isin(tokens[:, 0].cpu(), model.predicted_word_ids))
    is_kept = ~(is_one_piece & (scores[:, 0] < scores[:, 1]))
    if is_kept.float().mean() <= 1 - _MOST_RESTING:
        return rows
    return [row for row, keep in zip(rows, is_kept.tolist(), strict=True) if keep]


def _clusters(model: SenseModel, word: str, vectors: Vectors, namer: Namer, n_senses: int | None) -> Clusters:
    most = model.config.max_senses_per_word
    if n_senses:
        return cluster_into(vectors.meaning, n_senses)
    if model.judges_by_meaning:
        return cluster(vectors.meaning, likeness_for(model), most)
    bags = namer.substitutes.bags(word, vectors.r)
    return divide_at_both_levels(vectors.r, bags.weights, most, namer.substitutes.by_chance)


def _senses(
    model: SenseModel, word: str, examples: list[Example], vectors: Vectors, clusters: Clusters, namer: Namer
) -> NewSenses:
    n_fine = len(clusters.groups)
    both_levels = torch.cat([clusters.members, clusters.coarse_members], 1)
    names = namer.names(word, examples, vectors.r, both_levels.T > 0)
    return NewSenses(
        *linear_rule(vectors.r, clusters.members),
        centres=centres_of(vectors.meaning, clusters.members, likeness_for(model)) if model.judges_by_meaning else None,
        substitutes=names[:n_fine],
        groups=clusters.groups,
        coarse_substitutes=names[n_fine:],
    )
