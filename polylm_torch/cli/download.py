"""Fetch a model into the cache, so that it opens with no network."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="wiki-bert, hf://org/name, or the authors' base or large")
    arguments.add_overrides(parser)


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint import published
    from polylm_torch.checkpoint.pretrained.hub import SCHEME
    from polylm_torch.checkpoint.source import SHIPPED, download, read_checkpoint

    if args.name in published.URLS:
        print(download(args.name, arguments.overrides(args)))
    elif args.name in SHIPPED or args.name.startswith(SCHEME):
        print(read_checkpoint(args.name, overrides=arguments.overrides(args)).sources["config"].parent)
    else:
        raise InputError(f"{args.name!r} is not wiki-bert, base, large or of the form {SCHEME}org/name")
