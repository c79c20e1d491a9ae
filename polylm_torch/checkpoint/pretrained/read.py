"""Open a folder in Hugging Face's format as a model with one sense a word."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from polylm_torch.checkpoint.locate import CONFIG_FILE, TOKENIZER_FILE
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.pretrained import files
from polylm_torch.checkpoint.pretrained.families import FAMILIES, Family
from polylm_torch.checkpoint.pretrained.fold import folded
from polylm_torch.checkpoint.state import CONTINUING_RATE, Checkpoint, TrainingState
from polylm_torch.checkpoint.tensor_files import load_tensors
from polylm_torch.checkpoint.validation import checked_model, checked_stream
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, read_text
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.streams.pieces import PieceStream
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
_TOKEN_SETTINGS = "unk_token", "pad_token", "mask_token", "cls_token", "sep_token"
_BERT_TOKENS = "[UNK]", "[PAD]", "[MASK]", "[CLS]", "[SEP]"
_ROBERTA_TOKENS = "<unk>", "<pad>", "<mask>", "<s>", "</s>"


def read_pretrained(folder: Path, name: object) -> Checkpoint:
    """`name` is what the user calls it."""
    described = files.read_config(folder, name)
    family = FAMILIES[described["model_type"]]
    paths = files.weight_files(folder, name)
    first_position = 1 + _whole(described, "pad_token_id", name) if family.positions_follow_padding else 0
    config = _config(described, family, first_position, name)
    tensors = _tensors(paths, family, name)

    vocabulary_paths = files.vocabulary_files(folder, name)
    stream = _stream(vocabulary_paths)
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
        raise InputError(f"{name}: its head fits in a layer only if the intermediate size is 3 times the width or more")
    sizes["n_prediction_layers"] += 1  # the head
    n_positions = _whole(described, "max_position_embeddings", name) - first_position
    max_seq_len = min(ModelConfig.max_seq_len, n_positions)
    return ModelConfig(**sizes, max_seq_len=max_seq_len, n_disambiguation_layers=1, use_disambiguation_layer=False)


def _tensors(paths: list[Path], family: Family, name: object) -> dict[str, Tensor]:
    tensors = {}
    for path in paths:
        for key, tensor in load_tensors(path).items():
            key = key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
            tensors[key] = tensor.to(torch.float32, copy=True)
    if f"{family.head_dense}.weight" not in tensors:
        raise InputError(
            f"{name} was saved without its masked-LM head, as classifiers and sentence encoders are. "
            "PolyLM predicts words with that head; use the model that this one was made from"
        )
    table = f"{family.embeddings}.word_embeddings.weight"
    if family.head_table in tensors:  # of two tied tensors, a file can hold either or both
        output_table = tensors.pop(family.head_table)
        if not torch.equal(tensors.setdefault(table, output_table), output_table):
            raise InputError(f"{name} has an output table that differs from its input table, and PolyLM's are one")
    return tensors


def _stream(paths: list[Path]) -> PieceStream:
    settings_path = paths[0].with_name(files.SETTINGS_FILE)
    settings = read_json(settings_path) if settings_path.is_file() else {}
    tokenizer = read_text(paths[0]) if paths[0].name == TOKENIZER_FILE else _built_tokenizer(paths, settings)
    usual = _BERT_TOKENS if '"[MASK]"' in tokenizer else _ROBERTA_TOKENS
    given = (settings.get(key) or token for key, token in zip(_TOKEN_SETTINGS, usual, strict=True))
    special = tuple(str(token.get("content") if isinstance(token, dict) else token) for token in given)
    return checked_stream(PieceStream(tokenizer=tokenizer, special_tokens=special), paths[0])


def _built_tokenizer(paths: list[Path], settings: Mapping[str, Any]) -> str:
    """For a folder from before there was a tokenizer.json."""
    from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

    try:
        if len(paths) == 2:
            add_prefix_space = settings.get("add_prefix_space", False)
            return ByteLevelBPETokenizer(*map(str, paths), add_prefix_space, trim_offsets=True).to_str()
        return BertWordPieceTokenizer(
            str(paths[0]),
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        ).to_str()
    except Exception as error:  # the library raises no narrower type
        raise InputError(f"cannot make a tokeniser from {paths[0]}: {error}") from error
