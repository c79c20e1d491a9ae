"""Fetch a model into the cache, so that it opens with no network.

base and large come from Google Drive, and are converted into your cache
folder, which may be read-only afterwards. POLYLM_CACHE moves it. A download
gives up after a minute of silence, and the same command resumes it. If Drive
refuses, the message says where to save the zip by hand.

Encoders go to Hugging Face's cache, which HF_HOME moves. They are never
updated unasked: hf://org/name@revision names a branch, tag, commit or pull
request. For a gated or private model, run `hf auth login` first. A Hub that
does not answer is given up on after 20 seconds. Only these names reach the
network.
"""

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
