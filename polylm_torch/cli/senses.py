"""List the senses of words, each with its share of use, its typical substitutes and its nearest other words.

Fine senses stand under their coarse one. An induced sense has the substitutes
of its occurrences, which say more than its neighbours. For a trained sense
they are the content words nearest to its embedding, once its difference from
the word's other senses has been stretched.
"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, write_figures

if TYPE_CHECKING:
    from polylm_torch.api.senses import ListedSense

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add("targets", nargs="+", metavar="WORD")
    add("--neighbours", type=int, default=9, metavar="N", help="default 9")
    arguments.add_examples_text(parser, "from which to show each sense's most typical sentences")
    add("--examples", type=int, default=3, metavar="N", help="of each sense (default 3)")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.senses import list_senses

    by_word = list_senses(
        arguments.model(args),
        args.targets,
        neighbours=args.neighbours,
        text=args.text,
        sample=args.sample,
        examples=args.examples,
        **arguments.text_options(args),
    )
    log.info("each sense, with its share of the word's uses, its substitutes, and the senses that are near it:")
    print(printable("\n\n".join(map(_describe, by_word))))
    if args.json:
        write_figures(args.json, [listed.figures() for senses in by_word for listed in senses])


def _describe(senses: list[ListedSense]) -> str:
    total = senses[0].sample_size
    lines = []
    for listed in senses:
        lines.append(listed.sense.describe())
        if listed.count is not None:
            lines.append(f"  {listed.count:,} of {total:,} in the text")
        lines += (f"  - {row.text[: row.start]}[{row.form}]{row.text[row.end :]}" for row in listed.examples)
    if n_unplaced := total - sum(listed.count or 0 for listed in senses):
        lines.append(f"none of these: {n_unplaced:,} of {total:,} in the text")
    return "\n".join(lines)
