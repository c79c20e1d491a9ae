"""The files of a model on the Hugging Face Hub. What its cache holds is used without a look at the network."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from polylm_torch.checkpoint.locate import (
    CONFIG_FILE,
    EXAMPLES_FILE,
    HUB_SCHEME,
    MEANING_FILE,
    TOKENIZER_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
)
from polylm_torch.checkpoint.pretrained import files, read
from polylm_torch.checkpoint.pretrained.tokeniser import read_stream
from polylm_torch.errors import InputError
from polylm_torch.files import read_json

log = logging.getLogger(__name__)

_NAME = re.compile(r"hf://([\w.-]+(?:/[\w.-]+)?)/?(?:@([\w.-]+|refs/pr/\d+))?")
_PATIENCE_SECONDS = 20  # for an answer that holds no file
_CONVERTER = "SFconvertbot"  # the Hub's own account, which offers safetensors in pull requests


def fetch(name: str, may_download: bool = True, needed: Collection[str] = ()) -> Path:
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
    _require_answer(name)
    # The small files first, so that a model which cannot be used is refused before its weights are fetched.
    folder = _download(name, [CONFIG_FILE, *files.TOKENISER_FILES])
    is_encoder = not _our_files(folder)
    if is_encoder and not needed:  # a slim model's was accepted when that was made
        _require_usable(folder, name)
    folder = _download(pinned(name, folder), [*files.WEIGHT_PATTERNS, MEANING_FILE, EXAMPLES_FILE])
    if is_encoder and not files.has_weights(folder):
        raise InputError(files.without_safetensors(name, _conversion(name)))
    return folder


def pinned(name: str, folder: Path) -> str:
    """The name of exactly the revision that `fetch` gave."""
    return f"{HUB_SCHEME}{_parts(name)[0]}@{folder.name}"


def _our_files(folder: Path) -> list[str]:
    """Those that a model of ours needs. It is empty for any other folder."""
    config = read_json(folder / CONFIG_FILE) if (folder / CONFIG_FILE).is_file() else {}
    optional = [name for name in (TOKENIZER_FILE, MEANING_FILE) if name in (config.get("checksums") or ())]
    return [VOCABULARY_FILE, WEIGHTS_FILE, *optional] if "format_version" in config else []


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


def _require_usable(folder: Path, name: str) -> None:
    from huggingface_hub import get_safetensors_metadata

    family = read.describe(folder, name).family
    read_stream(folder, name)
    config = read_json(folder / CONFIG_FILE)
    if config.get("tie_word_embeddings") is False:
        raise read.with_own_output_table(name)
    # Some that name another class have the head all the same. The start of the weights' file lists its tensors.
    if not re.search("ForMaskedLM|ForPreTraining", str(config.get("architectures"))):
        listing = _asked(lambda: get_safetensors_metadata(_parts(name)[0], revision=folder.name), name)
        if listing:
            read.require_head(listing.weight_map, family, name)


def _conversion(name: str) -> str | None:
    """The name of the Hub's own conversion to safetensors, if it offers one."""
    from huggingface_hub import get_repo_discussions

    repository, _ = _parts(name)
    offers = _asked(lambda: list(get_repo_discussions(repository, author=_CONVERTER)), name)
    for offer in offers or ():
        if offer.author == _CONVERTER and offer.is_pull_request and offer.status == "open":
            return f"{HUB_SCHEME}{repository}@{offer.git_reference}"
    return None


def _require_answer(name: str) -> None:
    """A download opens with these two questions, and would wait for their answers for ever."""
    from huggingface_hub import list_repo_files, model_info

    repository, revision = _parts(name)
    if _asked(lambda: model_info(repository, revision=revision), name):
        _asked(lambda: list_repo_files(repository, revision=revision), name)


def _asked[T](question: Callable[[], T], name: str) -> T | None:
    """The Hub's answer, or None if that is an error: if it matters, a download will meet it too."""
    answers: SimpleQueue[T | None] = SimpleQueue()

    def ask() -> None:
        try:
            answers.put(question())
        except Exception:  # the client's own errors, and those of its HTTP library, share no base
            answers.put(None)

    # Not all of the client's calls take a time limit, and its session is shared with the rest of the process.
    Thread(target=ask, daemon=True).start()
    try:
        return answers.get(timeout=_PATIENCE_SECONDS)
    except Empty:
        cause = f"the Hub did not answer in {_PATIENCE_SECONDS} seconds"
        raise InputError(f"cannot download {name}: {cause}; check the connection and any proxy") from None


def _download(name: str, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    repository, revision = _parts(name)
    log_in = "log in with `hf auth login`"
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))
    except GatedRepoError as error:
        raise InputError(f"cannot download {name}: it is gated. Accept its terms on its page, and {log_in}") from error
    except RepositoryNotFoundError as error:
        raise InputError(f"cannot download {name}: there is no such model. If it is private, {log_in}") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot download {name}; check the name and the connection ({cause})") from error
