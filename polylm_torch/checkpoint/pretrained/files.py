"""The files of a folder in Hugging Face's format. Weights are read from safetensors alone, never from a pickle."""

import re
from pathlib import Path
from typing import Any

from polylm_torch.checkpoint.locate import CONFIG_FILE, SHARDS_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from polylm_torch.checkpoint.pretrained.families import FAMILIES
from polylm_torch.errors import InputError
from polylm_torch.files import read_json

SETTINGS_FILE = "tokenizer_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
_VOCABULARIES = (TOKENIZER_FILE,), ("vocab.txt",), ("vocab.json", "merges.txt")  # any one of these will do
_OPTIONAL_FILES = SETTINGS_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE
_USUAL_PADDING_ID = 1  # in transformers' configuration of each family whose positions follow it

TOKENISER_FILES = (*_OPTIONAL_FILES, *(name for names in _VOCABULARIES for name in names))
WEIGHT_PATTERNS = (WEIGHTS_FILE, SHARDS_FILE, "model-*-of-*.safetensors")


def is_pretrained(folder: Path) -> bool:
    path = folder / CONFIG_FILE
    return path.is_file() and bool({"model_type", "architectures"} & read_json(path).keys())


def read_config(folder: Path, name: object) -> dict[str, Any]:
    """The content of config.json, if it describes an encoder that PolyLM's can be."""
    if not is_pretrained(folder):
        raise InputError(f"{name} has no {CONFIG_FILE} that names an architecture")
    config = read_json(folder / CONFIG_FILE)
    kind = str(config.get("model_type") or _type_by_class(config.get("architectures")))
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
    if config.get("pad_token_id") is None:
        config["pad_token_id"] = _USUAL_PADDING_ID
    return config | {"model_type": kind}


def _type_by_class(architectures: object) -> str:
    """An old config.json has only a class, such as `XLMRobertaForMaskedLM`."""
    name = str(architectures[0] if isinstance(architectures, list) and architectures else architectures)
    family = re.sub("(For[A-Z].*|Model)$", "", name).lower()
    return next((kind for kind in FAMILIES if kind.replace("-", "") == family), name)


def vocabulary_files(folder: Path, name: object) -> list[Path]:
    for names in _VOCABULARIES:
        if all((folder / file).is_file() for file in names):
            return [folder / file for file in names]
    raise InputError(f"{name} has no {TOKENIZER_FILE}; save its tokeniser with `save_pretrained` of transformers")


def weight_files(folder: Path, name: object) -> list[Path]:
    if not has_weights(folder):
        raise InputError(without_safetensors(name))
    if (folder / WEIGHTS_FILE).is_file():
        return [folder / WEIGHTS_FILE]
    shards = read_json(folder / SHARDS_FILE).get("weight_map")
    if not isinstance(shards, dict) or not shards:
        raise InputError(f"{folder / SHARDS_FILE} lists no tensors")
    return sorted({folder / Path(str(shard)).name for shard in shards.values()})


def has_weights(folder: Path) -> bool:
    return (folder / WEIGHTS_FILE).is_file() or (folder / SHARDS_FILE).is_file()


def without_safetensors(name: object, conversion: str | None = None) -> str:
    """The refusal. `conversion` is the name of a revision that has them."""
    cause = f"{name} has no {WEIGHTS_FILE}. Other formats, such as pytorch_model.bin, can run code and are not read"
    if conversion:
        return f"{cause}. The Hub has a conversion: give {conversion}"
    return (
        f"{cause}. If you trust it, load it with transformers' AutoModelForMaskedLM and its tokeniser with "
        "AutoTokenizer, and save both into one folder with `save_pretrained`"
    )


def is_complete(folder: Path) -> bool:
    try:
        return all(path.is_file() for path in [*vocabulary_files(folder, folder), *weight_files(folder, folder)])
    except InputError:
        return False
