"""The authors' two published checkpoints, and the cache that holds them."""

import zipfile
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.files import cache_folder

URLS = {
    "base": "https://drive.google.com/uc?id=1nrW-ajHHDBl9MZ7f5ifaGabQ6_PLV5t1",
    "large": "https://drive.google.com/uc?id=1HON62UBIsEiwLTPHkdFrCau47tIfz948",
}
TIMEOUT_SECONDS = 60.0  # of silence from the server


def fetch(name: str) -> Path:
    """The model's zip file, downloaded unless it is in the cache. A download that broke off is resumed."""
    import gdown

    archive = cache_folder() / f"{name}.zip"
    if archive.exists():
        return archive
    remedy = f"fetch {URLS[name]} in a browser and save it as {archive}"
    try:
        # gdown keeps what has arrived in one visible file, <name>.zip*.part.
        gdown.download(URLS[name], str(archive), resume=True, timeout=TIMEOUT_SECONDS, use_cookies=False)
    except Exception as error:  # gdown's own errors, and those of its HTTP library, share no base
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot download {name} ({cause}). Run this again to resume, or {remedy}") from error
    if not zipfile.is_zipfile(archive):
        archive.unlink()
        raise InputError(f"Google Drive sent something other than a zip file for {name}; {remedy}")
    return archive
