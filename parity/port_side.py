"""The port as one side of a comparison. It runs the code that users train and infer with."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from parity.masks import GivenMasks
from parity.recording import Arrays, inside
from parity.starts import Start, rescale
from polylm_torch.checkpoint.names import NameTable, export_variables
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.inference import Inference
from polylm_torch.model.batch import Batch
from polylm_torch.model.dropout import Dropout
from polylm_torch.model.losses import compute_losses, log_token_probability
from polylm_torch.model.runtime import fast_products
from polylm_torch.model.taps import tap
from polylm_torch.training.adam import gradient
from polylm_torch.training.schedule import rates_at
from polylm_torch.training.step import CPU, Trainer

_PASSES = {"disambiguation": ("disambiguation_masked", "disambiguation_unmasked"), "prediction": ("prediction",)}


class PortSide:
    def __init__(
        self, checkpoint: Checkpoint, device: torch.device = CPU, precision: torch.dtype = torch.float32
    ) -> None:
        self.name = f"polylm_torch, {device}, {str(precision).removeprefix('torch.')}"
        self.vocabulary, self.global_step = checkpoint.vocabulary, checkpoint.global_step
        self._checkpoint = replace(checkpoint, restart=None)  # the other side knows the original's schedule alone
        self._device, self._precision = device, precision

    def rewind(self, start: Start) -> None:
        vars(self).pop("_trainer", None)  # before copying, so that the model is not held three times
        checkpoint = self._checkpoint
        weights = deepcopy(checkpoint.weights)
        if start.rescaled:
            entries = NameTable(checkpoint.config).trained
            rescaled = rescale({entry.tf_name: entry.to_tf(weights[entry.key]) for entry in entries}, self.vocabulary)
            weights |= {entry.key: entry.to_torch(rescaled[entry.tf_name]) for entry in entries}
        adam = None if start.zeroed_moments else deepcopy(checkpoint.adam)
        state = replace(checkpoint, weights=weights, adam=adam, options=replace(checkpoint.options, **start.options))
        self._masks: dict[tuple[int, int], GivenMasks] = {}
        self._trainer = Trainer(state, self._device, self._precision, masks=lambda *key: self._masks[key])

    @fast_products()
    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        model = self._trainer.model
        masks = GivenMasks(model.config, inputs)
        with ExitStack() as stack:
            taps = {
                name: stack.enter_context(tap(model.get_submodule(f"{name}.bert")))
                for name, _ in model.named_children()
            }
            outputs = model(as_batch(inputs).to(self._device), Dropout(_rate(inputs), masks))
        masks.require_all_used()
        losses = compute_losses(outputs, dl_r, ml_coeff)
        losses.loss.backward()
        tensors = {
            "qd": outputs.qd,
            "target_reps": outputs.target_reps,
            "qp": outputs.log_qp.exp(),
            "target_sense_probs": outputs.log_p.exp(),
            "target_token_probs": log_token_probability(outputs).exp(),
            **losses._asdict(),
        }
        for encoder, calls in taps.items():
            for name, stages in zip(_PASSES[encoder], calls, strict=True):
                tensors |= inside(name, stages)
        table = NameTable(model.config)
        entries = [(table.from_torch(key), parameter) for key, parameter in model.named_parameters()]
        gradients = {entry.tf_name: entry.to_tf(gradient(parameter)) for entry, parameter in entries}
        for _, parameter in entries:
            parameter.grad = None
        return {name: x.detach().float().cpu().numpy() for name, x in tensors.items() if x is not None}, gradients

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]:
        trainer = self._trainer
        config = trainer.model.config = replace(trainer.model.config, dropout=_rate(towers[0]))
        self._masks = {(trainer.global_step, k): GivenMasks(config, tower) for k, tower in enumerate(towers)}
        result = trainer.step([as_batch(tower) for tower in towers])
        for masks in self._masks.values():
            masks.require_all_used()
        return result._asdict()

    def schedule(self, flags: Mapping[str, Any], global_step: int) -> Sequence[float]:
        return rates_at(TrainingOptions(**flags), global_step)

    def variables(self, slots: bool) -> Arrays:
        variables = export_variables(self._trainer.checkpoint())
        return {name: value.copy() for name, value in variables.items() if ("/Adam" in name) == slots}

    def queries(self, texts: Sequence[Sequence[str]], indices: Sequence[int]) -> Arrays:
        inference = Inference(self._trainer.model, self.vocabulary)
        queries = [inference.query(text, index) for text, index in zip(texts, indices, strict=True)]
        answers = dict(zip(("target_reps", "qp"), inference.predict(queries), strict=True))
        pairs = zip(inference.token_probabilities(queries), queries, strict=True)
        answers["target_token_probs"] = np.array([p[query.target] for p, query in pairs])
        if self._checkpoint.config.use_disambiguation_layer:
            answers["qd"] = inference.sense_probabilities(queries, "disambiguation")
        return answers

    def neighbours(self, token_ids: Sequence[int], n: int) -> Arrays:
        model = self._trainer.model
        rows = model.sense_rows[list(token_ids)].cpu()
        nearest, cosines = Inference(model, self.vocabulary).neighbours(rows.flatten().tolist(), n)
        names = [self.vocabulary.sense_names[row] for row in nearest.flat]
        return {
            "tokens": np.reshape([self.vocabulary.ids[word] for word, _ in names], (*rows.shape, -1)),
            "sense_numbers": np.reshape([number - 1 for _, number in names], (*rows.shape, -1)),
            "similarities": cosines.reshape(*rows.shape, -1),
        }


def _rate(inputs: Arrays) -> float:
    return float(inputs.get("dropout", 0.0))


def as_batch(inputs: Arrays) -> Batch:
    return Batch(*(torch.from_numpy(inputs[name]).long() for name in Batch._fields))
