"""Show how words are used in corpora, and which of them differ between the corpora.

Each source is a group, unless --group_column, --every or --cuts is given.
--every 10 names periods by their first year. --cuts 1850 1900 gives `before
1850`, `1850-1899` and `1900 onwards`. Both read the column year, date or
decade, or that of --group_column. There can be up to 200 groups.

A date needs its year in four digits, as in 1890-03-01, `1. März 1890`, `c.
1890`, 1890s or speech_1890.txt. A bare year such as 850 or `44 BC`, and a Unix
time, work too. A document is left out and reported if its date is missing, has
a year of two digits, or could lie in two periods.

In a table of usages each row is a document. Its groups are by default the
values of group, grouping, period, corpus, decade or year. plane_nn and
plane_vb both count as plane, unless --words names one. Such a table is held in
memory; raw text is not.

A word with no senses in the model gets them from the sources. That takes 20
occurrences, or 4 in a table of usages. A word that the model gave one sense
keeps it, unless you give --induce.

--csv has these columns, and then the document's own. One of those that is
named like ours gets source_ in front.

  word, group      what was asked for, and where it was found
  sense            from 1; 0 is none of these, with a probability of 0
  name, draft      the sense's name, for you to correct, and its copy
  probability      of that sense; under 0.7 the row is `unsure`
  form             the word as it stands
  text, start, end all that the model read, and the word's offsets in it
  file, line, id   the source; line is where the paragraph starts

A cell that a spreadsheet would run as a formula gets a ' in front, which the
offsets do not count.

--summary has a row for each word, group and sense:

  count, sample_size  labelled occurrences of the sense, and of the word
  share, low, high    the share and its interval; blank if the word is absent
  per_million         in the group's running text; blank for a table of usages
  found               all the word's occurrences in the group
  documents           those in which some were labelled
  group_words         all the group's words
  substitutes, collocates   the sense's, in all the groups

--json has polylm_version, model, options and seed, which say how the study was
made. The model's fingerprint changes with its senses or weights. Then come
groups, sizes, sample, absent, n_undated, undated (the first 200), skipped and
doubtful. `words` has each word in order of rank, with its `finding` and the
figures of WordUsage in the API reference.

--figure has a panel for each of the first 12 words. It needs the extra `plot`.
"""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputFolder, OutputPath
from polylm_torch.cli.output import printable, report_rows, report_written, table

if TYPE_CHECKING:
    from polylm_torch.api.usage_result import Usage
    from polylm_torch.comparison.results import WordUsage

_MOST_IN_DETAIL = 10
_MOST_RANKED = 50
_MOST_COLUMNS = 4
_WIDTH = 100


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add(
        "sources",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="each is one corpus, as a file or a folder; or a table of documents or usages, or a DWUG folder",
    )
    arguments.add_words(parser)
    add(
        "--frequent",
        type=int,
        metavar="N",
        help="also the N commonest content words, not counting their use as names (100, if none are listed)",
    )
    add("--sample", type=int, metavar="N", help="occurrences of a word in a group (all; 100 if no words are listed)")
    add("--induce", action="store_true", default=None, help="make all the words' senses from these sources")
    add("--group_column", metavar="NAME", help="whose values are the groups, or the dates; `file` for files' names")
    add("--every", type=int, metavar="YEARS", help="cut the dates into periods, such as 10 for decades")
    add("--cuts", nargs="+", metavar="YEAR", help="or cut them at these years, or dates such as 1914-07-28")
    add("--html", type=OutputPath, metavar="FILE", help="write the report")
    add("--csv", type=OutputPath, metavar="FILE", help="write a row for each occurrence")
    add("--summary", type=OutputPath, metavar="FILE", help="write a row for each word, group and sense")
    add("--figure", type=OutputPath, metavar="FILE", help="draw the senses over the groups, as .svg, .pdf or .png")
    add("--out", type=OutputFolder, metavar="DIR", help="save the model, with the senses made from these sources")
    arguments.add_json(parser)
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--seed", type=int, default=0, help="chooses the samples and permutations (default 0)")


