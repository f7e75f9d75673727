"""How few rows or clusters it takes to change the conclusion, confirmed by a refit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from olsaudit.diagnostics.case import Case
from olsaudit.errors import AuditError
from olsaudit.findings import Finding
from olsaudit.numerics import Array
from olsaudit.numerics.fragility import gradients, removal_order
from olsaudit.numerics.inference import Estimate
from olsaudit.text import count, number, percent

MOST_SHARE = 0.1
MOST_REFITS = 6
NOTABLE_SHARE = 0.01
EXTREME_ROWS = 3


@dataclass(frozen=True)
class Removal:
    dropped: int
    share: float
    refit: Estimate
    first_order_count: int


@dataclass(frozen=True)
class Changes:
    """None where no refit confirmed a set within the share searched."""

    sign: Removal | None
    significance: Removal | None


@dataclass(frozen=True)
class Fragility:
    significant: bool
    searched_share: float
    rows: Changes
    clusters: Changes | None


def run(case: Case) -> Fragility:
    column, fit, model = case.column, case.fit, case.model
    case.require_noise()
    slopes = gradients(fit, column, None if fit.is_classical else fit.inference)

    def without_rows(rows: Array) -> Array:
        return model.weights * (1 - np.bincount(rows, minlength=len(model.weights)) / model.copies)

    rows, clusters = _changes(case, *slopes, model.copies, without_rows), None
    if model.clusters:
        codes = model.clusters[0]
        beta, se = (np.bincount(codes, slope) for slope in slopes)
        clusters = _changes(case, beta, se, np.ones(len(beta)), lambda g: model.weights * ~np.isin(codes, g))
    return Fragility(case.coefficient.excludes_zero, MOST_SHARE, rows, clusters)


def _changes(case: Case, beta: Array, se: Array, copies: Array, without: Callable[[Array], Array]) -> Changes:
    """`beta` and `se` are what each unit's presence adds, to first order."""
    full, total = case.coefficient, round(copies.sum())
    sign, margin = np.sign(full.estimate), full.high - full.estimate

    def search(gain: Array, needed: float, changed: Callable[[Estimate], bool]) -> Removal | None:
        if (found := removal_order(gain, copies, needed, max(int(MOST_SHARE * total), 1))) is None:
            return None
        order, predicted = found
        best, failed, size = None, predicted - 1, predicted
        for _ in range(MOST_REFITS):
            refit = _refit(case, without(order[:size]))
            if refit and changed(refit):
                best = Removal(size, size / total, refit, predicted)
            else:
                failed = size
            # Grow until a refit confirms the change, then halve the interval.
            size = (failed + best.dropped) // 2 if best else min(size + size // 3 + 1, len(order))
            if size <= failed:
                break
        return best

    lose = 1 if full.excludes_zero else -1
    return Changes(
        sign=search(sign * beta, abs(full.estimate), lambda new: sign * new.estimate < 0),
        significance=search(
            lose * (sign * beta - margin / full.se * se),
            lose * (abs(full.estimate) - margin),
            lambda new: new.excludes_zero != full.excludes_zero,
        ),
    )


def _refit(case: Case, weights: Array) -> Estimate | None:
    """None if what is left cannot estimate the coefficient."""
    if case.model.frequency:
        weights = weights.round()
    fit = replace(case.model, weights=weights).fit(case.fit.projection.kept)
    try:
        return fit.coefficient(case.column) if case.column in fit.projection.kept and fit.df > 0 else None
    except AuditError:
        return None


def findings(case: Case, result: Fragility) -> Iterator[Finding]:
    rows, clusters = result.rows.sign, result.clusters.sign if result.clusters else None
    one_cluster = clusters is not None and clusters.dropped == 1
    removal, unit = (clusters, "cluster") if one_cluster else (rows, "row")
    if removal and (one_cluster or removal.share < NOTABLE_SHARE):
        extreme = result.significant and removal.dropped <= EXTREME_ROWS
        message = (
            f"Dropping {count(removal.dropped, unit)} ({percent(removal.share)}) takes the "
            f"coefficient from {number(case.coefficient.estimate, case.coefficient.se)} to "
            f"{number(removal.refit.estimate, case.coefficient.se)}."
        )
        if not result.significant:
            message += " It is not significant to begin with."
        yield Finding("fragile", "warning" if extreme else "note", message)
