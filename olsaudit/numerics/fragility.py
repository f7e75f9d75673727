"""How a coefficient and its error respond to dropping rows (Broderick, Giordano and Meager)."""

import numpy as np

from olsaudit.numerics import Array
from olsaudit.numerics.inference import Inference
from olsaudit.numerics.regression import Fit


def gradients(fit: Fit, column: int, inference: Inference | None) -> tuple[Array, Array]:
    """Derivatives of the coefficient and of its error in a multiplier on each row's weight.

    `inference` is None for classical errors.
    """
    a, u, weights = fit.outcome_weights(column), fit.residual, fit.model.weights
    influence = a * u
    if inference is None:
        bread = fit.projection.bread[column, column]
        variance = fit.rss / fit.df * bread
        change = (weights * u**2 * bread - fit.rss * a**2 / weights) / fit.df
    else:
        variance, pull, span = (
            inference.variance(influence),
            inference.pull(influence),
            fit.projection.span,
        )
        change = pull * influence - a * span(weights * pull * u) - weights * u * span(pull * a)
        change *= 2 * inference.factor
    return influence, change / (2 * np.sqrt(variance))


def removal_order(gain: Array, copies: Array, needed: float, most: int) -> tuple[Array, int | None]:
    """Up to `most` of the units whose removal gains most, best first, and how many of them pass
    `needed` to first order, if all do. A row with several copies is listed once for each."""
    each = gain / copies
    best = np.argpartition(-each, most)[:most] if most < len(each) else np.arange(len(each))
    best = best[each[best] > 0]
    best = best[np.argsort(-each[best])]
    taken = np.diff(np.minimum(np.cumsum(copies[best]), most), prepend=0)
    order = np.repeat(best, taken.astype(int))
    enough = int(np.searchsorted(np.cumsum(each[order]), needed, side="right")) + 1
    return order, enough if enough <= len(order) else None
