"""Models that come packed: zip files and tar archives."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import IO

from polylm_torch.errors import InputError
from polylm_torch.files import READ_ERRORS

MAX_UNPACKED_BYTES = 50 << 30  # LARGE with its moments is about 1 GB

_TAR_ENDINGS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix:
        return path.name.lower().endswith((".zip", *_TAR_ENDINGS))
    return zipfile.is_zipfile(path) or tarfile.is_tarfile(path)  # a download may have lost its suffix


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="polylm-") as scratch:
        # One level down, so that "beside the folder" never means the system's temporary files.
        target = Path(scratch) / archive.name
        target.mkdir()
        is_zip = archive.suffix.lower() == ".zip" or (not archive.suffix and zipfile.is_zipfile(archive))
        total = 0
        try:
            for name, size, content in _zip_files(archive) if is_zip else _tar_files(archive):
                entry = PureWindowsPath(name)  # understands both kinds of separator
                if entry.anchor or ".." in entry.parts:
                    raise InputError(f"{archive}: the entry {name!r} would land outside the target folder")
                if (total := total + size) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{archive} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB; unpack it yourself")
                path = target.joinpath(*entry.parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with open(path, "wb") as file:
                    shutil.copyfileobj(content, file)
        except (zipfile.BadZipFile, tarfile.TarError, RuntimeError, *READ_ERRORS) as error:
            raise InputError(f"cannot unpack {archive}: {str(error).splitlines()[0]}") from error
        yield target


def _zip_files(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(archive) as file:
        for entry in file.infolist():
            if not entry.filename.endswith(("/", "\\")):
                with file.open(entry) as content:
                    yield entry.filename, entry.file_size, content


def _tar_files(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Plain files alone: a link could lead anywhere."""
    with tarfile.open(archive) as file:
        for entry in file:
            if entry.isfile() and (content := file.extractfile(entry)):
                yield entry.name, entry.size, content
