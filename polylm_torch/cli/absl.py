"""Rewrite a command line made for the original's train.py, which uses absl, into what argparse reads."""

import logging
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from polylm_torch.checkpoint.options import FLAG_TYPES
from polylm_torch.checkpoint.tensorflow.flags import boolean, flag_lines
from polylm_torch.errors import InputError

log = logging.getLogger(__name__)

# The flags of `polylm train` beyond those that are saved with a model.
OTHER_FLAGS = (
    *("model_dir", "corpus_path", "vocab_path", "n_senses_file", "checkpoint_version", "gpus"),
    *("init_from", "steps", "preset", "seed", "device", "precision", "accumulate", "valid_path", "extend_vocab"),
    *("token_stream", "allow_mismatch", "text", "text_format", "text_field", "language", "compile"),
    *("curriculum", "stages", "cumulative"),
)
BOOLEAN_FLAGS = {
    "compile",
    "cumulative",
    "extend_vocab",
    "allow_mismatch",
    *(name for name, kind in FLAG_TYPES.items() if kind is bool),
}
# The original's flags that play no part in training, and those of absl and TensorFlow.
_IRRELEVANT = re.compile(
    r"(no)?(mode|lemmatize|pos_tagger_root|sense_prob_source|(wsi|wic|wsd)_\w+|help(full|short|xml)|only_check_args"
    r"|pdb\w*|run_with_\w+|use_cprofile\w+|profile_file|(also)?logtostderr|log_dir|logger_levels|showprefixforinfo"
    r"|stderrthreshold|verbosity|v|test_(random\w+|srcdir|tmpdir)|xml_output_file|op_conversion_\w+|undefok)|nohelp"
)
_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)


def from_absl(words: Sequence[str], within: tuple[Path, ...] = ()) -> list[str]:
    """`within` holds the flag files being read, whose unknown flags may be another absl version's."""
    result: list[str] = []
    for name, value in _flags(words):
        if name == "flagfile":
            path = Path(value or "").expanduser()
            if path.resolve() in within:
                raise InputError(f"the flag file {path} includes itself")
            result += from_absl([line for _, line in flag_lines(path)], (*within, path.resolve()))
        elif name.removeprefix("no") in BOOLEAN_FLAGS:
            try:
                is_on = not name.startswith("no") if value is None else boolean(value) != name.startswith("no")
            except ValueError as error:
                raise InputError(f"--{name}: {error}") from error
            result.append(f"--{'' if is_on else 'no'}{name.removeprefix('no')}")
        elif name in ("h", "help"):
            result.append("--help")
        elif _IRRELEVANT.fullmatch(name) or (value == "" and name.endswith(("_path", "_file"))):
            continue
        elif within and name not in FLAG_TYPES and name not in OTHER_FLAGS:
            if meant := get_close_matches(name, [*FLAG_TYPES, *OTHER_FLAGS], n=1, cutoff=0.8):
                raise InputError(f"{within[-1]}: there is no flag --{name}; did you mean --{meant[0]}?")
            log.warning("%s: ignoring the unknown flag --%s", within[-1], name)
        else:
            result.append(f"--{name}" if value is None else f"--{name}={value}")
    return result


def _flags(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    remaining = list(reversed(words))
    while remaining:
        word = remaining.pop()
        if not (match := _FLAG.fullmatch(word)):
            raise InputError(f"unexpected argument {word!r}; every argument of `polylm train` is a flag")
        name, value = match.groups()
        takes_value = name.removeprefix("no") not in BOOLEAN_FLAGS | {"lemmatize"}
        if value is None and takes_value and remaining and not _FLAG.fullmatch(remaining[-1]):
            value = remaining.pop()
        yield name, value
        while name == "text" and remaining and not _FLAG.fullmatch(remaining[-1]):
            yield name, remaining.pop()
