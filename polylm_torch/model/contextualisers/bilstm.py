"""ELMo's encoder (Peters et al. 2018): two stacks of LSTM layers, one reading forwards and one backwards.

Each layer is followed by a projection, and each but the first has a residual connection. A layer's output joins
both directions. Unlike ELMo's, the input and the last output are normalised, which gives them the size of BERT's.
"""

import torch
from torch import Tensor, nn

from polylm_torch.model import ops
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.model.contextualisers.bert import Dense, LayerNorm
from polylm_torch.model.dropout import Dropout


class Cells(nn.LSTM):
    def reset_parameters(self) -> None:
        """Left to `BiLstm.initialise`, since this would draw from the global generator."""

    def train(self, mode: bool = True) -> Cells:
        """It stays in training mode, outside which cuDNN gives no gradient. It has no dropout of its own."""
        return self


class Stack(nn.Module):
    """One direction's layers."""

    def __init__(self, config: ModelConfig, n_layers: int, width: int) -> None:
        super().__init__()
        n_cells = max(1, config.bert_intermediate_size // 4)  # a layer then has about as many weights as BERT's
        inputs = [config.embedding_size] + [width] * (n_layers - 1)
        self.cells = nn.ModuleList(Cells(size, n_cells, batch_first=True) for size in inputs)
        self.projections = nn.ModuleList(Dense(n_cells, width) for _ in inputs)

    def forward(self, x: Tensor, dropout: Dropout) -> list[Tensor]:
        outputs: list[Tensor] = []
        for cells, projection in zip(self.cells, self.projections, strict=True):
            states, _ = cells(x.to(next(cells.parameters()).dtype))  # the recurrence keeps the weights' precision
            y = projection(states.to(x.dtype))
            x = ops.add_dropped(x, y, dropout) if outputs else ops.drop(y, dropout)
            outputs.append(x)
        return outputs


class BiLstm(Contextualiser):
    compiles = False

    def __init__(self, config: ModelConfig, n_layers: int) -> None:
        super().__init__(config, n_layers)
        D = config.embedding_size
        self.input_norm, self.output_norm = LayerNorm(D), LayerNorm(D)
        self.forwards, self.backwards = Stack(config, n_layers, D - D // 2), Stack(config, n_layers, D // 2)

    @torch.no_grad()
    def initialise(self, generator: torch.Generator | None) -> None:
        for matrix in self.hidden_matrices():
            nn.init.normal_(matrix, 0, matrix.shape[1] ** -0.5, generator)
        for cells in (module for module in self.modules() if isinstance(module, Cells)):
            cells.get_parameter("bias_hh_l0").zero_()
            cells.get_parameter("bias_ih_l0").zero_().view(4, -1)[1] = 1  # the forget gates start open

    def forward(self, x: Tensor, lengths: Tensor, dropout: Dropout, positions: Tensor | None) -> list[Tensor]:
        x = ops.drop(self.input_norm(x), dropout)
        directions = self.forwards(x, dropout), self.backwards(_reversed(x, lengths), dropout)
        *layers, last = (torch.cat([a, _reversed(b, lengths)], -1) for a, b in zip(*directions, strict=True))
        return [x, *layers, self.output_norm(at_positions(last, positions))]

    @torch.no_grad()
    def start_from(self, other: Contextualiser, gain: float) -> None:
        super().start_from(other, gain)
        self.output_norm.weight.mul_(gain)


def _reversed(x: Tensor, lengths: Tensor) -> Tensor:
    """Each row's tokens in the opposite order. Its padding stays at the end, where it changes none of their states."""
    B, L, _ = x.shape
    columns, lengths = torch.arange(L, device=x.device), lengths[:, None]
    sources = torch.where(columns < lengths, lengths - 1 - columns, columns)
    return at_positions(x, (sources + L * torch.arange(B, device=x.device)[:, None]).flatten()).view_as(x)
