"""The authors' two published checkpoints, and the cache that holds them."""

import os
import zipfile
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock

from polylm_torch.errors import InputError
from polylm_torch.files import replacing

DRIVE_IDS = {"base": "1nrW-ajHHDBl9MZ7f5ifaGabQ6_PLV5t1", "large": "1HON62UBIsEiwLTPHkdFrCau47tIfz948"}


def cache_folder() -> Path:
    return Path(os.environ.get("POLYLM_CACHE") or platformdirs.user_cache_dir("polylm-torch"))


def lock(name: str) -> BaseFileLock:
    """Held while downloading, so that the ranks of one job fetch a model once."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / f"{name}.lock")


def fetch(name: str) -> Path:
    """The model's zip file, downloaded unless it is already in the cache."""
    import gdown

    archive = cache_folder() / f"{name}.zip"
    if archive.exists():
        return archive
    remedy = f"fetch https://drive.google.com/uc?id={DRIVE_IDS[name]} in a browser and save it as {archive}"
    with replacing(archive) as scratch:
        try:
            gdown.download(id=DRIVE_IDS[name], output=str(scratch))
        except Exception as error:  # gdown's own errors, and those of its HTTP library, share no base
            raise InputError(f"cannot download {name} ({' '.join(str(error).split())[:200]}); {remedy}") from error
        if not zipfile.is_zipfile(scratch):
            raise InputError(f"Google Drive sent something other than a zip file for {name}; {remedy}")
    return archive
