"""Find a model's files from whatever the user pointed at."""

import logging
import posixpath
import re
from pathlib import Path, PureWindowsPath

from polylm_torch.checkpoint import published
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, read_lines

log = logging.getLogger(__name__)

# config.json is last, so that a folder whose files are removed in this order stays recognisable.
OUR_FILES = WEIGHTS_FILE, OPTIMIZER_FILE, MEANING_FILE, EXAMPLES_FILE, TOKENIZER_FILE, VOCABULARY_FILE, CONFIG_FILE = (
    "model.safetensors",
    "optimizer.safetensors",
    "meaning.safetensors",
    "examples.csv",
    "tokenizer.json",
    "vocab.json",
    "config.json",
)
SHARDS_FILE = "model.safetensors.index.json"  # of a pretrained encoder
METRICS_FILE = "metrics.jsonl"
DIVERGED_PREFIX = "diverged-"  # of a folder in which a run set its blown-up weights aside
EVENT_FORMAT_KEY = "event_model_format"  # in the config.json of an event model, and of no other
HUB_SCHEME = "hf://"
SHIPPED = "wiki-bert", "wiki-mini", "multilingual"

_PACKAGE = Path(__file__).parents[1]
_ORIGINAL_FILES = ("checkpoint", "flags", "vocab.txt", "n_senses.txt")
_ENCODER_FILE = re.compile(
    r"(tokenizer_config|special_tokens_map|added_tokens)\.json|merges\.txt|model(-\d+-of-\d+)?\.safetensors.*"
)
_BUNDLE_FILE = re.compile(r"(.+)\.(?:index|meta|data-\d+-of-\d+)")
_STEP_FOLDER = re.compile(r"step-(\d+)")


def shipped_folder(name: str) -> Path:
    installed = _PACKAGE / name.replace("-", "_")
    return installed if installed.exists() else _PACKAGE.parent / "checkpoints" / name


def require_model(source: Path | str) -> None:
    """It is a model's name, or it exists as a path or as the prefix of an original checkpoint."""
    name = str(source)
    path = Path(source).expanduser()
    is_name = name in SHIPPED or name in published.URLS or name.startswith(HUB_SCHEME)
    if is_name or path.exists() or _bundle_index(path).exists():
        return
    repository = re.sub(r"^(https?://)?(huggingface\.co|hf\.co)/", "", name)
    is_like_one_on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository) and not Path(repository).parent.exists()
    hint = f"; for a model on the Hugging Face Hub, write {HUB_SCHEME}{repository}" if is_like_one_on_hub else ""
    raise InputError(f"{name} does not exist{hint}")


def _bundle_index(source: Path) -> Path:
    """From a prefix, or from any of the bundle's files."""
    match = _BUNDLE_FILE.fullmatch(source.name)
    return source.parent / f"{match[1] if match else source.name}.index"


def step_folder(run_folder: Path, step: int) -> Path:
    return run_folder / f"step-{step}"


def step_folders(run_folder: Path) -> dict[int, Path]:
    """The checkpoints that training saved in a folder, oldest first."""
    matches = (_STEP_FOLDER.fullmatch(path.name) for path in run_folder.glob("step-*") if _holds_our_files(path))
    return dict(sorted((int(match[1]), run_folder / match[0]) for match in matches if match))


def _holds_our_files(folder: Path) -> bool:
    # Any one of them: a damaged checkpoint must be an error, not a reason to use an older one.
    return any((folder / name).exists() for name in OUR_FILES)


def is_model_name(name: str) -> bool:
    """Whether a file or folder of this name would be part of a model or of a run, if it stood in one."""
    patterns = _ENCODER_FILE, _BUNDLE_FILE, _STEP_FOLDER
    is_listed = name.lower() in (*OUR_FILES, *_ORIGINAL_FILES, METRICS_FILE)  # some file systems ignore case
    return is_listed or any(pattern.fullmatch(name) for pattern in patterns)


def is_model_file(path: Path) -> bool:
    """Whether a file is part of a model or of a run, or would be once it was written."""
    return is_model_name(path.name) and not path.is_dir() and (is_ours(path.parent) or is_original(path.parent))


