"""Label every word of raw text that has several senses."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable
from polylm_torch.files import read_lines

if TYPE_CHECKING:
    from polylm_torch.api import Tag


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: standard input")
    parser.add_argument("--format", choices=["text", "jsonl"], default="text", help="jsonl has character offsets")
    arguments.add_sense_source(parser)


def run(args: Namespace) -> None:
    model = arguments.load_model(args)
    path = None if args.file in (None, Path("-")) else args.file
    lines = read_lines(path)
    at_once = 1 if path is None and sys.stdin.isatty() else 64
    while some := list(islice(lines, at_once)):
        for (number, text), tags in zip(
            some, model.tag_batch([text for _, text in some], args.sense_prob_source), strict=True
        ):
            if args.format == "jsonl":
                print(json.dumps({"line": number, "text": text, "tags": [asdict(tag) for tag in tags]}))
            else:
                print(printable(_marked(text, tags)))


def _marked(text: str, tags: "list[Tag]") -> str:
    parts, done = [], 0
    for tag in tags:
        parts.append(f"{text[done : tag.end]}#{tag.sense}")
        done = tag.end
    return "".join(parts) + text[done:]
