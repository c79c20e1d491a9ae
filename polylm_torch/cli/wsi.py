"""Label the senses in SemEval-2010, SemEval-2013 or your own sentences, and score them.

Each instance gets its likeliest sense. A lemma that the model lacks, or gives
one sense, gets one cluster and is counted. Labelled rows of your own are
scored with the 2010 measures; with no labels, the key is printed. `Senses
used` counts those that win 5% or more of a lemma's instances.

--induce uses no labels. A word needs 4 occurrences, and --text adds 200.

SemEval-2010's folder has test_data/**/*.xml and
evaluation/unsup_eval/keys/all.key. SemEval-2013's has
contexts/senseval2-format/*.senseval2.xml and keys/gold/all.key. XML that
declares entities is refused.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, report_rows, write_figures
from polylm_torch.cli.score import score_table


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, precision="float32")
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a SemEval or DWUG folder, or a TSV, CSV or JSON Lines file"
    )
    parser.add_argument("--out", type=OutputPath, metavar="FILE", help="write the key")
    parser.add_argument(
        "--as_published", action="store_true", help="give the model the original's input, faults included"
    )
    parser.add_argument(
        "--wsi_2013_thresh", type=float, default=0.2, metavar="P", help="list senses above this (default 0.2)"
    )
    parser.add_argument("--induce", action="store_true", help="make the senses from these sentences and any --text")
    parser.add_argument("--text", nargs="+", type=Path, metavar="FILE", help="more raw text for --induce")
    parser.add_argument("--pretokenized", action="store_true", help="sentences are the model's tokens already")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    arguments.add_sense_source(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.evaluation import wsi
    from polylm_torch.evaluation.wsi.keys import format_key

    result = wsi(
        arguments.model(args),
        args.data,
        out=args.out,
        induce=args.induce,
        text=args.text,
        as_published=args.as_published,
        wsi_2013_thresh=args.wsi_2013_thresh,
        source=args.sense_prob_source,
        pretokenized=args.pretokenized,
        **arguments.text_options(args),
    )
    report_rows(result.skipped, result.doubtful)
    if not (args.out or result.scores):
        print(printable(format_key(result.key, result.task)))
    print(printable(f"{result.name}: {result.coverage}"))
    if result.skipped or result.doubtful:
        print(f"rows skipped: {len(result.skipped):,}; answered, but doubtful: {len(result.doubtful):,}")
    print(f"senses used: {result.senses_used:.2f} a lemma")
    print(score_table(result.scores) if result.scores else "no gold labels, so no scores")
    if result.collapsed and not result.senses_are_induced:
        from polylm_torch.model.usage import COLLAPSED

        print(COLLAPSED)
    write_figures(args.json, result.figures())