def is_ours(folder: Path) -> bool:
    """Or in Hugging Face's format, which has the same names."""
    if step_folders(folder):
        return True
    if not (folder / CONFIG_FILE).is_file():
        return False
    # An original folder may hold someone's own config.json, and an encoder's folder a TensorFlow checkpoint.
    has_weights = any((folder / name).is_file() for name in (WEIGHTS_FILE, SHARDS_FILE, "pytorch_model.bin"))
    return has_weights or not is_original(folder)


def is_event_model(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() and EVENT_FORMAT_KEY in read_json(folder / CONFIG_FILE)


def is_original(folder: Path) -> bool:
    return folder.is_dir() and (bool(_prefixes(folder)) or (folder / "checkpoint").is_file())


def model_folder(folder: Path) -> Path:
    """`folder` itself, or the one model folder within it."""
    level = [folder]
    for _ in range(3):
        found = [path for path in level if is_ours(path) or is_original(path)]
        if len(found) > 1:
            raise InputError(f"{folder} holds several models ({found[0]}, {found[1]}, ...); name one")
        if found:
            return found[0]
        level = [path for parent in level for path in sorted(parent.iterdir()) if _is_visible_folder(path)]
    raise InputError(f"{folder} holds no model: neither a TensorFlow checkpoint (*.index) nor a {CONFIG_FILE}")


def _is_visible_folder(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith((".", "__MACOSX", DIVERGED_PREFIX))


def find_prefix(source: Path, version: int | None) -> Path:
    """The prefix of the bundle meant by an original folder, a prefix, or one of the folder's files."""
    if source.is_dir():
        folder = source
    elif source.name == "checkpoint" and source.is_file():
        folder = source.parent
    else:
        index = _bundle_index(source)
        prefix = index.with_suffix("")
        if not index.is_file():
            if _BUNDLE_FILE.fullmatch(source.name) and source.exists():
                raise InputError(f"{prefix}.index is missing; copy it beside {source.name}")
            raise InputError(f"{source} {'is not a model' if source.exists() else 'does not exist'}")
        if version not in (None, step_of(prefix)):
            raise InputError(f"{source} contradicts --checkpoint_version={version}; give the folder instead")
        return prefix

    prefixes = _prefixes(folder)
    if not prefixes:
        raise InputError(f"{folder}: the checkpoint's .index file is missing")
    present = ", ".join(prefix.name for prefix in prefixes)
    if version is not None:
        for prefix in prefixes:
            if step_of(prefix) == version:
                return prefix
        raise InputError(f"{folder} has no checkpoint for --checkpoint_version={version}; it has {present}")
    name = _newest_name(folder / "checkpoint")
    if name is None:
        log.warning("%s has no `checkpoint` file that names a step: using the highest, %s", folder, prefixes[-1].name)
        return prefixes[-1]
    # Only the name is used. The rest of the path leads to the folder that this one was copied from.
    if folder / name not in prefixes:
        raise InputError(
            f"{folder / 'checkpoint'} names {name}, but {name}.index is missing; "
            f"choose among {present} with --checkpoint_version"
        )
    return folder / name


def _prefixes(folder: Path) -> list[Path]:
    indexes = (path for path in folder.glob("*.index") if not path.name.startswith("."))
    return sorted((path.with_suffix("") for path in indexes), key=step_of)


def step_of(prefix: Path) -> int:
    """By its name; -1 if that has no number."""
    match = re.search(r"-(\d+)$", prefix.name)
    return int(match[1]) if match else -1


def _newest_name(state_file: Path) -> str | None:
    for _, line in read_lines(state_file) if state_file.is_file() else ():
        if match := re.fullmatch(r'\s*model_checkpoint_path\s*:\s*"(.+)"\s*', line):
            return PureWindowsPath(match[1]).name
    return None


def find_companion(folder: Path, default_name: str, flagged: str | None, model_dir: str | None) -> Path | None:
    """The vocabulary or n_senses file of an original folder, given the paths that its flags record."""
    candidates = [folder / default_name]
    if flagged:
        name = PureWindowsPath(flagged).name
        candidates = [folder / name, folder.resolve().parent / name, *candidates]
        if model_dir:  # the whole project may have been moved
            candidates.append(folder / posixpath.relpath(flagged, model_dir))
        if Path(flagged).is_absolute():
            candidates.append(Path(flagged))
    return next((path for path in candidates if path.is_file()), None)
