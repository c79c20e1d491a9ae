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
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from polylm_torch.errors import InputError
from polylm_torch.model import ops
from polylm_torch.model.batch import Batch
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.contextualisers import CONTEXTUALISERS
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.model.dropout import NO_DROPOUT, Dropout, Masks
from polylm_torch.model.prism import through_prism
from polylm_torch.model.senses import Inventory, sense_table

RUNNING_MEAN_RATE = 0.005

Stages = list[Tensor]  # of one pass through an encoder: its input, what enters its first layer, each layer's output


class Disambiguated(NamedTuple):
    q: Tensor  # [..., K] the probabilities of each token's senses in its context
    z: Tensor  # [..., D] its sense embeddings, so weighted
    stages: Stages


class Predicted(NamedTuple):
    r: Tensor  # [T, D] the contextual vectors of masked slots
    stages: dict[str, Stages]  # by encoder


class Outputs(NamedTuple):
    target_reps: Tensor  # [T, D] r, the prediction encoder's output
    log_p: Tensor  # [T, K] the target's senses among all senses; -inf in unused slots
    log_qp: Tensor  # [T, K] the target's senses among themselves
    qd: Tensor | None  # [T, K] the same from the unmasked text; None with no disambiguation layer
    stages: dict[str, Stages] | None = None  # if asked for: by encoder, and `unmasked` for the pass that gives qd


class PolyLM(nn.Module):
    sense_rows: Tensor
    unpredictable: Tensor
    mean_qp: Tensor
    mean_qd: Tensor

    def __init__(
        self,
        config: ModelConfig,
        n_senses: Sequence[int],
        unpredictable_ids: Sequence[int],
        precision: torch.dtype | None = None,
    ) -> None:
        """The parameters get their values from `initialise` or from a state dict.

        The encoders and the normaliser compute in `precision`; by default, like the rest, in the parameters' own.
        """
        super().__init__()
        if config.contextualiser not in CONTEXTUALISERS:
            raise InputError(
                f"the contextualiser is one of {', '.join(CONTEXTUALISERS)}, not {config.contextualiser!r}"
            )
        self.config, self._precision = config, precision
        S, D = 1 + sum(n_senses), config.embedding_size

        rows = sense_table(n_senses, config.max_senses_per_word)
        unpredictable = torch.zeros(S, dtype=torch.bool, device="cpu")
        unpredictable[rows[list(unpredictable_ids), 0]] = True  # <S>, <PAD> and their kin
        self.register_buffer("sense_rows", rows, persistent=False)
        self.register_buffer("unpredictable", unpredictable, persistent=False)
        uniform = (rows > 0) / (rows > 0).sum(1, keepdim=True)
        self.register_buffer("mean_qp", uniform)
        self.register_buffer("mean_qd", uniform.clone())

        self.embeddings = nn.Parameter(torch.empty(S, D))
        self.biases = nn.Parameter(torch.zeros(S - 1))
        self.sense_weights = nn.Parameter(torch.zeros(rows.shape))
        for name, n_layers in config.encoders.items():
            encoder = CONTEXTUALISERS[config.contextualiser](config, n_layers)
            self.add_module(name, nn.ModuleDict({config.contextualiser: encoder}))  # as in polylm/prediction/bert
        self._run_prediction = through_prism if config.prism else Contextualiser.__call__

    def initialise(self, generator: torch.Generator | None = None) -> PolyLM:
        nn.init.normal_(self.embeddings, 0, self.config.embedding_size**-0.5, generator)
        for name in self.config.encoders:
            self.encoder(name).initialise(generator)
        return self

    @property
    def precision(self) -> torch.dtype:
        return self._precision or self.embeddings.dtype

    @property
    def working_dtype(self) -> torch.dtype:
        """Of the vectors that pass from layer to layer. int8 is that of the products alone."""
        return self.precision if self.precision.is_floating_point else self.embeddings.dtype

    def encoder(self, name: str) -> Contextualiser:
        """`disambiguation` or `prediction`."""
        return cast(Contextualiser, getattr(self, name)[self.config.contextualiser])

    def inventory(self) -> Inventory:
        return Inventory(self.sense_rows, self.embeddings, self.biases, self.unpredictable)

    def forward(self, batch: Batch, dropout: Dropout | None = None, with_stages: bool = False) -> Outputs:
        """Unless `dropout` is given, it follows the module's mode and draws from torch's generator."""
        if dropout is None:
            dropout = Dropout(self.config.dropout, Masks()) if self.training else NO_DROPOUT
        inventory = self.inventory()
        r, stages = self.predict(inventory, batch.masked, batch.lengths, batch.target_positions, dropout)
        qd = None
        if self.config.use_disambiguation_layer:
            qd, _, stages["unmasked"] = self.disambiguate(
                inventory, batch.unmasked, batch.lengths, batch.target_positions, dropout
            )
        # The softmax over all senses, as the target's own K scores and one for all the others. Each score
        # is then rounded once, so that a confident prediction is as exact as in the plain formula.
        senses, E, b = inventory[batch.targets], inventory.embeddings, inventory.output_biases
        own = senses.scores(r, b)
        others = ops.logsumexp_of_scores(r.to(self.working_dtype), E, b, senses.rows)
        log_p = torch.cat([own, others[:, None]], 1).log_softmax(-1)[:, :-1]
        return Outputs(r, log_p, own.log_softmax(-1), qd, stages if with_stages else None)

    def predict(
        self,
        inventory: Inventory,
        tokens: Tensor,
        lengths: Tensor,
        positions: Tensor | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Predicted:
        """The contextual vectors at flat positions of masked rows, or with None at all of them."""
        stages = {}
        if self.config.use_disambiguation_layer:
            _, z, stages["disambiguation"] = self.disambiguate(inventory, tokens, lengths, None, dropout)
        else:
            z = self.embed(inventory, tokens)
        layers = self._run_prediction(self.encoder("prediction"), z.to(self.working_dtype), lengths, dropout, positions)
        stages["prediction"] = [z, *layers]
        return Predicted(stages["prediction"][-1].to(z.dtype), stages)

    def disambiguate(
        self,
        inventory: Inventory,
        tokens: Tensor,
        lengths: Tensor,
        positions: Tensor | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Disambiguated:
        """Each token's senses in context; with `positions`, of the tokens at those alone."""
        x = self.embed(inventory, tokens)
        stages = [x, *self.encoder("disambiguation")(x.to(self.working_dtype), lengths, dropout, positions)]
        senses = inventory[at_positions(tokens, positions)]
        q = senses.scores(stages[-1].to(x.dtype), inventory.biases).softmax(-1)
        return Disambiguated(q, senses.mix(q), stages)

    def embed(self, inventory: Inventory, tokens: Tensor) -> Tensor:
        """x [B, L, D]: each token's sense embeddings, averaged with weights that ignore the context."""

        def mean_sense(tokens: Tensor) -> Tensor:
            senses = inventory[tokens]
            return senses.mix(senses.only_used(ops.rows_of(self.sense_weights, tokens)).softmax(-1))

        return ops.for_each_token(tokens, mean_sense)

    @torch.no_grad()
    def update_running_means(self, targets: Tensor, qp: Tensor, qd: Tensor | None, enabled: Tensor) -> None:
        """Move mean_qp and mean_qd. `enabled` is a boolean tensor, so that no GPU has to be waited for."""
        for mean, q in (self.mean_qp, qp), (self.mean_qd, qd):
            if q is not None:
                ops.add_to_rows(mean, targets, torch.where(enabled, RUNNING_MEAN_RATE * (q - mean[targets]), 0))
