"""Our model folder. docs/checkpoints.md lists its files."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import torch
from torch import Tensor

from polylm_torch.checkpoint import meaning, slim
from polylm_torch.checkpoint.locate import (
    CONFIG_FILE,
    EXAMPLES_FILE,
    MEANING_FILE,
    OPTIMIZER_FILE,
    SHIPPED,
    TOKENIZER_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
    shipped_folder,
)
from polylm_torch.checkpoint.migrations import FORMAT_VERSION, migrated
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import (
    MAX_TOWERS,
    AdamState,
    Base,
    Checkpoint,
    Count,
    Parent,
    Positive,
    Restart,
    Run,
    TrainingState,
)
from polylm_torch.checkpoint.tensor_files import load_tensors, save_tensors
from polylm_torch.checkpoint.validation import check_moments, checked_model, checked_stream, is_finite
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, read_text, sha256
from polylm_torch.model.centres import Centres
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.sense_model import BY_TOKEN
from polylm_torch.text.streams import saved_stream
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.streams.pieces import PieceStream
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.writing import new_folder

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class _Powers:
    beta1_power: float
    beta2_power: float


@dataclass(frozen=True)
class _ConfigFile:
    format_version: int
    global_step: Count
    model: ModelConfig
    stream: dict[str, Any]  # its name and fields
    training: TrainingOptions
    restart: Restart | None
    adam: _Powers | None
    run: Run | None
    towers: Annotated[int, msgspec.Meta(ge=1, le=MAX_TOWERS)] | None = None
    reads_visible: bool = False
    has_meaning_space: bool = False
    base: Base | None = None  # in a slim folder, whose files hold only what was added to it
    checksums: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _VocabularyFile:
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


class _Senses(NamedTuple):
    """What a folder's own files hold. If it is not slim, that is all the vocabulary and weights."""

    added: slim.Additions
    space: MeaningSpace | None
    centres: dict[str, Centres]


def write_folder(checkpoint: Checkpoint, folder: Path, compact: bool = False, is_slim: bool = False) -> None:
    """Write a new folder, whole or not at all. A compact one has float16 weights and no optimiser state."""
    model = checkpoint.model
    state = checkpoint.training
    base = checkpoint.base if is_slim else None
    adam, run = (None, None) if compact else (state.adam, checkpoint.run)
    vocabulary, weights = slim.additions(model, base) if base else (model.vocabulary, model.weights)
    columns = _VocabularyFile(**{field.name: getattr(vocabulary, field.name) for field in fields(_VocabularyFile)})
    text_files = {VOCABULARY_FILE: columns.json()}
    stream = {"name": model.stream.name, **asdict(model.stream)}
    if (tokenizer := stream.pop("tokenizer", None)) and not base:
        text_files[TOKENIZER_FILE] = tokenizer
    tensor_files = {WEIGHTS_FILE: _halved(weights) if compact else weights}
    if model.space:
        tensor_files[MEANING_FILE] = meaning.to_tensors(model.space, model.centres, vocabulary)
    if adam:
        tensor_files[OPTIMIZER_FILE] = {f"m.{k}": m for k, m in adam.m.items()} | {
            f"v.{k}": v for k, v in adam.v.items()
        }
    with new_folder(folder) as scratch:
        for name, text in text_files.items():
            (scratch / name).write_bytes(text.encode())
        for name, tensors in tensor_files.items():
            save_tensors(tensors, scratch / name)
        if model.examples:  # with no checksum, since people open it in spreadsheets
            (scratch / EXAMPLES_FILE).write_bytes(model.examples)
        config = _ConfigFile(
            FORMAT_VERSION,
            state.global_step,
            model.config,
            stream,
            state.options,
            state.restart,
            _Powers(adam.beta1_power, adam.beta2_power) if adam else None,
            run,
            state.towers,
            model.reads_visible,
            model.space is not None,
            base,
            {name: sha256(scratch / name) for name in (*text_files, *tensor_files)},
        )
        (scratch / CONFIG_FILE).write_text(json.dumps(asdict(config), indent=2) + "\n")


