"""Which of a command's arguments are outputs, so that they are all checked before it starts."""

import os
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from polylm_torch.api.outputs import guarding
from polylm_torch.writing import is_standard_output


class OutputPath(type(Path())):  # type: ignore[misc]
    """The `type` of every argument that names a file to write."""

    def __new__(cls, *parts: str) -> OutputPath:
        if cls is OutputPath and str(parts[-1]).endswith(("/", os.sep)):  # which Path would drop
            raise ArgumentTypeError(f"{parts[-1]} names a folder; give a file name")
        return super().__new__(cls, *parts)


class OutputFolder(OutputPath):
    """The same for a new folder."""


class ModelName(str):
    """The `type` of every argument that names a model."""


@contextmanager
def guarding_arguments(args: Namespace) -> Iterator[None]:
    files = []
    folders = []
    inputs = []
    for given in vars(args).values():
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, OutputFolder):
                folders.append(Path(value).expanduser())
            elif isinstance(value, OutputPath):
                files.append(Path(value).expanduser())
            elif isinstance(value, Path | ModelName):
                inputs.append(Path(value).expanduser())
    # What is printed would spoil a file that is being piped to another program.
    printed_to = sys.stderr if any(map(is_standard_output, files)) else sys.stdout
    with guarding(files, folders, inputs), redirect_stdout(printed_to):
        yield
