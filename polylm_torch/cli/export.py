"""Write a model in another format."""

import shlex
from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.errors import InputError


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    parser.add_argument("destination", type=OutputPath, metavar="DEST", help="a new folder, or for word2vec a new file")
    parser.add_argument(
        "--format",
        required=True,
        choices=["tf", "word2vec", "compact"],
        help="tf: a folder for the original program; word2vec: sense vectors with word#k keys, binary for a .bin name; "
        "compact: our folder with float16 weights and no optimiser state",
    )


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint.folder import write_folder
    from polylm_torch.checkpoint.tensorflow.write import export_original
    from polylm_torch.checkpoint.word2vec import export_word2vec

    destination = args.destination
    if args.format == "word2vec" and destination.is_file():
        raise InputError(f"{destination} exists; choose a new file")
    checkpoint, advice = arguments.read_model(args), ""
    checkpoint.require_whole_model(args.model)
    if args.format == "tf":
        options, step = export_original(checkpoint, destination), checkpoint.training.global_step
        flags = shlex.join([f"--flagfile={destination / 'flags'}", f"--model_dir={destination}"])
        rate = "its own schedule" if options.anneal_lr else f"a constant rate of {options.learning_rate:g}"
        advice = (
            f"\nThe original goes on from step {step:,} to {options.n_batches:,} at {rate} with:"
            f"\n  python train.py {flags} --corpus_path=FILE"
        )
    elif args.format == "word2vec":
        export_word2vec(checkpoint.model, destination)
    else:
        write_folder(checkpoint, destination, compact=True)
    print(f"wrote {destination}{advice}")
