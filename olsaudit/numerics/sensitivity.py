"""Sensitivity to an omitted variable (Cinelli and Hazlett 2020), under classical errors."""

from dataclasses import dataclass
from math import copysign, sqrt

from scipy.special import stdtrit


def partial_r2(t: float, df: float) -> float:
    return float(t**2 / (t**2 + df))


def robustness_value(t: float, df: float, alpha: float | None = None) -> float:
    """The partial R² with both treatment and outcome that takes the estimate to zero or, given
    `alpha`, out of significance."""
    strength = abs(t) / sqrt(df)
    critical = 0.0 if alpha is None else stdtrit(df - 1, 1 - alpha / 2) / sqrt(df - 1)
    excess = strength - critical
    if excess <= 0:
        return 0.0
    if strength * critical > 1:
        return float((strength**2 - critical**2) / (1 + strength**2))
    return float(2 / (1 + sqrt(1 + 4 / excess**2)))


@dataclass(frozen=True)
class Bound:
    """A confounder as strong as one control, and the estimate that would be left."""

    r2_treatment: float
    r2_outcome: float
    estimate: float
    se: float


def bound(
    beta: float, se: float, df: float, with_treatment: float, with_outcome: float
) -> Bound | None:
    """From the control's partial R² values; None if no confounder can be that strong."""
    if with_treatment >= 0.5 or with_outcome >= 0.5:
        return None
    r2_treatment = with_treatment / (1 - with_treatment)
    collider = r2_treatment**2
    r2_outcome = (1 + sqrt(collider)) ** 2 / (1 - collider) * with_outcome / (1 - with_outcome)
    if r2_outcome >= 1:
        return None
    bias = se * sqrt(df * r2_outcome * r2_treatment / (1 - r2_treatment))
    adjusted_se = se * sqrt((1 - r2_outcome) / (1 - r2_treatment) * df / (df - 1))
    return Bound(r2_treatment, r2_outcome, float(beta - copysign(bias, beta)), float(adjusted_se))
