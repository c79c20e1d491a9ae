"""The training step, and a session that restores, runs and saves the graph."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from reference_tf.model import Model, Tensors
from reference_tf.settings import Schedule, Sizes

Arrays = Mapping[str, np.ndarray]

_INPUT_RANKS = {"unmasked": 2, "masked": 2, "lengths": 1, "target_positions": 1, "targets": 1}
_LOSSES = ("loss", "lm_loss", "d_loss", "m_loss")


class Reference:
    """Starts from random weights. It runs on the CPU, where float32 means float32."""

    def __init__(
        self,
        sizes: Sizes,
        schedule: Schedule,
        n_senses: Sequence[int],
        unpredictable_ids: Sequence[int],
        towers: int = 1,
        seed: int = 0,
    ) -> None:
        self.schedule = schedule
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            self._rates = {name: tf.placeholder(tf.float32, []) for name in ("lr", "dl_r", "ml_coeff", "limit")}
            self._inputs = [
                {name: tf.placeholder(tf.int32, [None] * rank) for name, rank in _INPUT_RANKS.items()}
                for _ in range(towers)
            ]
            self._global_step = tf.get_variable("global_step", initializer=0, trainable=False)
            with tf.variable_scope("polylm", reuse=tf.AUTO_REUSE):
                self._model = Model(sizes, n_senses, unpredictable_ids)
                outputs = [self._model.tower(x, self._rates["dl_r"], self._rates["ml_coeff"]) for x in self._inputs]
            self._outputs = outputs[0]
            self._build_step(outputs)
            self._variables = {variable.op.name: variable for variable in tf.global_variables()}
            self._saver = tf.train.Saver(save_relative_paths=True)
            model_variables = [*tf.global_variables("polylm/"), self._global_step]
            self._saver_without_adam = tf.train.Saver([v for v in model_variables if "/Adam" not in v.op.name])
            self._session = tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))
            self._session.run(tf.global_variables_initializer())

    def _build_step(self, outputs: list[Tensors]) -> None:
        trained = tf.trainable_variables()
        # Dense, so that Adam moves every row at every step.
        by_tower = [[tf.convert_to_tensor(g) for g in tf.gradients(out["loss"], trained)] for out in outputs]
        self._gradients = {variable.op.name: g for variable, g in zip(trained, by_tower[0], strict=True)}
        means = [tf.add_n(list(gs)) / len(gs) for gs in zip(*by_tower, strict=True)]
        norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.reduce_sum(tf.square(g), -1)) for g in means]))
        limit = self._rates["limit"]
        clipped = [g * (limit / tf.maximum(limit, norm)) for g in means]
        self._figures = {name: tf.add_n([out[name] for out in outputs]) / len(outputs) for name in _LOSSES}
        self._figures["grad_norm"] = norm

        adam = tf.train.AdamOptimizer(self._rates["lr"])
        with tf.control_dependencies(list(self._figures.values())):
            update = adam.apply_gradients(list(zip(clipped, trained, strict=True)), self._global_step)
        self._step = tf.group(update, *self._model.running_mean_updates(self._inputs[0]["targets"], outputs[0]))
        self._reset_adam = tf.variables_initializer(adam.variables())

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
    def sense_rows(self) -> np.ndarray:
        return self._model.rows

    def variables(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        values = self._session.run({name: self._variables[name] for name in names})
        return {name: np.array(value) for name, value in values.items()}  # a fetch may alias the variable

    def assign(self, values: Arrays) -> None:
        for name, value in values.items():
            initializer = self._variables[name].initializer
            self._session.run(initializer, {initializer.inputs[1]: value})

    def infer(self, inputs: Arrays, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the named outputs that this model has. None may be a loss."""
        fetches = {name: self._outputs[name] for name in names if name in self._outputs}
        return self._session.run(fetches, self._feed([inputs], {}))

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]:
        feed = self._feed([inputs], {"dl_r": dl_r, "ml_coeff": ml_coeff})
        return self._session.run((self._outputs, self._gradients), feed)

    def step(self, towers: Sequence[Arrays]) -> dict[str, float]:
        rates = self.schedule.values(self.global_step)
        feed = self._feed(towers, {**rates, "limit": self.schedule.max_gradient_norm})
        figures, _ = self._session.run((self._figures, self._step), feed)
        return {**rates, **{name: float(value) for name, value in figures.items()}}

    def _feed(self, towers: Sequence[Arrays], rates: Mapping[str, float]) -> dict[tf.Tensor, object]:
        feed: dict[tf.Tensor, object] = {self._rates[name]: value for name, value in rates.items()}
        for index, inputs in enumerate(towers):
            feed.update({self._inputs[index][name]: value for name, value in inputs.items()})
        return feed
