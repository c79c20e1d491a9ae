"""Fit a classifier on Word-in-Context's training set, and report on another."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import percent, printable, table, write_json
from polylm_torch.errors import InputError
from polylm_torch.files import write_text


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="holds train/, dev/ and test/")
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="the set to report on (default dev)")
    parser.add_argument("--features", choices=["both", "vectors", "senses"], default="both")
    parser.add_argument("--threshold", type=float, help="for a single feature (default: its median)")
    parser.add_argument("--out", type=OutputPath, metavar="FILE", help="write T or F for each pair")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.evaluation.wic import evaluate_wic, read_wic

    if args.threshold is not None and args.features == "both":
        raise InputError("--threshold needs --features vectors or --features senses")
    train, test = read_wic(args.data, "train"), read_wic(args.data, args.split)
    result = evaluate_wic(arguments.load_model(args), train, test, args.features, args.threshold)
    if args.out:
        write_text(args.out, "".join("T\n" if same else "F\n" for same in result.same))
    print(printable(f"WiC {args.split}: {result.coverage}"))
    print(
        table(
            ["", "accuracy"],
            [["model", percent(result.accuracy)], ["majority class", percent(result.majority_accuracy)]],
        )
    )
    write_json(
        args.json,
        {"accuracy": result.accuracy, "majority_accuracy": result.majority_accuracy, **result.coverage._asdict()},
    )
