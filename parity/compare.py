"""The one comparison that judges any two recordings.

Checks come in the order of computation, so that the first to fail is where the two sides part. Every
entry of the expected recording is either an input or checked.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parity.recording import INPUTS, SCHEDULE_FLAGS, SCHEDULE_VALUES, Arrays, Recording, numbered, parts, under
from parity.starts import BATCH_GROUPS, STEP_GROUPS

OUTPUT_BOUND = LOSS_BOUND = PROBABILITY_BOUND = 1e-5
GRADIENT_BOUND = 1e-4  # of the variable's gradient
GRADIENT_FLOOR = 1e-6  # of all gradients
WEIGHT_BOUND = 1e-4  # of the weights' change
WEIGHT_FLOOR = 1e-7  # of the weights
MOMENT_BOUND = NORM_BOUND = 1e-4
SCHEDULE_BOUND = 1e-6

_LOSSES = ("lm_loss", "d_loss", "m_loss", "loss")
_INPUT = re.compile(
    rf"\w*batches/\d+/@(dl_r|ml_coeff)|.*/(inputs|tower_\d+)/({'|'.join(INPUTS)})"
    r"|(\w*batches/\d+|.*/tower_\d+)/(keep/.*|@dropout)|queries/(text|index)|neighbours/(query|tied)"
    rf"|schedules/(global_step|{'|'.join(SCHEDULE_FLAGS)})"
)
# Their true gradient is 0, so Adam turns rounding noise into whole steps. They affect no output.
_KEY_BIAS = "attention/self/key/bias"


@dataclass(frozen=True)
class Check:
    quantity: str  # a row of the report
    place: str
    error: float
    bound: float

    @property
    def passed(self) -> bool:
        return math.isfinite(self.bound) and self.error <= self.bound  # false for NaN

    @property
    def severity(self) -> float:
        """The error as a share of its bound."""
        share = self.error / self.bound if self.bound else 0.0
        return share if self.passed or share > 1 else math.inf


def compare(expected: Recording, actual: Recording, weights: Arrays, n_senses: np.ndarray) -> list[Check]:
    """Compare a part of two recordings. `weights` are the checkpoint's, from which a step's change is measured."""
    comparison = _Comparison(expected, actual, weights)
    checks = list(comparison.results(n_senses))
    unchecked = [path for path in expected if path not in comparison.seen and not _INPUT.fullmatch(path)]
    return checks + [Check("coverage", f"{path} (not computed by the other side)", math.inf, 0) for path in unchecked]


def check_coverage(recording: Recording) -> list[Check]:
    if any(not _INPUT.fullmatch(path) for _, part in parts(recording) for path in part):
        return []
    return [Check("coverage", "the recording (it holds no result to compare)", math.inf, 0)]


def compare_identity(expected: Recording, actual: Recording) -> list[Check]:
    """Whether two recordings are of the same checkpoint at all."""
    return list(_Comparison(expected, actual, {}).identity())


def compare_exactly(expected: Arrays, actual: Arrays, quantity: str) -> list[Check]:
    comparison = _Comparison(dict(expected), dict(actual), {})
    names = sorted({*expected, *actual}, key=lambda name: ("/Adam" in name, _depth(name)))
    return [comparison.exact(quantity, name) for name in names]


def norm(x: np.ndarray) -> float:
    flat = np.ravel(x, "K")
    return math.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64))


def _relative(expected: np.ndarray, actual: np.ndarray) -> float:
    return _ratio(norm(actual - expected), norm(expected))


def _ratio(difference: float, size: float) -> float:
    return difference / size if size else 0.0 if difference == 0 else math.inf


def _depth(path: str) -> tuple[bool, bool, int, str]:
    """Sorts an encoder's stages, or its variables, from input to output."""
    layer = re.search(r"layer_(\d+)", path)
    return ("prediction" in path, "unmasked" in path, int(layer[1]) if layer else -1 - path.endswith("input"), path)


