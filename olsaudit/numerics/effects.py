"""Normal equations for the constant or for absorbed fixed effects, without dummy columns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from olsaudit.errors import AuditError
from olsaudit.numerics import Array

DIRECT_LEVELS = 200
DENSE_LEVELS = 3000
TOLERANCE = 1e-12
DIAGONAL_STEPS = 24
MAX_STEPS = 2000


class Constant:
    """The intercept, or with `size` 0 nothing at all. `Absorbed` has the same interface."""

    # A column whose residual is below this share of its spread counts as collinear.
    precision = 1e-9

    def __init__(self, weights: Array, size: int = 1) -> None:
        self.weights, self.size = weights, size

    def totals(self, values: Array) -> Array:
        """D'values, where D is the dummy matrix."""
        return np.full(self.size, values.sum())

    def solve(self, totals: Array, scale: Array) -> Array:
        """A solution of D'WD x = totals for each row of `totals`, whose squared size is `scale`."""
        return totals / self.weights.sum()

    def spread(self, effects: Array, rows: Array | slice = slice(None)) -> Array:
        """D effects, on `rows`; may need broadcasting."""
        return effects.sum(axis=-1, keepdims=True)

    def fit(self, columns: Array) -> Array:
        """Each column's effects, shape (columns, size)."""
        return np.repeat((columns @ self.weights)[:, None], self.size, 1) / self.weights.sum()

    def leverage(self) -> Array:
        return self.size * self.weights / self.weights.sum()

    @property
    def rank(self) -> int:
        return self.size


