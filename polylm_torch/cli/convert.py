"""Convert a checkpoint of the original TensorFlow program into a self-contained folder."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.info import describe


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SRC", help="the model's folder, its archive, the prefix, or one of its files"
    )
    parser.add_argument("destination", type=OutputPath, metavar="DEST", help="a new folder")
    arguments.add_source_options(parser)


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint.source import convert

    print(describe(convert(args.source, args.destination, args.checkpoint_version, arguments.overrides(args))))
    print(f"wrote {args.destination}")
