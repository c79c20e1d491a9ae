"""Turn raw text into a corpus and a vocabulary."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli.arguments import at_least
from polylm_torch.cli.guard import OutputPath
from polylm_torch.text.streams import STREAMS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="UTF-8 text: plain, .gz, .bz2 or .xz")
    parser.add_argument("--out", type=OutputPath, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--pretokenized", action="store_true", help="take the space-separated tokens as they are")
    parser.add_argument("--token_stream", choices=list(STREAMS), help="default: lemmas, for raw text")
    for flag, stream in ("--lemmatize", "lemmas"), ("--nolemmatize", "plain"):
        parser.add_argument(
            flag, action="store_const", dest="token_stream", const=stream, help=f"--token_stream {stream}"
        )
    parser.add_argument("--max_seq_len", type=at_least(4), default=128, help="examples fit this (default 128)")
    parser.add_argument("--workers", type=at_least(1), default=0, help="processes (default: one a core)")


def run(args: Namespace) -> None:
    from polylm_torch.corpus.prepare import Preparer, prepare

    keeps_tokens = args.pretokenized and args.token_stream in (None, "plain")
    preparer = Preparer(STREAMS[args.token_stream or "lemmas"](), args.pretokenized, keeps_tokens, args.max_seq_len)
    counts = prepare(args.files, args.out, preparer, args.workers)
    print(f"{args.out / 'corpus.txt'}: {counts.total():,} tokens")
    print(f"{args.out / 'vocab.txt'}: {len(counts):,} distinct tokens")
