"""The contextual vectors of a sample of some words' occurrences in a corpus."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from polylm_torch.corpus.occurrences import sample_occurrences
from polylm_torch.corpus.store import Corpus
from polylm_torch.inference.queries import masked_batch
from polylm_torch.model.batch import Batch
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.vocabulary import Vocabulary

_ROWS = 64
_TOKENS_A_MASK = 16  # a row serves several occurrences, but keeps most of its context


@torch.no_grad()
def sample_contexts(
    model: SenseModel, corpus: Corpus, words: Sequence[int], per_word: int, seed: int
) -> dict[int, Tensor]:
    """For each word that occurs, r [N, D] at about `per_word` of its occurrences, masked, in float16."""
    network, places = model.network, sample_occurrences(corpus, words, per_word, np.random.default_rng([seed, 3]))
    vectors = torch.empty(len(places), model.config.embedding_size, dtype=torch.float16)
    with tqdm(total=len(places), unit=" contexts", disable=None, leave=False) as bar:
        for batch, which in _batches(corpus, model.vocabulary, places):
            batch = batch.to(model.device)
            r = network.predict(network.inventory(), batch.masked, batch.lengths, batch.target_positions).r
            vectors[which] = r.half().cpu()
            bar.update(len(which))
    tokens = torch.from_numpy(corpus.ids[places]).long()
    present, counts = tokens.unique(return_counts=True)
    groups = zip(present.tolist(), tokens.argsort(stable=True).split(counts.tolist()), strict=True)
    return {token: vectors[group] for token, group in groups}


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
