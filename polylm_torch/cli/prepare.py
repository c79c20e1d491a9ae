"""Turn raw text into a corpus and a vocabulary.

The folder gets corpus.txt, with one example a line; vocab.txt; and
stream.json, which tells `train` how they were made. A paragraph that does not
fit is cut, after a sentence where possible, and never between a lemma and its
suffix. Memory grows only with the number of distinct tokens.

With --pretokenized the vocabulary equals the original's, byte for byte, unless
--lemmatize or --like is also given.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName, OutputFolder
from polylm_torch.cli.output import report_written
from polylm_torch.text.streams import STREAMS


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="+", type=Path, metavar="FILE", help=arguments.TEXT_HELP)
    add("--out", type=OutputFolder, required=True, metavar="DIR", help="a new folder")
    add("--like", type=ModelName, metavar="MODEL", help="write the stream that this model reads")
    add("--pretokenized", action="store_true", help="take the space-separated tokens as they are")
    add("--token_stream", choices=list(STREAMS), help="default: lemmas, for raw text")
    for flag, stream in ("--lemmatize", "lemmas"), ("--nolemmatize", "plain"):
        add(flag, action="store_const", dest="token_stream", const=stream, help=f"--token_stream {stream}")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--max_seq_len", type=int, help="examples fit this (default: 128, or the model's)")
    add("--workers", type=int, default=0, help="processes (default: one a core)")


def run(args: Namespace) -> None:
    from polylm_torch.api.prepare import prepare

    corpus = prepare(
        args.text,
        args.out,
        like=args.like,
        token_stream=args.token_stream,
        pretokenized=args.pretokenized,
        max_seq_len=args.max_seq_len,
        workers=args.workers,
        **arguments.text_options(args),
    )
    report_written(corpus)
