"""Our model folder: config.json, vocab.json, model.safetensors and optimizer.safetensors."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from polylm_torch.checkpoint.locate import CONFIG_FILE
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import AdamState, Checkpoint, Restart, Run
from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, read_lines
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, Vocabulary

FORMAT_VERSION = 1
VOCABULARY_FILE, WEIGHTS_FILE, OPTIMIZER_FILE = "vocab.json", "model.safetensors", "optimizer.safetensors"


def write_folder(checkpoint: Checkpoint, folder: Path, compact: bool = False) -> None:
    """Write a new folder, whole or not at all. A compact one has float16 weights and no optimiser state."""
    adam, run, restart = None if compact else checkpoint.adam, checkpoint.run, checkpoint.restart
    weights = {key: tensor.half() if compact else tensor for key, tensor in checkpoint.weights.items()}
    config = {
        "format_version": FORMAT_VERSION,
        "global_step": checkpoint.global_step,
        "model": asdict(checkpoint.config),
        "training": asdict(checkpoint.options),
        "restart": restart and asdict(restart),
        "adam": adam and {"beta1_power": adam.beta1_power, "beta2_power": adam.beta2_power},
        "run": asdict(run) if run and not compact else None,
    }
    vocabulary = checkpoint.vocabulary
    columns = {"tokens": vocabulary.tokens, "counts": vocabulary.counts, "n_senses": vocabulary.n_senses}
    with new_folder(folder) as scratch:
        (scratch / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n")
        (scratch / VOCABULARY_FILE).write_text(json.dumps(columns, separators=(",", ":")) + "\n")
        _save(weights, scratch / WEIGHTS_FILE)
        if adam:
            moments = {f"m.{key}": m for key, m in adam.m.items()} | {f"v.{key}": v for key, v in adam.v.items()}
            _save(moments, scratch / OPTIMIZER_FILE)


def read_folder(folder: Path, with_optimizer: bool = True) -> Checkpoint:
    config = _read_json(folder / CONFIG_FILE)
    if config.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder / CONFIG_FILE} has format version {config.get('format_version')}, and this polylm-torch "
            f"reads version {FORMAT_VERSION}; upgrade it, or check that the folder is a PolyLM model"
        )
    sources = {"config": CONFIG_FILE, "vocabulary": VOCABULARY_FILE, "weights": WEIGHTS_FILE}
    try:
        checkpoint = Checkpoint(
            ModelConfig(**config["model"]),
            TrainingOptions(**config["training"]),
            _read_vocabulary(folder / VOCABULARY_FILE, config["model"]["max_senses_per_word"]),
            _load(folder / WEIGHTS_FILE),
            global_step=int(config["global_step"]),
            restart=config["restart"] and Restart(**config["restart"]),
            run=config["run"] and Run(**config["run"]),
        )
        # The optimiser's file may have been deleted to share the model.
        if with_optimizer and config["adam"] and (folder / OPTIMIZER_FILE).exists():
            sources["optimizer"] = OPTIMIZER_FILE
            moments = _load(folder / OPTIMIZER_FILE)
            m, v = ({key[2:]: x for key, x in moments.items() if key.startswith(kind)} for kind in ("m.", "v."))
            checkpoint.adam = AdamState(m, v, **config["adam"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder}: {CONFIG_FILE} or {VOCABULARY_FILE} is malformed ({error!r})") from error
    checkpoint.sources = {role: folder / name for role, name in sources.items()}
    checkpoint.validate(folder)
    return checkpoint


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads("\n".join(line for _, line in read_lines(path, keep_blank=True)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object")
    return content


def _read_vocabulary(path: Path, max_senses: int) -> Vocabulary:
    vocabulary = Vocabulary(**_read_json(path))
    if not (
        len(vocabulary.ids) == len(vocabulary) == len(vocabulary.counts) == len(vocabulary.n_senses)
        and all(token in vocabulary for token in SPECIAL_TOKENS)
        and all(1 <= n <= max_senses for n in vocabulary.n_senses)
    ):
        raise InputError(
            f"{path} is malformed: it needs distinct tokens, the special ones among them, "
            f"each with a count and 1 to {max_senses} senses"
        )
    return vocabulary


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    try:
        save_file({key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, path)
    except SafetensorError as error:
        raise OSError(f"cannot write {path.name}: {error}") from error
    shutil.copymode(path.with_name(CONFIG_FILE), path)  # safetensors makes it private, whatever the umask


def _load(path: Path) -> dict[str, Tensor]:
    try:
        # Copied out of the file's mapping: alignment changes how kernels round, and resuming must be exact.
        return {key: tensor.to(torch.float32, copy=True) for key, tensor in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
