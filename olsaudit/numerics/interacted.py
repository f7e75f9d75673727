"""The interacted regression: one fit per arm, each predicting for the other arms' rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olsaudit.numerics import Array
from olsaudit.numerics.projection import Projection, Solution
from olsaudit.numerics.regression import OUTCOME, Regression


@dataclass(frozen=True)
class ArmFit:
    """The outcome on the controls, among `rows`. Nothing is computed until it is asked for."""

    model: Regression
    rows: Array
    controls: Sequence[int]
    # 1 / SD of each control, 0 for other columns.
    scales: Array

    @cached_property
    def projection(self) -> Projection:
        return self.model.on(self.rows).factorise().onto(self.controls)

    @cached_property
    def blind_spots(self) -> list[Solution]:
        return self.projection.blind_spots(self.scales)

    @cached_property
    def supports(self) -> Array:
        return self.projection.supports(self.blind_spots)

    def residual(self) -> Array:
        """The outcome less this arm's prediction, on every row."""
        return self.projection.residual(OUTCOME)

    def mean_weights(self, target: Array) -> Array:
        """Outcome weights for the target's mean outcome under this arm: observed for the arm's
        own rows, predicted for the rest."""
        own = target * self.rows
        others = target - own
        return own + self.projection.outcome_weights(others) if others.any() else own


def control_scales(projection: Projection) -> Array:
    base, scales = projection.base, np.zeros(len(projection.base.r))
    norms = np.linalg.norm(base.r[:, projection.kept], axis=0)
    scales[projection.kept] = np.sqrt(projection.weights.sum()) / norms
    return scales


@dataclass(frozen=True)
class Contrast:
    """The interacted estimate for one target, as outcome weights."""

    # Which rows the target holds, and which of them both arms support.
    rows: Array
    supported: Array
    unsupported_share: float
    outcome_weights: Array | None


def target_weights(weights: Array, rows: Array) -> Array:
    target = weights * rows
    target /= target.sum()
    return target


def contrast(baseline: ArmFit, treated: ArmFit, rows: Array) -> Contrast:
    weights, supported = baseline.model.weights, rows.copy()
    for arm in (baseline, treated):
        if (rows & ~arm.rows).any():
            supported &= arm.supports
    share = float(weights @ (rows & ~supported) / (weights @ rows))
    if not supported.any():
        return Contrast(rows, supported, 1.0, None)
    target = target_weights(weights, supported)
    outcome_weights = treated.mean_weights(target) - baseline.mean_weights(target)
    return Contrast(rows, supported, share, outcome_weights)


def attribute(
    arm: Projection, shift: Array, differences: Sequence[Solution], blocks: Sequence[slice]
) -> Array:
    """Split shift'(Z difference) by column and then by absorbed factor, for each difference."""
    moments, totals = arm.base.columns @ shift, arm.base.effects.totals(shift)
    return np.array(
        [
            np.r_[moments * each.slopes, [totals[block] @ each.effects[block] for block in blocks]]
            for each in differences
        ]
    )
