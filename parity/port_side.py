"""The port as one side of a comparison. It runs the code that users train and infer with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from parity.masks import GivenMasks
from parity.recording import Arrays
from parity.starts import Start, rescale
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.checkpoint.tensorflow.names import NameTable, export_variables
from polylm_torch.inference.passes import MASKED, read_vectors
from polylm_torch.inference.predictions import (
    disambiguation_probabilities,
    prediction_probabilities,
    token_probabilities,
)
from polylm_torch.inference.senses import nearest_senses
from polylm_torch.model.batch import Batch
from polylm_torch.model.devices import CPU
from polylm_torch.model.dropout import Dropout
from polylm_torch.model.losses import compute_losses, log_token_probability
from polylm_torch.occurrences.locating import locate
from polylm_torch.occurrences.vectors import queries_of
from polylm_torch.sense_model import build_network
from polylm_torch.training.compiled import CompiledTrainer
from polylm_torch.training.stage import Stage
from polylm_torch.training.step import Trainer

# The model's name for each pass through an encoder, and a recording's.
_PASSES = {"disambiguation": "disambiguation_masked", "prediction": "prediction", "unmasked": "disambiguation_unmasked"}


class PortSide:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device = CPU,
        precision: torch.dtype = torch.float32,
        compiled: bool = False,
    ) -> None:
        self.name = f"polylm_torch, {device}, {str(precision).removeprefix('torch.')}" + ", compiled steps" * compiled
        self._kind = CompiledTrainer if compiled else Trainer
        self.vocabulary = checkpoint.model.vocabulary
        self.global_step = checkpoint.training.global_step
        self._checkpoint = checkpoint
        self._device = device
        self._precision = precision

    def rewind(self, start: Start) -> None:
        model = self._checkpoint.model
        state = self._checkpoint.training
        weights = model.weights
        if start.rescaled:
            entries = NameTable(model.config).trained
            rescaled = rescale({entry.tf_name: entry.to_tf(weights[entry.key]) for entry in entries}, self.vocabulary)
            weights |= {entry.key: entry.to_torch(rescaled[entry.tf_name]) for entry in entries}
        model = replace(model, network=build_network(model.config, self.vocabulary, weights))
        self._model = model.on(self._device, self._precision)
        # With no restart, since the other side knows the original's schedule alone.
        adam = None if start.zeroed_moments else state.adam
        self._state = replace(state, options=replace(state.options, **start.options), adam=adam, restart=None)
        self._trainer: Trainer | None = None

    def release(self) -> None:
        self._trainer = None

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        network = self._model.network
        masks = GivenMasks(self._model.config, inputs)
        outputs = network(as_batch(inputs).to(self._device), Dropout(_rate(inputs), masks), with_stages=True)
        masks.require_all_used()
        losses = compute_losses(outputs, dl_r, ml_coeff)
        tensors = {
            "qd": outputs.qd,
            "target_reps": outputs.target_reps,
            "qp": outputs.log_qp.exp(),
            "target_sense_probs": outputs.log_p.exp(),
            "target_token_probs": log_token_probability(outputs).exp(),
            **losses._asdict(),
        }
        for name, stages in outputs.stages.items():
            labels = ["input", "embeddings", *(f"layer_{i}" for i in range(len(stages) - 2))]
            tensors |= {f"{_PASSES[name]}/{label}": stage for label, stage in zip(labels, stages, strict=True)}
        table = NameTable(network.config)
        parameters = dict(network.named_parameters())
        by_key = zip(parameters, torch.autograd.grad(losses.loss, list(parameters.values())), strict=True)
        gradients = {table.from_torch(key).tf_name: table.from_torch(key).to_tf(gradient) for key, gradient in by_key}
        return {name: x.detach().float().cpu().numpy() for name, x in tensors.items() if x is not None}, gradients

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]:
        """The first step after rewinding sets the rate of dropout."""
        config = replace(self._model.config, dropout=_rate(towers[0]))
        if self._trainer is None:
            model = replace(self._model, network=build_network(config, self.vocabulary, self._model.weights))
            start = Checkpoint(model, self._state)
            self._trainer = self._kind(start, self._device, self._precision, masks=lambda *key: self._masks[key])
        self._masks: dict[tuple[int, int], GivenMasks] = {
            (self._trainer.global_step, number): GivenMasks(config, tower) for number, tower in enumerate(towers)
        }
        result = self._trainer.step([as_batch(tower) for tower in towers])
        for masks in self._masks.values():
            masks.require_all_used()
        return result._asdict()

    def variables(self) -> Arrays:
        return export_variables(self._trainer.checkpoint() if self._trainer else Checkpoint(self._model, self._state))

    def schedule(self, flags: Mapping[str, Any], global_step: int) -> Sequence[float]:
        return Stage().rates(
            replace(self._checkpoint.training, options=TrainingOptions(**flags), restart=None), global_step
        )

    def queries(self, texts: Sequence[Sequence[str]], indices: Sequence[int]) -> Arrays:
        model = self._model
        asked = [locate(model, text, index)[0] for text, index in zip(texts, indices, strict=True)]
        tokens = model.vocabulary.encode(occurrence.form for occurrence in asked)
        queries = queries_of(model, asked, MASKED)
        r = read_vectors(model, queries, MASKED)[:, 0]

        def padded(answers: list[np.ndarray]) -> np.ndarray:
            return np.stack([np.pad(p, (0, model.config.max_senses_per_word - len(p))) for p in answers])

        answers = {"target_reps": r.numpy(), "qp": padded(prediction_probabilities(model, tokens, r))}
        pairs = zip(token_probabilities(model, queries), tokens, strict=True)
        answers["target_token_probs"] = np.array([p[token] for p, token in pairs])
        if model.config.use_disambiguation_layer:
            answers["qd"] = padded(disambiguation_probabilities(model, tokens, queries))
        return answers

    def neighbours(self, token_ids: Sequence[int], n: int) -> Arrays:
        table = self._model.network.sense_rows.cpu().numpy()
        rows = table[list(token_ids)]
        nearest, cosines = nearest_senses(self._model, rows.flatten().tolist(), n)
        tokens, sense_numbers = np.nonzero(table)  # of each row but the dummy
        found = {"tokens": tokens[nearest - 1], "sense_numbers": sense_numbers[nearest - 1], "similarities": cosines}
        return {name: values.reshape(*rows.shape, -1) for name, values in found.items()}


def _rate(inputs: Arrays) -> float:
    return float(inputs.get("dropout", 0.0))


def as_batch(inputs: Arrays) -> Batch:
    return Batch(*(torch.from_numpy(inputs[name]).long() for name in Batch._fields))
