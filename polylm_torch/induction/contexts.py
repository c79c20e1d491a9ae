"""The contextual vectors of a sample of some tokens in a prepared corpus."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from polylm_torch.corpus.store import Corpus
from polylm_torch.inference.passes import Query, Reading, read_vectors
from polylm_torch.occurrences.sampling import Sampler
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

_READING = Reading(tokens_a_mask=16)  # a pass serves several occurrences, but keeps most of its context
_SCANNED_AT_ONCE = 1 << 22
_READ_AT_ONCE = 1 << 14


def sample_contexts(
    model: SenseModel, corpus: Corpus, words: Sequence[int], per_word: int, seed: int
) -> dict[int, Tensor]:
    """For each token id that occurs, r [N, D] at up to `per_word` of its places, masked, in float16."""
    places = _sample_places(corpus, words, per_word, np.random.default_rng([seed, 3]))
    vectors = torch.empty(len(places), model.config.embedding_size, dtype=torch.float16)
    with Progress("reading contexts", len(places)) as progress:
        for start in range(0, len(places), _READ_AT_ONCE):
            some = places[start : start + _READ_AT_ONCE]
            vectors[start : start + len(some)] = read_vectors(model, _queries(corpus, some), _READING)[:, 0]
            progress.advance(len(some))
    tokens = torch.from_numpy(corpus.ids[places]).long()
    present, counts = tokens.unique(return_counts=True)
    groups = zip(present.tolist(), tokens.argsort(stable=True).split(counts.tolist()), strict=True)
    return {token: vectors[group] for token, group in groups}


def _sample_places(corpus: Corpus, words: Sequence[int], per_word: int, rng: np.random.Generator) -> np.ndarray:
    """Positions in the corpus, ascending."""
    # The counts are known, so the sampler need only see the places that have a chance: twice as many as it keeps.
    least_luck = np.ones(len(corpus.counts))
    least_luck[list(words)] = 1 - 2 * per_word / np.maximum(1, corpus.counts[list(words)])
    sampler = Sampler[int]()
    for start in range(0, len(corpus.ids), _SCANNED_AT_ONCE):
        ids = corpus.ids[start : start + _SCANNED_AT_ONCE]
        luck = rng.random(len(ids))
        for index in np.flatnonzero(luck > least_luck[ids]).tolist():
            sampler.offer(int(ids[index]), per_word, float(luck[index]), start + index)
    return np.array(sampler.items(), np.int64)


def _queries(corpus: Corpus, places: np.ndarray) -> list[Query]:
    """Each place is read in its example."""
    examples = (np.searchsorted(corpus.bounds, places, "right") - 1).tolist()
    ids = {x: tuple(corpus.ids[corpus.bounds[x] : corpus.bounds[x + 1]].tolist()) for x in set(examples)}
    indices = (places - corpus.bounds[examples]).tolist()
    return [Query.of_token(ids[example], index) for example, index in zip(examples, indices, strict=True)]
