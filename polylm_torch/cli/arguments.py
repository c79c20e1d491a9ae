"""Arguments that several commands share. Like every module here, it imports torch only inside functions."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from polylm_torch.cli.guard import ModelName, OutputPath
from polylm_torch.corpus.layouts import LAYOUTS

if TYPE_CHECKING:
    from polylm_torch.api import LoadedModel
    from polylm_torch.checkpoint.state import Checkpoint
    from polylm_torch.checkpoint.tensorflow.read import Overrides
    from polylm_torch.corpus.documents import Reader

MODEL_HELP = (
    "wiki-bert, wiki-mini, base or large; hf://org/name or a folder in that format; a folder of ours; "
    "an original folder, its archive or prefix"
)
TEXT_HELP = "raw text or JSON Lines, plain or compressed, or a folder of such files"
OVERRIDES: dict[str, type] = {
    "vocab_path": Path,
    "n_senses_file": Path,
    "n_attention_heads": int,
    "min_occurrences_for_vocab": int,
    "min_occurrences_for_polysemy": int,
}


class Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\nSee `{self.prog} --help`.\n")


def at_least(least: int, most: int | None = None) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of {least} or more, not {text!r}")
        if most and int(text) > most:
            raise argparse.ArgumentTypeError(f"the limit is {most:,}")
        return int(text)

    return whole_number


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", type=OutputPath, metavar="FILE", help="also write the figures as JSON")


def add_runtime(parser: ArgumentParser, device: str = "auto", precision: str = "float32") -> None:
    parser.add_argument("--device", default=device, help=f"cpu, cuda, cuda:1, ... or auto (default {device})")
    parser.add_argument(
        "--precision",
        choices=["float32", "bfloat16", "auto"],
        default=precision,
        help=f"auto is bfloat16 where that is faster (default {precision})",
    )


def add_overrides(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for an original folder that does not say, or says wrongly")
    for name, kind in OVERRIDES.items():
        group.add_argument(f"--{name}", type=kind, metavar="FILE" if kind is Path else "N")


def add_source_options(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint_version", type=int, metavar="STEP", help="default: the newest")
    add_overrides(parser)


def add_model(parser: ArgumentParser, runs: bool = True, precision: str = "float32") -> None:
    parser.add_argument("model", type=ModelName, metavar="MODEL", help=MODEL_HELP)
    if runs:
        add_runtime(parser, precision=precision)
    else:
        parser.set_defaults(device="cpu", precision="float32")
    add_source_options(parser)


def add_language(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--language", metavar="CODE", help="of the text, such as de or fr (default: the model's, or en)"
    )


def add_text_options(parser: ArgumentParser) -> None:
    parser.add_argument("--text_format", choices=LAYOUTS, help="default: recognised in each file")
    parser.add_argument("--text_field", default="text", metavar="KEY", help="of JSON Lines (default text)")


def reader(args: Namespace, sources: Sequence[Path | None], pretokenized: bool = False) -> "Reader":
    from polylm_torch.corpus.documents import Reader

    return Reader(sources, args.text_format, args.text_field, pretokenized, args.language)


def add_sense_source(parser: ArgumentParser) -> None:
    choices = ["prediction", "disambiguation"]
    parser.add_argument("--sense_prob_source", choices=choices, default=choices[0], help="qp (the default) or qd")


def overrides(args: Namespace) -> "Overrides":
    from polylm_torch.checkpoint.tensorflow.read import Overrides

    return Overrides(**{name: getattr(args, name) for name in OVERRIDES})


def read_model(args: Namespace, with_optimizer: bool = True) -> "Checkpoint":
    from polylm_torch.checkpoint.source import read_checkpoint

    return read_checkpoint(args.model, args.checkpoint_version, overrides(args), with_optimizer)


def load_model(args: Namespace) -> "LoadedModel":
    from polylm_torch.api import load

    return load(args.model, args.device, args.precision, args.checkpoint_version, **overrides(args).given())