def read_folder(folder: Path, with_optimizer: bool = True, may_download: bool = False) -> Checkpoint:
    """`may_download` lets a slim folder fetch its encoder."""
    config, columns = _described(folder)
    encoder = slim.read_base(config.base, may_download).model if config.base else None
    stream = _stream(config, folder, encoder.stream if encoder else None)
    senses = _read_senses(folder, config, columns, stream)
    vocabulary, weights = senses.added
    base = config.base
    if encoder and base:
        if base.parent:
            senses = _on_top_of(base.parent, senses, base, stream, folder)
        elif parent := _as_parent(folder, config):
            base = replace(base, parent=parent)
        vocabulary, weights = slim.with_additions(encoder, senses.added, keeps_inputs=config.format_version >= 5)
    sizes = replace(config.model, max_senses_per_word=weights["mean_qp"].shape[1]) if encoder else config.model
    model = checked_model(sizes, vocabulary, stream, weights, folder, config.reads_visible)
    examples = (folder / EXAMPLES_FILE).read_bytes() if (folder / EXAMPLES_FILE).is_file() else b""
    model = replace(model, space=senses.space, centres=senses.centres, examples=examples)

    sources = {"config": CONFIG_FILE, "vocabulary": VOCABULARY_FILE, "weights": WEIGHTS_FILE}
    if config.has_meaning_space:
        sources["meaning"] = MEANING_FILE
    adam = None
    # The optimiser's file may have been deleted to share the model.
    if with_optimizer and config.adam and (folder / OPTIMIZER_FILE).exists():
        sources["optimizer"] = OPTIMIZER_FILE
        moments = _load(folder / OPTIMIZER_FILE, config)
        m, v = ({key[2:]: x for key, x in moments.items() if key.startswith(kind)} for kind in ("m.", "v."))
        adam = AdamState(m, v, config.adam.beta1_power, config.adam.beta2_power)
        check_moments(adam, model, folder)
    state = TrainingState(config.training, config.global_step, adam, config.restart, config.towers)
    return Checkpoint(model, state, config.run, {role: folder / name for role, name in sources.items()}, base)


def fits_its_base(checkpoint: Checkpoint) -> bool:
    """Whether a slim folder would hold all of a model, whose weights a program may have changed."""
    model = checkpoint.model
    if not (checkpoint.base and model.is_untrained_encoder):
        return False
    with TemporaryDirectory(prefix="polylm-") as scratch:
        write_folder(checkpoint, Path(scratch, "slim"), is_slim=True)
        again = read_folder(Path(scratch, "slim")).model
    if again.vocabulary.ids.keys() != model.vocabulary.ids.keys():
        return False
    tokens = torch.tensor([again.vocabulary.ids[token] for token in model.vocabulary.tokens])
    rows = again.network.sense_rows[tokens]
    if not torch.equal(rows > 0, model.network.sense_rows > 0):
        return False
    rows = rows[rows > 0]
    weights = again.weights
    weights |= {key: weights[key][tokens] for key in BY_TOKEN} | {"biases": weights["biases"][rows - 1]}
    errors = weights.pop("embeddings")[rows] - model.weights["embeddings"][1:]
    is_rounded = torch.tensor([word in model.vocabulary.substitutes for word, _ in model.vocabulary.sense_keys[1:]])
    allowed = is_rounded * model.weights["embeddings"][1:].abs().amax(1) / 32  # a few of eight bits' steps
    are_close = bool((errors.abs().amax(1) <= allowed).all())
    return are_close and all(torch.equal(tensor, model.weights[key]) for key, tensor in weights.items())


def _described(folder: Path) -> tuple[_ConfigFile, _VocabularyFile]:
    content = read_json(folder / CONFIG_FILE)
    if content.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder / CONFIG_FILE} has format version {content.get('format_version')}, and this polylm-torch "
            f"reads up to version {FORMAT_VERSION}; upgrade it, or check that the folder is a PolyLM model"
        )
    columns = _typed(read_json(folder / VOCABULARY_FILE), _VocabularyFile, folder / VOCABULARY_FILE)
    content = migrated(content, dict(zip(columns.tokens, columns.counts, strict=False)))
    return _typed(content, _ConfigFile, folder / CONFIG_FILE), columns


def _read_senses(folder: Path, config: _ConfigFile, columns: _VocabularyFile, stream: TokenStream) -> _Senses:
    vocabulary = Vocabulary(**vars(columns), spelling=stream.spelling)
    _check_vocabulary(vocabulary, config, folder / VOCABULARY_FILE)
    _verify(folder / VOCABULARY_FILE, _checksum(columns.json()), config)
    added = slim.Additions(vocabulary, _load(folder / WEIGHTS_FILE, config))
    if config.base:
        slim.require_shapes(added, config.model, folder)
    if not config.has_meaning_space:
        return _Senses(added, None, {})
    path = folder / MEANING_FILE
    tensors = load_tensors(path)
    _verify(path, sha256(path), config)
    return _Senses(added, *meaning.from_tensors(tensors, config.model, vocabulary, path))


