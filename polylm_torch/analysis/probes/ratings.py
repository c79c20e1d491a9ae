"""How well the model's thematic fit agrees with people's ratings."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.stats import spearmanr

from polylm_torch.analysis.probes import ProbeOptions, ProbeResult
from polylm_torch.corpus.tables import Cells, Columns, read_rows
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.inference.fillers import Filled, log_probabilities
from polylm_torch.inference.fit import Event, fit_scores
from polylm_torch.sense_model import SenseModel

T = TypeVar("T")

_RATINGS = Columns(("verb", "noun", "role", "score"), (), {"filler": "noun", "rating": "score"})
_PAIRS = Columns(("agent", "verb", "cong_patient", "incong_patient"), (), {})  # Bicknell's
_SENTENCES = Columns(("sentence", "mean_rat"), (), {})  # DTFit's
_BASELINE = "the noun alone"


def probe_fit(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    for probe in _rated_events, _patient_pairs, _rated_sentences:
        try:
            return probe(model, data, options)
        except HeaderError:
            continue
    headers = " or ".join(f"`{','.join(columns.required)}`" for columns in (_RATINGS, _PAIRS, _SENTENCES))
    raise InputError(f"{data}: expected a header with the columns {headers}")


def _rated_events(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    def parse(cells: Cells) -> tuple[Event, float]:
        return Event(cells["verb"], cells["role"], cells["noun"]).checked(), _number(cells["score"])

    events, ratings = zip(*_read(data, _RATINGS, options, parse), strict=True)
    fit, alone = fit_scores(model, events)
    return _correlations(ratings, fit, alone, [event.role for event in events])


def _rated_sentences(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    """They are scored as they stand. The filler is the last word; or the second, where the name says `_SBJ`."""

    def parse(cells: Cells) -> tuple[Filled, float]:
        words = cells["sentence"].strip().removesuffix(".").split()
        if len(words) < 2:
            raise InputError("the sentence needs a word besides its filler")
        index = 1 if "_SBJ" in data.name else len(words) - 1
        before = " ".join(words[:index])
        after = " ".join([*words[index + 1 :], "."])
        return Filled(before, words[index], after), _number(cells["mean_rat"])

    sentences, ratings = zip(*_read(data, _SENTENCES, options, parse), strict=True)
    alone = log_probabilities(model, [Filled("it is the", sentence.filler, ".") for sentence in sentences])
    return _correlations(ratings, log_probabilities(model, sentences), alone, [])


def _patient_pairs(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    def parse(cells: Cells) -> list[Event]:
        patients = cells["cong_patient"], cells["incong_patient"]
        return [Event(cells["verb"], "patient", patient, cells["agent"]).checked() for patient in patients]

    events = [event for pair in _read(data, _PAIRS, options, parse) for event in pair]
    margins = _margins(model, events)
    margins_without_agents = _margins(model, [event._replace(agent=None) for event in events])
    is_scored = _scored(margins)
    accuracy = _share_won(margins[is_scored])
    return ProbeResult(
        measure="pairs won by the congruent patient",
        row_name="",
        scores={"model": {"all": accuracy}},
        baselines={"without the agent": {"all": _share_won(margins_without_agents[is_scored])}},
        are_shares=True,
        remarks=[_coverage(is_scored)],
        facts={"spearman": None, "accuracy": accuracy, "rows": len(margins), "scored": int(is_scored.sum())},
    )


def _margins(model: SenseModel, events: Sequence[Event]) -> np.ndarray:
    """The events come in pairs. By how much the first of each fits better."""
    fit, _ = fit_scores(model, events)
    return fit[::2] - fit[1::2]


def _share_won(margins: np.ndarray) -> float:
    """A tie counts half."""
    return float(np.mean(margins > 0) + np.mean(margins == 0) / 2)


def _correlations(ratings: Sequence[float], fit: np.ndarray, alone: np.ndarray, roles: Sequence[str]) -> ProbeResult:
    is_scored = _scored(fit)
    rated = np.array(ratings)
    rows_by_column = {"all": is_scored}
    if len(set(roles)) > 1:
        for role in sorted(set(roles)):
            rows_by_column[role] = is_scored & (np.array(roles) == role)

    def by_column(scores: np.ndarray) -> dict[str, float]:
        return {column: _spearman(scores[rows], rated[rows]) for column, rows in rows_by_column.items()}

    own = by_column(fit)
    return ProbeResult(
        measure="Spearman's correlation",
        row_name="",
        scores={"model": own},
        baselines={_BASELINE: by_column(alone)},
        are_shares=False,
        remarks=[_coverage(is_scored)],
        facts={"spearman": own["all"], "rows": len(fit), "scored": int(is_scored.sum())},
        points=list(zip(rated[is_scored].tolist(), fit[is_scored].tolist(), strict=True)),
    )


def _spearman(a: np.ndarray, b: np.ndarray) -> float:
    return float(spearmanr(a, b).statistic) if len(set(a)) > 1 and len(set(b)) > 1 else math.nan


def _scored(scores: np.ndarray) -> np.ndarray:
    if np.isnan(scores).all():
        raise InputError(f"none of the {len(scores):,} rows can be scored: each has a word that the model lacks")
    return ~np.isnan(scores)


def _coverage(is_scored: np.ndarray) -> str:
    rest = "" if is_scored.all() else " The rest have a word that the model lacks."
    return f"{is_scored.sum():,} of {len(is_scored):,} rows were scored.{rest}"


def _read(path: Path, columns: Columns, options: ProbeOptions, parse: Callable[[Cells], T]) -> list[T]:
    parsed: list[T] = []
    for row in read_rows(path, columns, options.encoding):
        try:
            if not row.readings:
                raise InputError(row.fault)
            if missing := [name for name in columns.required if name not in row.readings[0]]:
                kind = InputError if parsed or len(missing) == 1 else HeaderError  # JSON Lines have no header
                raise kind(f"there is no `{missing[0]}`")
            parsed.append(parse(row.readings[0]))
        except InputError as error:
            raise type(error)(f"{path}, line {row.number}: {error}") from None
    if not parsed:
        raise InputError(f"{path} has no rows")
    return parsed


def _number(cell: str) -> float:
    try:
        value = float(cell.replace(",", "."))  # as some spreadsheets write the decimal point
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"the rating {cell!r:.30} is no number")
    return value
