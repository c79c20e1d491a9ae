"""A recording: what one implementation computed, by path.

It is an HDF5 file with the attributes `made_with`, `global_step` and `towers`. A group of inputs holds `unmasked` and
`masked` `[B, L]`, `lengths` `[B]`, and `target_positions` (row * L + column) and `targets` `[T]`. Any group but
`vocab` may be absent.

- `vocab/{tokens,counts,n_senses}`, by id.
- `batches/<k>` and `rescaled_batches/<k>`: the attributes `dl_r` and `ml_coeff`; `inputs`; and
  `gradients/<variable>`, before clipping.
- `batches/<k>/keep/<pass>/<site>`, with the batch's attribute `dropout`: true where dropout kept an element. The
  sites are `embeddings/dropout`, `layer_<i>/attention/output/dropout` and `layer_<i>/output/dropout` `[B, L, D]`, and
  `layer_<i>/attention/self/probabilities` `[B, H, L, L]`. A step's tower can have the same.
- `batches/<k>/outputs/<pass>/{input,embeddings,layer_<i>}`, for the passes `disambiguation_masked`,
  `disambiguation_unmasked` and `prediction`.
- `batches/<k>/outputs/`: `qd`, `qp`, `target_reps`, `target_sense_probs`, `target_token_probs`, `lm_loss`, `d_loss`,
  `m_loss` and `loss`.
- `steps/<k>`, and the other groups of steps: the attributes `lr`, `dl_r`, `ml_coeff`, the losses and `grad_norm`; the
  inputs `tower_<i>`; and after some steps `variables`, `adam_m` and `adam_v`.
- `schedules/`: the eight flags and `global_step`; `rate`, `r` and `match_coefficient`.
- `queries/`: `text` and `index`; `qp`, `qd`, `target_reps` and `target_token_probs`, with that token masked.
- `neighbours/`: the token ids `query`; `tokens`, `sense_numbers` and `similarities` `[tokens, K, 9]`; and in ours
  `tied`.

In memory it is a flat dict. An HDF5 attribute `name` of the group `path` has the key `path/@name`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from parity.starts import BATCH_GROUPS, STEP_GROUPS
from polylm_torch.errors import InputError
from polylm_torch.writing import replacing

Recording = dict[str, Any]
Arrays = Mapping[str, np.ndarray]

INPUTS = ("unmasked", "masked", "lengths", "target_positions", "targets")
SCHEDULE_FLAGS = (
    *("n_batches", "learning_rate", "lr_warmup_steps", "anneal_lr"),
    *("dl_r", "dl_warmup_steps", "ml_coeff", "ml_warmup_steps"),
)
SCHEDULE_VALUES = ("rate", "r", "match_coefficient")
N_NEIGHBOURS = 9
REFERENCE_NAME = "reference_tf"  # with which its `made_with` begins


class ReplayError(Exception):
    """A side cannot follow a recording's inputs, which is a failed check."""


def under(recording: Mapping[str, Any], group: str) -> Recording:
    """What a group holds, by path within it."""
    return {path[len(group) + 1 :]: value for path, value in recording.items() if path.startswith(group + "/")}


def inside(group: str, entries: Mapping[str, Any]) -> Recording:
    return {f"{group}/{path}": value for path, value in entries.items()}


def without_marks(entries: Recording) -> Recording:
    """A group's attributes and arrays alike, by their plain names."""
    return {path.removeprefix("@"): value for path, value in entries.items()}


def numbered(recording: Mapping[str, Any], prefix: str) -> list[str]:
    """The groups `<prefix>0`, `<prefix>1`, ... in numerical order."""
    names = {path[len(prefix) :].partition("/")[0] for path in recording if path.startswith(prefix)}
    return [prefix + name for name in sorted(filter(str.isdecimal, names), key=int)]


def parts(recording: Recording) -> Iterator[tuple[str, Recording]]:
    """The groups that can be played one at a time, in the order of computation."""
    groups: dict[str, Recording] = {name: {} for name in (*BATCH_GROUPS, *STEP_GROUPS)}
    for path, value in recording.items():
        if not path.startswith(("@", "vocab/")):
            groups.setdefault(path.partition("/")[0], {})[path] = value
    return ((name, group) for name, group in groups.items() if group)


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


@contextmanager
def recording_writer(path: Path) -> Iterator[Callable[[Recording], None]]:
    """Yield a function that adds a part to the file."""
    import h5py

    def write(part: Recording) -> None:
        for key, value in part.items():
            group, at, attribute = key.partition("@")
            if at:
                file.require_group(group or "/").attrs[attribute] = value
            else:
                is_text = np.asarray(value).dtype == object
                file.create_dataset(key, data=value, dtype=h5py.string_dtype() if is_text else None)

    if path.is_file() and h5py.is_hdf5(path):
        with h5py.File(path) as old:
            if not str(old.attrs.get("made_with")).startswith(REFERENCE_NAME):
                raise InputError(
                    f"{path} was not recorded by this check, which could not make it again; choose another name"
                )
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        yield write
