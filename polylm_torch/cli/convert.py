"""Convert a checkpoint of the original TensorFlow program into a self-contained folder."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputFolder
from polylm_torch.cli.info import describe
from polylm_torch.cli.output import report_written


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="SRC", help="the model's folder, its archive, the prefix, or one of its files")
    parser.add_argument("destination", type=OutputFolder, metavar="DEST", help="a new folder")
    arguments.add_source_options(parser)
    parser.set_defaults(device="cpu", precision="float32")


def run(args: Namespace) -> None:
    from polylm_torch.api.checkpoints import convert

    print(describe(convert(arguments.model(args), args.destination)))
    report_written(args.destination)
