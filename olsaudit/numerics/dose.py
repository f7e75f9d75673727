"""The weight that OLS puts on the dose-response slope along the dose range (Yitzhaki 1996)."""

from dataclasses import dataclass

import numpy as np

from olsaudit.numerics import Array


@dataclass(frozen=True)
class DoseWeights:
    doses: Array  # distinct, ascending
    weights: Array  # on the slope between neighbouring doses
    sample_below: Array  # the sample's share at or below each dose

    @classmethod
    def of(cls, dose: Array, outcome_weights: Array, weights: Array) -> "DoseWeights":
        doses, codes = np.unique(dose, return_inverse=True)
        above = np.cumsum(np.bincount(codes, outcome_weights)[::-1])[::-1]
        below = np.cumsum(np.bincount(codes, weights))
        return cls(doses, np.diff(doses) * above[1:], below / below[-1])

    def weight_below(self, points: Array) -> Array:
        return np.interp(points, self.doses, np.r_[0, np.cumsum(self.weights)])

    def quantiles(self, levels: Array) -> Array:
        return self.doses[np.searchsorted(self.sample_below, levels - 1e-12)]
