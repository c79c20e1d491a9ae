"""The files of a model on the Hugging Face Hub. What its cache holds is used without a look at the network."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from polylm_torch.checkpoint.locate import CONFIG_FILE, TOKENIZER_FILE, VOCABULARY_FILE, WEIGHTS_FILE
from polylm_torch.checkpoint.pretrained import files
from polylm_torch.errors import InputError
from polylm_torch.files import read_json

log = logging.getLogger(__name__)

SCHEME = "hf://"
_NAME = re.compile(r"hf://([\w.-]+(?:/[\w.-]+)?)/?(?:@([\w.-]+))?")


def fetch(name: str, may_download: bool = True, needed: Iterable[str] = ()) -> Path:
    """The cached folder of `hf://org/name`, or of `hf://org/name@revision`."""
    from huggingface_hub import try_to_load_from_cache

    repository, revision = _parts(name)
    config = try_to_load_from_cache(repository, CONFIG_FILE, revision=revision)
    cached = Path(config).parent if isinstance(config, str) else None
    if cached and _is_complete(cached) and all((cached / file).is_file() for file in needed):
        return cached
    if not may_download:
        raise InputError(f"this model's encoder is not in the cache; fetch it with `polylm download {name}`")
    log.info("fetching %s", name)
    # The small files first, so that a model which cannot be used is refused before its weights are fetched.
    folder = _download(name, [CONFIG_FILE, *files.TOKENISER_FILES])
    if not _our_files(folder):
        files.read_config(folder, name)
    return _download(pinned(name, folder), files.WEIGHT_PATTERNS)


def pinned(name: str, folder: Path) -> str:
    """The name of exactly the revision that `fetch` gave."""
    return f"{SCHEME}{_parts(name)[0]}@{folder.name}"


def _our_files(folder: Path) -> list[str]:
    """Those that a model of ours needs. It is empty for any other folder."""
    config = read_json(folder / CONFIG_FILE) if (folder / CONFIG_FILE).is_file() else {}
    has_tokenizer = TOKENIZER_FILE in (config.get("checksums") or ())
    return [VOCABULARY_FILE, WEIGHTS_FILE, *[TOKENIZER_FILE] * has_tokenizer] if "format_version" in config else []


def _is_complete(folder: Path) -> bool:
    ours = _our_files(folder)
    return all((folder / name).is_file() for name in ours) if ours else files.is_complete(folder)


def _parts(name: str) -> tuple[str, str | None]:
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    if not (match := _NAME.fullmatch(name)):
        raise InputError(f"{name} is not of the form hf://org/name, or hf://org/name@revision")
    try:
        validate_repo_id(match[1])
    except HFValidationError as error:
        raise InputError(f"{name}: {error}") from error
    return match[1], match[2]


def _download(name: str, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    repository, revision = _parts(name)
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # the client's own errors, and those of its HTTP library, share no base
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot download {name}; check the name and the connection ({cause})") from error
