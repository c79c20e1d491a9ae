"""Give words the senses that you name: from a few examples, from the corrected output of usage, or by number.

Each word in the table gets exactly the senses that you named, up to 64. Other
words keep theirs. Capitals do not tell names apart. Teaching a taught model
adds to what it knows, and the later name wins.

In a table from `usage --csv`, a row whose name differs from its draft is a
correction. It always gets your name, and counts as ten rows that you left.
Those are labelled afresh. With no column draft, every row is a correction. A
sense with no name that loses nearly all its rows is dropped.

bank#2=river names a sense with no examples. Senses with one name are merged,
and bank#3=bank#1 merges without naming. The others are numbered again, and
merged senses live on as fine ones. With --granularity fine the numbers are
those of fine senses, so one can be moved to another coarse sense.

With --text, up to 400 occurrences of each word give the senses their shares
and substitutes. They are not saved. The folder's examples.csv has your
corrections and up to 30 other rows of each sense, so it quotes your text.

--json has skipped, doubtful and words, each with its numbers of examples and
others, and its senses.
"""

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, report_rows, report_written, write_figures
from polylm_torch.errors import InputError

_MOST_SHOWN = 30
_NAMING = re.compile(r"(.+?#[^=]*)=(.*)", re.DOTALL)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add(
        "lessons",
        nargs="+",
        type=_table_or_naming,
        metavar="TABLE",
        help="with the columns word, sentence and label, or from usage --csv; or a name, such as bank#2=river",
    )
    arguments.add_new_model(parser)
    add(
        "--text", nargs="+", type=Path, metavar="FILE", help="raw text, which refines the senses and gives their shares"
    )
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--seed", type=int, default=0, help="chooses the sample of the text (default 0)")
    arguments.add_json(parser)


def _table_or_naming(argument: str) -> Path | tuple[str, str]:
    match = _NAMING.fullmatch(argument)
    return (match[1], match[2]) if match and not os.path.exists(argument) else Path(argument)


def run(args: Namespace) -> None:
    tables = [lesson for lesson in args.lessons if isinstance(lesson, Path)]
    names: dict[str, str] = {}
    for sense, name in (lesson for lesson in args.lessons if isinstance(lesson, tuple)):
        if names.setdefault(sense, name) != name:
            raise InputError(f"{sense} is given two names")

    from polylm_torch.api.teach import teach

    model = teach(
        arguments.model(args),
        tables or None,
        names=names,
        text=args.text,
        seed=args.seed,
        out=args.out,
        slim=args.slim,
        **arguments.text_options(args),
    )
    report_rows(model.skipped, model.doubtful)
    words = list(model.n_examples)
    for word in words[:_MOST_SHOWN]:
        n_examples, n_others = model.n_examples[word], model.n_others[word]
        sources = f"{n_examples:,} given or corrected, {n_others:,} other occurrences"
        heading = f"{word}: {sources if n_examples + n_others else 'named'}"
        senses = model.senses(word, 0, granularity="coarse")
        print(printable("\n".join([heading, *(sense.describe() for sense in senses)])), end="\n\n")
    if len(words) > _MOST_SHOWN:
        print(f"and {len(words) - _MOST_SHOWN:,} more words; for those, use: polylm senses {args.out} WORD")
    if args.json:
        write_figures(args.json, model.figures())
    report_written(args.out)
