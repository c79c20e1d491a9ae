"""A study's results for other programs: JSON, and spreadsheets."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from polylm_torch.comparison.findings import finding
from polylm_torch.comparison.results import Comparison, SenseInUse, WordUsage


def figures(comparison: Comparison) -> dict[str, Any]:
    plain = {name: value for name, value in vars(comparison).items() if name not in ("timeline", "columns")}
    return plain | {
        "sizes": {group: size._asdict() for group, size in comparison.sizes.items()},
        "words": {word: _of_word(usage, comparison) for word, usage in comparison.words.items()},
    }


def _of_word(usage: WordUsage, comparison: Comparison) -> dict[str, Any]:
    plain = {name: value for name, value in vars(usage).items() if name not in ("word", "sampled", "concordance")}
    return plain | {
        "senses": list(map(_of_sense, usage.senses)),
        "unsure": [row._asdict() for row in usage.unsure],
        "shift": usage.shift and asdict(usage.shift),
        "steps": list(map(asdict, usage.steps)),
        "largest_step": usage.largest_step and asdict(usage.largest_step),
        "shares": usage.shares,
        "n_unplaced": usage.n_unplaced,
        "significant": usage.significant,
        "verdict": usage.verdict,
        "finding": finding(usage, comparison),
    }


def _of_sense(sense: SenseInUse) -> dict[str, Any]:
    return vars(sense) | {
        "collocates": [collocate._asdict() for collocate in sense.collocates],
        "examples": [row._asdict() for row in sense.examples],
    }


def summary_rows(comparison: Comparison) -> Iterator[dict[str, str | int | float | None]]:
    """One for each word, group and sense. Where a group lacks the word, there is no share."""
    for usage in comparison.words.values():
        shares = usage.shares
        for group, size in comparison.sizes.items():
            n_labelled = sum(usage.counts[group])
            for k, sense in enumerate(usage.senses):
                low, high = usage.intervals[group][k]
                estimated = usage.found[group] * shares[group][k]
                yield {
                    "word": usage.word,
                    "group": group,
                    "sense": sense.number,
                    "name": sense.name,
                    "count": usage.counts[group][k],
                    "sample_size": n_labelled,
                    "share": round(shares[group][k], 4) if n_labelled else None,
                    "low": round(low, 4) if n_labelled else None,
                    "high": round(high, 4) if n_labelled else None,
                    "per_million": round(1e6 * estimated / size.words, 3) if size.words else None,
                    "found": usage.found[group],
                    "documents": usage.documents[group],
                    "group_words": size.words,
                    "substitutes": ", ".join(sense.substitutes),
                    "collocates": ", ".join(collocate.word for collocate in sense.collocates),
                }
