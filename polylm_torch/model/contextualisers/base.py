"""What PolyLM asks of an encoder. Shapes are as in polylm.py."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from polylm_torch.model.config import ModelConfig
from polylm_torch.model.dropout import Dropout


class Contextualiser(nn.Module, ABC):
    """Maps a vector for each token to a vector for each token in its context."""

    compiles: ClassVar[bool] = True  # as one graph

    def __init__(self, config: ModelConfig, n_layers: int) -> None:
        super().__init__()
        self.config, self.n_layers = config, n_layers

    @abstractmethod
    def initialise(self, generator: torch.Generator | None) -> None:
        """Give the parameters their first values."""

    @abstractmethod
    def forward(self, x: Tensor, lengths: Tensor, dropout: Dropout, positions: Tensor | None) -> list[Tensor]:
        """From x [B, L, D]: what enters the first layer, and then each layer's output, all [B, L, D].

        With `positions`, the last is [T, D], at those alone.
        """

    # The quick recipe uses the rest. The defaults do for any encoder.

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that map vectors to vectors, as opposed to tables, biases and gains."""
        return [parameter for parameter in self.parameters() if parameter.dim() == 2]

    def give_head_start(self) -> int:
        """Set what it would take long to learn. Returns how many leading dimensions the input must leave at 0."""
        return 0

    def start_from(self, other: Contextualiser, gain: float) -> None:
        """Copy another's first layers, and where possible multiply the output by `gain`."""
        self.load_state_dict(other.state_dict(), strict=False)


def at_positions(x: Tensor, positions: Tensor | None) -> Tensor:
    """[B, L, ...] at flat positions [T]; all of it for None."""
    return x if positions is None else x.flatten(0, 1).index_select(0, positions)
