"""Finding a sample of some words' occurrences in a corpus."""

from collections.abc import Sequence

import numpy as np

from polylm_torch.corpus.store import Corpus

_SCAN_TOKENS = 1 << 22


def sample_occurrences(corpus: Corpus, words: Sequence[int], per_word: int, rng: np.random.Generator) -> np.ndarray:
    """The positions in the corpus, ascending, of about `per_word` occurrences of each token id."""
    chance = np.zeros(len(corpus.counts))
    chance[list(words)] = per_word / np.maximum(1, corpus.counts[list(words)])
    places = []
    for start in range(0, len(corpus.ids), _SCAN_TOKENS):
        ids = corpus.ids[start : start + _SCAN_TOKENS]
        places.append(start + np.flatnonzero(rng.random(len(ids)) < chance[ids]))
    return np.concatenate(places)
