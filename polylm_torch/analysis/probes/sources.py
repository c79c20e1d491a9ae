"""The files of a labelled data set, and which of train, dev and test each belongs to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from polylm_torch.checkpoint.archives import is_archive, unpacked
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines

_NAMES_OF_PARTS = {"train": {"train", "training"}, "test": {"test"}, "dev": {"dev", "val", "valid", "validation"}}


class DataFile(NamedTuple):
    path: Path
    place: tuple[str, ...]  # its folders and its name, below what the user named
    encoding: str | None

    def lines(self) -> list[tuple[int, str]]:
        return list(read_lines(self.path, keep_blank=True, encoding=self.encoding))


@contextmanager
def data_files(data: Path, encoding: str | None) -> Iterator[list[DataFile]]:
    """A file, or all those in a folder. An archive counts as a folder."""
    if not data.exists():
        raise InputError(f"{data} does not exist")
    with ExitStack() as stack:
        files = []
        archives = {}
        for path, place in _below(data):
            inside: list[tuple[Path, tuple[str, ...]]] = [(path, ())]
            if path.suffix and is_archive(path):
                archives[path] = stack.enter_context(unpacked(path))
                inside = _below(archives[path])
            files += [DataFile(member, place + rest, encoding) for member, rest in inside]
        try:
            yield files
        except InputError as error:  # which must name the archive, and not where it was unpacked
            message = str(error)
            for archive, folder in archives.items():
                message = message.replace(str(folder), str(archive))
            raise type(error)(message) from None


def part_named(names: Sequence[str]) -> str:
    """The innermost name that says so decides. What no name decides is for training."""
    for name in reversed(names):
        words = set(re.split("[^a-z]+", name.lower()))
        for part, spellings in _NAMES_OF_PARTS.items():
            if words & spellings:
                return part
    return "train"


def _below(root: Path) -> list[tuple[Path, tuple[str, ...]]]:
    if not root.is_dir():
        return [(root, ())]
    found = ((path, path.relative_to(root).parts) for path in sorted(root.rglob("*")) if path.is_file())
    return [(path, place) for path, place in found if not any(map(_is_passed_over, place))]


def _is_passed_over(name: str) -> bool:
    """A UD treebank keeps the sources of all its sets in `not-to-release`."""
    return name.startswith(".") or name in ("not-to-release", "__MACOSX")