class _Comparison:
    def __init__(self, expected: Recording, actual: Recording, weights: Arrays) -> None:
        self.expected = expected
        self.actual = actual
        self.weights = weights
        self.seen: set[str] = set()

    def identity(self) -> Iterator[Check]:
        for path in "vocab/tokens", "vocab/counts", "vocab/n_senses":
            yield self.exact("vocabulary", path)
        for path in self._present("", "@global_step"):
            yield self.exact("counters", path)

    def results(self, n_senses: np.ndarray) -> Iterator[Check]:
        for group, start in BATCH_GROUPS.items():
            for batch in numbered(self.expected, f"{group}/"):
                note = " (dropout)" if under(self.expected, f"{batch}/keep") else start.note
                yield from self._failure(batch)
                yield from self._layers(batch, note)
                yield from self._predictions(f"{batch}/outputs/", note)
                yield from self._losses(f"{batch}/outputs/", note)
                yield from self._gradients(f"{batch}/gradients", note)
        for group, start in STEP_GROUPS.items():
            for taken, step in enumerate(numbered(self.expected, f"{group}/"), 1):
                yield from self._failure(step)
                yield from self._step(step, taken, start.note)
        yield from self._schedules()
        yield from self._predictions("queries/", " (queries)")
        yield from self._neighbours(n_senses)

    def exact(self, quantity: str, path: str, selection: np.ndarray | tuple[()] = ()) -> Check:
        """The error is the number of values that differ."""
        self.seen.add(path)
        expected = self.expected.get(path)
        actual = self.actual.get(path)
        if expected is None or actual is None or np.shape(expected) != np.shape(actual):
            return Check(quantity, path, math.inf, 0)
        return Check(quantity, path, float(np.sum(np.asarray(expected != actual)[selection])), 0)

    def _failure(self, entry: str) -> Iterator[Check]:
        if reason := self.actual.get(f"{entry}/@failure"):
            yield Check("following the inputs", f"{entry} ({reason})", math.inf, 0)

    def _present(self, prefix: str, *names: str) -> list[str]:
        return [prefix + name for name in names if prefix + name in self.expected]

    def _pair(self, path: str) -> tuple[np.ndarray, np.ndarray]:
        """The two values. One that is missing, misshapen or empty comes as NaN, which never passes."""
        self.seen.add(path)
        expected = self.expected.get(path)
        actual = self.actual.get(path)
        if expected is None or not np.size(expected):
            return np.array(np.nan), np.array(np.nan)
        if actual is None or np.shape(expected) != np.shape(actual):
            actual = np.full(np.shape(expected), np.nan)
        return np.asarray(expected), np.asarray(actual)

    def _layers(self, batch: str, note: str) -> Iterator[Check]:
        inputs = under(self.expected, f"{batch}/inputs")
        unpadded = np.arange(inputs["unmasked"].shape[1]) < inputs["lengths"][:, None]
        at_targets = np.unravel_index(inputs["target_positions"], unpadded.shape)
        for name in sorted((name for name in under(self.expected, f"{batch}/outputs") if "/" in name), key=_depth):
            path = f"{batch}/outputs/{name}"
            self.seen.add(path)
            pair = [self.expected[path], self.actual.get(path, np.array(np.nan))]
            # The port computes two of the last layers at the targets alone.
            where = at_targets if any(x.ndim == 2 for x in pair) else unpadded
            expected, actual = (x[where] if x.shape[:-1] == unpadded.shape else x for x in pair)
            error = _relative(expected, actual) if expected.shape == actual.shape and expected.size else math.nan
            yield Check(f"layer outputs{note}", path, error, OUTPUT_BOUND)

    def _predictions(self, prefix: str, note: str) -> Iterator[Check]:
        for path in self._present(prefix, "qd", "target_reps", "qp"):
            yield Check(f"vectors, qp and qd{note}", path, _relative(*self._pair(path)), OUTPUT_BOUND)
        for path in self._present(prefix, "target_sense_probs", "target_token_probs"):
            yield self._closeness(f"probabilities{note}", path)

    def _closeness(self, quantity: str, path: str, selection: np.ndarray | tuple[()] = ()) -> Check:
        expected, actual = self._pair(path)
        return Check(quantity, path, float(np.abs(actual - expected)[selection].max()), PROBABILITY_BOUND)

    def _losses(self, prefix: str, note: str) -> Iterator[Check]:
        for path in self._present(prefix, *_LOSSES):
            yield Check(f"losses{note}", path, norm(np.subtract(*self._pair(path))), LOSS_BOUND)

    def _names(self, group: str) -> list[str]:
        """The variables of a group that the recording has; within it, neither side may lack one."""
        expected = under(self.expected, group)
        return sorted({*expected, *under(self.actual, group)}, key=_depth) if expected else []

    def _gradients(self, group: str, note: str) -> Iterator[Check]:
        total = math.hypot(*map(norm, under(self.expected, group).values()))
        for name in sorted(self._names(group), key=lambda name: ("bert" in name, _depth(name)), reverse=True):
            expected, actual = self._pair(f"{group}/{name}")
            bound = GRADIENT_BOUND * norm(expected) + GRADIENT_FLOOR * total
            yield Check(f"gradients{note}", f"{group}/{name}", norm(actual - expected), bound)

    def _step(self, step: str, taken: int, note: str) -> Iterator[Check]:
        for path in self._present(f"{step}/@", "lr", "dl_r", "ml_coeff"):
            yield Check("schedules", path, _relative(*self._pair(path)), SCHEDULE_BOUND)
        yield from self._losses(f"{step}/@", note)
        for path in self._present(f"{step}/@", "grad_norm"):
            yield Check("gradient norm", path, _relative(*self._pair(path)), NORM_BOUND)

        group = f"{step}/variables"
        names = self._names(group)
        if trained := [name for name in names if name.startswith("polylm/") and "/mean_q" not in name]:
            worst, error, size = self._pooled(group, trained)
            moved = [name for name in trained if not name.endswith(_KEY_BIAS)]
            change = math.hypot(*(self._change(group, name) for name in moved))
            yield Check(f"weights{note}", worst, error, WEIGHT_BOUND * change + WEIGHT_FLOOR * math.sqrt(taken) * size)
        for name in names:
            if "/mean_q" in name:
                yield self._closeness("running means", f"{group}/{name}")
            elif name == "global_step":
                yield self.exact("counters", f"{group}/{name}")
            elif name.endswith("_power"):
                yield Check("schedules", f"{group}/{name}", _relative(*self._pair(f"{group}/{name}")), SCHEDULE_BOUND)
        for group in f"{step}/adam_m", f"{step}/adam_v":
            if names := self._names(group):
                worst, error, size = self._pooled(group, names)
                yield Check(f"Adam's moments{note}", worst, _ratio(error, size), MOMENT_BOUND)

    def _change(self, group: str, name: str) -> float:
        end = self._pair(f"{group}/{name}")[0]
        start = self.weights.get(name)
        return norm(end - start) if start is not None and start.shape == end.shape else math.nan

    def _pooled(self, group: str, names: list[str]) -> tuple[str, float, float]:
        """The variable that differs most, the norm of all differences, and the norm of all expected values."""
        errors = {}
        sizes = []
        for name in names:
            expected, actual = self._pair(f"{group}/{name}")
            error = norm(actual - expected)
            if not name.endswith(_KEY_BIAS) or not math.isfinite(error):
                errors[f"{group}/{name}"] = error
                sizes.append(norm(expected))
        worst = max(errors, key=lambda path: (math.isnan(errors[path]), errors[path]))
        return worst, math.hypot(*errors.values()), math.hypot(*sizes)

    def _schedules(self) -> Iterator[Check]:
        for path in self._present("schedules/", *SCHEDULE_VALUES):
            for step, expected, actual in zip(self.expected["schedules/global_step"], *self._pair(path), strict=True):
                yield Check("schedules", f"{path} after step {step:.0f}", _relative(expected, actual), SCHEDULE_BOUND)

    def _neighbours(self, senses_by_token: np.ndarray) -> Iterator[Check]:
        for path in self._present("neighbours/", "similarities", "tokens", "sense_numbers"):
            n_senses = senses_by_token[self.expected["neighbours/query"]]
            shape = self.expected[path].shape
            used = np.broadcast_to(np.arange(shape[1])[:, None] < n_senses[:, None, None], shape)
            if path.endswith("similarities"):
                yield self._closeness("neighbours' cosines", path, used)
            else:
                yield self.exact("neighbours", path, used & ~self.actual.get("neighbours/tied", np.False_))
