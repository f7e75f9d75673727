"""Propensity scores from a logit, for the doubly robust check and for common weights."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, softmax

from olsaudit.numerics import Array
from olsaudit.numerics.effects import Constant
from olsaudit.numerics.projection import Factorisation
from olsaudit.numerics.regression import Regression

MAX_ABSORBED_LEVELS = 150
# Under separation Newton's steps never shrink; otherwise about ten suffice.
NEWTON_STEPS = 25


@dataclass(frozen=True)
class Basis:
    """The controls and absorbed effects as a few orthonormal columns, made for any rows."""

    model: Regression
    controls: Sequence[int]
    rotation: Array | None = None

    def on(self, rows: Array | slice) -> Array:
        columns = self.model.columns[:, rows][list(self.controls)]
        dummies = [
            codes[rows] == np.arange(codes.max() + 1)[:, None] for codes in self.model.absorbed
        ]
        plain = np.vstack([np.ones((1, columns.shape[1])), *dummies, columns])
        return plain if self.rotation is None else self.rotation @ plain

    def fitted_to(self, rows: Array, weights: Array) -> "Basis":
        plain = self.on(rows)
        base = Factorisation.of(plain, Constant(weights / weights.sum(), 0), np.zeros(len(plain)))
        projection = base.onto(range(len(plain)))
        rotation = np.zeros((len(projection.kept), len(plain)))
        rotation[:, projection.kept] = projection.r_inverse.T
        return Basis(self.model, self.controls, rotation)

    def index(self, coefficients: Array) -> Array:
        """The linear predictor on all rows, without forming their dummies."""
        assert self.rotation is not None
        plain = coefficients @ self.rotation
        slopes = np.zeros(len(self.model.columns))
        slopes[list(self.controls)] = plain[len(plain) - len(self.controls) :]
        index, start = plain[0] + slopes @ self.model.columns, 1
        for codes in self.model.absorbed:
            index += plain[start + codes]
            start += codes.max() + 1
        return index


def absorbed_levels(model: Regression) -> int:
    return sum(int(codes.max()) + 1 for codes in model.absorbed)


def binary_propensity(
    model: Regression, controls: Sequence[int], treated: Array, rows: Array, weights: Array
) -> Array | None:
    """P(treated) for every row, from a logit on `rows`; None under separation."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    basis = Basis(model, controls).fitted_to(rows, weights)
    logit = GLM(
        treated[rows].astype(float),
        basis.on(rows).T,
        family=Binomial(),
        var_weights=weights / weights.mean(),
        hasconst=True,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # separation is judged from the result instead
        try:
            result = logit.fit(
                start_params=np.zeros(logit.exog.shape[1]), method="newton", max_start_irls=0,
                maxiter=NEWTON_STEPS, tol=1e-8, disp=False,
            )  # fmt: skip
        except np.linalg.LinAlgError:
            return None
    if not (result.mle_retvals["converged"] and np.isfinite(result.params).all()):
        return None
    # Newton's method can also stop because separated rows have reached exactly 0 or 1.
    score = expit(logit.exog @ result.params)
    information = (logit.exog.T * (weights / weights.sum() * score * (1 - score))) @ logit.exog
    return expit(basis.index(result.params)) if np.linalg.eigvalsh(information)[0] > 1e-10 else None


def multinomial(basis: Array, arms: Array, weights: Array) -> tuple[Array, Array] | None:
    """Probabilities, shape (arms, n), and the information matrix; None if Newton's method fails.

    `arms` holds one indicator per arm, the baseline first. statsmodels' MNLogit ignores weights.
    """
    others, width = len(arms) - 1, len(basis)

    def evaluate(coefficients: Array) -> tuple[Array, float]:
        index = np.vstack([np.zeros(basis.shape[1]), coefficients @ basis])
        probability = softmax(index, axis=0)
        return probability, weights @ np.log(np.maximum((probability * arms).sum(axis=0), 1e-300))

    coefficients = np.zeros((others, width))
    probability, likelihood = evaluate(coefficients)
    for _ in range(NEWTON_STEPS):
        blocks = np.empty((others, width, others, width))
        for a in range(others):
            for b in range(a + 1):
                curvature = weights * probability[a + 1] * ((a == b) - probability[b + 1])
                blocks[a, :, b] = blocks[b, :, a] = (basis * curvature) @ basis.T
        information = blocks.reshape(others * width, -1)
        if np.linalg.cond(information) > 1e12:
            return None
        score = ((arms[1:] - probability[1:]) * weights) @ basis.T
        step = solve(information, score.ravel(), assume_a="sym").reshape(others, width)
        if np.abs(step).max() < 1e-9:
            return probability, information
        for _ in range(20):
            probability, reached = evaluate(coefficients + step)
            if reached >= likelihood - 1e-12 * abs(likelihood):
                break
            step /= 2
        coefficients, likelihood = coefficients + step, reached
    return None