class Absorbed(Constant):
    """Any number of factors. The largest is eliminated exactly, which leaves a system in the
    other factors' levels: inverted if small, else solved by conjugate gradients."""

    def __init__(self, weights: Array, factors: Sequence[Array]) -> None:
        self.factors = factors
        self.sizes = [int(codes.max()) + 1 for codes in factors]
        super().__init__(weights, sum(self.sizes))
        self.blocks = [slice(end - n, end) for n, end in zip(self.sizes, np.cumsum(self.sizes))]
        self._first = int(np.argmax(self.sizes))
        self._others = [i for i in range(len(factors)) if i != self._first]
        self._rest = np.delete(np.arange(self.size), self.blocks[self._first])
        self._rows = slice(None) if weights.all() else np.flatnonzero(weights)
        self._inverse_mass = _reciprocal(np.bincount(factors[self._first], weights))
        self._preconditioner: Callable[[Array], Array] | None = None
        if self._others:
            self._eliminate()
        if len(self._rest) > DIRECT_LEVELS:
            self.precision = 1e-7

    def _tabulate(self, i: int, j: int, rows: Array | slice) -> sparse.csr_array:
        cells = (self.factors[i][rows], self.factors[j][rows])
        return sparse.csr_array((self.weights[rows], cells), shape=(self.sizes[i], self.sizes[j]))

    def _eliminate(self) -> None:
        self._tables = {j: self._tabulate(self._first, j, self._rows) for j in self._others}
        self._cross = sparse.hstack(list(self._tables.values()), format="csr")
        # A group that stays in one cell of the other factors says nothing about them.
        moves = np.diff(self._cross.indptr) > len(self._others)
        self._moving_rows = np.flatnonzero(moves[self.factors[self._first]] & (self.weights > 0))
        movers = self._cross[moves]
        self._movers = sparse.diags_array(np.sqrt(self._inverse_mass[moves])) @ movers
        self._gram = sparse.diags_array(movers.sum(axis=0))
        if len(self._others) > 1:
            self._gram = sparse.block_array(
                [[self._tabulate(i, j, self._moving_rows) for j in self._others]
                 for i in self._others],
                format="csr",
            )  # fmt: skip
        self._inverse_diagonal = _reciprocal(self._gram.diagonal())

    def totals(self, values: Array) -> Array:
        return np.concatenate([np.bincount(codes, values) for codes in self.factors])

    def spread(self, effects: Array, rows: Array | slice = slice(None)) -> Array:
        parts = (
            effects[..., block].take(codes[rows], axis=-1)
            for codes, block in zip(self.factors, self.blocks)
        )
        total = next(parts)
        for part in parts:
            total += part
        return total

    def fit(self, columns: Array) -> Array:
        totals, scale = np.empty((len(columns), self.size)), np.empty(len(columns))
        for j, column in enumerate(columns):
            weighted = self.weights * column
            totals[j], scale[j] = self.totals(weighted), weighted @ column
        return self.solve(totals, scale)

    def solve(self, totals: Array, scale: Array) -> Array:
        effects = np.zeros_like(totals)
        first = totals[:, self.blocks[self._first]] * self._inverse_mass
        if self._others:
            reduced = totals[:, self._rest].T - self._cross.T @ first.T
            direct = len(self._rest) <= DIRECT_LEVELS
            rest = (
                self._root @ (self._root.T @ reduced) if direct else self._iterate(reduced, scale)
            )
            first -= (self._cross @ rest).T * self._inverse_mass
            effects[:, self._rest] = rest.T
        effects[:, self.blocks[self._first]] = first
        return effects

    @cached_property
    def _root(self) -> Array:
        """B, of full column rank, such that BB' is a generalised inverse of the reduced system."""
        unit = np.sqrt(self._inverse_diagonal)[:, None]
        system = (self._gram - self._movers.T @ self._movers).toarray()
        values, vectors = np.linalg.eigh(unit * system * unit.T)
        positive = values > 1e-11
        return unit * vectors[:, positive] / np.sqrt(values[positive])

    def _iterate(self, right: Array, scale: Array) -> Array:
        """Conjugate gradients on all right-hand sides (columns) at once."""
        solution, direction = np.zeros_like(right), np.zeros_like(right)
        residual, previous = np.array(right, order="C"), np.full(right.shape[1], np.inf)
        for step in range(MAX_STEPS):
            guess = residual * self._inverse_diagonal[:, None]
            unsolved = _dots(residual, guess) > TOLERANCE**2 * scale
            if not unsolved.any():
                return solution
            if step == DIAGONAL_STEPS and self._preconditioner is None:
                self._preconditioner, previous[:] = self._graph_preconditioner(), np.inf
            if self._preconditioner is not None:
                for j in np.flatnonzero(unsolved):
                    guess[:, j] = self._preconditioner(residual[:, j])
            current = _dots(residual, guess) * unsolved
            direction = guess + direction * (current * _reciprocal(previous))
            image = self._gram @ direction - self._movers.T @ (self._movers @ direction)
            length = current * _reciprocal(_dots(direction, image))
            solution += direction * length
            residual -= image * length
            previous = current
        raise AuditError(
            "the absorbed effects did not converge",
            "Drop an absorbed effect that nearly repeats another, or check for extreme weights.",
        )

    def _graph_preconditioner(self) -> Callable[[Array], Array]:
        """`within`'s approximate Cholesky factor, for poorly connected factors."""
        import within

        rows = self._moving_rows
        codes = np.array([self.factors[i][rows] for i in [self._first, *self._others]], np.uint32)
        config = within.PreconditionerConfig.Additive()
        factor = within.Solver(codes.T, self.weights[rows], config).preconditioner
        assert factor is not None
        present = np.flatnonzero(self._inverse_diagonal)
        padding = np.zeros(factor.nrows - len(present))

        def apply(residual: Array) -> Array:
            guess = np.zeros_like(residual)
            guess[present] = factor.apply(np.r_[padding, residual[present]])[len(padding) :]
            return guess

        return apply

    def leverage(self) -> Array:
        groups = self.factors[self._first]
        leverage = self._inverse_mass[groups]
        if len(self._rest) > DENSE_LEVELS:
            raise AuditError(
                f"HC2 and HC3 errors need each row's leverage, which is out of reach with over "
                f"{DENSE_LEVELS:,} absorbed levels beyond the largest factor",
                'Use vcov = "HC1", or cluster.',
            )
        for direction in self._root.T if self._others else ():
            effects = np.zeros(self.size)
            effects[self._rest] = direction
            effects[self.blocks[self._first]] = -(self._cross @ direction) * self._inverse_mass
            leverage += self.spread(effects) ** 2
        return self.weights * leverage

    @cached_property
    def levels(self) -> list[int]:
        """How many levels of each factor carry weight."""
        return [int(np.count_nonzero(np.bincount(codes, self.weights))) for codes in self.factors]

    @cached_property
    def rank(self) -> int:
        """Exact, except with three or more large factors, where only pairs are compared."""
        if not self._others:
            return self.levels[0]
        if len(self._rest) <= (DIRECT_LEVELS if len(self._others) == 1 else DENSE_LEVELS // 3):
            return self.levels[self._first] + self._root.shape[1]
        from scipy.sparse.csgraph import connected_components

        redundant = [0] * len(self.factors)
        for i, j in combinations([self._first, *self._others], 2):
            table = self._tables[j] if i == self._first else self._tabulate(i, j, self._rows)
            size, ends = sum(table.shape), np.pad(table.indptr, (0, self.sizes[j]), "edge")
            graph = sparse.csr_array(
                (table.data, table.indices + self.sizes[i], ends), (size, size)
            )
            empty = self.sizes[i] + self.sizes[j] - self.levels[i] - self.levels[j]
            parts = connected_components(graph, directed=False, return_labels=False) - empty
            redundant[j] = max(redundant[j], parts)
        return sum(self.levels) - sum(redundant)


def _reciprocal(values: Array) -> Array:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)
