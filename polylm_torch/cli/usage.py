"""Show how words are used in corpora, and which of them differ between the corpora."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, report_rows, table, write_json
from polylm_torch.errors import InputError
from polylm_torch.files import write_text

if TYPE_CHECKING:
    from polylm_torch.usage.results import Findings, WordUsage

_MOST_IN_DETAIL, _MOST_RANKED, _MOST_COLUMNS = 10, 50, 4


def configure(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, arguments.at_least(1)
    arguments.add_model(parser, precision="auto")
    add(
        "sources",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="each is one corpus, as a file or a folder; or a table of usages, or a DWUG folder",
    )
    arguments.add_words(parser)
    add("--frequent", type=count, metavar="N", help="also the N commonest content words (100, if none are listed)")
    add("--sample", type=count, metavar="N", help="occurrences of a word in a group (all; 100 if no words are listed)")
    add("--induce", action="store_true", default=None, help="make all the words' senses from these sources")
    add("--group_column", metavar="NAME", help="of a table (default: group, grouping, period, corpus, decade or year)")
    add("--html", type=OutputPath, metavar="FILE", help="write the report")
    add("--csv", type=OutputPath, metavar="FILE", help="write a row for each occurrence")
    arguments.add_json(parser)
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--seed", type=arguments.at_least(0), default=0, help="chooses the samples and permutations (default 0)")


def run(args: Namespace) -> None:
    from polylm_torch.usage.outputs import figures, spreadsheet
    from polylm_torch.usage.report import html_report
    from polylm_torch.usage.sources import open_sources
    from polylm_torch.usage.study import Study

    for output in filter(None, (args.html, args.csv, args.json)):  # now, and not after all the work
        if output.is_dir():
            raise InputError(f"{output} is a folder; give a file name")
        if folder := next(
            (x for x in args.sources if x.is_dir() and output.resolve().is_relative_to(x.resolve())), None
        ):
            raise InputError(f"{output} lies in {folder}, where it would be read as text; write it elsewhere")
    arguments.reader(args, args.sources).files()
    study = Study(arguments.words(args), args.frequent, args.sample, args.induce, args.seed, bool(args.language))
    model = arguments.load_model(args).in_language(args.language)
    sources = open_sources(args.sources, model, args.group_column, **arguments.reader_options(args))
    with spreadsheet(args.csv) if args.csv else nullcontext(lambda _: None) as write_row:
        findings = study.run(model, sources, write_row)
    write_json(args.json, figures(findings))
    if args.html:
        write_text(args.html, html_report(findings, model.name))

    report_rows(findings.skipped, findings.doubtful)
    usages = list(findings.words.values())
    parts = [_detail(usage) for usage in usages] if len(usages) <= _MOST_IN_DETAIL else []
    if len(usages) > 1:
        parts.append(_ranking(findings))
    written = [f"wrote {path}" for path in (args.html, args.csv, args.json) if path]
    print(printable("\n\n".join([*parts, "\n".join(findings.notes + written)]).rstrip()))


def _detail(usage: "WordUsage") -> str:
    shares, groups = usage.shares, [group for group, counts in usage.counts.items() if sum(counts)]
    lines = [f"{usage.word}: {sum(usage.found.values()):,} occurrences, {usage.n_unsure:,} unsure"]
    if usage.p is not None:
        verdict = "significant" if usage.significant else "not significant"
        lines[0] += f"; change {usage.change:.3f}, within {usage.within:.3f}, p {usage.p:.3f}, {verdict}"

    def share(group: str, k: int) -> str:
        low, high = usage.intervals[group][k]
        return f"{shares[group][k]:.0%} ({100 * low:.0f}-{100 * high:.0f})"

    names = {sense.number - 1: f"#{sense.number} {' '.join(sense.substitutes[:5])}" for sense in usage.senses_in_use}
    if len(groups) <= _MOST_COLUMNS:
        return "\n".join([*lines, table(["", *groups], [[names[k], *(share(x, k) for x in groups)] for k in names])])
    rows = [[group, *(share(group, k) for k in names)] for group in groups]
    return "\n".join([*lines, *names.values(), table(["", *(f"#{k + 1}" for k in names)], rows)])


def _ranking(findings: "Findings") -> str:
    rows = [
        [
            usage.word,
            f"{sum(usage.found.values()):,}",
            len(usage.senses),
            *("-" if figure is None else f"{figure:.3f}" for figure in (usage.change, usage.within, usage.p)),
            "*" * usage.significant,
        ]
        for usage in findings.words.values()
    ]
    header = ["word", "occurrences", "senses", "change", "within", "p", ""][: 7 if findings.groups[1:] else 3]
    more = f"\nand {len(rows) - _MOST_RANKED:,} more, which --html and --json hold" if rows[_MOST_RANKED:] else ""
    return table(header, [row[: len(header)] for row in rows[:_MOST_RANKED]]) + more
