"""Sense embeddings for clusters of a word's occurrences.

The network chooses a sense by E[sense] . r + b[sense], so shifting copies of the word's embedding and bias by the
terms of a linear rule makes its senses choose as the clusters do.
"""

from typing import NamedTuple

import torch
from torch import Tensor

SHRINKAGE = 3.0  # of the covariance within clusters, in units of its mean variance
SOFTNESS = 0.25  # changes no choice. Larger shifts would win slots that belong to other words.


class Rule(NamedTuple):
    """The shifts, weighted by the shares, sum to 0."""

    shares: Tensor  # [k]
    embedding_shifts: Tensor  # [k, D]
    bias_shifts: Tensor  # [k]


def linear_rule(vectors: Tensor, members: Tensor) -> Rule:
    """Linear discriminant analysis."""
    shares = members.mean(0)
    mean = vectors.mean(0)
    D = vectors.shape[1]
    if len(shares) == 1:
        return Rule(shares, torch.zeros(1, D), torch.zeros(1))
    centres = members.T @ vectors / members.sum(0)[:, None] - mean
    residuals = vectors - mean - members @ centres
    within = residuals.T @ residuals / len(vectors)
    # The second term is for a few examples, or occurrences that are nearly the same text, which leave no variance.
    n_spare = len(vectors) - len(shares)
    variance = within.diagonal().mean() + (1e-4 + 1 / (1 + n_spare)) * centres.square().mean() + 1e-12
    shifts = torch.linalg.solve(within + SHRINKAGE * variance * torch.eye(D), centres.T).T
    biases = shares.log() - (shifts * (mean + centres / 2)).sum(1)
    return Rule(shares, SOFTNESS * shifts, SOFTNESS * biases)
