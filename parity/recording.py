"""A recording: what one implementation computed, by path. docs/parity.md lists the paths.

In memory it is a flat dict. An HDF5 attribute `name` of the group `path` has the key `path/@name`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polylm_torch.errors import InputError
from polylm_torch.files import replacing

Recording = dict[str, Any]

INPUTS = ("unmasked", "masked", "lengths", "target_positions", "targets")
RUNS = ("steps", "fresh_steps")  # from the checkpoint's moments, and from zeroed ones
# The options of the run from zeroed moments. There Adam moves a weight by rate g / (|g| + 3e-7), so a
# gradient that happens to be near 0 turns its rounding noise into a visible part of a step. Clipping
# hard shrinks that noise, and magnifies the effect of epsilon's place, which the run exists to check.
FRESH_OPTIONS: dict[str, Any] = {
    "learning_rate": 1e-3,
    "lr_warmup_steps": 0,
    "anneal_lr": False,
    "max_gradient_norm": 0.05,
}
N_NEIGHBOURS = 9


def under(recording: Mapping[str, Any], group: str) -> Recording:
    """What a group holds, by path within it."""
    return {path[len(group) + 1 :]: value for path, value in recording.items() if path.startswith(group + "/")}


def inside(group: str, entries: Mapping[str, Any]) -> Recording:
    return {f"{group}/{path}": value for path, value in entries.items()}


def numbered(recording: Mapping[str, Any], prefix: str) -> list[str]:
    """The groups `<prefix>0`, `<prefix>1`, ... in numerical order."""
    names = {path[len(prefix) :].partition("/")[0] for path in recording if path.startswith(prefix)}
    return [prefix + name for name in sorted(filter(str.isdecimal, names), key=int)]


def read_recording(path: Path) -> Recording:
    import h5py

    recording: Recording = {}

    def visit(name: str, node: Any) -> None:
        recording.update({f"{name}/@{key}".lstrip("/"): value for key, value in node.attrs.items()})
        if isinstance(node, h5py.Dataset):
            recording[name] = np.asarray(node.asstr()[()] if h5py.check_string_dtype(node.dtype) else node[()])

    try:
        with h5py.File(path) as file:
            visit("", file)
            file.visititems(visit)
    except OSError as error:
        raise InputError(f"cannot read the recording {path}: {error}") from error
    if "vocab/tokens" not in recording:
        raise InputError(f"{path} is not a recording: it has no vocab/tokens")
    return recording


def write_recording(recording: Recording, path: Path) -> None:
    import h5py

    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        for key, value in recording.items():
            group, at, attribute = key.partition("@")
            if at:
                file.require_group(group or "/").attrs[attribute] = value
            else:
                is_text = np.asarray(value).dtype == object
                file.create_dataset(key, data=value, dtype=h5py.string_dtype() if is_text else None)
