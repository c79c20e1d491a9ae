"""What `polylm train` was asked to do."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.options import FLAG_TYPES, Order
from polylm_torch.corpus import CORPUS_FILE
from polylm_torch.corpus.layouts import LAYOUTS
from polylm_torch.errors import InputError, require_choice, require_whole
from polylm_torch.text.languages import language_code
from polylm_torch.text.streams import STREAMS

PREPARED_FOLDER = ".prepared"  # in the run's, for --text


@dataclass(frozen=True)
class Job:
    """Its fields are named as the flags are. None keeps the value of the run that is resumed."""

    model_dir: Path
    corpus_path: Path
    flags: dict[str, Any] = field(default_factory=dict)  # the fields of ModelConfig and TrainingOptions given
    text: tuple[Path, ...] = ()  # raw text, from which corpus_path is made
    text_format: str | None = None
    text_field: str = "text"
    language: str | None = None
    preset: str | None = None
    steps: int | None = None
    init_from: str | None = None
    checkpoint_version: int | None = None
    vocab_path: Path | None = None
    n_senses_file: Path | None = None
    token_stream: str | None = None
    extend_vocab: bool = False
    allow_mismatch: bool = False
    valid_path: Path | None = None
    seed: int | None = None
    precision: str | None = None
    curriculum: Order | None = None
    stages: int | None = None
    cumulative: bool | None = None
    compile: bool | None = None
    device: str = "auto"
    gpus: tuple[int, ...] = ()
    accumulate: int | None = None
    workers: int = 0  # processes that prepare the text; 0 is one a core

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Job:
        """From values by their flags' names. Those that are None were not given."""
        given = {name: _converted(name, value) for name, value in values.items() if value is not None}
        for name, least in ("steps", 1), ("accumulate", 1), ("stages", 1), ("seed", 0):
            require_whole(name, given.get(name, least), least)
        require_choice("text_format", given.get("text_format"), (*LAYOUTS, None))
        require_choice("token_stream", given.get("token_stream"), (*STREAMS, None))
        if given.get("precision") == "int8":
            raise InputError("int8 has no gradients; train in float32 or bfloat16")
        require_choice("precision", given.get("precision"), ("float32", "bfloat16", None))
        if given.get("checkpoint_version", 0) < 0:  # the original's way to say "the newest"
            del given["checkpoint_version"]
        if "language" in given:
            given["language"] = language_code(given["language"])
        if "text" in given:
            given["corpus_path"] = given["model_dir"] / PREPARED_FOLDER / CORPUS_FILE
        flags = {name: given.pop(name) for name in FLAG_TYPES if name in given}
        return cls(flags=flags, **given)

    @property
    def cache(self) -> Path:
        return self.model_dir / ".token-ids"

    def command(self) -> str:
        """The command line that asks for this job."""
        given = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        words = ["polylm", "train"]
        for name, value in (given | self.flags).items():
            if isinstance(value, bool):
                words.append(f"--{'' if value else 'no'}{name}")
            elif name == "text":
                words += "--text", *map(str, value)
            elif name not in ("flags", "workers") and not (name == "corpus_path" and self.text):
                words += f"--{name}", ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        return shlex.join(words)

    def continuing(self, source: Path, version: int | None = None) -> Job:
        """The job that trains a copy of `source` in the same way, in a new folder."""
        job = replace(self, init_from=str(source), checkpoint_version=version, preset=None, steps=self.steps or 1000)
        vocab_path = None if locate.is_ours(source) else self.vocab_path
        return replace(job, model_dir=Path(f"{self.model_dir}-continued"), vocab_path=vocab_path)


OPTION_TYPES = {field.name: field.type for field in fields(Job) if field.name != "flags"} | FLAG_TYPES


def _converted(name: str, value: object) -> Any:
    if name not in OPTION_TYPES:
        meant = "".join(f"; did you mean {other!r}?" for other in get_close_matches(name, OPTION_TYPES, n=1))
        raise InputError(f"there is no option {name!r}{meant}")
    try:
        plain = str(value) if isinstance(value, PathLike) else value
        return msgspec.convert(plain, OPTION_TYPES[name], dec_hook=_as_path)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}={value!r}: {error}") from error


def _as_path(_kind: type, value: str) -> Path:
    return Path(value).expanduser()
