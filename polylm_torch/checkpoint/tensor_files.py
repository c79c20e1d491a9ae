"""Reading and writing safetensors files, with errors that name the file."""

import os
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from polylm_torch.errors import InputError


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file({key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, path)
    except SafetensorError as error:
        raise OSError(f"cannot write {path.name}: {error}") from error
    os.chmod(path, mode)  # safetensors makes it private, whatever the umask


def load_tensors(path: Path) -> dict[str, Tensor]:
    """They are mapped from the file. Copy them to compute with: alignment changes how kernels round."""
    try:
        return load_file(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except SafetensorError as error:
        raise InputError(f"{path} is truncated or damaged ({error}); copy it again") from error
