"""List the senses of words, each with its share of use and its nearest neighbours."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, write_json


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("targets", nargs="+", metavar="WORD")
    parser.add_argument("--neighbours", type=arguments.at_least(0), default=9, metavar="N", help="default 9")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    by_word = arguments.load_model(args).senses_batch(args.targets, args.neighbours)
    print(printable("\n\n".join("\n".join(sense.describe() for sense in senses) for senses in by_word)))
    if args.json:
        write_json(
            args.json, [{**asdict(sense), "vector": sense.vector.tolist()} for senses in by_word for sense in senses]
        )
