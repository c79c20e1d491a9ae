"""Fetch a model into the cache, so that it opens with no network."""

from argparse import ArgumentParser, Namespace

from polylm_torch.api.opening import ModelSource
from polylm_torch.cli import arguments


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="wiki-bert, multilingual, hf://org/name, or the authors' base or large"
    )
    arguments.add_overrides(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.checkpoints import download

    print(download(ModelSource(args.name, overrides=arguments.overrides(args))))
