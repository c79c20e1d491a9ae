"""Write a model in another format."""

import shlex
from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputFolder
from polylm_torch.cli.output import report_written


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    parser.add_argument("destination", type=OutputFolder, metavar="DEST", help="a new folder; for word2vec, a new file")
    parser.add_argument(
        "--format",
        required=True,
        choices=["tf", "word2vec", "compact"],
        help="tf: a folder for the original program; word2vec: sense vectors with word#k keys, binary for a .bin name; "
        "compact: our folder with float16 weights and no optimiser state",
    )


def run(args: Namespace) -> None:
    from polylm_torch.api.checkpoints import export

    options = export(arguments.model(args), args.destination, args.format)
    report_written(args.destination)
    if options:
        flags = shlex.join([f"--flagfile={args.destination / 'flags'}", f"--model_dir={args.destination}"])
        rate = "its own schedule" if options.anneal_lr else f"a constant rate of {options.learning_rate:g}"
        print(f"The original goes on to step {options.n_batches:,} at {rate} with:")
        print(f"  python train.py {flags} --corpus_path=FILE")
