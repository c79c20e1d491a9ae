"""The result of a parity check, for people and for scripts."""

from dataclasses import asdict, dataclass, field
from typing import Any

from parity.compare import Check
from polylm_torch.cli.output import table


@dataclass
class Report:
    expected: str  # who made each side
    actual: str
    checks: list[Check]
    notes: list[str] = field(default_factory=list)
    corpus: dict[str, float] | None = None  # lm_loss and unigram_loss

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks if not check.passed), None)

    @property
    def passed(self) -> bool:
        return bool(self.checks) and self.first_failure is None

    def worst(self) -> list[tuple[Check, int]]:
        """For each quantity, the check nearest its bound or furthest past it, and the number of checks."""
        groups: dict[str, list[Check]] = {}
        for check in self.checks:
            groups.setdefault(check.quantity, []).append(check)
        return [(max(group, key=lambda check: check.severity), len(group)) for group in groups.values()]

    def text(self) -> str:
        rows = [
            [check.quantity, n, f"{check.error:.1e}", _bound(check), "ok" if check.passed else "FAIL"]
            for check, n in self.worst()
        ]
        lines = [f"expected: {self.expected}", f"actual:   {self.actual}", ""]
        lines += [table(["quantity", "checks", "worst error", "bound", ""], rows), "", *self.notes]
        if self.corpus:
            lines.append("On the corpus: lm_loss {lm_loss:.3f}, unigram loss {unigram_loss:.3f}.".format(**self.corpus))
            if not self.corpus["lm_loss"] < self.corpus["unigram_loss"]:
                lines.append(
                    "The model is no better than word frequencies. That happens with the wrong vocabulary, "
                    "with text prepared differently from its own, or before it has learned."
                )
        if failure := self.first_failure:
            lines.append(
                f"FAIL: first divergence at {failure.place}: error {failure.error:.1e}, bound {_bound(failure)}"
            )
        else:
            lines.append(f"PASS: all {len(self.checks):,} checks are within their bounds")
        return "\n".join(lines)

    def figures(self) -> dict[str, Any]:
        failure = self.first_failure
        return {
            "passed": self.passed,
            "expected": self.expected,
            "actual": self.actual,
            "first_failure": failure and _figures(failure),
            "quantities": [{**_figures(check), "checks": n} for check, n in self.worst()],
            "corpus": self.corpus,
            "notes": self.notes,
        }


def _bound(check: Check) -> str:
    return f"{check.bound:.1e}" if check.bound else "exact"


def _figures(check: Check) -> dict[str, Any]:
    return {**asdict(check), "passed": check.passed}
