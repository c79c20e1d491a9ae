"""The model and its three losses. Outputs are named as in a recording."""

from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from reference_tf.encoder import Dropout, encoder
from reference_tf.settings import Sizes

Tensors = dict[str, tf.Tensor]


def softmax_over_senses(scores: tf.Tensor) -> tf.Tensor:
    """A lone sense must get exactly 1, as in TensorFlow 1.15, so that its gradient is exactly 0.

    On some processors `tf.nn.softmax` now uses an approximate reciprocal, and Adam turns that error into steps.
    """
    exps = tf.exp(scores - tf.stop_gradient(tf.reduce_max(scores, -1, keepdims=True)))
    return exps / tf.reduce_sum(exps, -1, keepdims=True)


class Model:
    """Build it inside the variable scope `polylm`, with AUTO_REUSE."""

    def __init__(self, sizes: Sizes, n_senses: Sequence[int], unpredictable_ids: Sequence[int]) -> None:
        V = len(n_senses)
        K = sizes.max_senses_per_word
        D = sizes.embedding_size
        self.sizes = sizes
        self.rows = np.zeros([V, K], np.int32)
        S = 1
        for token, n in enumerate(n_senses):
            self.rows[token, :n] = np.arange(S, S + n)
            S += n
        self.used = (self.rows > 0).astype(np.float32)
        self.penalty = np.zeros(S, np.float32)
        self.penalty[self.rows[list(unpredictable_ids), 0]] = 1e30

        self.E = tf.get_variable("embeddings", [S, D], initializer=tf.random_normal_initializer(stddev=D**-0.5))
        self.b = tf.concat([[-1e30], tf.get_variable("biases", [S - 1], initializer=tf.zeros_initializer())], 0)
        self.W = tf.get_variable("sense_weights", [V, K], initializer=tf.zeros_initializer())
        uniform = self.used / self.used.sum(1, keepdims=True)
        self.mean_qp = tf.get_variable("mean_qp", initializer=uniform, trainable=False)
        self.mean_qd = tf.get_variable("mean_qd", initializer=uniform, trainable=False)

    def tower(self, inputs: Tensors, dl_r: tf.Tensor, ml_coeff: tf.Tensor, dropout: Dropout) -> Tensors:
        out: Tensors = {}
        lengths = inputs["lengths"]
        targets = inputs["targets"]

        def at_targets(x: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.reshape(x, [-1, x.shape[-1]]), inputs["target_positions"])

        def encode(scope: str, label: str, x: tf.Tensor, n_layers: int) -> tf.Tensor:
            with tf.variable_scope(scope):
                stages = encoder(x, lengths, n_layers, self.sizes, lambda x, site: dropout(x, f"{label}/{site}"))
            out.update({f"{label}/{stage}": value for stage, value in stages.items()})
            return stages[f"layer_{n_layers - 1}"]

        def disambiguate(name: str) -> tuple[tf.Tensor, tf.Tensor]:
            rows = tf.gather(self.rows, inputs[name])
            used = tf.gather(self.used, inputs[name])
            senses = tf.gather(self.E, rows)  # [B, L, K, D]
            weights = softmax_over_senses(tf.gather(self.W, inputs[name]) - 1e30 * (1 - used))
            x = tf.reduce_sum(weights[..., None] * senses, 2)
            if not self.sizes.use_disambiguation_layer:
                return weights, x
            y = encode("disambiguation", f"disambiguation_{name}", x, self.sizes.n_disambiguation_layers)
            q = softmax_over_senses(tf.reduce_sum(senses * y[:, :, None, :], 3) + tf.gather(self.b, rows))
            return q, tf.reduce_sum(q[..., None] * senses, 2)

        _, z = disambiguate("masked")
        r = out["target_reps"] = at_targets(encode("prediction", "prediction", z, self.sizes.n_prediction_layers))
        p = tf.nn.softmax(tf.matmul(r, self.E, transpose_b=True) + (self.b - self.penalty))
        used = tf.gather(self.used, targets)
        sense_probs = out["target_sense_probs"] = tf.gather(p, tf.gather(self.rows, targets), batch_dims=1) * used
        token_probs = out["target_token_probs"] = tf.maximum(tf.reduce_sum(sense_probs, 1), 1e-30)
        qp = out["qp"] = sense_probs / token_probs[:, None]

        polysemous = tf.cast(tf.reduce_sum(used, 1) > 1, tf.float32)
        n = tf.reduce_sum(polysemous) + 1e-6
        out["lm_loss"] = tf.reduce_mean(-tf.log(token_probs))
        out["d_loss"] = -tf.reduce_sum(polysemous * tf.log(tf.reduce_sum(tf.pow(qp, dl_r), 1))) / (dl_r * n)
        out["m_loss"] = tf.constant(0.0)
        if self.sizes.use_disambiguation_layer:
            qd = out["qd"] = at_targets(disambiguate("unmasked")[0])
            fixed = tf.stop_gradient(qp)
            cosines = tf.reduce_sum(fixed * qd, 1) / (tf.norm(fixed, axis=1) * tf.norm(qd, axis=1) + 1e-10)
            out["m_loss"] = -ml_coeff / n * tf.reduce_sum(polysemous * cosines)
        out["loss"] = out["lm_loss"] + out["d_loss"] + out["m_loss"]
        return out

    def running_mean_updates(self, targets: tf.Tensor, out: Tensors) -> list[tf.Operation]:
        means = {"qp": self.mean_qp, "qd": self.mean_qd}
        return [
            tf.scatter_add(mean, targets, 0.005 * (out[name] - tf.gather(mean, targets)))
            for name, mean in means.items()
            if name in out
        ]
