"""Greedy non-negative least squares: a few rows whose weighted mean is as near zero as can be.

Rows join in batches, each chosen for how much it lowers the residual (orthogonal least squares).
A row leaves when its weight reaches zero (Lawson and Hanson 1974). A QR factorisation of the rows
resolves errors down to 1e-13, where their Gram matrix would stop near 1e-7.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, qr, qr_delete, solve_triangular

from kdecore._utils.validation import Array, Indices
from kdecore.nearconvex.matrices import squared_norms

ROUNDING = 1e-13
"""A mean, or a relative distance from the span, that is below this is rounding error."""

_RANDOM_PROBES = 12
"""The number of random directions from which a row's distance from the span is estimated."""

_SHORTLIST = 256
"""About how many rows get their gain computed exactly in a round."""

_PATIENCE = 3
"""The number of rounds without progress that ends the search, once it has reached the full size."""

_GROWING_PATIENCE = 20
"""Below the full size more rounds are allowed, since a slow stretch often precedes a quick one."""

_PROGRESS = 0.95
"""A round makes progress if it lowers the error by this factor, or reaches a new size."""
_LEAST_REMAINING_SHARE = 1e-10
"""Once updates leave less than this share of a squared distance, the remainder counts as noise."""


def grow(features: Array, size: int, rng: np.random.Generator) -> Iterator[tuple[Indices, Array]]:
    """Yield ever better sets of at most `size` rows of `features`, with weights that sum to 1.

    Each round adds about an eighth more rows, and at the full size it exchanges that many.
    """
    active = _ActiveSet(features)
    least_error = np.inf
    error_at_last_progress = np.inf
    largest_size = 0
    stalled_rounds = 0
    while least_error > ROUNDING:
        patience = _PATIENCE if largest_size == size else _GROWING_PATIENCE
        if stalled_rounds >= patience:
            return
        batch = min(4 + len(active.rows) // 8, size)
        active.add(active.best_rows(batch, rng))
        active.prune(size)
        shares = active.weights / active.weights.sum()
        error = float(np.linalg.norm(shares @ features[active.rows]))
        if error < _PROGRESS * error_at_last_progress or len(shares) > largest_size:
            error_at_last_progress = min(error_at_last_progress, error)
            largest_size = max(largest_size, len(shares))
            stalled_rounds = 0
        else:
            stalled_rounds += 1
        if error < least_error:
            least_error = error
            yield active.rows, shares


class _ActiveSet:
    """Some rows aᵢ, and the weights w ≥ 0 on them that minimise |Σ wᵢaᵢ|² + (Σ wᵢ - 1)².

    The first term is homogeneous, so w / Σ w is the best on the simplex. As least squares, the
    problem has the columns (aᵢ, 1) and the target (0, ..., 0, 1). The columns are held as a QR
    factorisation, so the target's coordinates in their span are the last row of Q.
    """

    def __init__(self, features: Array) -> None:
        self._features = features
        self.rows = np.zeros(0, np.intp)
        self.weights = np.zeros(0)
        self._Q = np.zeros((features.shape[1] + 1, 0))
        self._R = np.zeros((0, 0))

    def best_rows(self, count: int, rng: np.random.Generator) -> Indices:
        """Choose up to `count` new rows, each the one that lowers the residual most in its turn.

        A row's gain is its column's product with the residual, over its distance from the span.
        """
        shortlist, products = self._shortlist(_SHORTLIST + 2 * count, rng)
        columns = self._columns(shortlist)
        outside = self._outside_span(columns)
        inner_products = outside @ outside.T
        squared_distances = inner_products.diagonal().copy()
        noise_floors = np.maximum(
            ROUNDING**2 * squared_norms(columns), _LEAST_REMAINING_SHARE * squared_distances
        )

        # A pivoted Cholesky factorisation projects each chosen row out of the others.
        cholesky = np.zeros((count, len(shortlist)))
        chosen = []
        for step in range(min(count, len(shortlist))):
            is_independent = squared_distances > noise_floors
            gains = products / np.sqrt(np.where(is_independent, squared_distances, np.inf))
            best = int(gains.argmax())
            if gains[best] <= 0:
                break
            explained = cholesky[:step, best] @ cholesky[:step]
            cholesky[step] = (inner_products[best] - explained) / squared_distances[best] ** 0.5
            products = products - gains[best] * cholesky[step]
            squared_distances = squared_distances - cholesky[step] ** 2
            chosen.append(best)
        return shortlist[chosen]

    def _shortlist(self, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
        """Return up to `count` rows of high rough gain, and their products with the residual."""
        # The first probe is the target, whose part outside the span is the residual.
        probes = rng.normal(size=(1 + _RANDOM_PROBES, len(self._Q)))
        probes[0] = 0
        probes[0, -1] = 1  # The target is (0, ..., 0, 1).
        for _ in range(2):  # The second projection removes the first one's rounding error.
            probes = self._outside_span(probes)
        # The product of every column (aᵢ, 1) with every probe, in one pass.
        products = self._features @ probes[:, :-1].T + probes[:, -1]
        with_residual = products[:, 0]
        rough_distances = np.sqrt(squared_norms(products[:, 1:]))
        gains = with_residual / (rough_distances + ROUNDING)
        gains[self.rows] = 0
        count = min(count, int(np.count_nonzero(gains > 0)))
        shortlist = np.argsort(-gains)[:count]
        return shortlist, with_residual[shortlist]

    def add(self, rows: Indices) -> None:
        """Add these rows with weights of zero, and extend the QR factorisation."""
        if len(rows) == 0:
            return
        columns = self._columns(rows)
        new_Q = columns.T
        for _ in range(2):  # Once is not enough for columns that are nearly in the span.
            outside = self._outside_span(new_Q.T)
            new_Q, _ = qr(outside.T, mode="economic", check_finite=False)
        self._Q = np.hstack([self._Q, new_Q])
        padding = np.zeros((len(rows), len(self.rows)))
        old_R = np.vstack([self._R, padding])
        new_R = (columns @ self._Q).T
        self._R = np.triu(np.hstack([old_R, new_R]))
        self.rows = np.append(self.rows, rows)
        self.weights = np.append(self.weights, np.zeros(len(rows)))

    def prune(self, size: int) -> None:
        """Reweight, and drop rows until the weights are positive and at most `size` are left."""
        # Q is large, so the rotations of all the drops are gathered and applied to it once.
        rotation = np.eye(len(self.rows), order="F")
        R = self._R
        weights = self.weights
        # Dropping a row raises the squared residual by its squared weight times its `stiffness`.
        stiffness = np.zeros(len(weights))
        refresh_at = len(weights)
        while True:
            m = len(weights)
            target = self._Q[-1] @ rotation[:, :m]
            unconstrained = solve_triangular(R[:m], target, check_finite=False)
            if np.any(unconstrained <= 0):
                dropped, weights = _advance_to_first_zero(weights, unconstrained)
            elif m > size:
                if m <= refresh_at:  # Inverting R after every drop would take most of the time.
                    inverse_R, _ = lapack.dtrtri(R[:m])
                    stiffness = 1 / squared_norms(inverse_R)
                    refresh_at = m - m // 64  # Invert again once 1 row in 64 has been dropped.
                weights = unconstrained
                dropped = int(np.argmin(weights**2 * stiffness))
            else:
                break
            rotation, R = qr_delete(
                rotation, R, dropped, which="col", overwrite_qr=True, check_finite=False
            )
            self.rows = np.delete(self.rows, dropped)
            weights = np.delete(weights, dropped).clip(min=0)
            stiffness = np.delete(stiffness, dropped)
        if m < len(rotation):
            self._Q = self._Q @ rotation[:, :m]
        self._R = R[:m]
        self.weights = unconstrained

    def _columns(self, rows: Indices) -> Array:
        """Return the column (aᵢ, 1) for each of these rows, as the rows of a matrix."""
        return np.column_stack([self._features[rows], np.ones(len(rows))])

    def _outside_span(self, vectors: Array) -> Array:
        """Return the part of each row of `vectors` that is orthogonal to the active columns."""
        return vectors - (vectors @ self._Q) @ self._Q.T


def _advance_to_first_zero(weights: Array, goal: Array) -> tuple[int, Array]:
    """Move the weights towards `goal` until one is zero. Return its index and the new weights."""
    falling = np.flatnonzero(goal <= 0)
    falls = np.maximum(weights[falling] - goal[falling], 1e-300)  # The floor avoids 0/0.
    fractions = weights[falling] / falls
    first = int(falling[fractions.argmin()])
    return first, weights + fractions.min() * (goal - weights)
