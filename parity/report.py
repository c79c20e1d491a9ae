"""The result of a parity check, for people and for scripts."""

from dataclasses import asdict, dataclass, field
from typing import Any

from parity.compare import Check
from parity.corpus_fit import CorpusFit
from parity.provenance import Provenance, versions
from polylm_torch.cli.output import printable, table


@dataclass
class Report:
    expected: str  # who made each side
    actual: str
    provenance: Provenance
    checks: list[Check] = field(default_factory=list)
    faults: dict[str, Check | None] = field(default_factory=dict)  # by name, the check that caught each
    corpus: CorpusFit | None = None
    not_verified: list[str] = field(default_factory=list)

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks if not check.passed), None)

    @property
    def failure(self) -> str | None:
        if check := self.first_failure:
            return f"first divergence at {check.place}: error {check.error:.1e}, bound {_bound(check)}"
        if not self.checks:
            return "nothing was compared"
        if self.corpus and self.corpus.objection:
            return (
                f"the corpus does not fit the model: {self.corpus.objection}. The likely cause is a vocabulary that "
                "is not the one it was trained with; the other is text in another language, or prepared another way."
            )
        if missed := [name for name, check in self.faults.items() if check is None]:
            return (
                f"the two sides agree, but {len(missed)} of {len(self.faults)} planted faults were not caught: "
                f"{'; '.join(missed)}. The list above says what this check left out."
            )
        return None

    @property
    def passed(self) -> bool:
        return self.failure is None

    def worst(self) -> list[tuple[Check, int]]:
        """For each quantity, the check nearest its bound or furthest past it, and the number of checks."""
        groups: dict[str, list[Check]] = {}
        for check in self.checks:
            groups.setdefault(check.quantity, []).append(check)
        return [(max(group, key=lambda check: check.severity), len(group)) for group in groups.values()]

    def text(self) -> str:
        sections = [self._heading(), self._quantities(), self._faults(), self._corpus(), self._gaps(), self._verdict()]
        return printable("\n\n".join(filter(None, sections)))

    def figures(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "failure": self.failure,
            **asdict(self.provenance),
            "versions": versions(),
            "expected": self.expected,
            "actual": self.actual,
            "first_failure": self.first_failure and _figures(self.first_failure),
            "quantities": [{**_figures(check), "checks": n} for check, n in self.worst()],
            "faults": [
                {"name": name, "caught": check is not None, "place": check and check.place}
                for name, check in self.faults.items()
            ],
            "corpus": self.corpus and asdict(self.corpus),
            "not_verified": self.not_verified,
        }

    def _heading(self) -> str:
        facts = {
            "checkpoint": f"{self.provenance.checkpoint}, step {self.provenance.step}",
            "SHA-256": ("\n" + " " * 12).join(f"{digest}  {name}" for name, digest in self.provenance.files.items()),
            "seed": self.provenance.seed,
            "versions": ", ".join(f"{name} {version or 'not used'}" for name, version in versions().items()),
            "expected": self.expected,
            "actual": self.actual,
        }
        return "\n".join(f"{name + ':':12}{value}" for name, value in facts.items())

    def _quantities(self) -> str:
        rows = [
            [check.quantity, n, f"{check.error:.1e}", _bound(check), "ok" if check.passed else "FAIL"]
            for check, n in self.worst()
        ]
        return table(["quantity", "checks", "worst error", "bound", ""], rows)

    def _faults(self) -> str:
        if not self.faults:
            return ""
        width = max(map(len, self.faults))
        uncaught = "not tried, since the port fails without it" if self.first_failure else "NOT CAUGHT"
        lines = [
            f"  {name:{width}}  {f'caught at {check.place}' if check else uncaught}"
            for name, check in self.faults.items()
        ]
        return "\n".join(["Planted faults:", *lines])

    def _corpus(self) -> str:
        if not (fit := self.corpus):
            return ""
        return (
            f"On the corpus: lm_loss {fit.lm_loss:.3f}, against {fit.unigram_loss:.3f} from its own word frequencies. "
            f"A word is {fit.on_words.found:.2f} nats likelier in its own context than in another's; "
            f"the model expects {fit.on_words.expected:.2f}."
        )

    def _gaps(self) -> str:
        return "\n".join(["Not verified:", *(f"- {gap}" for gap in self.not_verified)])

    def _verdict(self) -> str:
        if self.failure:
            return f"FAIL: {self.failure}"
        caught = f", and all {len(self.faults)} planted faults were caught" if self.faults else ""
        doubt = ". The corpus did not verify the vocabulary." if self.corpus and not self.corpus.predicts_well else ""
        return f"PASS: all {len(self.checks):,} checks are within their bounds{caught}{doubt}"


def _bound(check: Check) -> str:
    return f"{check.bound:.1e}" if check.bound else "exact"


def _figures(check: Check) -> dict[str, Any]:
    return {**asdict(check), "passed": check.passed}
