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
    words: list[str]  # those that all the models know, the first model's most frequent first
    overlap: np.ndarray  # for each, the share of its neighbours that two models have in common, over all pairs
    neighbours: list[np.ndarray]  # for each model, [words, N_NEIGHBOURS] indices into `words`

    def bands(self) -> dict[str, float]:
        """The mean overlap for frequency ranks 1-100, 101-1,000, and so on."""
        means, start, end = {}, 0, 100
        while start < len(self.words):
            means[f"{start + 1:,}-{min(end, len(self.words)):,}"] = float(self.overlap[start:end].mean())
            start, end = end, 10 * end
        return means

    def moved_most(self, n: int) -> list[int]:
        return np.argsort(self.overlap, kind="stable")[:n].tolist()


def measure_stability(models: Sequence[SenseModel]) -> Stability:
    if len(models) < 2:
        raise InputError("give at least two models to compare")
    first = models[0].vocabulary
    ranked = sorted(models[0].word_ids, key=lambda token: -first.counts[token])
    words = [first.tokens[token] for token in ranked if all(first.tokens[token] in model for model in models)]
    if len(words) <= N_NEIGHBOURS + 1:
        raise InputError(f"the models share only {len(words)} words, too few to compare {N_NEIGHBOURS} neighbours")
    neighbours = [_nearest_words(model, words) for model in models]
    shared = [(a[:, :, None] == b[:, None, :]).sum((1, 2)) for a, b in combinations(neighbours, 2)]
    return Stability(words, np.mean(shared, 0) / N_NEIGHBOURS, neighbours)


@torch.no_grad()
def _nearest_words(model: SenseModel, words: list[str]) -> np.ndarray:
    """Sense numbers are arbitrary between runs, so a word is the mean of its senses, weighted by their use."""
    tokens = torch.tensor(model.vocabulary.encode(words), device=model.device)
    vectors = model.network.inventory()[tokens].mix(model.network.mean_qp[tokens])
    return nearest_vectors(vectors, range(len(words)), N_NEIGHBOURS)[0]
