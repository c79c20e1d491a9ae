"""Choosing the targets in rows of token ids, and hiding them."""

from collections.abc import Sequence

import numpy as np
import torch

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.errors import InputError
from polylm_torch.model.batch import Batch, pad_rows
from polylm_torch.text.vocabulary import Vocabulary


class Masker:
    def __init__(self, vocabulary: Vocabulary, options: TrainingOptions) -> None:
        self.options = options
        self.mask = vocabulary.mask_id
        self._frame_ids = vocabulary.frame_ids
        self.ordinary_ids = np.setdiff1d(np.arange(len(vocabulary)), vocabulary.special_ids)
        self.target_probability = np.full(len(vocabulary), options.mask_prob, np.float32)  # by token id
        self.target_probability[vocabulary.unpredictable_ids] = 0

    def choose(self, unmasked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(unmasked.shape, np.float32) < self.target_probability[unmasked]

    def masked(self, unmasked: np.ndarray, is_target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        masked = unmasked.copy()
        masked[is_target] = self._hide(unmasked[is_target], rng)
        return masked

    def batch_of(self, rows: Sequence[Sequence[int]], rng: np.random.Generator) -> Batch:
        """A row that draws no target gets one, where the trainer would leave it out."""
        if not any(self.target_probability[row].any() for row in rows):
            raise InputError("the texts hold no token that could be a target")
        unmasked, lengths = (tensor.numpy() for tensor in pad_rows(rows, *self._frame_ids))
        is_target = self.choose(unmasked, rng)
        may_be = self.target_probability[unmasked] > 0
        for row in np.flatnonzero(may_be.any(1) & ~is_target.any(1)):
            is_target[row, rng.choice(np.flatnonzero(may_be[row]))] = True
        arrays = (
            unmasked,
            self.masked(unmasked, is_target, rng),
            lengths,
            np.flatnonzero(is_target),
            unmasked[is_target],
        )
        return Batch(*map(torch.from_numpy, arrays))

    def _hide(self, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        masked_share, kept_share, _ = self.options.masking_shares()
        draws = rng.random(len(targets))
        choices = [draws < masked_share, draws < masked_share + kept_share]
        return np.select(choices, [self.mask, targets], rng.choice(self.ordinary_ids, len(targets)))
