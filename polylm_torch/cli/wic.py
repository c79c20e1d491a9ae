"""Fit a classifier on Word-in-Context's training set, and report on another.

The folder has {train,dev,test}/<set>.{data,gold}.txt. A pair's features are
the cosine of its contextual vectors, and the dot product of its sense
probabilities. A model that reads words visibly, or has a map, adds the cosine
of the meaning vectors. The classifier is a logistic regression. A single
feature is held against --threshold instead.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import percent, printable, table, write_figures


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, precision="float32")
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="holds train/, dev/ and test/")
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="the set to report on (default dev)")
    parser.add_argument("--features", choices=["both", "meaning", "vectors", "senses"], default="both")
    parser.add_argument("--threshold", type=float, help="for a single feature (default: its median)")
    parser.add_argument("--out", type=OutputPath, metavar="FILE", help="write T or F for each pair")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.evaluation import wic

    options = {"split": args.split, "features": args.features, "threshold": args.threshold, "out": args.out}
    result = wic(arguments.model(args), args.data, **options)
    print(printable(f"WiC {args.split}: {result.coverage}"))
    rows = [["model", percent(result.accuracy)], ["majority class", percent(result.majority_accuracy)]]
    print(table(["", "accuracy"], rows))
    write_figures(args.json, result.figures())
