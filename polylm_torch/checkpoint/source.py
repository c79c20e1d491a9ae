"""Open a model from any source: our folder, a training run, an original or pretrained folder, an archive, or a name."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from polylm_torch.checkpoint import archives, locate, published, slim
from polylm_torch.checkpoint.folder import read_folder, write_folder
from polylm_torch.checkpoint.locate import HUB_SCHEME, SHIPPED
from polylm_torch.checkpoint.pretrained import hub
from polylm_torch.checkpoint.pretrained.files import is_pretrained
from polylm_torch.checkpoint.pretrained.read import read_pretrained
from polylm_torch.checkpoint.state import Base, Checkpoint
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.checkpoint.tensorflow.read import read_original
from polylm_torch.errors import InputError
from polylm_torch.files import cache_folder
from polylm_torch.locks import locked
from polylm_torch.writing import require_empty

log = logging.getLogger(__name__)

_NO_OVERRIDES = Overrides()
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_DOWNLOAD_WAIT_SECONDS = 3600


def read_checkpoint(
    source: Path | str,
    version: int | None = None,
    overrides: Overrides = _NO_OVERRIDES,
    with_optimizer: bool = True,
    mapped: bool = False,
) -> Checkpoint:
    """`version` is a step; None or a negative number, as in the original, means the newest.

    With `mapped`, the layers of an encoder from the Hub stay in its file, which never changes. That is quicker, but
    float products must not be run on them: see `load_tensors`.
    """
    checkpoint = _read_any(source, version, overrides, with_optimizer)
    return checkpoint if mapped or not checkpoint.base else _copied(checkpoint)


def _copied(checkpoint: Checkpoint) -> Checkpoint:
    return replace(checkpoint, model=checkpoint.model.on(copy=True))


def _read_any(source: Path | str, version: int | None, overrides: Overrides, with_optimizer: bool) -> Checkpoint:
    version = None if version is None or version < 0 else version
    with opened(source) as path, _naming_lfs_pointers(path if path.is_dir() else path.parent):
        if path.is_dir() and locate.is_ours(path):
            if overrides.given():
                flags = ", ".join(f"--{name}" for name in overrides.given())
                raise InputError(f"{source} is already converted and self-contained; drop {flags}")
            if is_pretrained(path):
                return _read_pretrained(path, str(source))
            is_name = (str(source) in SHIPPED or str(source).startswith(HUB_SCHEME)) and not Path(source).exists()
            return _read_ours(path, version, with_optimizer, may_download=is_name)
        return read_original(locate.find_prefix(path, version), overrides)


@contextmanager
def opened(source: Path | str) -> Iterator[Path]:
    """The model's own folder, or the file named within it. An archive is unpacked while this is open."""
    path = resolve(source)
    if path.is_file():
        _require_no_lfs_pointer(path)
    with archives.unpacked(path) if archives.is_archive(path) else nullcontext(path) as path:
        yield locate.model_folder(path) if path.is_dir() else path


def resolve(source: Path | str) -> Path:
    """The path that a source stands for. A path that exists wins over a model's name."""
    path = Path(source).expanduser()
    if path.exists():
        return path
    name = str(source)
    if name.startswith(HUB_SCHEME):
        return hub.fetch(name)
    if name in SHIPPED:
        return locate.shipped_folder(name)
    if name in published.URLS:
        return download(name)
    locate.require_model(source)
    return path


def convert(
    source: Path | str, destination: Path, version: int | None = None, overrides: Overrides = _NO_OVERRIDES
) -> Checkpoint:
    require_empty(destination)
    checkpoint = read_checkpoint(source, version, overrides)
    write_folder(checkpoint, destination)
    return checkpoint


def download(name: str, overrides: Overrides = _NO_OVERRIDES) -> Path:
    """The converted folder of one of the authors' models, fetched into the cache if it is not there."""
    folder = cache_folder() / name
    if folder.exists():  # it appears whole, so this needs no lock, and the cache may be read-only
        return folder
    lock = folder.with_suffix(".lock")
    log.info("fetching %s, once no other process holds %s", name, lock)
    with locked(lock, _DOWNLOAD_WAIT_SECONDS, f"another process has been downloading {name} for an hour"):
        if not folder.exists():
            archive = published.fetch(name)
            try:
                convert(archive, folder, overrides=overrides)
            except InputError as error:
                raise InputError(f"{error}\nThe download is kept at {archive}.") from error
            archive.unlink()
    return folder


def _read_pretrained(folder: Path, name: str) -> Checkpoint:
    encoder = read_pretrained(folder, name)
    if not name.startswith(HUB_SCHEME):
        return _copied(encoder)
    n_tokens = len(encoder.model.vocabulary)
    base = Base(hub.pinned(name, folder), n_tokens, slim.checksums(encoder), follows_settings=True)
    return replace(encoder, base=base)


def _read_ours(folder: Path, version: int | None, with_optimizer: bool, may_download: bool) -> Checkpoint:
    steps = locate.step_folders(folder)
    step = max(steps, default=None) if version is None else version
    if step in steps:
        return _read_step(steps, step, with_optimizer)
    if (folder / locate.CONFIG_FILE).exists():
        checkpoint = read_folder(folder, with_optimizer, may_download)
        if version in (None, checkpoint.training.global_step):
            return checkpoint
        steps[checkpoint.training.global_step] = folder
    raise InputError(f"{folder} has no checkpoint for --checkpoint_version={version}; it has {sorted(steps)}")


def _read_step(steps: dict[int, Path], step: int, with_optimizer: bool) -> Checkpoint:
    try:
        checkpoint = read_folder(steps[step], with_optimizer)
    except InputError as error:
        if earlier := [other for other in steps if other < step]:
            raise InputError(
                f"{error}\nTo go back to {steps[max(earlier)]}, move {steps[step]} out of its run"
            ) from error
        raise
    if checkpoint.training.global_step != step:  # it would pass for the newest, and real checkpoints would be pruned
        raise InputError(
            f"{steps[step]} holds step {checkpoint.training.global_step}; rename it, or move it out of the run"
        )
    return checkpoint


@contextmanager
def _naming_lfs_pointers(folder: Path) -> Iterator[None]:
    """A model cloned without Git LFS fails in as many ways as it has files, all for one reason."""
    try:
        yield
    except InputError:
        for path in sorted([*folder.glob("*"), *folder.glob("step-*/*")]):
            if path.is_file() and locate.is_model_file(path):
                _require_no_lfs_pointer(path)
        raise


def _require_no_lfs_pointer(path: Path) -> None:
    if 0 < path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository")
