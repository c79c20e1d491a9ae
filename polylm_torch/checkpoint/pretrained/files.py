"""The files of a folder in Hugging Face's format. Weights are read from safetensors alone, never from a pickle."""

from pathlib import Path
from typing import Any

from polylm_torch.checkpoint.locate import CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from polylm_torch.checkpoint.pretrained.families import FAMILIES
from polylm_torch.errors import InputError
from polylm_torch.files import read_json

SETTINGS_FILE = "tokenizer_config.json"
_INDEX_FILE = "model.safetensors.index.json"
_VOCABULARIES = (TOKENIZER_FILE,), ("vocab.txt",), ("vocab.json", "merges.txt")  # any one of these will do

TOKENISER_FILES = (SETTINGS_FILE, *(name for names in _VOCABULARIES for name in names))
WEIGHT_PATTERNS = (WEIGHTS_FILE, _INDEX_FILE, "model-*-of-*.safetensors")


def is_pretrained(folder: Path) -> bool:
    path = folder / CONFIG_FILE
    return path.is_file() and bool({"model_type", "architectures"} & read_json(path).keys())


def read_config(folder: Path, name: object) -> dict[str, Any]:
    """The content of config.json, if it describes an encoder that PolyLM's can be."""
    if not is_pretrained(folder):
        raise InputError(f"{name} has no {CONFIG_FILE} that names an architecture")
    config = read_json(folder / CONFIG_FILE)
    kind = str(config.get("model_type"))
    if kind not in FAMILIES:
        raise InputError(
            f"{name} has the architecture {kind!r}. PolyLM's encoder is BERT's, so it takes only {', '.join(FAMILIES)}"
        )
    needed = {
        FAMILIES[kind].activation: ("gelu", "gelu_new", "gelu_fast", "gelu_python", "gelu_pytorch_tanh"),
        "position_embedding_type": ("absolute",),
        "is_decoder": (False,),
    }
    for key, values in needed.items():
        if config.get(key, values[0]) not in values:
            raise InputError(f"{name} has {key}={config[key]!r}, and PolyLM's encoder has {values[0]!r}")
    return config


def vocabulary_files(folder: Path, name: object) -> list[Path]:
    for names in _VOCABULARIES:
        if all((folder / file).is_file() for file in names):
            return [folder / file for file in names]
    raise InputError(f"{name} has no {TOKENIZER_FILE}; save its tokeniser with `save_pretrained` of transformers")


def weight_files(folder: Path, name: object) -> list[Path]:
    if (folder / WEIGHTS_FILE).is_file():
        return [folder / WEIGHTS_FILE]
    if not (folder / _INDEX_FILE).is_file():
        raise InputError(
            f"{name} has no {WEIGHTS_FILE}. Other formats, such as pytorch_model.bin, can run code and are not read; "
            "if you trust it, load it with transformers and save it again"
        )
    shards = read_json(folder / _INDEX_FILE).get("weight_map")
    if not isinstance(shards, dict) or not shards:
        raise InputError(f"{folder / _INDEX_FILE} lists no tensors")
    return sorted({folder / Path(str(shard)).name for shard in shards.values()})


def is_complete(folder: Path) -> bool:
    try:
        return all(path.is_file() for path in [*vocabulary_files(folder, folder), *weight_files(folder, folder)])
    except InputError:
        return False
