"""Open a folder in Hugging Face's format as a model with one sense a word."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from polylm_torch.checkpoint.locate import CONFIG_FILE
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.pretrained import files
from polylm_torch.checkpoint.pretrained.families import FAMILIES, Family
from polylm_torch.checkpoint.pretrained.fold import folded
from polylm_torch.checkpoint.pretrained.tokeniser import read_plain_stream, read_stream
from polylm_torch.checkpoint.state import CONTINUING_RATE, Checkpoint, TrainingState
from polylm_torch.checkpoint.tensor_files import load_tensors
from polylm_torch.checkpoint.validation import checked_model
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import Vocabulary

# The original's warm-ups are for millions of steps from random weights.
_OPTIONS = TrainingOptions(
    n_batches=10_000,
    batch_size=16,
    learning_rate=CONTINUING_RATE,
    lr_warmup_steps=100,
    dl_warmup_steps=0,
    ml_warmup_steps=0,
    save_every=500,
)


class Description(NamedTuple):
    """All but the weights."""

    family: Family
    config: ModelConfig
    first_position: int


def describe(folder: Path, name: object) -> Description:
    """`name` is what the user calls it."""
    described = files.read_config(folder, name)
    family = FAMILIES[described["model_type"]]
    first_position = 1 + _whole(described, "pad_token_id", name) if family.positions_follow_padding else 0
    return Description(family, _config(described, family, first_position, name), first_position)


def require_head(tensor_names: Collection[str], family: Family, name: object) -> None:
    if f"{family.head_dense}.weight" not in tensor_names:
        raise InputError(
            f"{name} was saved without its masked-LM head, as classifiers and sentence encoders are. "
            "PolyLM predicts words with that head; use the model that this one was made from"
        )


def with_own_output_table(name: object) -> InputError:
    return InputError(f"{name} has an output table that differs from its input table, and PolyLM's are one")


def read_pretrained(folder: Path, name: object, follows_settings: bool = True) -> Checkpoint:
    """Its layers may be mapped from their file. `follows_settings` is as in `Base`."""
    family, config, first_position = describe(folder, name)
    paths = files.weight_files(folder, name)
    tensors = _tensors(paths, family, name)
    vocabulary_paths = files.vocabulary_files(folder, name)
    stream = read_stream(folder, name) if follows_settings else read_plain_stream(folder, name)
    n_tokens = len(stream.pieces)
    vocabulary = Vocabulary(list(stream.pieces), [0] * n_tokens, [1] * n_tokens, spelling=stream.spelling)
    try:
        weights = folded(tensors, family, config, n_tokens, first_position)
    except KeyError as error:
        raise InputError(f"{name} lacks the tensor {error.args[0]}, which its {CONFIG_FILE} implies") from error
    except (RuntimeError, IndexError) as error:
        raise InputError(f"{name}: its tensors do not have the sizes in its {CONFIG_FILE} ({error})") from error
    if family.layer.format(config.n_prediction_layers - 1) in {key.partition(".attention")[0] for key in tensors}:
        raise InputError(f"{name} has more layers than its {CONFIG_FILE} says")
    model = checked_model(config, vocabulary, stream, weights, name, reads_visible=True)
    sources = {"config": folder / CONFIG_FILE, "vocabulary": vocabulary_paths[0], "weights": paths[0]}
    sources |= {f"weights {number}": path for number, path in enumerate(paths[1:], 2)}
    return Checkpoint(model, TrainingState(_OPTIONS), sources=sources)


def _whole(described: Mapping[str, Any], key: str, name: object) -> int:
    if type(described.get(key)) is not int:
        raise InputError(f"{name}: {key} in its {CONFIG_FILE} must be a whole number, not {described.get(key)!r}")
    return described[key]


def _config(described: Mapping[str, Any], family: Family, first_position: int, name: object) -> ModelConfig:
    sizes: dict[str, Any] = {flag: _whole(described, key, name) for flag, key in family.sizes.items()}
    if sizes["bert_intermediate_size"] < 3 * sizes["embedding_size"]:
        raise InputError(
            f"{name} has an intermediate size of {sizes['bert_intermediate_size']} and a width of "
            f"{sizes['embedding_size']}. PolyLM needs 3 times the width or more, to hold the masked-LM head in a layer"
        )
    sizes["n_prediction_layers"] += 1  # the head
    n_positions = _whole(described, "max_position_embeddings", name) - first_position
    max_seq_len = min(ModelConfig.max_seq_len, n_positions)
    return ModelConfig(**sizes, max_seq_len=max_seq_len, n_disambiguation_layers=1, use_disambiguation_layer=False)


def _tensors(paths: list[Path], family: Family, name: object) -> dict[str, Tensor]:
    tensors = {}
    for path in paths:
        for key, tensor in load_tensors(path).items():
            key = key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
            tensors[key] = tensor.float()
    require_head(tensors, family, name)
    table = f"{family.embeddings}.word_embeddings.weight"
    if family.head_table in tensors:  # of two tied tensors, a file can hold either or both
        output_table = tensors.pop(family.head_table)
        if not torch.equal(tensors.setdefault(table, output_table), output_table):
            raise with_own_output_table(name)
    return tensors
