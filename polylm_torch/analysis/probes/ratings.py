"""How well the model's thematic fit agrees with people's ratings."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.stats import spearmanr

from polylm_torch.analysis.probes import Findings, Options
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.inference.fit import Event, fit_scores
from polylm_torch.inference.slots import Filled, log_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.tables import Cells, Columns, read_rows

T = TypeVar("T")

_RATINGS = Columns(("verb", "noun", "role", "score"), (), {"filler": "noun", "rating": "score"})
_PAIRS = Columns(("agent", "verb", "cong_patient", "incong_patient"), (), {})  # Bicknell's
_SENTENCES = Columns(("sentence", "mean_rat"), (), {})  # DTFit's
_BASELINE = "the noun alone"


def probe_fit(model: SenseModel, data: Path, options: Options) -> Findings:
    for probe in _rated_events, _patient_pairs, _rated_sentences:
        try:
            return probe(model, data, options)
        except HeaderError:
            continue
    headers = " or ".join(f"`{','.join(columns.required)}`" for columns in (_RATINGS, _PAIRS, _SENTENCES))
    raise InputError(f"{data}: expected a header with the columns {headers}")


def _rated_events(model: SenseModel, data: Path, options: Options) -> Findings:
    def parse(cells: Cells) -> tuple[Event, float]:
        return Event(cells["verb"], cells["role"], cells["noun"]).checked(), _number(cells["score"])

    events, ratings = zip(*_read(data, _RATINGS, options, parse), strict=True)
    return _correlations(ratings, *fit_scores(model, events), [event.role for event in events])


def _rated_sentences(model: SenseModel, data: Path, options: Options) -> Findings:
    """They are scored as they stand. The filler is the last word; or the second, where the name says `_SBJ`."""

    def parse(cells: Cells) -> tuple[Filled, float]:
        words = cells["sentence"].strip().removesuffix(".").split()
        if len(words) < 2:
            raise InputError("the sentence needs a word besides its filler")
        index = 1 if "_SBJ" in data.name else len(words) - 1
        filled = Filled(" ".join(words[:index]), words[index], " ".join([*words[index + 1 :], "."]))
        return filled, _number(cells["mean_rat"])

    sentences, ratings = zip(*_read(data, _SENTENCES, options, parse), strict=True)
    alone = log_probabilities(model, [Filled("it is the", sentence.filler, ".") for sentence in sentences])
    return _correlations(ratings, log_probabilities(model, sentences), alone, [])


def _patient_pairs(model: SenseModel, data: Path, options: Options) -> Findings:
    def parse(cells: Cells) -> list[Event]:
        patients = cells["cong_patient"], cells["incong_patient"]
        return [Event(cells["verb"], "patient", patient, cells["agent"]).checked() for patient in patients]

    events = [event for pair in _read(data, _PAIRS, options, parse) for event in pair]
    without_agents = [event._replace(agent=None) for event in events]
    own, plain = (-np.diff(fit_scores(model, x)[0].reshape(-1, 2))[:, 0] for x in (events, without_agents))
    is_scored = _scored(own)
    wins, plain_wins = (float(np.mean(np.sign(margins[is_scored]) + 1) / 2) for margins in (own, plain))
    facts = {"spearman": None, "accuracy": wins, "rows": len(own), "scored": int(is_scored.sum())}
    scores, baselines = {"model": {"all": wins}}, {"without the agent": {"all": plain_wins}}
    return Findings("pairs won by the congruent patient", "", scores, baselines, True, [_coverage(is_scored)], facts)


def _correlations(ratings: Sequence[float], fit: np.ndarray, alone: np.ndarray, roles: Sequence[str]) -> Findings:
    is_scored, rated = _scored(fit), np.array(ratings)
    groups = {"all": is_scored}
    if len(set(roles)) > 1:
        groups |= {role: is_scored & (np.array(roles) == role) for role in sorted(set(roles))}
    own, baseline = ({name: _spearman(x[rows], rated[rows]) for name, rows in groups.items()} for x in (fit, alone))
    facts = {"spearman": own["all"], "rows": len(fit), "scored": int(is_scored.sum())}
    points = list(zip(rated[is_scored].tolist(), fit[is_scored].tolist(), strict=True))
    remarks = [_coverage(is_scored)]
    return Findings("Spearman's correlation", "", {"model": own}, {_BASELINE: baseline}, False, remarks, facts, points)


def _spearman(a: np.ndarray, b: np.ndarray) -> float:
    return float(spearmanr(a, b).statistic) if len(set(a)) > 1 and len(set(b)) > 1 else math.nan


def _scored(scores: np.ndarray) -> np.ndarray:
    if np.isnan(scores).all():
        raise InputError(f"none of the {len(scores):,} rows can be scored: each has a word that the model lacks")
    return ~np.isnan(scores)


def _coverage(is_scored: np.ndarray) -> str:
    rest = "" if is_scored.all() else " The rest have a word that the model lacks."
    return f"{is_scored.sum():,} of {len(is_scored):,} rows were scored.{rest}"


def _read(path: Path, columns: Columns, options: Options, parse: Callable[[Cells], T]) -> list[T]:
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
