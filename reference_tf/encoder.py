"""The BERT encoder."""

import math
from collections.abc import Callable

import tensorflow.compat.v1 as tf

from reference_tf.settings import Sizes

Dropout = Callable[[tf.Tensor, str], tf.Tensor]  # given the name of the site


def encoder(x: tf.Tensor, lengths: tf.Tensor, n_layers: int, sizes: Sizes, dropout: Dropout) -> dict[str, tf.Tensor]:
    """The value [B, L, D] after each stage, in order: `input`, `embeddings`, `layer_0`, ..."""
    B = tf.shape(x)[0]
    L = tf.shape(x)[1]
    D = sizes.embedding_size
    stages = {"input": x}
    with tf.variable_scope("bert"):
        with tf.variable_scope("embeddings"):
            positions = tf.get_variable("position_embeddings", [sizes.max_seq_len, D], initializer=_initial())
            x = stages["embeddings"] = dropout(_layer_norm(x + positions[:L]), "embeddings/dropout")
        padding = -10000.0 * (1.0 - tf.sequence_mask(lengths, L, tf.float32))[:, None, None, :]
        x = tf.reshape(x, [-1, D])
        for i in range(n_layers):
            with tf.variable_scope(f"encoder/layer_{i}"):
                with tf.variable_scope("attention"):
                    context = _self_attention(
                        x, padding, B, L, sizes, dropout, f"layer_{i}/attention/self/probabilities"
                    )
                    x = _output(context, x, dropout, f"layer_{i}/attention/output/dropout")
                hidden = _gelu(_dense(x, sizes.bert_intermediate_size, "intermediate/dense"))
                x = _output(hidden, x, dropout, f"layer_{i}/output/dropout")
            stages[f"layer_{i}"] = tf.reshape(x, [B, L, D])
    return stages


def _self_attention(
    x: tf.Tensor, padding: tf.Tensor, B: tf.Tensor, L: tf.Tensor, sizes: Sizes, dropout: Dropout, site: str
) -> tf.Tensor:
    D = sizes.embedding_size
    H = sizes.n_attention_heads
    query, key, value = (
        tf.transpose(tf.reshape(_dense(x, D, f"self/{name}"), [B, L, H, D // H]), [0, 2, 1, 3])
        for name in ("query", "key", "value")
    )
    scores = tf.matmul(query, key, transpose_b=True) * (1 / math.sqrt(D / H)) + padding
    context = tf.matmul(dropout(tf.nn.softmax(scores), site), value)
    return tf.reshape(tf.transpose(context, [0, 2, 1, 3]), [-1, D])


def _output(x: tf.Tensor, residual: tf.Tensor, dropout: Dropout, site: str) -> tf.Tensor:
    with tf.variable_scope("output"):
        return _layer_norm(dropout(_dense(x, residual.shape[-1], "dense"), site) + residual)


def _dense(x: tf.Tensor, outputs: int, name: str) -> tf.Tensor:
    kernel = tf.get_variable(f"{name}/kernel", [x.shape[-1], outputs], initializer=_initial())
    bias = tf.get_variable(f"{name}/bias", [outputs], initializer=tf.zeros_initializer())
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def _layer_norm(x: tf.Tensor) -> tf.Tensor:
    gamma = tf.get_variable("LayerNorm/gamma", [x.shape[-1]], initializer=tf.ones_initializer())
    beta = tf.get_variable("LayerNorm/beta", [x.shape[-1]], initializer=tf.zeros_initializer())
    mean, variance = tf.nn.moments(x, [len(x.shape) - 1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return x * (0.5 * (1.0 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * tf.pow(x, 3)))))


def _initial() -> tf.truncated_normal_initializer:
    return tf.truncated_normal_initializer(stddev=0.02)
