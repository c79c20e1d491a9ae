"""The contextual vectors of a sample of some words' occurrences in a corpus."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from polylm_torch.inference import evaluating, masked_batch
from polylm_torch.model.batch import Batch
from polylm_torch.model.polylm import PolyLM
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.corpus import Corpus

_SCAN_TOKENS = 1 << 22
_ROWS = 64
_TOKENS_A_MASK = 16  # a row serves several occurrences, but keeps most of its context


class Contexts(NamedTuple):
    vectors: Tensor  # [N, D] r at masked occurrences of one word, in float16 to save memory
    places: Tensor  # [N] their positions in the corpus, ascending


def sample_contexts(
    model: PolyLM, vocabulary: Vocabulary, corpus: Corpus, words: Sequence[int], per_word: int, seed: int
) -> dict[int, Contexts]:
    """For each word that occurs, about `per_word` of its occurrences."""
    places = _sample_places(corpus, words, per_word, np.random.default_rng([seed, 3]))
    vectors = torch.empty(len(places), model.config.embedding_size, dtype=torch.float16)
    with evaluating(model), tqdm(total=len(places), unit=" contexts", disable=None, leave=False) as bar:
        for batch, which in _batches(corpus, vocabulary, places):
            batch = batch.to(model.embeddings.device)
            vectors[which] = (
                model.predict(model.inventory(), batch.masked, batch.lengths, batch.target_positions).half().cpu()
            )
            bar.update(len(which))
    tokens = torch.from_numpy(corpus.ids[places]).long()
    present, counts = tokens.unique(return_counts=True)
    groups = zip(present.tolist(), tokens.argsort(stable=True).split(counts.tolist()), strict=True)
    return {token: Contexts(vectors[group], torch.from_numpy(places)[group]) for token, group in groups}


def _sample_places(corpus: Corpus, words: Sequence[int], per_word: int, rng: np.random.Generator) -> np.ndarray:
    chance = np.zeros(len(corpus.counts))
    chance[list(words)] = per_word / np.maximum(1, corpus.counts[list(words)])
    places = []
    for start in range(0, len(corpus.ids), _SCAN_TOKENS):
        ids = corpus.ids[start : start + _SCAN_TOKENS]
        places.append(start + np.flatnonzero(rng.random(len(ids)) < chance[ids]))
    return np.concatenate(places)


def _batches(corpus: Corpus, vocabulary: Vocabulary, places: np.ndarray) -> Iterator[tuple[Batch, np.ndarray]]:
    """Batches that mask each place once, with the indices into `places` of their targets."""
    examples, firsts, counts = np.unique(
        np.searchsorted(corpus.bounds, places, "right") - 1, return_index=True, return_counts=True
    )
    rows = []
    for start, end, first, n in zip(corpus.bounds[examples], corpus.bounds[examples + 1], firsts, counts, strict=True):
        copies = -(-n // max(1, (end - start) // _TOKENS_A_MASK))
        rows += [(start, end, np.arange(first + copy, first + n, copies)) for copy in range(copies)]
    rows.sort(key=lambda row: row[1] - row[0])
    for offset in range(0, len(rows), _ROWS):
        group = rows[offset : offset + _ROWS]
        texts = [corpus.ids[start:end] for start, end, _ in group]
        foci = [places[which] - start for start, _, which in group]
        yield masked_batch(vocabulary, texts, foci), np.concatenate([which for _, _, which in group])
