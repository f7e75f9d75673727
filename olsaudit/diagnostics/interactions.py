"""A treatment that is interacted: its coefficient is no average, so show the model's averages."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from olsaudit.diagnostics.case import Case, NotApplicable
from olsaudit.diagnostics.verdicts import MOST_UNSUPPORTED
from olsaudit.findings import Finding
from olsaudit.numerics.inference import Estimate
from olsaudit.text import listing, names, number


@dataclass(frozen=True)
class Interactions:
    terms: list[str]
    # The effect that the model itself implies, averaged over each target's rows.
    averages: dict[str, Estimate]
    missing_reason: str | None


def run(case: Case) -> Interactions:
    if not case.interacting:
        raise NotApplicable("The treatment is not interacted.")
    terms = case.interacting_terms
    if case.treatment.kind != "binary" or not case.has_constant or case.fit.is_exact:
        reason = "Average effects are given only for a binary treatment, with an intercept."
        return Interactions(terms, {}, reason)
    averages = {}
    if all(_is_linear_in_controls(case, arm, j) for arm in (0, 1) for j in case.interacting):
        # The fitted values are then linear in the controls within each arm, so the interacted
        # regression of them returns the model's own average effect.
        for target in ("ATT", "ATE", "ATU"):
            contrast = case.contrast(target)
            if (
                contrast.outcome_weights is not None
                and contrast.unsupported_share <= MOST_UNSUPPORTED
            ):
                weights = case.fit.projection.outcome_weights(contrast.outcome_weights)
                averages[target] = case.fit.linear(weights)
    reason = "To get an average effect, make what it is interacted with a control as well."
    return Interactions(terms, averages, None if averages else reason)


def _is_linear_in_controls(case: Case, arm: int, column: int) -> bool:
    projection = case.arms[arm].projection
    left = np.sqrt(projection.weights @ projection.residual(column) ** 2)
    return bool(left <= 1e-5 * np.linalg.norm(case.model.columns[column]))


def findings(case: Case, result: Interactions) -> Iterator[Finding]:
    averages = [f"an {t} of {number(e.estimate, e.se)}" for t, e in result.averages.items()]
    implied = f" The model implies {listing(averages)}." if averages else ""
    message = f"`{case.treatment.name}` also enters through {names(result.terms)}.{implied}"
    yield Finding("treatment_interacted", "note", message)
