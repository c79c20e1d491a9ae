"""The TensorFlow reference as one side of a comparison. TensorFlow's own Saver reads the checkpoint."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from parity.recording import REFERENCE_NAME, Arrays
from parity.starts import CHECKPOINT, Start, rescale
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import Vocabulary

if TYPE_CHECKING:  # it imports torch, which has no place in the reference's measured memory
    from polylm_torch.checkpoint.state import Checkpoint

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

from reference_tf import Reference, Schedule, Sizes


def build_reference(
    config: ModelConfig, options: TrainingOptions, vocabulary: Vocabulary, given_masks: bool = False
) -> Reference:
    schedule = Schedule(**{field.name: getattr(options, field.name) for field in fields(Schedule)})
    sizes = Sizes(**{field.name: getattr(config, field.name) for field in fields(Sizes)})
    unpredictable = vocabulary.encode(["<S>", "</S>", "<PAD>", "<MASK>"])
    return Reference(sizes, schedule, vocabulary.n_senses, unpredictable, given_masks)


def query_inputs(rows: Sequence[Sequence[int]], indices: Sequence[int], vocabulary: Vocabulary, L: int) -> Arrays:
    """A window around each focus, padded to the model's full length as the original does."""
    bos, eos, pad, mask = vocabulary.encode(["<S>", "</S>", "<PAD>", "<MASK>"])
    unmasked = np.full((len(rows), L), pad, np.int32)
    lengths = []
    positions = []
    for number, (row, index) in enumerate(zip(rows, indices, strict=True)):
        room_left = (L - 2) // 2
        room_right = L - 3 - room_left
        left = index
        right = len(row) - 1 - index
        left, right = (
            min(left, room_left + max(0, room_right - right)),
            min(right, room_right + max(0, room_left - left)),
        )
        unmasked[number, : left + right + 3] = [bos, *row[index - left : index + right + 1], eos]
        lengths.append(left + right + 3)
        positions.append(number * L + 1 + left)
    masked = unmasked.copy()
    masked.flat[positions] = mask
    return {
        "unmasked": unmasked,
        "masked": masked,
        "lengths": np.array(lengths),
        "target_positions": np.array(positions),
        "targets": unmasked.flat[positions],
    }


class ReferenceSide:
    def __init__(self, checkpoint: Checkpoint) -> None:
        """Of `checkpoint`, only the sizes, options, vocabulary and path are used."""
        self.name = f"{REFERENCE_NAME}, TensorFlow {tf.__version__}, CPU"
        self.vocabulary = checkpoint.model.vocabulary
        self._max_seq_len = checkpoint.model.config.max_seq_len
        self._prefix = checkpoint.sources["checkpoint"]
        self._reference = build_reference(
            checkpoint.model.config, checkpoint.training.options, self.vocabulary, given_masks=True
        )
        self._schedule = self._reference.schedule
        self.rewind(CHECKPOINT)
        self.global_step = self._reference.global_step

    def close(self) -> None:
        self._reference.close()

    def rewind(self, start: Start) -> None:
        reference = self._reference
        reference.restore(str(self._prefix))
        reference.schedule = replace(self._schedule, **start.options)
        if start.zeroed_moments:
            reference.reset_adam()
        if start.rescaled:
            reference.assign(rescale(reference.variables(reference.trained_names), self.vocabulary))

    def sensitivity(self, inputs: Arrays) -> float:
        """How far the outputs move when the first encoder's position embeddings change by a ten-thousandth."""
        reference = self._reference
        outputs = ["target_reps", "qp", "qd"]
        name = next(name for name in reference.trained_names if name.endswith("position_embeddings"))
        (positions,) = reference.variables([name]).values()
        before = reference.infer(inputs, outputs)
        reference.assign({name: positions * np.random.default_rng(0).normal(1, 1e-4, positions.shape)})
        after = reference.infer(inputs, outputs)
        reference.assign({name: positions})
        return max(float(np.abs(after[output] - before[output]).max()) for output in before)

    def schedule(self, flags: Mapping[str, Any], global_step: int) -> Sequence[float]:
        return list(replace(self._schedule, **flags).values(global_step).values())

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        return self._reference.outputs_and_gradients(inputs, dl_r, ml_coeff)

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]:
        return self._reference.step(towers)

    def variables(self) -> Arrays:
        return self._reference.variables(self._reference.variable_names)

    def release(self) -> None:
        pass

    def queries(self, texts: Sequence[Sequence[str]], indices: Sequence[int]) -> Arrays:
        rows = [self.vocabulary.encode(text) for text in texts]
        inputs = query_inputs(rows, indices, self.vocabulary, self._max_seq_len)
        return self._reference.infer(inputs, ["qp", "qd", "target_reps", "target_token_probs"])

    def neighbours(self, token_ids: Sequence[int], n: int) -> Arrays:
        (table,) = self._reference.variables(["polylm/embeddings"]).values()
        table /= np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-12)  # the dummy row can be 0
        rows = self._reference.sense_rows
        cosines = table[rows[list(token_ids)]] @ table[1:].T
        nearest = np.argsort(-cosines, kind="stable")[..., 1 : n + 1]
        tokens, sense_numbers = np.nonzero(rows)  # in the order of the table's rows
        return {
            "tokens": tokens[nearest],
            "sense_numbers": sense_numbers[nearest],
            "similarities": np.take_along_axis(cosines, nearest, -1),
        }
