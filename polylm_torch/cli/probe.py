"""Measure what a model's layers know.

The probes read the prediction encoder with nothing masked, in windows of
max_seq_len tokens. A word's vector is the mean of its tokens'. Layers count
from 0, and `input` is what enters the first. --json has scores and baselines,
by row and then by column, with shares from 0 to 1. --plot needs the extra
`plot`.
"""

from argparse import ArgumentParser, Namespace
from math import isnan
from pathlib import Path
from typing import Any

from polylm_torch.analysis.probes import OPTIONS, ProbeOptions, ProbeResult
from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName, OutputPath
from polylm_torch.cli.output import percent, table, write_figures

# Each probe's purpose, and the name and format of its data.
_PROBES = {
    "layers": (
        "Parts of speech or word senses, from each layer and from a learned mix of them.",
        "DATA",
        "a CoNLL-U file, a folder of them, or the WSD framework's folder",
    ),
    "bands": (
        "Labels of words, utterances or documents, from each frequency band of a layer.",
        "DATA",
        "CoNLL-U, files of `speaker|text|tag` lines, or a folder of documents for each label",
    ),
    "fit": (
        "Thematic fit, against people's ratings. MODEL can also be an event model.",
        "RATINGS",
        "a table with the columns verb, noun, role and score",
    ),
    "paraphrase": (
        "How alike the words of paraphrases are, in each layer.",
        "PAIRS",
        "lines of two sentences and their word alignments, with tabs between them",
    ),
}
_FLAGS: dict[str, dict[str, Any]] = {
    "sample": {
        "type": int,
        "metavar": "N",
        "help": "the most words to read of each of train, dev and test (default %(default)s)",
    },
    "tags": {"choices": ["xpos", "upos"], "help": "CoNLL-U's column (default: xpos, if it is filled in)"},
    "seed": {"type": int, "help": "default %(default)s"},
    "layer": {"type": int, "metavar": "N", "help": "from 0 (default: the last)"},
    "wordnet": {"metavar": "DIR", "help": "for senses (default %(default)s)"},
    "encoding": {"metavar": "NAME", "help": "of the files, such as latin-1 (default: UTF-8)"},
}


def configure(parser: ArgumentParser) -> None:
    probes = parser.add_subparsers(dest="probe", required=True, metavar="PROBE")
    for name, (purpose, data_name, data_help) in _PROBES.items():
        probe = probes.add_parser(name, help=purpose, description=purpose)
        add = probe.add_argument
        arguments.add_model(probe, precision="float32")
        add("data", type=Path, metavar=data_name, help=data_help)
        for option in OPTIONS[name]:
            add(f"--{option}", default=getattr(ProbeOptions, option), **_FLAGS[option])
        if name == "fit":
            add(
                "--events",
                type=ModelName,
                metavar="DIR",
                help="an event model, to combine with MODEL",
            )
        add("--plot", type=OutputPath, metavar="FILE", help="also draw the figures, as a .png, .svg or .pdf")
        arguments.add_json(probe)


def run(args: Namespace) -> None:
    from polylm_torch.api.probe import probe

    options = {name: getattr(args, name) for name in OPTIONS[args.probe]}
    result = probe(
        arguments.model(args), args.probe, args.data, events=getattr(args, "events", None), plot=args.plot, **options
    )
    print(_report(result))
    write_figures(args.json, result.figures())


def _report(result: ProbeResult) -> str:
    def cell(value: float | None) -> str:
        if value is None or isnan(value):
            return "-"
        return percent(value) if result.are_shares else f"{value:.3f}"

    columns = list(next(iter(result.scores.values())))
    labelled = {**result.scores, **{f"baseline: {name}": row for name, row in result.baselines.items()}}
    rows = [[name, *(cell(row.get(column)) for column in columns)] for name, row in labelled.items()]
    return "\n".join([result.title, table([result.row_name, *columns], rows), "", *result.remarks])
