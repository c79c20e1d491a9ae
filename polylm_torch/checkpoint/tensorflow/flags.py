"""absl's flag files, which the original reads with --flagfile and saves as `flags`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polylm_torch.checkpoint.options import FLAG_TYPES
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines

_TYPES = {**FLAG_TYPES, "model_dir": str, "vocab_path": str, "n_senses_file": str, "gpus": str}
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def flag_lines(path: Path) -> list[tuple[int, str]]:
    lines = ((number, line.strip()) for number, line in read_lines(path))
    return [(number, line) for number, line in lines if not line.startswith(("#", "//"))]


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _BOOLEANS[text.lower()]


def read_flags(path: Path) -> dict[str, Any]:
    """The flags that bear on a model, with their types. Others, and those with no value, are left out."""
    flags: dict[str, Any] = {}
    for number, line in flag_lines(path):
        name, equals, value = line.lstrip("-").partition("=")
        if not equals and _TYPES.get(name.removeprefix("no")) is bool:
            flags[name.removeprefix("no")] = not name.startswith("no")
        elif name in _TYPES and not equals:
            raise InputError(f"{path}, line {number}: expected --{name}=VALUE")
        elif name in _TYPES and value:
            try:
                flags[name] = boolean(value) if _TYPES[name] is bool else _TYPES[name](value)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {value!r} is not a value for --{name}") from error
    return flags


def format_flags(flags: Mapping[str, Any]) -> str:
    def spell(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no{name}"
        return f"--{name}={' '.join(str(value).splitlines())}"

    return "".join(spell(name, value) + "\n" for name, value in sorted(flags.items()))
