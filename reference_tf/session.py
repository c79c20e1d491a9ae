"""The training step, and a session that restores, runs and saves the graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from reference_tf.model import Model, Tensors
from reference_tf.settings import Schedule, Sizes

Arrays = Mapping[str, np.ndarray]

_INPUT_RANKS = {"unmasked": 2, "masked": 2, "lengths": 1, "target_positions": 1, "targets": 1}
_LOSSES = ("loss", "lm_loss", "d_loss", "m_loss")


class _Tower(NamedTuple):
    inputs: Tensors  # placeholders
    outputs: Tensors
    gradients: Tensors


class Reference:
    """Starts from random weights. It runs on the CPU, where float32 means float32.

    With `given_masks` it draws no dropout masks. A batch may then bring its own, as `keep/<pass>/<site>`,
    with their rate as `dropout`; one that brings none has no dropout.
    """

    def __init__(
        self,
        sizes: Sizes,
        schedule: Schedule,
        n_senses: Sequence[int],
        unpredictable_ids: Sequence[int],
        given_masks: bool = False,
    ) -> None:
        self.schedule = schedule
        self._given_masks = given_masks
        self._towers: list[_Tower] = []
        with tf.Graph().as_default():
            tf.set_random_seed(0)
            self._rates = {name: tf.placeholder(tf.float32, []) for name in ("lr", "dl_r", "ml_coeff", "limit")}
            self._global_step = tf.get_variable("global_step", initializer=0, trainable=False)
            with tf.variable_scope("polylm"):
                self._model = Model(sizes, n_senses, unpredictable_ids)
            self._adam = tf.train.AdamOptimizer(self._rates["lr"])
            self._steps = {1: self._build_step(1)}  # by number of towers; the others are built when needed
            self._reset_adam = tf.variables_initializer(self._adam.variables())
            self._variables = {variable.op.name: variable for variable in tf.global_variables()}
            self._saver = tf.train.Saver(save_relative_paths=True)
            model_variables = [*tf.global_variables("polylm/"), self._global_step]
            self._saver_without_adam = tf.train.Saver([v for v in model_variables if "/Adam" not in v.op.name])
            self._session = tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))
            self._session.run(tf.global_variables_initializer())

    def _build_tower(self) -> _Tower:
        inputs = {name: tf.placeholder(tf.int32, [None] * rank) for name, rank in _INPUT_RANKS.items()}
        inputs["dropout"] = tf.placeholder_with_default(0.0, [])

        def dropout(x: tf.Tensor, site: str) -> tf.Tensor:
            if not self._given_masks:
                return tf.nn.dropout(x, rate=self._model.sizes.dropout) if self._model.sizes.dropout else x
            # Flat, because the dense layers see [B, L, D] as [B L, D].
            keep = inputs[f"keep/{site}"] = tf.placeholder_with_default(tf.ones([tf.size(x)], tf.bool), [None])
            return x / (1 - inputs["dropout"]) * tf.cast(tf.reshape(keep, tf.shape(x)), tf.float32)

        with tf.variable_scope("polylm", reuse=tf.AUTO_REUSE):
            outputs = self._model.tower(inputs, self._rates["dl_r"], self._rates["ml_coeff"], dropout)
        trained = tf.trainable_variables()
        # Dense, so that Adam moves every row at every step.
        gradients = [tf.convert_to_tensor(g) for g in tf.gradients(outputs["loss"], trained)]
        return _Tower(inputs, outputs, {variable.op.name: g for variable, g in zip(trained, gradients, strict=True)})

    def _build_step(self, n_towers: int) -> tuple[Tensors, tf.Operation]:
        """The figures that a step reports, and its update."""
        while len(self._towers) < n_towers:
            self._towers.append(self._build_tower())
        towers = self._towers[:n_towers]
        trained = tf.trainable_variables()
        means = [tf.add_n([tower.gradients[v.op.name] for tower in towers]) / n_towers for v in trained]
        norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.reduce_sum(tf.square(g), -1)) for g in means]))
        limit = self._rates["limit"]
        clipped = [g * (limit / tf.maximum(limit, norm)) for g in means]
        figures = {name: tf.add_n([tower.outputs[name] for tower in towers]) / n_towers for name in _LOSSES}
        figures["grad_norm"] = norm

        with tf.control_dependencies(list(figures.values())):
            update = self._adam.apply_gradients(list(zip(clipped, trained, strict=True)), self._global_step)
        running_means = self._model.running_mean_updates(towers[0].inputs["targets"], towers[0].outputs)
        return figures, tf.group(update, *running_means)

    def close(self) -> None:
        self._session.close()

    def restore(self, prefix: str) -> None:
        """A checkpoint with no Adam slots leaves the moments fresh."""
        has_slots = any(name.endswith("/Adam") for name, _ in tf.train.list_variables(prefix))
        with self._session.graph.as_default():
            (self._saver if has_slots else self._saver_without_adam).restore(self._session, prefix)
        if not has_slots:
            self.reset_adam()

    def save(self, folder: str) -> str:
        with self._session.graph.as_default():
            return self._saver.save(self._session, f"{folder}/polylm.ckpt", self.global_step, write_meta_graph=False)

    def reset_adam(self) -> None:
        self._session.run(self._reset_adam)

    @property
    def global_step(self) -> int:
        return int(self._session.run(self._global_step))

    @property
    def variable_names(self) -> list[str]:
        return list(self._variables)

    @property
    def trained_names(self) -> list[str]:
        return list(self._towers[0].gradients)

    @property
    def sense_rows(self) -> np.ndarray:
        return self._model.rows

    def variables(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        values = self._session.run({name: self._variables[name] for name in names})
        return {name: np.array(value) for name, value in values.items()}  # a fetch may alias the variable

    def assign(self, values: Arrays) -> None:
        initializers = [self._variables[name].initializer for name in values]
        self._session.run(initializers, {op.inputs[1]: x for op, x in zip(initializers, values.values(), strict=True)})

    def infer(self, inputs: Arrays, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the named outputs that this model has. None may be a loss."""
        outputs = self._towers[0].outputs
        return self._session.run({name: outputs[name] for name in names if name in outputs}, self._feed([inputs], {}))

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        feed = self._feed([inputs], {"dl_r": dl_r, "ml_coeff": ml_coeff})
        return self._session.run((self._towers[0].outputs, self._towers[0].gradients), feed)

    def step(self, towers: Sequence[Arrays]) -> dict[str, float]:
        if len(towers) not in self._steps:
            with self._session.graph.as_default():
                self._steps[len(towers)] = self._build_step(len(towers))
        rates = self.schedule.values(self.global_step)
        feed = self._feed(towers, {**rates, "limit": self.schedule.max_gradient_norm})
        figures, _ = self._session.run(self._steps[len(towers)], feed)
        return {**rates, **{name: float(value) for name, value in figures.items()}}

    def _feed(self, towers: Sequence[Arrays], rates: Mapping[str, float]) -> dict[tf.Tensor, object]:
        feed: dict[tf.Tensor, object] = {self._rates[name]: value for name, value in rates.items()}
        for tower, inputs in zip(self._towers, towers, strict=False):
            for name, value in inputs.items():
                feed[tower.inputs[name]] = value.ravel() if name.startswith("keep/") else value
        return feed
