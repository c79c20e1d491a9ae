r"""Label every word of raw text that has several senses.

Each line of the text gives one line. A wrapped paragraph is read whole. Of a
table, each row's text is written, with \n for a line break. The marks are:

  bank#2               the second sense
  bank#2[river]        a sense that was taught a name
  bank#?               none of the word's senses
  cold war#2(cold war) with its word, after a phrase or a divided word

--format jsonl gives line, text and tags, whose offsets count characters of
text. It adds file for a folder, and a document's columns.

--together matters only for a model that masks, such as wiki-mini. It masks up
to one token in eight at a time, and changes about one label in ten.
"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable
from polylm_torch.corpus.layouts import DIVIDERS

if TYPE_CHECKING:
    from polylm_torch.api.tagging import TaggedLine


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add("file", nargs="?", type=Path, metavar="FILE", help="raw text, or a folder of it (default: standard input)")
    add("--format", choices=["text", "jsonl"], default="text", help="jsonl has character offsets")
    arguments.add_words(parser)
    add("--pretokenized", action="store_true", help="the text is the model's tokens, with spaces between them")
    add("--separately", action="store_true", default=True, help="mask one word at a time (the default)")
    add("--together", action="store_false", dest="separately", help="mask several at a time: faster, and rougher")
    arguments.add_text_options(parser)
    arguments.add_sense_source(parser)
    arguments.add_language(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.tagging import tag_files

    path = None if args.file in (None, Path("-")) else args.file
    lines = tag_files(
        arguments.model(args),
        path,
        args.words,
        words_file=args.words_file,
        source=args.sense_prob_source,
        pretokenized=args.pretokenized,
        separately=args.separately,
        **arguments.text_options(args),
    )
    is_folder = path is not None and path.is_dir()
    previous = ""
    for line in lines:
        if args.format == "jsonl":
            file = {"file": line.file} if is_folder else {}
            columns = {"columns": line.columns} if line.columns else {}
            tags = list(map(vars, line.tags))
            print(json.dumps({**file, "line": line.line, "text": line.text, "tags": tags, **columns}))
        else:
            print(printable(_marked(line, previous).replace("\n", "\\n")))
        previous = line.text


def _marked(line: TaggedLine, previous: str) -> str:
    """A mark names its word where the text before it would mislead.

    That is after a phrase or the second half of a divided word, and where two words end at one place.
    """
    parts: list[str] = []
    done = 0
    for end, group in groupby(sorted(line.tags, key=lambda tag: tag.end), key=lambda tag: tag.end):
        tags = list(group)
        is_half = previous.rstrip().endswith(tuple(DIVIDERS)) and not line.text[: tags[0].start].strip()
        parts.append(line.text[done:end])
        names_words = is_half or len(tags) > 1 or " " in tags[0].word
        for tag in tags:
            parts.append(f"#{tag.sense or '?'}")
            if tag.sense and tag.name:
                parts.append(f"[{tag.name}]")
            if names_words:
                parts.append(f"({tag.word})")
        done = end
    return "".join(parts) + line.text[done:]
