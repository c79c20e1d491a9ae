"""Arguments that several commands share. Like every module here, it imports torch only inside functions."""

import argparse
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from polylm_torch.api.opening import ModelSource
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.cli.guard import ModelName, OutputFolder, OutputPath
from polylm_torch.corpus.layouts import LAYOUTS
from polylm_torch.model.config import GRANULARITIES, SOURCES

MODEL_HELP = (
    "wiki-bert, multilingual, wiki-mini, base or large; hf://org/name or a folder in that format; a folder of ours; "
    "an original folder, its archive or prefix"
)
TEXT_HELP = "raw text or a table of documents, plain or compressed, or a folder of such files"
OVERRIDES: dict[str, type] = {
    "vocab_path": Path,
    "n_senses_file": Path,
    "n_attention_heads": int,
    "min_occurrences_for_vocab": int,
    "min_occurrences_for_polysemy": int,
}


class Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        """Of a description with several paragraphs, the first stands above the options and the rest below."""
        summary, _, details = (options.pop("description", None) or "").partition("\n\n")
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(
            description=textwrap.fill(summary, 79),
            epilog=details,
            formatter_class=layout,
            allow_abbrev=False,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\nSee `{self.prog} --help`.\n")


def at_least(least: int) -> Callable[[str], int]:
    """For the parity tools. The numbers of `polylm` are checked by its calls."""

    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of {least} or more, not {text!r}")
        return int(text)

    return whole_number


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", type=OutputPath, metavar="FILE", help="also write the figures as JSON")


def add_runtime(parser: ArgumentParser, device: str = "auto", precision: str = "float32") -> None:
    parser.add_argument("--device", default=device, help=f"cpu, cuda, cuda:1, ... or auto (default {device})")
    parser.add_argument(
        "--precision",
        choices=["float32", "bfloat16", "int8", "auto", "fast"],
        default=precision,
        help="auto is bfloat16 where that is faster; int8 is for a CPU; fast is the quickest for a pretrained encoder, "
        f"and float32 for other models (default {precision})",
    )


def add_new_model(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=OutputFolder, required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument(
        "--slim",
        action=argparse.BooleanOptionalAction,
        help="save only what is added to an hf:// encoder or a built-in model (default: where possible)",
    )


def add_overrides(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for an original folder that does not say, or says wrongly")
    for name, kind in OVERRIDES.items():
        group.add_argument(f"--{name}", type=kind, metavar="FILE" if kind is Path else "N")


def add_source_options(parser: ArgumentParser) -> None:
    parser.set_defaults(granularity="coarse")
    parser.add_argument("--checkpoint_version", type=int, metavar="STEP", help="default: the newest")
    add_overrides(parser)


def add_model(parser: ArgumentParser, runs: bool = True, precision: str = "fast", senses: bool = True) -> None:
    """`runs` says whether the command runs the network, and `senses` whether it answers with senses."""
    parser.add_argument("model", type=ModelName, metavar="MODEL", help=MODEL_HELP)
    if runs:
        add_runtime(parser, precision=precision)
    else:
        parser.set_defaults(device="cpu", precision="float32")
    if senses:
        parser.add_argument(
            "--granularity", choices=GRANULARITIES, default="coarse", help="of induced senses (default coarse)"
        )
    add_source_options(parser)


def add_language(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--language", metavar="CODE", help="of the text, such as de or fr (default: the model's, or en)"
    )


def add_text_options(parser: ArgumentParser) -> None:
    parser.add_argument("--text_format", choices=LAYOUTS, help="default: recognised in each file")
    parser.add_argument("--text_field", default="text", metavar="NAME", help="the column of a table (default text)")


def text_options(args: Namespace) -> dict[str, Any]:
    return {"language": args.language, "text_format": args.text_format, "text_field": args.text_field}


def add_words(parser: ArgumentParser) -> None:
    examples = "each with its inflections: bank, glasses, 'cold war', or port_vb for one part of speech"
    parser.add_argument("--words", nargs="+", metavar="WORD", help=examples)
    parser.add_argument("--words_file", type=Path, metavar="FILE", help="more of them, one on each line")


def add_examples_text(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument("--text", nargs="+", type=Path, metavar="FILE", help=f"raw text, {purpose}")
    parser.add_argument("--sample", type=int, default=300, metavar="N", help="of each word (default 300)")
    add_language(parser)
    add_text_options(parser)


def add_sense_source(parser: ArgumentParser) -> None:
    parser.add_argument("--sense_prob_source", choices=SOURCES, default=SOURCES[0], help="qp (the default) or qd")


def overrides(args: Namespace) -> Overrides:
    return Overrides(**{name: getattr(args, name) for name in OVERRIDES})


def model(args: Namespace) -> ModelSource:
    options = args.device, args.precision, args.checkpoint_version, overrides(args), args.granularity
    return ModelSource(args.model, *options, before_opening=getattr(args, "before_opening", None))