def run(args: Namespace) -> None:
    from polylm_torch.api.usage import usage

    result = usage(
        arguments.model(args),
        args.sources,
        args.words,
        words_file=args.words_file,
        frequent=args.frequent,
        sample=args.sample,
        induce=args.induce,
        group_column=args.group_column,
        every=args.every,
        cuts=args.cuts,
        seed=args.seed,
        html=args.html,
        csv=args.csv,
        json=args.json,
        summary=args.summary,
        figure=args.figure,
        keep_rows=False,
        out=args.out,
        **arguments.text_options(args),
    )
    report_rows(result.skipped, result.doubtful)
    in_detail = result.words if len(result.words) <= _MOST_IN_DETAIL else {}
    parts = [_detail(usage, result.findings[word]) for word, usage in in_detail.items()]
    if len(result.words) > 1:
        parts.append(_ranking(result, with_forms=not parts))
    print(printable("\n\n".join([*parts, "\n".join(result.notes)]).rstrip()))
    report_written(args.html, args.csv, args.summary, args.figure, args.json, args.out)


def _detail(usage: WordUsage, finding: str) -> str:
    from polylm_torch.comparison.findings import chance

    n_found = sum(usage.found.values())
    of_sample = f" of the {usage.n_labelled:,} labelled" if usage.n_labelled < n_found else ""
    heading = f"{usage.word}: {n_found:,} occurrences, {usage.n_unsure:,}{of_sample} unsure"
    if usage.change is not None:
        heading += f"; change {usage.change:.3f}, within {usage.within:.3f}"
    if usage.p is not None:
        heading += f", p {chance(usage.p)}, q {chance(usage.q)}"
    lines = [heading, usage.forms_described, *textwrap.wrap(finding, _WIDTH)]
    shares = usage.shares

    def share(group: str, k: int) -> str:
        low, high = usage.intervals[group][k]
        return f"{shares[group][k]:.0%} ({100 * low:.0f}-{100 * high:.0f})"

    groups = [group for group, counts in usage.counts.items() if sum(counts)]
    names = {usage.index_of(sense.number): sense.heading() for sense in usage.senses_in_use}
    if len(groups) <= _MOST_COLUMNS:
        rows = [[name, *(share(group, k) for group in groups)] for k, name in names.items()]
        return "\n".join([*lines, table(["", *groups], rows)])
    rows = [[group, f"{usage.documents[group]:,}", *(share(group, k) for k in names)] for group in groups]
    header = ["", "documents", *(usage.senses[k].heading(0) for k in names)]
    if usage.steps:
        header.append("shift from the last")
        for row, shift in zip(rows, _steps_to(usage, groups), strict=True):
            row.append(shift)
    return "\n".join([*lines, *names.values(), table(header, rows)])


def _steps_to(usage: WordUsage, groups: list[str]) -> list[str]:
    shifts = {step.after: f"{step.shift.size:.0%}" for step in usage.steps}
    return [shifts.get(group, "") for group in groups]


def _ranking(result: Usage, with_forms: bool) -> str:
    from polylm_torch.comparison.findings import chance

    shown = list(result.words.values())[:_MOST_RANKED]
    header = ["word", "occurrences", "senses"]
    rows = [[usage.word, f"{sum(usage.found.values()):,}", str(usage.n_senses_in_use)] for usage in shown]
    if len(result.groups) > 1:
        header += "shift", "change", "within", "p", "q", "what differs"
        for row, usage in zip(rows, shown, strict=True):
            row.append(f"{usage.shift.size:.0%}" if usage.shift else "-")
            row += ("-" if figure is None else f"{figure:.3f}" for figure in (usage.change, usage.within))
            row += chance(usage.p), chance(usage.q), usage.verdict
    head, *lines = table(header, rows).splitlines()
    if with_forms:
        width = max(map(len, lines))
        lines = [f"{line:{width}}  {usage.forms_described}" for line, usage in zip(lines, shown, strict=True)]
    if len(result.words) > _MOST_RANKED:
        lines.append(f"and {len(result.words) - _MOST_RANKED:,} more, which --html and --json hold")
    return "\n".join([head, *lines])
