"""Score a WSI key against the gold key, as the official SemEval scorers do.

A key's line is `lemma instance label[/weight] ...`. --json gives fscore and
vmeasure, or fbc and fnmi, as fractions, with avg and each lemma's figures.
Fuzzy B-cubed compares every pair, so a lemma may have at most 20,000
instances.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.output import table, write_figures

_HEADINGS = {"fscore": "F-S", "vmeasure": "V-M", "fbc": "FBC", "fnmi": "FNMI", "avg": "AVG"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--task", required=True, choices=["2010", "2013"])
    parser.add_argument("gold", type=Path, metavar="GOLD")
    parser.add_argument("system", type=Path, metavar="SYSTEM")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.score import score

    scores = score(args.gold, args.system, args.task)
    print(score_table({"system": scores.overall}))
    write_figures(args.json, {**scores.overall, "lemmas": scores.by_lemma})


def score_table(systems: Mapping[str, Mapping[str, float]]) -> str:
    measures = [name for name in _HEADINGS if all(name in scores for scores in systems.values())]
    rows = []
    for system, scores in systems.items():
        percents = [f"{100 * abs(scores[name]):.1f}" for name in measures]  # abs, lest rounding print -0.0
        rows.append([system, *percents])
    return table(["", *(_HEADINGS[name] for name in measures)], rows)