def _as_parent(folder: Path, config: _ConfigFile) -> Parent | None:
    """If it is one of the package's own. No other folder is sure to be there when a model is opened again."""
    names = (name for name in SHIPPED if folder.resolve() == shipped_folder(name).resolve())
    return next((Parent(name, _checksum(json.dumps(config.checksums))) for name in names), None)


def _on_top_of(parent: Parent, own: _Senses, base: Base, stream: TokenStream, where: Path) -> _Senses:
    """A later release may have rebuilt the parent. The folder's own words owe nothing to it, and stay as they are."""
    if parent.name not in SHIPPED:
        raise InputError(f"{where} was made on top of {parent.name!r}, which this polylm-torch lacks; upgrade it")
    if sorted(own.added.words.tokens) != parent.own_words:
        raise InputError(f"{where / CONFIG_FILE} is malformed: its own_words are not those of {VOCABULARY_FILE}")
    folder = shipped_folder(parent.name)
    config, columns = _described(folder)
    if not config.base or config.base.checksums != base.checksums:
        log.warning("%s has another encoder now, so only the words of %s itself have senses", parent.name, where)
        return own
    if _as_parent(folder, config) != replace(parent, own_words=[]):
        log.warning("%s has been rebuilt since %s was made, and other words have its new senses", parent.name, where)
    theirs = _read_senses(folder, config, columns, stream)
    # Centres hold in their own space alone. Without them, senses are read from the embeddings.
    has_our_space = own.space and theirs.space and own.space.equals(theirs.space)
    centres = {word: x for word, x in theirs.centres.items() if has_our_space and word not in own.added.words.ids}
    return _Senses(slim.overlaid(theirs.added, own.added), own.space, centres | own.centres)


def is_our_config(path: Path) -> bool:
    try:
        return {"format_version", "global_step", "model", "training"} <= read_json(path).keys()
    except InputError:
        return False


def _halved(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """All but a tensor that float16 cannot hold, and the running means, in which small changes count."""
    halves = {key: tensor.half() for key, tensor in weights.items() if not key.startswith("mean_q")}
    return {**weights, **{key: tensor for key, tensor in halves.items() if is_finite(tensor)}}


def _typed(content: Mapping[str, Any], kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(content, kind)
    except (msgspec.ValidationError, OverflowError) as error:
        raise InputError(f"{path} is malformed: {error}") from error


def _stream(config: _ConfigFile, folder: Path, of_base: TokenStream | None) -> TokenStream:
    name = str(config.stream.get("name"))
    path = folder / CONFIG_FILE
    if name == PieceStream.name:
        if isinstance(of_base, PieceStream):
            tokenizer = of_base.tokenizer
        else:
            tokenizer = read_text(folder / TOKENIZER_FILE)
            _verify(folder / TOKENIZER_FILE, _checksum(tokenizer), config)
        return checked_stream(_typed(config.stream | {"tokenizer": tokenizer}, PieceStream, path), folder)
    return saved_stream(config.stream, path)


def _check_vocabulary(vocabulary: Vocabulary, config: _ConfigFile, path: Path) -> None:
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


def _checksum(text: str) -> str:
    """Of a file's text as it was written, so that other line ends do not count as damage."""
    return hashlib.sha256(text.encode()).hexdigest()


def _verify(path: Path, checksum: str, config: _ConfigFile) -> None:
    if config.checksums.get(path.name, checksum) != checksum:
        raise InputError(
            f"{path} is damaged or altered: it fails its checksum. Copy it again; or, if you changed it on purpose, "
            f"delete its entry under `checksums` in {CONFIG_FILE}"
        )


def _load(path: Path, config: _ConfigFile) -> dict[str, Tensor]:
    tensors = load_tensors(path)
    for key, tensor in tensors.items():
        smaller = torch.int8 if config.base else torch.float16
        if tensor.dtype != torch.float32 and (tensor.dtype, path.name) != (smaller, WEIGHTS_FILE):
            raise InputError(f"{path}: {key} is {tensor.dtype}, where this format has float32, or float16 for weights")
    if path.name in config.checksums:
        _verify(path, sha256(path), config)
    return {key: tensor.to(torch.float32, copy=True) for key, tensor in tensors.items()}
