"""Learn from labelled usages which differences between them are differences of meaning.

The table needs 96 words that each have two labels or more (for a narrow model,
half its width), and thousands are better. Up to 60 usages of a word are used.

A second map is learned without one word in eight. For those words the AUC is
printed, with the map and without: how often a pair of usages with one sense is
nearer than a pair with two. If the map does not raise it, do without.

Learn the map first, and induce afterwards.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.output import percent, report_rows, report_written, write_figures


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser, senses=False)
    add("table", type=Path, metavar="TABLE", help="with the columns word, sentence and label")
    arguments.add_new_model(parser)
    arguments.add_language(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.learn_map import learn_map

    model = learn_map(arguments.model(args), args.table, language=args.language, out=args.out, slim=args.slim)
    report_rows(model.skipped, model.doubtful)
    print(f"learned from {model.n_usages:,} usages of {model.n_words:,} words")
    if model.auc_with_map is not None:
        with_map = percent(model.auc_with_map)
        print(f"AUC on held-out words: {with_map} with the map, {percent(model.auc_without_map)} without")
        if model.auc_with_map <= (model.auc_without_map or 0):
            print("The map does not help. Do without it, or learn it from more words.")
    write_figures(args.json, model.figures())
    report_written(args.out)
