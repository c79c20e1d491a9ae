"""Turn raw text into a corpus and a vocabulary."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName, OutputPath
from polylm_torch.corpus import CORPUS_FILE
from polylm_torch.text.streams import STREAMS


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="+", type=Path, metavar="FILE", help=arguments.TEXT_HELP)
    add("--out", type=OutputPath, required=True, metavar="DIR", help="a new folder")
    add("--like", type=ModelName, metavar="MODEL", help="write the stream that this model reads")
    add("--pretokenized", action="store_true", help="take the space-separated tokens as they are")
    add("--token_stream", choices=list(STREAMS), help="default: lemmas, for raw text")
    for flag, stream in ("--lemmatize", "lemmas"), ("--nolemmatize", "plain"):
        add(flag, action="store_const", dest="token_stream", const=stream, help=f"--token_stream {stream}")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--max_seq_len", type=arguments.at_least(4), help="examples fit this (default: 128, or the model's)")
    add("--workers", type=arguments.at_least(1), default=0, help="processes (default: one a core)")


def run(args: Namespace) -> None:
    from polylm_torch.corpus.prepare import choose_preparer, prepare

    like = None
    if args.like:
        from polylm_torch.checkpoint.source import read_checkpoint

        like = read_checkpoint(args.like, with_optimizer=False).model
    preparer = choose_preparer(like, args.token_stream, args.language, args.pretokenized, args.max_seq_len)
    counts = prepare(arguments.reader(args, args.text, args.pretokenized), args.out, preparer, args.workers)
    print(f"{args.out / CORPUS_FILE}: {counts.total():,} tokens")
    if not preparer.stream.has_pieces:
        print(f"{args.out / 'vocab.txt'}: {len(counts):,} distinct tokens")
