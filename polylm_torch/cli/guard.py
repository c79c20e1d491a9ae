"""The one place that keeps a command's outputs from overwriting its inputs."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

from polylm_torch.checkpoint.locate import is_model_file
from polylm_torch.errors import InputError
from polylm_torch.files import require_not_output, to_be_written


class OutputPath(type(Path())):  # type: ignore[misc]
    """The `type` of every argument that names something to write."""


class ModelName(str):
    """The `type` of every argument that names a model."""


@contextmanager
def guarding_inputs(args: Namespace) -> Iterator[None]:
    """Files that the arguments name are checked at once, and those inside folders as the command opens them."""
    values: list[Any] = [
        item for value in vars(args).values() for item in (value if isinstance(value, list) else [value])
    ]
    outputs = [Path(value) for value in values if isinstance(value, OutputPath)]
    inputs = [
        Path(value).expanduser()
        for value in values
        if isinstance(value, Path | ModelName) and not isinstance(value, OutputPath)
    ]
    for first, second in combinations(outputs, 2):
        is_device = first.exists() and not first.is_file() and not first.is_dir()  # such as /dev/stdout
        if first.resolve() == second.resolve() and not is_device:
            raise InputError(f"{first} and {second} are one file, so one output would overwrite the other")
    for output in outputs:
        # Even one that this command would not read, such as the optimiser's.
        if is_model_file(output) or is_model_file(output.resolve()):
            raise InputError(f"writing {output} would overwrite part of a model; choose another name")
    with to_be_written(outputs):
        for path in inputs:
            require_not_output(path)
        yield
