"""Label the senses in SemEval-2010, SemEval-2013 or your own sentences, and score them."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, report_rows, write_json
from polylm_torch.cli.score import score_table
from polylm_torch.errors import InputError
from polylm_torch.files import write_text


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser)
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
    parser.add_argument("--text", nargs="+", type=Path, default=[], metavar="FILE", help="more raw text for --induce")
    parser.add_argument("--pretokenized", action="store_true", help="sentences are the model's tokens already")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    arguments.add_sense_source(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.corpus.usages import tables_in
    from polylm_torch.evaluation.wsi.inducing import with_senses_from
    from polylm_torch.evaluation.wsi.keys import format_key
    from polylm_torch.evaluation.wsi.labelling import label_senses
    from polylm_torch.evaluation.wsi.semeval import read_semeval
    from polylm_torch.evaluation.wsi.table import read_table
    from polylm_torch.model.usage import COLLAPSED
    from polylm_torch.sense_model import SenseModel
    from polylm_torch.text.languages import require_english
    from polylm_torch.text.streams.plain import as_pretokenized

    if args.text and not args.induce:
        raise InputError("--text is for --induce")
    model: SenseModel = arguments.load_model(args).in_language(args.language)
    stream = as_pretokenized(model.stream) if args.pretokenized else model.stream
    if tables_in(args.data):
        data = read_table(args.data, stream, model.vocabulary.ids)
    else:
        data = read_semeval(args.data, stream, args.as_published)
    report_rows(data.skipped, data.doubtful)
    if args.induce:
        if model.stream.language == "en" and not args.language:
            require_english(Counter(word.stem.lower() for x in data.contexts for word in x.instance.words), args.data)
        model = with_senses_from(model, data, arguments.reader(args, args.text).paragraphs(), args.as_published)
    result = label_senses(model, data, args.sense_prob_source, args.wsi_2013_thresh, args.as_published)
    if args.out:
        write_text(args.out, format_key(result.key, data.task))
    elif not result.scores:
        print(printable(format_key(result.key, data.task)))
    print(printable(f"{data.name}: {result.coverage}"))
    if data.skipped or data.doubtful:
        print(f"rows skipped: {len(data.skipped):,}; answered with offsets on another word: {len(data.doubtful):,}")
    print(f"senses used: {result.senses_used:.2f} a lemma")
    print(score_table(result.scores) if result.scores else "no gold labels, so no scores")
    if result.collapsed and not (args.induce or model.vocabulary.substitutes):
        print(COLLAPSED)
    baselines = dict(result.scores)
    figures = {"senses_used": result.senses_used, "collapsed": result.collapsed, **result.coverage._asdict()}
    figures |= {"skipped": data.skipped, "doubtful": data.doubtful}
    write_json(args.json, {**baselines.pop("model", {}), **figures, "baselines": baselines})
