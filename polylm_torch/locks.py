"""Locks on folders that several processes could write to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from polylm_torch.errors import InputError


@contextmanager
def locked(path: Path, wait_seconds: float, busy: str) -> Iterator[None]:
    """`busy` says who else might hold the lock, and what to do about that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(wait_seconds)
    except Timeout:
        # Where a file system has no locks of its own, the file itself is the lock, and can outlive its process.
        raise InputError(f"{busy}. If none is running any more, its lock was left behind: delete {path}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def resumable_work(result: Path) -> Iterator[Path]:
    """A hidden folder beside `result`. It is removed when the block succeeds, and otherwise kept for the next try."""
    result = result.resolve()
    folder = result.with_name(f".{result.name}.unfinished")
    with locked(folder / "lock", 0, f"another process is making {result}"):
        try:
            yield folder
        except BaseException:
            if not any(path.stat().st_size for path in folder.iterdir() if path.name != "lock"):
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_for(result: Path | None) -> Iterator[Path]:
    """Work that is saved nowhere cannot be resumed, and gets a temporary folder."""
    with resumable_work(result) if result else TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as path:
        yield Path(path)
