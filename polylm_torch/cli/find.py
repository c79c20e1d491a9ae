"""Find the occurrences of a word that mean what it does in your examples.

It needs no senses. A score is the mean similarity to the examples, and several
wordings do better than one. Read from the top, and stop where the lines stop
fitting. For wiki-bert the default of --min_score is 0.45, and -1 gives every
occurrence.

--csv and --json have score, word, form, text, start, end, file, line, id and
the document's columns. With a column label added, the CSV can go to `teach`.
"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, report_written, write_figures

if TYPE_CHECKING:
    from polylm_torch.api.find import Match

log = logging.getLogger(__name__)

_CONTEXT = 45  # characters on each side


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser, senses=False)
    add("text", nargs="+", type=Path, metavar="TEXT", help=arguments.TEXT_HELP)
    add(
        "--like",
        nargs="+",
        action="extend",
        required=True,
        metavar="SENTENCE",
        help="one or more, each with the word in square brackets: 'Plug it into the serial [port].'",
    )
    add("--words", nargs="+", metavar="WORD", help="to look for (default: those in the brackets)")
    add("--min_score", type=float, metavar="X", help="from -1 to 1 (default: probably the same sense)")
    add("--top", type=int, metavar="N", help="the most to give (default: all)")
    add("--csv", type=OutputPath, metavar="FILE", help="write a row for each")
    arguments.add_json(parser)
    arguments.add_language(parser)
    arguments.add_text_options(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.find import find

    matches = find(
        arguments.model(args),
        args.text,
        args.like,
        words=args.words,
        min_score=args.min_score,
        top=args.top,
        csv=args.csv,
        **arguments.text_options(args),
    )
    if args.json:
        write_figures(args.json, matches.figures())
    width = max((len(match.form) for match in matches), default=0)
    for match in matches:
        print(printable(_concordance_line(match, width)))
    found = f"{matches.n_alike:,} of {matches.n_searched:,} occurrences score {matches.min_score:.2f} or more"
    log.info("%s; --min_score changes that", found)
    report_written(args.csv, args.json)


def _concordance_line(match: Match, width_of_forms: int) -> str:
    before = match.text[: match.start]
    after = match.text[match.end :]
    room = _CONTEXT + width_of_forms - len(match.form)
    if len(before) > _CONTEXT:
        before = "…" + before[1 - _CONTEXT :]
    if len(after) > room:
        after = after[: room - 1] + "…"
    return f"{match.score:5.2f}  {before:>{_CONTEXT}}[{match.form}]{after:{room}}  {match.file}:{match.line}"
