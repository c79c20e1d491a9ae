"""What the page is given. A group is its index in the study's list, and a sense its index in the word's."""

import hashlib
from collections.abc import Mapping
from typing import Any

from polylm_torch.comparison import chart, findings
from polylm_torch.comparison.grouping import time_of
from polylm_torch.comparison.results import Cited, Comparison, SenseInUse, WordUsage
from polylm_torch.comparison.rows import UsageRow
from polylm_torch.corpus.spreadsheets import FORMULA
from polylm_torch.model.centres import NO_SENSE, NO_SENSE_NAME
from polylm_torch.sense_model import numbered
from polylm_torch.teaching.names import MOST_CHARACTERS, MOST_SENSES

_TICKS_ON_A_PHONE = 3
_DATES = "date", "time", "month", "year", "decade"  # in the names of columns, the finest first
_MOST_FAULTS = 200
_MOST_FACTS = 12  # of a document
_LONGEST_FACT = 120  # characters


def study_data(comparison: Comparison, model_name: str) -> dict[str, Any]:
    groups = comparison.groups
    places = chart.places(comparison)
    return {
        "title": f"Word senses in {_listed(chart.short_names(groups))}",
        "model": model_name,
        "notes": findings.notes(comparison),
        "faults": [*comparison.undated, *comparison.skipped, *comparison.doubtful][:_MOST_FAULTS],
        "groups": groups,
        "shortNames": chart.short_names(groups),
        "isOverTime": chart.is_over_time(comparison),
        "places": [places.get(group) for group in groups],
        "ticks": {
            "wide": list(chart.ticks(comparison).items()),
            "narrow": list(chart.ticks(comparison, _TICKS_ON_A_PHONE).items()),
        },
        "styles": [chart.style_of(number)._asdict() for number in range(1 + MOST_SENSES)],
        "noSenseName": NO_SENSE_NAME,
        "longestName": MOST_CHARACTERS,
        "formula": FORMULA.pattern,
        "words": [_word_data(usage, comparison) for usage in comparison.words.values()],
    }


def _listed(groups: list[str]) -> str:
    if len(groups) > 4:
        return f"{len(groups)} groups"
    return (" and " if len(groups) == 2 else ", ").join(groups)


def _word_data(usage: WordUsage, comparison: Comparison) -> dict[str, Any]:
    groups = comparison.groups
    return {
        "word": usage.word,
        "digest": _digest(usage),
        "finding": findings.finding(usage, comparison),
        "figures": _figures(usage),
        "verdict": usage.verdict,
        "significant": usage.significant,
        "shift": usage.shift and usage.shift.size,
        "change": usage.change,
        "within": usage.within,
        "q": usage.q,
        "qText": findings.chance(usage.q),
        "senses": [_sense_data(sense, usage.word) for sense in usage.senses],
        "found": [usage.found[group] for group in groups],
        "counts": [usage.counts[group] for group in groups],
        "intervals": [[[round(x, 5) for x in interval] for interval in usage.intervals[group]] for group in groups],
        "runs": [list(map(groups.index, run)) for run in chart.runs(usage, comparison)],
        "steps": {groups.index(step.after): [step.shift.size, *step.shift.interval] for step in usage.steps},
        "nUnsure": usage.n_unsure,
        "nCited": len(usage.concordance),
        "examples": {
            index: _cited_data(cited, usage) | {"document": _document_data(cited.row, comparison)}
            for index, cited in enumerate(usage.concordance)
            if cited.rank is not None and cited.rank < 3
        },
    }


def _digest(usage: WordUsage) -> str:
    """A browser keeps corrections under it, so they return with the same occurrences and labels, and with no others."""
    labels = [(row.text, row.start, row.group, row.name) for row, *_ in usage.concordance]
    return hashlib.sha256(ascii([usage.word, [x.name for x in usage.senses], labels]).encode()).hexdigest()[:24]


def _figures(usage: WordUsage) -> str:
    sentences = [f"Forms {usage.forms_described.replace('counted', 'counted:', 1)}."]
    if usage.change is not None:
        sentences.append(f"Change {usage.change:.3f}, against {usage.within:.3f} within groups.")
    if usage.p is not None:
        sentences.append(f"p = {findings.chance(usage.p)}, and q = {findings.chance(usage.q)}.")
    origins = {"induced": "Its senses were found in these sources.", "none": "It has no senses in the model."}
    return " ".join([*sentences, origins.get(usage.origin, "")]).strip()


def _sense_data(sense: SenseInUse, word: str) -> dict[str, Any]:
    return {
        "number": sense.number,
        "draft": sense.name or numbered(word, sense.number),
        "isNamed": bool(sense.name) or sense.number == NO_SENSE,
        "substitutes": sense.substitutes,
        "collocates": [collocate.word for collocate in sense.collocates],
    }


def occurrences_data(usage: WordUsage, comparison: Comparison) -> dict[str, Any]:
    """The page reads them only when they are asked for. Each names its document by an index."""
    indices: dict[tuple[str, str, str, int], int] = {}
    documents: list[dict[str, Any]] = []
    rows = []
    for cited in usage.concordance:
        row = cited.row
        key = row.group, row.file, row.id, id(row.columns)
        if key not in indices:
            indices[key] = len(documents)
            documents.append(_document_data(row, comparison))
        rows.append(_cited_data(cited, usage) | {"document": indices[key]})
    return {"documents": documents, "fields": list(rows[0]), "rows": [list(row.values()) for row in rows]}


def _cited_data(cited: Cited, usage: WordUsage) -> dict[str, Any]:
    """The text comes in parts, since a script counts characters in another way. Its margins are for `teach`."""
    row = cited.row
    first, last = cited.passage
    text = row.text
    return {
        "parts": [text[:first], text[first : row.start], row.form, text[row.end : last], text[last:]],
        "isCut": list(map(int, cited.is_cut)),
        "sense": usage.index_of(row.sense),
        "probability": row.probability,
        "isUnsure": int(row.unsure),
        "likeness": round(cited.likeness, 3),
        "rank": cited.rank,
        "line": row.line,
    }


def _document_data(row: UsageRow, comparison: Comparison) -> dict[str, Any]:
    dates = (cell for kind in _DATES for column, cell in row.columns.items() if kind in column.lower())
    times = (time_of(date) for date in (*dates, row.group) if date)
    return {
        "group": comparison.groups.index(row.group),
        "file": row.file,
        "time": next((time for time in times if time is not None), None),
        "facts": _facts({"id": row.id, **row.columns}),
    }


def _facts(columns: Mapping[str, str]) -> list[tuple[str, str]]:
    filled = [(name, cell) for name, cell in columns.items() if cell][:_MOST_FACTS]
    return [(name, cell if len(cell) <= _LONGEST_FACT else f"{cell[:_LONGEST_FACT]}…") for name, cell in filled]
