"""Mistakes that a port of PolyLM could make. The self-test and the tests plant each, and expect to catch it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.model import ops
from polylm_torch.model.dropout import NO_DROPOUT
from polylm_torch.training import adam


class Fault(NamedTuple):
    name: str
    target: str  # a function of the port, as module:attribute
    wrong: Callable[..., Any]  # called in its place, with the right function before the arguments
    applies: Callable[[Checkpoint], bool]  # false for a model that lacks the part

    def planted(self) -> AbstractContextManager[Any]:
        right = resolve_name(self.target)
        return patch(self.target.replace(":", "."), lambda *args, **named: self.wrong(right, *args, **named))


FAULTS: list[Fault] = []


def _fault(name: str, target: str, applies: Callable[[Checkpoint], bool] = lambda _: True) -> Callable[[Any], None]:
    return lambda wrong: FAULTS.append(Fault(name, f"polylm_torch.{target}", wrong, applies))


def _has_senses(checkpoint: Checkpoint) -> bool:
    return max(checkpoint.model.vocabulary.n_senses) > 1


def _has_match_loss(checkpoint: Checkpoint) -> bool:
    return _has_senses(checkpoint) and checkpoint.model.config.use_disambiguation_layer


# The forward pass


@_fault("erf GELU", "model.ops:linear_gelu")
def _erf_gelu(right: Any, *inputs: Any) -> Any:
    return F.gelu(ops.linear(*inputs))


@_fault("a LayerNorm epsilon of 1e-5", "model.ops:layer_norm")
def _usual_epsilon(right: Any, x: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    return right(x, weight, bias, 1e-5)


@_fault("a square kernel left untransposed", "sense_model:build_network")
def _untransposed(right: Any, config: Any, vocabulary: Any, weights: Any, *rest: Any) -> Any:
    key = "prediction.bert.encoder.layer_0.attention.self.value.weight"
    return right(config, vocabulary, {**weights, key: weights[key].T.contiguous()}, *rest)


@_fault("the wrong number of heads", "model.ops:attention")
def _other_heads(right: Any, qkv: Any, key_bias: Any, n_heads: int, dropout: Any) -> Any:
    return right(qkv, key_bias, 1 if n_heads > 1 else qkv.shape[-1] // 3, dropout)


@_fault("attention to padding", "model.ops:attention", lambda checkpoint: checkpoint.model.config.max_seq_len > 3)
def _padding_seen(right: Any, qkv: Any, key_bias: Any, *rest: Any) -> Any:
    return right(qkv, torch.zeros_like(key_bias), *rest)


@_fault("<MASK> and its kin can be predicted", "model.polylm:PolyLM.inventory")
def _all_predictable(right: Any, model: Any) -> Any:
    inventory = right(model)
    inventory.output_biases = inventory.biases
    return inventory


@_fault("qd from the masked text", "model.polylm:PolyLM.forward", _has_match_loss)
def _qd_masked(right: Any, model: Any, batch: Any, *rest: Any, **named: Any) -> Any:
    return right(model, batch._replace(unmasked=batch.masked), *rest, **named)


@_fault("a gradient through qp in the match loss", "model.losses:match", _has_match_loss)
def _qp_learns(right: Any, qp: Any, qd: Any) -> Any:
    return F.cosine_similarity(qp, qd, eps=1e-10)


@_fault("d_loss not divided by r", "model.losses:distinctness", _has_senses)
def _undivided(right: Any, log_qp: Any, dl_r: float) -> Any:
    return right(log_qp, dl_r) * dl_r


# Dropout


@_fault("dropout left unscaled", "model.ops:add_dropped")
def _unscaled(right: Any, residual: Any, x: Any, dropout: Any) -> Any:
    return right(residual, x * (1 - dropout.rate), dropout)


@_fault("dropout applied to the residual", "model.ops:add_dropped")
def _residual_dropped(right: Any, residual: Any, x: Any, dropout: Any) -> Any:
    return ops.drop(residual + x, dropout)


@_fault("no dropout on the attention probabilities", "model.ops:attention")
def _attention_whole(right: Any, qkv: Any, key_bias: Any, n_heads: int, dropout: Any) -> Any:
    return right(qkv, key_bias, n_heads, NO_DROPOUT)


@_fault("training without dropout", "training.step:Dropout")
def _no_dropout(right: Any, *arguments: Any) -> Any:
    return NO_DROPOUT


@_fault("the same dropout masks at every step", "training.step:seeded_masks")
def _same_masks(right: Any, *arguments: Any) -> Any:
    return lambda global_step, tower: right(*arguments)(0, tower)


# The step


@_fault("torch's Adam", "training.adam:TensorFlowAdam.step")
def _torch_adam(right: Any, optimiser: Any, *rest: Any) -> Any:
    # Torch adds epsilon after correcting v's bias, which comes to this.
    with patch.object(adam, "EPSILON", adam.EPSILON * math.sqrt(1 - optimiser.powers[1])):
        return right(optimiser, *rest)


@_fault("Adam's powers never advance", "training.adam:TensorFlowAdam.count_step")
def _powers_stay(right: Any, optimiser: Any) -> None:
    pass


@_fault("small gradients scaled up to the clipping norm", "training.step:clipping_divisor")
def _always_clipped(right: Any, norm: Any, limit: float) -> Any:
    return norm / limit


@_fault("no clipping", "training.step:clipping_divisor")
def _never_clipped(right: Any, norm: Any, limit: float) -> Any:
    return torch.ones_like(norm)


@_fault("towers summed, not averaged", "training.step:Trainer._backpropagate")
def _towers_summed(right: Any, trainer: Any, towers: Any, rates: Any) -> Any:
    result = right(trainer, towers, rates)
    for parameter in trainer.model.network.parameters():
        parameter.grad *= len(towers)
    return result


@_fault("only the last tower used", "training.step:Trainer.step")
def _last_tower(right: Any, trainer: Any, towers: Any) -> Any:
    return right(trainer, towers[-1:])


@_fault("running means from the last tower", "training.step:Trainer.step", _has_senses)
def _towers_reversed(right: Any, trainer: Any, towers: Any) -> Any:
    return right(trainer, towers[::-1])


@_fault("gradients kept from the step before", "model.polylm:PolyLM.zero_grad")
def _gradients_kept(right: Any, model: Any) -> None:
    pass


# The schedules


@_fault("a schedule that is one step off", "training.schedule:_rate_factor")
def _one_step_late(right: Any, options: Any, s: int, restart: Any) -> Any:
    return right(options, s - 1, restart)


@_fault("a rate ten times too high during its warm-up", "training.schedule:_rate_factor")
def _hot_warm_up(right: Any, options: Any, s: int, restart: Any) -> Any:
    return right(options, s, restart) * (10 if s < options.lr_warmup_steps else 1)


@_fault("r and the match coefficient not capped after their warm-ups", "training.schedule:_warmed")
def _uncapped(right: Any, s: int, warmup_steps: int) -> float:
    return s / warmup_steps if warmup_steps else 1.0


# The batches


@_fault("targets never masked", "training.masking:Masker._hide")
def _never_masked(right: Any, masker: Any, targets: Any, rng: Any) -> Any:
    return targets


@_fault("targets always masked", "training.masking:Masker._hide")
def _always_masked(right: Any, masker: Any, targets: Any, rng: Any) -> Any:
    return np.full_like(targets, masker.mask)


@_fault("a fifth too few targets", "training.masking:Masker.__init__", lambda c: c.model.config.max_seq_len > 8)
def _fewer_targets(right: Any, masker: Any, *rest: Any) -> None:
    right(masker, *rest)
    masker.target_probability *= 0.8


# Queries


@_fault("a query's window one token short", "inference.windows:window", lambda c: c.model.config.max_seq_len > 3)
def _short_window(right: Any, n_tokens: int, focus: int, max_seq_len: int) -> Any:
    return right(n_tokens, focus, max_seq_len - 1)
