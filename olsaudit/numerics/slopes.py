"""A coefficient as a weighted mean of row slopes (Frisch-Waugh-Lovell)."""

from dataclasses import dataclass

import numpy as np

from olsaudit.numerics import Array
from olsaudit.numerics.regression import Fit, check_adds_up

# Below this share of its typical size, a partialled regressor is rounding noise.
ZERO = 1e-7


@dataclass(frozen=True)
class Slopes:
    weighted_mean: float
    plain_mean: float
    effective_rows: float
    opposite_sign_weight: float
    weightless_share: float


@dataclass(frozen=True)
class RowSlopes:
    """Per row: the residual plane, the weight, and the slope (0 where the weight is)."""

    x: Array
    y: Array
    weight: Array
    slope: Array
    has_slope: Array


def row_slopes(fit: Fit, column: int, partialled: Array | None = None) -> RowSlopes:
    x = next(fit.partialled([column])) if partialled is None else partialled
    weights, precision = fit.model.weights, fit.projection.bread[column, column]
    y = fit.beta[column] * x
    y += fit.residual
    weight = x * x
    has_slope = weight > ZERO**2 / (precision * weights.sum())
    weight *= weights
    weight *= precision
    weight *= has_slope
    slope = np.divide(y, x, out=np.zeros(len(x)), where=has_slope)
    return RowSlopes(x, y, weight, slope, has_slope)


def summarise(fit: Fit, column: int, rows: RowSlopes) -> Slopes:
    model, beta = fit.model, fit.beta[column]
    mean = float(rows.weight @ rows.slope)
    check_adds_up("weighted mean of the row slopes", mean, beta, fit.largest_possible(column))
    total = model.weights.sum()
    sloped = total if rows.has_slope.all() else model.weights @ rows.has_slope
    return Slopes(
        weighted_mean=mean,
        plain_mean=float(model.weights @ rows.slope / sloped),
        effective_rows=1 / model.sum_of_squares(rows.weight),
        opposite_sign_weight=float(rows.weight @ (rows.slope * beta < -ZERO * beta**2)),
        weightless_share=float(1 - sloped / total),
    )


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The smallest values at which the cumulative weight reaches each level."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    at = np.searchsorted(cumulative, (levels - 1e-12) * cumulative[-1])
    return values[order[np.minimum(at, len(order) - 1)]]


def concentration(weight: Array, copies: Array) -> tuple[Array, Array]:
    """Cumulative shares of observations and of weight, heaviest first, from (0, 0)."""
    order = np.argsort(-weight / copies)
    observations, carried = np.cumsum(copies[order]), np.cumsum(weight[order])
    return np.r_[0, observations / observations[-1]], np.r_[0, carried / carried[-1]]
