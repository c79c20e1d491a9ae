"""Checks that tensors are the ones that a model's sizes and vocabulary imply, made before anything is built on them."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from polylm_torch.checkpoint.state import AdamState
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.sense_model import SenseModel, empty_network
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.streams.pieces import PieceStream
from polylm_torch.text.vocabulary import Vocabulary


def checked_model(
    config: ModelConfig,
    vocabulary: Vocabulary,
    stream: TokenStream,
    weights: Mapping[str, Tensor],
    where: object,
    reads_visible: bool = False,
) -> SenseModel:
    # Even an empty network holds tables of this shape, so it is checked first.
    slots = {"sense_weights": torch.empty(len(vocabulary), config.max_senses_per_word, device="meta")}
    check_tensors({key: weights[key] for key in slots.keys() & weights.keys()}, slots, f"{where}: the weights")
    network = empty_network(config, vocabulary)
    check_tensors(weights, network.state_dict(), f"{where}: the weights")
    network.load_state_dict(weights, assign=True)
    return SenseModel(network.eval(), vocabulary, stream, reads_visible)


def checked_stream(stream: PieceStream, where: Path) -> PieceStream:
    try:
        pieces = set(stream.pieces)
    except Exception as error:  # the tokeniser's library raises no narrower type
        raise InputError(f"{where} is not a tokeniser that can be used: {error}") from error
    if len(pieces & set(stream.special_tokens)) != 5:
        raise InputError(f"{where} lacks one of the five special tokens {', '.join(stream.special_tokens)}")
    return stream


def check_moments(adam: AdamState, model: SenseModel, where: Path) -> None:
    parameters = dict(model.network.named_parameters())
    check_tensors(adam.m, parameters, f"{where}: Adam's m")
    check_tensors(adam.v, parameters, f"{where}: Adam's v")
    if not (0 <= adam.beta1_power < 1 and 0 <= adam.beta2_power < 1):
        raise InputError(f"{where}: Adam's beta1_power and beta2_power must be at least 0 and below 1")


def is_finite(tensor: Tensor) -> bool:
    return bool(torch.stack(tensor.aminmax()).isfinite().all())


def check_tensors(tensors: Mapping[str, Tensor], expected: Mapping[str, Tensor], what: str) -> None:
    if key := min(tensors.keys() ^ expected.keys(), default=None):
        raise InputError(f"{what}: {key} is {'missing' if key in expected else 'not part of this model'}")
    for key, tensor in tensors.items():
        if tensor.shape != expected[key].shape or tensor.dtype != torch.float32:
            raise InputError(
                f"{what}: {key} is {tensor.dtype} {list(tensor.shape)}, but the sizes and vocabulary "
                f"imply torch.float32 {list(expected[key].shape)}"
            )
        if not is_finite(tensor):
            raise InputError(f"{what}: {key} has non-finite values (NaN or infinity); use an earlier checkpoint")
