"""Write a model in another format."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.errors import InputError


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    parser.add_argument("destination", type=Path, metavar="DEST", help="a new folder, or for word2vec a new file")
    parser.add_argument(
        "--format",
        required=True,
        choices=["tf", "word2vec", "compact"],
        help="tf: a folder for the original program; word2vec: sense vectors as text, with word#k keys; "
        "compact: our folder with float16 weights and no optimiser state",
    )


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint.export import export_original, export_word2vec
    from polylm_torch.checkpoint.folder import write_folder

    if args.format == "word2vec" and args.destination.is_file():
        raise InputError(f"{args.destination} exists; choose a new file")
    checkpoint = arguments.read_model(args)
    if args.format == "tf":
        export_original(checkpoint, args.destination)
    elif args.format == "word2vec":
        export_word2vec(checkpoint, args.destination)
    else:
        write_folder(checkpoint, args.destination, compact=True)
    print(f"wrote {args.destination}")
