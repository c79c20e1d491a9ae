"""PolyLM: a masked language model that predicts senses rather than tokens.

What is unusual about it:

- One table holds an embedding for each sense. It is both the input and the output layer.
- Text enters as tokens, so a first encoder guesses each token's sense (`disambiguate`), and a second
  predicts the masked senses from those guesses (`predict`).
- Senses are never labelled. A token's probability is the sum over its senses; see losses.py for what
  makes them specialise.

Shapes: B rows of L positions, T targets, V tokens of up to K senses, S sense rows, width D.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polylm_torch.model import ops
from polylm_torch.model.batch import Batch
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.dropout import NO_DROPOUT, Dropout
from polylm_torch.model.encoder import Bert, at, random_parameter
from polylm_torch.model.senses import NEVER, Inventory, sense_table

RUNNING_MEAN_RATE = 0.005


class Outputs(NamedTuple):
    target_reps: Tensor  # [T, D] r, the prediction encoder's output
    log_p: Tensor  # [T, K] the target's senses among all senses; -inf in unused slots
    log_qp: Tensor  # [T, K] the target's senses among themselves
    qd: Tensor | None  # [T, K] the same from the unmasked text; None with no disambiguation layer


class PolyLM(nn.Module):
    sense_rows: Tensor
    output_mask: Tensor
    mean_qp: Tensor
    mean_qd: Tensor

    def __init__(self, config: ModelConfig, n_senses: Sequence[int], unpredictable_ids: Sequence[int]) -> None:
        super().__init__()
        self.config = config
        self.precision = torch.float32  # of the encoders and the normaliser; parameters stay float32
        S, D = 1 + sum(n_senses), config.embedding_size

        rows = sense_table(n_senses, config.max_senses_per_word)
        never = torch.zeros(S, device="cpu").index_fill(0, rows[list(unpredictable_ids), 0], NEVER)
        self.register_buffer("sense_rows", rows, persistent=False)
        self.register_buffer("output_mask", never, persistent=False)  # rules out <S>, <PAD> and their kin
        uniform = (rows > 0) / (rows > 0).sum(1, keepdim=True)
        self.register_buffer("mean_qp", uniform)
        self.register_buffer("mean_qd", uniform.clone())

        self.embeddings = random_parameter(S, D, std=D**-0.5, truncated=False)
        self.biases = nn.Parameter(torch.zeros(S - 1))
        self.sense_weights = nn.Parameter(torch.zeros(rows.shape))
        if config.use_disambiguation_layer:
            self.disambiguation = nn.ModuleDict({"bert": Bert(config, config.n_disambiguation_layers)})
        self.prediction = nn.ModuleDict({"bert": Bert(config, config.n_prediction_layers)})

    def forward(self, batch: Batch, dropout: Dropout | None = None) -> Outputs:
        """Unless `dropout` is given, it follows the module's mode and draws from torch's generator."""
        if dropout is None:
            dropout = Dropout(self.config.dropout) if self.training else NO_DROPOUT
        inventory = self.inventory()
        r = self.predict(inventory, batch.masked, batch.lengths, batch.target_positions, dropout)
        qd = None
        if self.config.use_disambiguation_layer:
            qd, _ = self.disambiguate(inventory, batch.unmasked, batch.lengths, batch.target_positions, dropout)
        # The softmax over all senses, as the target's own K scores and one for all the others. Each score
        # is then rounded once, so that a confident prediction is as exact as in the plain formula.
        senses, E, b = inventory[batch.targets], inventory.table.whole, inventory.output_biases
        own = senses.scores(r, b)
        others = ops.logsumexp_of_scores(r.to(self.precision), E, b, left_out=senses.rows)
        log_p = torch.cat([own, others[:, None]], 1).log_softmax(-1)[:, :-1]
        return Outputs(r, log_p, own.log_softmax(-1), qd)

    def inventory(self) -> Inventory:
        return Inventory(self.sense_rows, self.embeddings, self.biases, self.output_mask)

    def predict(
        self, inventory: Inventory, tokens: Tensor, lengths: Tensor, positions: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Tensor:
        """r [T, D], the contextual vectors at flat positions of masked rows."""
        if self.config.use_disambiguation_layer:
            _, z = self.disambiguate(inventory, tokens, lengths, None, dropout)
        else:
            z = self.embed(inventory, tokens)
        return self.prediction["bert"](z.to(self.precision), lengths, dropout, positions).to(z.dtype)

    def disambiguate(
        self,
        inventory: Inventory,
        tokens: Tensor,
        lengths: Tensor,
        positions: Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Tensor, Tensor]:
        """q, the probabilities of each token's senses in context, and z, the embeddings so weighted."""
        x = self.embed(inventory, tokens)
        y = self.disambiguation["bert"](x.to(self.precision), lengths, dropout, positions).to(x.dtype)
        senses = inventory[at(tokens, positions)]
        q = senses.scores(y, inventory.biases).softmax(-1)
        return q, senses.mix(q)

    def embed(self, inventory: Inventory, tokens: Tensor) -> Tensor:
        """x [B, L, D]: each token's sense embeddings, averaged with weights that ignore the context."""
        # A batch repeats most of its tokens. On a GPU, finding out which would wait for the device.
        tokens, back = tokens.unique(return_inverse=True) if tokens.is_cpu else (tokens, None)
        senses = inventory[tokens]
        x = senses.mix(senses.only_used(F.embedding(tokens, self.sense_weights)).softmax(-1))
        return x if back is None else F.embedding(back, x)

    @torch.no_grad()
    def update_running_means(self, targets: Tensor, outputs: Outputs, enabled: Tensor) -> None:
        """Move mean_qp and mean_qd. `enabled` is a boolean tensor, so that no GPU has to be waited for."""
        for mean, q in (self.mean_qp, outputs.log_qp.exp()), (self.mean_qd, outputs.qd):
            if q is not None:
                mean.index_add_(0, targets, torch.where(enabled, RUNNING_MEAN_RATE * (q - mean[targets]), 0))
