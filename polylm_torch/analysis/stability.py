"""How far embedding spaces agree: the overlap of each word's nearest neighbours (Wendlandt et al. 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch

from polylm_torch.errors import InputError
from polylm_torch.inference.senses import nearest_vectors
from polylm_torch.sense_model import SenseModel

N_NEIGHBOURS = 10


@dataclass(frozen=True)
class Stability:
    """How far some models agree. Overlaps are from 0 to 1."""

    words: list[str]  # those that all the models know, the first model's most frequent first
    overlap: np.ndarray  # for each, the share of its neighbours that two models have in common, over all pairs
    neighbours: list[np.ndarray]  # for each model, [words, N_NEIGHBOURS] indices into `words`
    moved_most: list[str]  # the words with the least overlap

    def bands(self) -> dict[str, float]:
        """The mean overlap for frequency ranks 1-100, 101-1,000, and so on."""
        means = {}
        start = 0
        end = 100
        while start < len(self.words):
            means[f"{start + 1:,}-{min(end, len(self.words)):,}"] = float(self.overlap[start:end].mean())
            start = end
            end = 10 * end
        return means

    def nearest(self, word: str) -> list[list[str]]:
        """For each model, a word's neighbours."""
        return [[self.words[other] for other in of_model[self.words.index(word)]] for of_model in self.neighbours]

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        by_word = dict(zip(self.words, self.overlap.tolist(), strict=True))
        return {
            "overlap": float(self.overlap.mean()),
            "bands": self.bands(),
            "moved_most": self.moved_most,
            "words": by_word,
        }


def measure_stability(models: Sequence[SenseModel], n_moved: int = 10) -> Stability:
    first = models[0].vocabulary
    ranked = sorted(models[0].word_ids, key=lambda token: -first.counts[token])
    words = [first.tokens[token] for token in ranked if all(first.tokens[token] in model for model in models)]
    if len(words) <= N_NEIGHBOURS + 1:
        raise InputError(f"the models share only {len(words)} words, too few to compare {N_NEIGHBOURS} neighbours")
    neighbours = [_nearest_words(model, words) for model in models]
    shared = [(a[:, :, None] == b[:, None, :]).sum((1, 2)) for a, b in combinations(neighbours, 2)]
    overlap = np.mean(shared, 0) / N_NEIGHBOURS
    moved_most = [words[index] for index in np.argsort(overlap, kind="stable")[:n_moved] if overlap[index] < 1]
    return Stability(words, overlap, neighbours, moved_most)


@torch.no_grad()
def _nearest_words(model: SenseModel, words: list[str]) -> np.ndarray:
    """Sense numbers are arbitrary between runs, so a word is the mean of its senses, weighted by their use."""
    tokens = torch.tensor(model.vocabulary.encode(words), device=model.device)
    vectors = model.network.inventory()[tokens].mix(model.network.mean_qp[tokens])
    return nearest_vectors(vectors, range(len(words)), N_NEIGHBOURS)[0]
