"""Turn raw text into a corpus and a vocabulary."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli.arguments import at_least


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="UTF-8 text: plain, .gz, .bz2 or .xz")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--pretokenized", action="store_true", help="take the space-separated tokens as they are")
    parser.add_argument("--lemmatize", action="store_true", default=None, help="the default for raw text")
    parser.add_argument("--nolemmatize", action="store_false", dest="lemmatize", help="only lower-case")
    parser.add_argument("--max_seq_len", type=at_least(4), default=128, help="examples fit this (default 128)")
    parser.add_argument("--workers", type=at_least(1), default=0, help="processes (default: one a core)")


def run(args: Namespace) -> None:
    from polylm_torch.text.prepare import Preparer, prepare

    lemmatize = not args.pretokenized if args.lemmatize is None else args.lemmatize
    counts = prepare(args.files, args.out, Preparer(lemmatize, args.pretokenized, args.max_seq_len), args.workers)
    print(f"{args.out / 'corpus.txt'}: {counts.total():,} tokens")
    print(f"{args.out / 'vocab.txt'}: {len(counts):,} distinct tokens")
