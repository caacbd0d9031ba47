"""Greedy non-negative least squares: a few rows whose weighted mean is as near zero as can be.

Rows join in batches, each for its exact gain (orthogonal least squares), and leave when their
weight reaches zero (Lawson and Hanson 1974). A QR factorisation of the rows resolves errors down to
1e-13, where their Gram matrix would stop near 1e-7.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, qr, qr_delete, solve_triangular

from kdecore._utils.validation import Array, Indices
from kdecore.nearconvex.matrices import squared_norms

ROUNDING = 1e-13
"""A smaller mean, or a smaller part of a row, is rounding error."""

_PROBES = 12
_SHORTLIST = 256
_PATIENCE, _GROWING_PATIENCE = 3, 20
"""Rounds that may pass with little gain. Below the full size, a slow stretch is often followed by
a quick one."""


def grow(features: Array, size: int, rng: np.random.Generator) -> Iterator[tuple[Indices, Array]]:
    """Ever better sets of at most `size` rows and their shares, each about an eighth larger.

    It ends when more rows do not help, or when exchanging them at that size has stopped helping.
    """
    active, least, mark, largest, stalls = _ActiveSet(features), np.inf, np.inf, 0, 0
    while least > ROUNDING and stalls < (_PATIENCE if largest == size else _GROWING_PATIENCE):
        active.add(active.best_rows(min(4 + len(active.rows) // 8, size), rng))
        active.prune(size)
        shares = active.weights / active.weights.sum()
        error, stalls = float(np.linalg.norm(shares @ features[active.rows])), stalls + 1
        if error < 0.95 * mark or len(shares) > largest:
            mark, largest, stalls = min(mark, error), max(largest, len(shares)), 0
        if error < least:
            least = error
            yield active.rows, shares


class _ActiveSet:
    """The w ≥ 0 on some rows aᵢ that minimises |Σ wᵢaᵢ|² + (Σ wᵢ - 1)².

    The first term is homogeneous, so w / Σ w is the best on the simplex. The columns (aᵢ, 1) are
    held as QR, and the target is the last unit vector, whose coordinates are the last row of Q.
    """

    def __init__(self, features: Array) -> None:
        self._features = features
        self.rows, self.weights = np.zeros(0, np.intp), np.zeros(0)
        self._Q, self._R = np.zeros((features.shape[1] + 1, 0)), np.zeros((0, 0))

    def best_rows(self, count: int, rng: np.random.Generator) -> Indices:
        """Up to `count` new rows, each the one that lowers the residual most after the others."""
        probes = rng.normal(size=(1 + _PROBES, len(self._Q)))
        probes[0] = np.eye(1, len(self._Q), len(self._Q) - 1)
        probes = self._outside(self._outside(probes))
        # One pass gives each row's slope, and an estimate of its length outside the span.
        products = self._features @ probes[:, :-1].T + probes[:, -1]
        gains = products[:, 0] / (np.sqrt(squared_norms(products[:, 1:])) + ROUNDING)
        gains[self.rows] = 0
        listed = np.argsort(-gains)[: min(_SHORTLIST + 2 * count, np.count_nonzero(gains > 0))]
        columns = self._columns(listed)
        floors, parts = ROUNDING**2 * squared_norms(columns), self._outside(columns)
        inner, slopes, taken = parts @ parts.T, products[listed, 0], []
        squares = inner.diagonal().copy()
        floors, factor = np.maximum(floors, 1e-10 * squares), np.zeros((count, len(listed)))
        # A pivoted Cholesky factorisation, whose pivots are chosen by their gain.
        for step in range(min(count, len(listed))):
            gains = slopes / np.sqrt(np.where(squares > floors, squares, np.inf))
            if gains[best := int(gains.argmax())] <= 0:
                break
            factor[step] = (inner[best] - factor[:step, best] @ factor[:step]) / squares[
                best
            ] ** 0.5
            slopes, squares = slopes - gains[best] * factor[step], squares - factor[step] ** 2
            taken.append(best)
        return listed[taken]

    def add(self, rows: Indices) -> None:
        if len(rows) == 0:
            return
        columns = self._columns(rows)
        new = columns.T
        for _ in range(2):  # Once is not enough for columns that are nearly in the span.
            new = qr(self._outside(new.T).T, mode="economic", check_finite=False)[0]
        self._Q = np.hstack([self._Q, new])
        above = np.vstack([self._R, np.zeros((len(rows), len(self.rows)))])
        self._R = np.triu(np.hstack([above, (columns @ self._Q).T]))
        self.rows = np.append(self.rows, rows)
        self.weights = np.append(self.weights, np.zeros(len(rows)))

    def prune(self, size: int) -> None:
        """Reweight, and drop rows until the weights are positive and at most `size` are left."""
        rotation, R, weights = np.eye(len(self.rows), order="F"), self._R, self.weights
        stiffness, refresh = np.zeros(len(weights)), len(weights)
        while True:
            m = len(weights)
            goal = solve_triangular(R[:m], self._Q[-1] @ rotation[:, :m], check_finite=False)
            if (negative := np.flatnonzero(goal <= 0)).size:
                steps = weights[negative] / np.maximum(weights[negative] - goal[negative], 1e-300)
                gone, weights = negative[steps.argmin()], weights + steps.min() * (goal - weights)
            elif m > size:
                if m <= refresh:  # Inverting R after every drop would take most of the time.
                    stiffness, refresh = 1 / squared_norms(lapack.dtrtri(R[:m])[0]), m - m // 64
                gone, weights = np.argmin(goal**2 * stiffness), goal
            else:
                break
            rotation, R = qr_delete(rotation, R, gone, 1, "col", True, False)
            self.rows, weights = np.delete(self.rows, gone), np.delete(weights, gone).clip(0)
            stiffness = np.delete(stiffness, gone)
        if m < len(rotation):
            self._Q = self._Q @ rotation[:, :m]
        self._R, self.weights = R[:m], goal

    def _columns(self, rows: Indices) -> Array:
        return np.column_stack([self._features[rows], np.ones(len(rows))])

    def _outside(self, vectors: Array) -> Array:
        """The part of each row of `vectors` that is outside the span."""
        return vectors - (vectors @ self._Q) @ self._Q.T
