"""The TensorFlow reference as one side of a comparison. TensorFlow's own Saver reads the checkpoint."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from parity.record import Arrays
from parity.recording import FRESH_OPTIONS
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import BOS, EOS, MASK, PAD, Vocabulary

if TYPE_CHECKING:  # it imports torch, which has no place in the reference's measured memory
    from polylm_torch.checkpoint.state import Checkpoint

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

from reference_tf import Reference, Schedule, Sizes


def build_reference(
    config: ModelConfig, options: TrainingOptions, vocabulary: Vocabulary, towers: int = 1, seed: int = 0
) -> Reference:
    schedule = Schedule(**{field.name: getattr(options, field.name) for field in fields(Schedule)})
    return Reference(Sizes(**asdict(config)), schedule, vocabulary.n_senses, vocabulary.unpredictable_ids, towers, seed)


def query_inputs(rows: Sequence[Sequence[int]], indices: Sequence[int], vocabulary: Vocabulary, L: int) -> Arrays:
    """A window around each focus, padded to the model's full length as the original does."""
    bos, eos, pad, mask = vocabulary.encode([BOS, EOS, PAD, MASK])
    unmasked = np.full((len(rows), L), pad, np.int32)
    lengths, positions = [], []
    for number, (row, index) in enumerate(zip(rows, indices, strict=True)):
        room_left = (L - 2) // 2
        room_right = L - 3 - room_left
        left, right = index, len(row) - 1 - index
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
    # With a seed, rewinding moves the weights by at most a unit in the last place, to show what rounding alone does.
    nudge_seed: int | None = None

    def __init__(self, checkpoint: "Checkpoint", towers: int = 1) -> None:
        """Of `checkpoint`, only the sizes, options, vocabulary and path are used."""
        self.name = f"reference_tf, TensorFlow {tf.__version__}, CPU"
        self.vocabulary = checkpoint.vocabulary
        self.max_seq_len, self._prefix = checkpoint.config.max_seq_len, checkpoint.sources["checkpoint"]
        self._reference = build_reference(
            replace(checkpoint.config, dropout=0.0), checkpoint.options, self.vocabulary, towers
        )
        self._schedule = self._reference.schedule
        self.rewind(fresh_moments=False)
        self.global_step = self._reference.global_step

    def close(self) -> None:
        self._reference.close()

    def rewind(self, fresh_moments: bool) -> None:
        self._reference.restore(str(self._prefix))
        self._reference.schedule = replace(self._schedule, **FRESH_OPTIONS) if fresh_moments else self._schedule
        if fresh_moments:
            self._reference.reset_adam()
        if self.nudge_seed is not None:
            rng = np.random.default_rng(self.nudge_seed)
            for name, value in self.variables(slots=False).items():
                if name.startswith("polylm/"):
                    towards = value * rng.integers(0, 3, value.shape, np.int8)  # 0, itself, or twice it
                    self._reference.assign({name: np.nextafter(value, towards)})

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        return self._reference.outputs_and_gradients(inputs, dl_r, ml_coeff)

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]:
        return self._reference.step(towers)

    def variables(self, slots: bool) -> Arrays:
        return self._reference.variables(name for name in self._reference.variable_names if ("/Adam" in name) == slots)

    def queries(self, texts: Sequence[Sequence[str]], indices: Sequence[int]) -> Arrays:
        rows = [self.vocabulary.encode(text) for text in texts]
        inputs = query_inputs(rows, indices, self.vocabulary, self.max_seq_len)
        return self._reference.infer(inputs, ["qp", "qd", "target_reps", "target_token_probs"])

    def neighbours(self, token_ids: Sequence[int], n: int) -> Arrays:
        (table,) = self._reference.variables(["polylm/embeddings"]).values()
        table /= np.linalg.norm(table, axis=1, keepdims=True)
        rows = self._reference.sense_rows
        cosines = table[rows[list(token_ids)]] @ table[1:].T
        nearest = np.argsort(-cosines, kind="stable")[..., 1 : n + 1]
        tokens, sense_numbers = np.nonzero(rows)  # in the order of the table's rows
        return {
            "tokens": tokens[nearest],
            "sense_numbers": sense_numbers[nearest],
            "similarities": np.take_along_axis(cosines, nearest, -1),
        }
