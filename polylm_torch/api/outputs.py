"""The one place that keeps a call's outputs from overwriting its inputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.checkpoint.locate import is_model_file
from polylm_torch.errors import InputError
from polylm_torch.files import replacing, require_not_output, to_be_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def guarding(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> Iterator[None]:
    """The inputs that are named are checked at once, and the files inside folders as they are opened."""
    paths = [path for path in outputs if path]
    for first, second in combinations(paths, 2):
        is_device = first.exists() and not first.is_file() and not first.is_dir()  # such as /dev/stdout
        if first.resolve() == second.resolve() and not is_device:
            raise InputError(f"{first} and {second} are one file, so one output would overwrite the other")
    for path in paths:
        # Even one that this call would not read, such as the optimiser's.
        if is_model_file(path) or is_model_file(path.resolve()):
            raise InputError(f"writing {path} would overwrite part of a model; choose another name")
    with to_be_written(paths):
        for path in filter(None, inputs):
            require_not_output(path)
        yield


def require_picture(name: str, path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{name} must end in .png, .svg or .pdf, unlike {path}")


def save_picture(figure: "Figure", path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower())
