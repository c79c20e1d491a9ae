"""The files of our model folder, each read and checked on its own."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import torch
from torch import Tensor

from polylm_torch.checkpoint import meaning, slim
from polylm_torch.checkpoint.locate import (
    CONFIG_FILE,
    EVENT_FORMAT_KEY,
    MEANING_FILE,
    TOKENIZER_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
)
from polylm_torch.checkpoint.migrations import FORMAT_VERSION, migrated
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import (
    MAX_TOWERS,
    Base,
    Count,
    Positive,
    Restart,
    Run,
)
from polylm_torch.checkpoint.tensor_files import load_tensors
from polylm_torch.checkpoint.validation import checked_stream
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, read_text, sha256
from polylm_torch.model.centres import Centres
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.text.streams import saved_stream
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.streams.pieces import PieceStream
from polylm_torch.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Powers:
    beta1_power: float
    beta2_power: float


@dataclass(frozen=True)
class ConfigFile:
    format_version: int
    global_step: Count
    model: ModelConfig
    stream: dict[str, Any]  # its name and fields
    training: TrainingOptions
    restart: Restart | None
    adam: Powers | None
    run: Run | None
    towers: Annotated[int, msgspec.Meta(ge=1, le=MAX_TOWERS)] | None = None
    reads_visible: bool = False
    has_meaning_space: bool = False
    base: Base | None = None  # in a slim folder, whose files hold only what was added to it
    checksums: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class VocabularyFile:
    tokens: list[str]
    counts: list[Count]
    n_senses: list[Positive]
    shadowed: list[Count] = field(default_factory=list)
    substitutes: dict[str, list[list[str]]] = field(default_factory=dict)
    word_biases: dict[str, float] = field(default_factory=dict)
    groups: dict[str, list[Count]] = field(default_factory=dict)
    coarse_substitutes: dict[str, list[list[str]]] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)

    def json(self) -> str:
        content = {name: value for name, value in vars(self).items() if value or isinstance(value, list)}
        return json.dumps(content, separators=(",", ":")) + "\n"


class FolderSenses(NamedTuple):
    """What a folder's own files hold. If it is not slim, that is all the vocabulary and weights."""

    added: slim.Additions
    space: MeaningSpace | None
    centres: dict[str, Centres]


def read_descriptions(folder: Path) -> tuple[ConfigFile, VocabularyFile]:
    content = read_json(folder / CONFIG_FILE)
    if EVENT_FORMAT_KEY in content:
        raise InputError(f"{folder} is an event model, which is for `polylm probe fit` and `load_events`")
    if content.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder / CONFIG_FILE} has format version {content.get('format_version')}, and this polylm-torch "
            f"reads up to version {FORMAT_VERSION}; upgrade it, or check that the folder is a PolyLM model"
        )
    columns = _typed(read_json(folder / VOCABULARY_FILE), VocabularyFile, folder / VOCABULARY_FILE)
    content = migrated(content, dict(zip(columns.tokens, columns.counts, strict=False)))
    return _typed(content, ConfigFile, folder / CONFIG_FILE), columns


def read_senses(folder: Path, config: ConfigFile, columns: VocabularyFile, stream: TokenStream) -> FolderSenses:
    vocabulary = Vocabulary(**vars(columns), spelling=stream.spelling)
    _check_vocabulary(vocabulary, config, folder / VOCABULARY_FILE)
    _verify(folder / VOCABULARY_FILE, text_checksum(columns.json()), config)
    added = slim.Additions(vocabulary, read_weights(folder / WEIGHTS_FILE, config))
    if config.base:
        slim.require_shapes(added, config.model, folder)
    if not config.has_meaning_space:
        return FolderSenses(added, None, {})
    path = folder / MEANING_FILE
    tensors = load_tensors(path)
    _verify(path, sha256(path), config)
    return FolderSenses(added, *meaning.from_tensors(tensors, config.model, vocabulary, path))


def read_token_stream(config: ConfigFile, folder: Path, of_base: TokenStream | None) -> TokenStream:
    name = str(config.stream.get("name"))
    path = folder / CONFIG_FILE
    if name == PieceStream.name:
        if isinstance(of_base, PieceStream):
            tokenizer = of_base.tokenizer
        else:
            tokenizer = read_text(folder / TOKENIZER_FILE)
            _verify(folder / TOKENIZER_FILE, text_checksum(tokenizer), config)
        return checked_stream(_typed(config.stream | {"tokenizer": tokenizer}, PieceStream, path), folder)
    return saved_stream(config.stream, path)


def read_weights(path: Path, config: ConfigFile) -> dict[str, Tensor]:
    tensors = load_tensors(path)
    for key, tensor in tensors.items():
        smaller = torch.int8 if config.base else torch.float16
        if tensor.dtype != torch.float32 and (tensor.dtype, path.name) != (smaller, WEIGHTS_FILE):
            raise InputError(f"{path}: {key} is {tensor.dtype}, where this format has float32, or float16 for weights")
    if path.name in config.checksums:
        _verify(path, sha256(path), config)
    return {key: tensor.to(torch.float32, copy=True) for key, tensor in tensors.items()}


def text_checksum(text: str) -> str:
    """Of a file's text as it was written, so that other line ends do not count as damage."""
    return hashlib.sha256(text.encode()).hexdigest()


def _typed[T](content: Mapping[str, Any], kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(content, kind)
    except (msgspec.ValidationError, OverflowError) as error:
        raise InputError(f"{path} is malformed: {error}") from error


def _check_vocabulary(vocabulary: Vocabulary, config: ConfigFile, path: Path) -> None:
    max_senses = config.model.max_senses_per_word
    if not (
        len(vocabulary.ids) + len(vocabulary.shadowed)
        == len(vocabulary)
        == len(vocabulary.counts)
        == len(vocabulary.n_senses)
        and (config.base or all(token in vocabulary for token in vocabulary.spelling.special_tokens))
        and max(vocabulary.n_senses, default=1) <= max_senses
    ):
        raise InputError(
            f"{path} is malformed: it needs distinct tokens, the special ones among them, "
            f"each with a count and 1 to {max_senses} senses"
        )
    for word, groups in vocabulary.groups.items():
        fits = word in vocabulary.ids and len(groups) <= vocabulary.n_senses[vocabulary.ids[word]]
        if not fits or set(groups) != set(range(len(set(groups)))):
            raise InputError(f"{path} is malformed: the groups of {word!r} do not fit its senses")


def _verify(path: Path, checksum: str, config: ConfigFile) -> None:
    if config.checksums.get(path.name, checksum) != checksum:
        raise InputError(
            f"{path} is damaged or altered: it fails its checksum. Copy it again; or, if you changed it on purpose, "
            f"delete its entry under `checksums` in {CONFIG_FILE}"
        )
