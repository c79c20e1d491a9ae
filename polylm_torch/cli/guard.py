"""Which of a command's arguments are outputs, so that they are all checked before it starts."""

from argparse import Namespace
from contextlib import AbstractContextManager
from pathlib import Path

from polylm_torch.api.outputs import guarding


class OutputPath(type(Path())):  # type: ignore[misc]
    """The `type` of every argument that names a file to write."""


class OutputFolder(OutputPath):
    """The same for a new folder."""


class ModelName(str):
    """The `type` of every argument that names a model."""


def guarding_arguments(args: Namespace) -> AbstractContextManager[None]:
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
    return guarding(files, folders, inputs)
