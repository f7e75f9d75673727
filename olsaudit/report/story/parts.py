"""What a model's first page consists of, and the wording that all designs share."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from olsaudit.findings import Finding
from olsaudit.numerics.inference import Estimate
from olsaudit.results import ModelAudit
from olsaudit.text import interval, number

# From best to worst within each kind of verdict.
STATUS_NAMES = {
    "close": "Close", "inconclusive": "Inconclusive", "at_risk": "At risk", "diverges": "Diverges",
    "not_identified": "Not identified", "even": "Spread out", "concentrated": "Concentrated",
    "negative": "Negative weights", "matches": "Yes", "differs": "No",
}  # fmt: skip
NO_CHANGE = "The weighting gives no reason to change what is reported."


@dataclass(frozen=True)
class VerdictLine:
    subject: str
    meaning: str
    status: str
    sentence: str


@dataclass
class Story:
    headline: str = ""
    estimate: str = ""
    replication: str = ""
    represents: str = ""
    verdicts: list[VerdictLine] = field(default_factory=list)
    cause: str = ""
    remedy: str = ""
    # For the interval plot, the coefficient first.
    intervals: list[tuple[str, Estimate]] = field(default_factory=list)
    tolerance: float | None = None
    other_flags: list[Finding] = field(default_factory=list)

    @property
    def paragraph(self) -> str:
        """For a referee's letter."""
        judged = [f"{line.subject} ({line.meaning}): {line.sentence}" for line in self.verdicts]
        opening = [self.estimate, self.replication, self.represents]
        return " ".join(filter(None, [*opening, *judged, self.headline, self.cause, self.remedy]))


def worst(statuses: Iterable[str]) -> str:
    return max(statuses, key=list(STATUS_NAMES).index)


def with_interval(estimate: Estimate) -> str:
    return f"{number(estimate.estimate, estimate.se)} (95% interval {interval(estimate)})"


def lead_term(model: ModelAudit) -> str:
    if model.treatment:
        return model.treatment.terms[0]
    return next(iter(model.diagnostics["slopes"] or model.regressors))


def no_verdict(model: ModelAudit, diagnostic: str) -> str:
    return f"There is no verdict. {model.skipped[diagnostic]}"
