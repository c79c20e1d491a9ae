"""The name table: every variable of an original checkpoint and its place in the port, both ways."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.checkpoint.state import AdamState, Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig

_TRAINED = {"polylm/embeddings": "embeddings", "polylm/biases": "biases", "polylm/sense_weights": "sense_weights"}
_RUNNING_MEANS = {"polylm/mean_qp": "mean_qp", "polylm/mean_qd": "mean_qd"}
# Under polylm/<encoder>/bert/ and <encoder>.bert.
_EACH_ENCODER = {
    "embeddings/position_embeddings": "embeddings.position_embeddings",
    "embeddings/LayerNorm/gamma": "embeddings.LayerNorm.weight",
    "embeddings/LayerNorm/beta": "embeddings.LayerNorm.bias",
}
# Under encoder/layer_<i>/ and encoder.layer_<i>. Kernels are [inputs, outputs], weights the reverse.
_EACH_LAYER = {
    "attention/self/query/kernel": "attention.self.query.weight",
    "attention/self/query/bias": "attention.self.query.bias",
    "attention/self/key/kernel": "attention.self.key.weight",
    "attention/self/key/bias": "attention.self.key.bias",
    "attention/self/value/kernel": "attention.self.value.weight",
    "attention/self/value/bias": "attention.self.value.bias",
    "attention/output/dense/kernel": "attention.output.dense.weight",
    "attention/output/dense/bias": "attention.output.dense.bias",
    "attention/output/LayerNorm/gamma": "attention.output.LayerNorm.weight",
    "attention/output/LayerNorm/beta": "attention.output.LayerNorm.bias",
    "intermediate/dense/kernel": "intermediate.dense.weight",
    "intermediate/dense/bias": "intermediate.dense.bias",
    "output/dense/kernel": "output.dense.weight",
    "output/dense/bias": "output.dense.bias",
    "output/LayerNorm/gamma": "output.LayerNorm.weight",
    "output/LayerNorm/beta": "output.LayerNorm.bias",
}
_SLOTS: dict[str, Literal["m", "v"]] = {"/Adam": "m", "/Adam_1": "v"}
_COUNTERS = ("global_step", "beta1_power", "beta2_power")


class NameEntry(NamedTuple):
    tf_name: str
    group: Literal["weights", "m", "v", "counters"]
    key: str  # in the state dict, or the counter's name
    transposed: bool = False

    def to_torch(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.T.contiguous() if self.transposed else tensor

    def to_tf(self, tensor: Tensor) -> np.ndarray:
        """A view, where the tensor is on the CPU."""
        array = tensor.detach().cpu().numpy()
        return array.T if self.transposed else array


class NameTable:
    def __init__(self, config: ModelConfig) -> None:
        trained = dict(_TRAINED)
        for encoder, n_layers in config.encoders.items():
            scope = f"polylm/{encoder}/bert"
            module = f"{encoder}.bert"
            trained |= {f"{scope}/{tf}": f"{module}.{key}" for tf, key in _EACH_ENCODER.items()}
            for i in range(n_layers):
                trained |= {
                    f"{scope}/encoder/layer_{i}/{tf}": f"{module}.encoder.layer_{i}.{key}"
                    for tf, key in _EACH_LAYER.items()
                }
        self.trained = [NameEntry(tf, "weights", key, tf.endswith("/kernel")) for tf, key in trained.items()]
        self.entries = [
            *self.trained,
            *(NameEntry(tf, "weights", key) for tf, key in _RUNNING_MEANS.items()),
            *(
                entry._replace(tf_name=entry.tf_name + suffix, group=group)
                for suffix, group in _SLOTS.items()
                for entry in self.trained
            ),
            *(NameEntry(name, "counters", name) for name in _COUNTERS),
        ]
        self._by_tf_name = {entry.tf_name: entry for entry in self.entries}
        self._by_key = {(entry.group, entry.key): entry for entry in self.entries}

    def from_tf(self, name: str) -> NameEntry:
        if name not in self._by_tf_name:
            raise InputError(f"the name table does not know the TensorFlow variable {name!r}")
        return self._by_tf_name[name]

    def from_torch(self, key: str, group: Literal["weights", "m", "v"] = "weights") -> NameEntry:
        if (group, key) not in self._by_key:
            raise InputError(f"the name table does not know the tensor {key!r}")
        return self._by_key[group, key]


def import_variables(
    config: ModelConfig, variables: Iterable[tuple[str, np.ndarray]]
) -> tuple[dict[str, Tensor], AdamState | None, int | None]:
    """The state dict, Adam's state if there are slots, and the step if there is one."""
    table = NameTable(config)
    groups: dict[str, dict[str, Tensor]] = {"weights": {}, "m": {}, "v": {}, "counters": {}}
    for name, array in variables:
        entry = table.from_tf(name)
        groups[entry.group][entry.key] = entry.to_torch(array)
    has_slots = bool(groups["m"] or groups["v"])
    for entry in table.entries:
        required = entry.group == "weights" or (has_slots and entry.key != "global_step")
        if required and entry.key not in groups[entry.group]:
            raise InputError(f"the checkpoint lacks the variable {entry.tf_name!r}")
    counters = groups["counters"]
    adam = None
    if has_slots:
        adam = AdamState(groups["m"], groups["v"], float(counters["beta1_power"]), float(counters["beta2_power"]))
    return groups["weights"], adam, int(counters["global_step"]) if "global_step" in counters else None


def export_variables(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Every variable that the original restores. Absent moments are written as fresh ones."""
    table = NameTable(checkpoint.model.config)
    weights = checkpoint.model.weights
    adam = checkpoint.training.adam
    if adam is None:
        zeros = {entry.key: torch.zeros_like(weights[entry.key]) for entry in table.trained}
        adam = AdamState(zeros, zeros)
    groups: Mapping[Literal["weights", "m", "v"], Mapping[str, Tensor]]
    groups = {"weights": weights, "m": adam.m, "v": adam.v}
    variables = {
        "global_step": np.array(checkpoint.training.global_step, np.int32),
        "beta1_power": np.array(adam.beta1_power, np.float32),
        "beta2_power": np.array(adam.beta2_power, np.float32),
    }
    for group, tensors in groups.items():
        for key, tensor in tensors.items():
            entry = table.from_torch(key, group)
            variables[entry.tf_name] = entry.to_tf(tensor)
    return variables
