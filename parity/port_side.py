"""The port as one side of a comparison. It runs the code that users train and infer with."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from parity.record import Arrays
from parity.recording import FRESH_OPTIONS, inside
from polylm_torch.checkpoint.names import NameTable, export_variables
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.inference import Inference
from polylm_torch.model.batch import Batch
from polylm_torch.model.losses import compute_losses, log_token_probability
from polylm_torch.model.runtime import fast_products
from polylm_torch.model.taps import tap
from polylm_torch.training.adam import gradient
from polylm_torch.training.step import CPU, Trainer

_PASSES = {"disambiguation": ("disambiguation_masked", "disambiguation_unmasked"), "prediction": ("prediction",)}


class PortSide:
    def __init__(
        self, checkpoint: Checkpoint, device: torch.device = CPU, precision: torch.dtype = torch.float32
    ) -> None:
        self.name = f"polylm_torch, PyTorch {torch.__version__}, {device}, {precision}"
        self.vocabulary = checkpoint.vocabulary
        # The other side knows the original's schedule alone.
        self._checkpoint = replace(checkpoint, restart=None, config=replace(checkpoint.config, dropout=0.0))
        self._device, self._precision = device, precision
        self.max_seq_len, self.global_step = checkpoint.config.max_seq_len, checkpoint.global_step

    def rewind(self, fresh_moments: bool) -> None:
        start = self._checkpoint
        vars(self).pop("_trainer", None)  # before copying, so that the model is not held three times
        if fresh_moments:
            start = replace(start, adam=None, options=replace(start.options, **FRESH_OPTIONS))
        copy = replace(start, weights=deepcopy(start.weights), adam=deepcopy(start.adam))
        self._trainer = Trainer(copy, self._device, self._precision)

    @fast_products()
    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        model = self._trainer.model
        with ExitStack() as stack:
            taps = {
                name: stack.enter_context(tap(model.get_submodule(f"{name}.bert")))
                for name, _ in model.named_children()
            }
            outputs = model(as_batch(inputs).to(self._device))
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
        model.zero_grad()
        return {name: x.detach().float().cpu().numpy() for name, x in tensors.items() if x is not None}, gradients

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]:
        return self._trainer.step([as_batch(tower) for tower in towers])._asdict()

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


def as_batch(inputs: Arrays) -> Batch:
    return Batch(*(torch.from_numpy(inputs[name]).long() for name in Batch._fields))
