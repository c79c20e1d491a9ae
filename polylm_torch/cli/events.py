"""Train ResRoFa-MT, a model of who does what to whom, on parsed text or a table of events.

It reports the events that have each role, and the loss and accuracies on
held-out events. If it is stopped, the same command resumes it.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName, OutputFolder
from polylm_torch.cli.output import report_written, table, write_figures
from polylm_torch.event_model.settings import EventSettings


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="CoNLL-U, a table with a column for each role, or a folder")
    add("--out", type=OutputFolder, required=True, metavar="DIR", help="a new folder for the model")
    add("--shared", action="store_true", help="one set of embeddings for the input and the target")
    add("--frozen", action="store_true", help="leave the words' embeddings as they start")
    add(
        "--role_vectors",
        type=lambda text: int(text) if text.isdecimal() else text,
        default=EventSettings.role_vectors,
        metavar="KIND",
        help="product (the default) multiplies the word's vector; one_hot, or a width such as 30, is joined to it",
    )
    add("--start_vectors", type=Path, metavar="FILE", help="start from a word2vec, GloVe or fastText .vec file")
    add("--start_model", type=ModelName, metavar="MODEL", help="or from the embeddings of a model, such as wiki-bert")
    add("--width", type=int, default=EventSettings.width, metavar="N", help="of the embeddings (default %(default)s)")
    add("--most_words", type=int, default=EventSettings.most_words, metavar="N", help="default %(default)s")
    add("--epochs", type=int, metavar="N", help="default: as many as make 2,000 steps, and 10 at most")
    add("--seed", type=int, default=0, help="default 0")
    add("--device", default="auto", help="cpu, cuda, cuda:1, ... or auto (the default)")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.events import events

    options = {name: getattr(args, name) for name in asdict(EventSettings())}
    starts = {"start_vectors": args.start_vectors, "start_model": args.start_model}
    EventSettings(**options)  # which refuses a wrong one before the settings of the process import torch
    args.before_opening()
    report = events(args.data, args.out, device=args.device, **starts, **options).report
    print(table(["role", "events"], [[role, f"{count:,}"] for role, count in report.by_role.items()]))
    print(f"\n{report.events:,} events, {report.words:,} words, epochs: {report.epochs}")
    accuracies = f"word accuracy {report.word_accuracy:.1%}, role accuracy {report.role_accuracy:.1%}"
    print(f"on {report.held_out_events:,} held-out events: loss {report.loss:.3f}, {accuracies}")
    write_figures(args.json, asdict(report))
    report_written(args.out)
