"""How well the model's thematic fit agrees with people's ratings."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from polylm_torch.analysis.probes import ProbeOptions, ProbeResult
from polylm_torch.analysis.probes.fitters import Fits, Fitters
from polylm_torch.corpus.tables import Cells, Columns, read_rows
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.event_model.model import FitQuestion
from polylm_torch.event_model.roles import role_named
from polylm_torch.inference.fillers import Filled
from polylm_torch.inference.fit import Event

_RATINGS = Columns(("verb", "noun", "role", "score"), (), {"filler": "noun", "rating": "score"})
_PAIRS = Columns(("agent", "verb", "cong_patient", "incong_patient"), (), {})  # Bicknell's
# DTFit's. Its columns for the roles are in the order of the sentence.
_SENTENCE_ROLES = "subject", "verb", "object", "instrument", "location", "recipient", "time"
_SENTENCES = Columns(("sentence", "mean_rat"), _SENTENCE_ROLES, {})
_BASELINE = "the noun alone"


def probe_fit(fitters: Fitters, data: Path, options: ProbeOptions) -> ProbeResult:
    for probe in _rated_events, _patient_pairs, _rated_sentences:
        try:
            return probe(fitters, data, options)
        except HeaderError:
            continue
    headers = " or ".join(f"`{','.join(columns.required)}`" for columns in (_RATINGS, _PAIRS, _SENTENCES))
    raise InputError(f"{data}: expected a header with the columns {headers}")


def _rated_events(fitters: Fitters, data: Path, options: ProbeOptions) -> ProbeResult:
    def parse(cells: Cells) -> tuple[Event, float]:
        return Event(cells["verb"], cells["role"], cells["noun"]).checked(), _number(cells["score"])

    events, ratings = zip(*_read(data, _RATINGS, options, parse), strict=True)
    return _correlations(ratings, fitters.of_events(events), [event.role for event in events])


def _rated_sentences(fitters: Fitters, data: Path, options: ProbeOptions) -> ProbeResult:
    """They are scored as they stand. The filler is the last word; or the second, where the name says `_SBJ`."""

    is_subject = "_SBJ" in data.name

    def parse(cells: Cells) -> tuple[Filled, FitQuestion | None, float]:
        words = cells["sentence"].strip().removesuffix(".").split()
        if len(words) < 2:
            raise InputError("the sentence needs a word besides its filler")
        index = 1 if is_subject else len(words) - 1
        before = " ".join(words[:index])
        after = " ".join([*words[index + 1 :], "."])
        question = _question_in(cells, is_subject) if fitters.events else None
        return Filled(before, words[index], after), question, _number(cells["mean_rat"])

    sentences, questions, ratings = zip(*_read(data, _SENTENCES, options, parse), strict=True)
    return _correlations(ratings, fitters.of_sentences(sentences, questions), [])


def _question_in(cells: Cells, is_subject: bool) -> FitQuestion:
    event = {role_named(column): cells[column] for column in _SENTENCE_ROLES if column in cells}
    if len(event) < 2:
        raise InputError(f"an event model needs the words in two or more of the columns {', '.join(_SENTENCE_ROLES)}")
    role = list(event)[0 if is_subject else -1]
    return FitQuestion(role, event.pop(role), event)


def _patient_pairs(fitters: Fitters, data: Path, options: ProbeOptions) -> ProbeResult:
    def parse(cells: Cells) -> list[Event]:
        patients = cells["cong_patient"], cells["incong_patient"]
        return [Event(cells["verb"], "patient", patient, cells["agent"]).checked() for patient in patients]

    events = [event for pair in _read(data, _PAIRS, options, parse) for event in pair]
    margins = _margins(fitters, events)
    *_, main = margins
    without_agents = _margins(fitters, [event._replace(agent=None) for event in events])[main]
    is_scored = _scored(margins[main])
    accuracies = {name: {"all": _share_won(of_model)} for name, of_model in margins.items()}
    return ProbeResult(
        measure="pairs won by the congruent patient",
        row_name="",
        scores=accuracies,
        baselines={"without the agent": {"all": _share_won(without_agents[is_scored])}},
        are_shares=True,
        remarks=_coverage(margins),
        facts={"spearman": None, "accuracy": accuracies[main]["all"], **_counts(margins)},
    )


def _margins(fitters: Fitters, events: Sequence[Event]) -> dict[str, np.ndarray]:
    """The events come in pairs. By how much the first of each fits better, for each model."""
    return {name: fit[::2] - fit[1::2] for name, fit in fitters.of_events(events).by_model.items()}


def _share_won(margins: np.ndarray) -> float:
    """A tie counts half."""
    margins = margins[~np.isnan(margins)]
    return float(np.mean(margins > 0) + np.mean(margins == 0) / 2) if len(margins) else math.nan


def _correlations(ratings: Sequence[float], fits: Fits, roles: Sequence[str]) -> ProbeResult:
    *_, main = fits.by_model
    fit = fits.by_model[main]
    is_scored = _scored(fit)
    rated = np.array(ratings)
    rows_by_column = {"all": np.ones_like(is_scored)}  # of which each model has those that it can score
    if "events" in fits.by_model:
        rows_by_column["known to both"] = _known_to_both(fits.by_model)
    if len(set(roles)) > 1:
        for role in sorted(set(roles)):
            rows_by_column[role] = np.array(roles) == role

    def by_column(scores: np.ndarray) -> dict[str, float]:
        return {column: _spearman(scores[rows], rated[rows]) for column, rows in rows_by_column.items()}

    scores = {name: by_column(of_model) for name, of_model in fits.by_model.items()}
    return ProbeResult(
        measure="Spearman's correlation",
        row_name="",
        scores=scores,
        baselines={_BASELINE: by_column(np.where(is_scored, fits.alone, np.nan))},
        are_shares=False,
        remarks=_coverage(fits.by_model),
        facts={"spearman": scores[main]["all"], **_counts(fits.by_model)},
        points=list(zip(rated[is_scored].tolist(), fit[is_scored].tolist(), strict=True)),
    )


def _spearman(scores: np.ndarray, ratings: np.ndarray) -> float:
    ratings = ratings[~np.isnan(scores)]
    scores = scores[~np.isnan(scores)]
    return float(spearmanr(scores, ratings).statistic) if len(set(scores)) > 1 and len(set(ratings)) > 1 else math.nan


def _scored(scores: np.ndarray) -> np.ndarray:
    if np.isnan(scores).all():
        raise InputError(f"none of the {len(scores):,} rows can be scored: each has a word that the model lacks")
    return ~np.isnan(scores)


def _known_to_both(by_model: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.isfinite(by_model["model"]) & np.isfinite(by_model["events"])


def _counts(by_model: Mapping[str, np.ndarray]) -> dict[str, int]:
    counts = {"rows": len(by_model["model"]), "scored": int(np.isfinite(by_model["model"]).sum())}
    if "events" in by_model:
        counts["scored_by_events"] = int(np.isfinite(by_model["events"]).sum())
        counts["scored_by_both"] = int(_known_to_both(by_model).sum())
    return counts


def _coverage(by_model: Mapping[str, np.ndarray]) -> list[str]:
    counts = _counts(by_model)
    rest = "" if counts["scored"] == counts["rows"] else " The rest have a word that the model lacks."
    remarks = [f"{counts['scored']:,} of {counts['rows']:,} rows were scored.{rest}"]
    if "events" in by_model:
        of_events = f"The event model scored {counts['scored_by_events']:,}, and adds nothing to the others."
        remarks.append(f"{of_events} {counts['scored_by_both']:,} are known to both.")
    return remarks


def _read[T](path: Path, columns: Columns, options: ProbeOptions, parse: Callable[[Cells], T]) -> list[T]:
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
