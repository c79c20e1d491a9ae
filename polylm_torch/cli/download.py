"""Fetch one of the authors' published checkpoints into the cache, and convert it."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=["base", "large"])
    arguments.add_overrides(parser)


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint.source import download

    print(download(args.name, arguments.overrides(args)))
