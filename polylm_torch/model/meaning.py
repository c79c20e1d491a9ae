"""A space in which distance is meaning, as a linear function of the prediction encoder's stages.

Shapes are as in polylm.py, with M for the width of a meaning vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

WINDOW_STAGE = -2  # the last that is computed for every token

_UPPER_SHARE = 0.4  # of the layers. Lower ones know more of spelling and grammar than of meaning.
_WINDOW_WEIGHT = 0.8  # against the word's 1. More helps to tell homonyms apart, and less to tell related senses.


@dataclass(frozen=True, eq=False)
class MeaningSpace:
    """Its tensors stay on the CPU."""

    word_scales: Tensor  # [stages, D] for the word's own vectors; 0 for the stages that are left out
    window_scales: Tensor  # [D] for the mean of its window
    offset: Tensor  # [D]
    map: Tensor | None = None  # [D, M], if one was learned

    @classmethod
    def standardising(cls, stages: Tensor, ends_in_a_head: bool) -> MeaningSpace:
        """From the vectors [N, stages, D] of many words. As they come, a few huge dimensions decide every cosine."""
        means = stages.mean(0)
        deviations = stages.std(0)
        # A dimension that does not vary here must not be blown up where it does.
        deviations = deviations.clamp(min=0.1 * deviations.mean(1, keepdim=True)).clamp(min=1e-6)
        n_layers = len(means) - 1 - ends_in_a_head
        n_used = max(1, round(_UPPER_SHARE * n_layers))
        weights = torch.zeros(len(means), 1)
        weights[n_layers + 1 - n_used : n_layers + 1] = 1 / n_used
        word_scales = weights / deviations
        window_scales = _WINDOW_WEIGHT / deviations[WINDOW_STAGE]
        offset = (word_scales * means).sum(0) + window_scales * means[WINDOW_STAGE]
        return cls(word_scales, window_scales, offset)

    @property
    def width(self) -> int:
        return len(self.offset) if self.map is None else self.map.shape[1]

    def equals(self, other: MeaningSpace) -> bool:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(a is b if a is None or b is None else torch.equal(a, b) for a, b in pairs)

    def mix(self, of_words: Sequence[Tensor], of_windows: Tensor) -> Tensor:
        """[T, D], from each stage's vectors of some words and the means of their windows."""
        device = of_windows.device
        mixed = of_windows * self.window_scales.to(device) - self.offset.to(device)
        for vectors, scales in zip(of_words, self.word_scales, strict=True):
            if scales.any():
                mixed += vectors * scales.to(device)
        return mixed

    def vectors(self, mixed: Tensor) -> Tensor:
        """[T, M], of length 1."""
        return F.normalize(mixed if self.map is None else mixed @ self.map)
