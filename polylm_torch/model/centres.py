"""One word's senses as places in a meaning space. Shapes are as in meaning.py, with k senses and n taught examples."""

from typing import NamedTuple

import torch
from torch import Tensor

NO_SENSE = 0  # the number that an occurrence gets when it is far from all its word's senses, which count from 1
NO_SENSE_NAME = "none of these"

# The cosine from which an occurrence is a taught example itself. Another precision moves a vector by less.
_SAME_OCCURRENCE = 0.97


class Centres(NamedTuple):
    """Its tensors stay on the CPU."""

    weights: Tensor  # [k, M] in float16: each centre, so long that its product with a meaning vector is a logit
    reach: Tensor  # [k] the least such product that an occurrence of the sense has
    examples: Tensor  # [n, M] in float16
    example_senses: Tensor  # [n] from 1, or NO_SENSE

    def probabilities(self, meanings: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Of the senses [N, k], if an occurrence has one of them; and whether it has none [N]."""
        logits = meanings @ self.weights.float().T
        probabilities = (logits + shares.log()).softmax(1)
        is_far = (logits < self.reach).all(1)
        if len(self.examples):
            likeness, nearest = (meanings @ self.examples.float().T).max(1)
            taught = self.example_senses[nearest]
            is_example = likeness >= _SAME_OCCURRENCE
            is_far = torch.where(is_example, taught == NO_SENSE, is_far)
            is_certain = is_example & ~is_far
            probabilities[is_certain] = torch.eye(len(shares))[taught[is_certain] - 1]
        return probabilities, is_far
