"""The outlier-resistant loss min(|p·x|, |x|_z).

A row's sensitivity has two bounds, both proved in docs/loss-bounds.md. One comes from the f-SVD.
The other comes from "peeling": removing one basis of rows after another, as in `_peeling_bounds`.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kdecore._utils.validation import Array, Indices
from kdecore.nearconvex.losses.regression import Lz, ResidualLoss
from kdecore.nearconvex.matrices import (
    Matrix,
    Selection,
    dense,
    largest_entries,
    nonzero,
    scale_rows,
    squared_norms,
)
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import lewis, log_sizes
from kdecore.nearconvex.sensitivity.whitening import RANK_TOLERANCE, column_units, in_groups
from kdecore.nearconvex.solvers import powell

PEELING_WORK = 2e8
"""Peeling costs n d² for each basis. It stops after this much work, with bounds that are valid."""

MAX_LAYERS = 256
"""The most bases that are peeled from one group of rows."""
_PIVOT_TOLERANCE = 1e-8
"""A row joins a peeled basis only if its pivot is at least this fraction of the largest."""
_LEAST_DIVISOR = 1e-300
"""The reciprocal of a smaller number could overflow."""


class Resistant(ResidualLoss):
    r"""An outlier-resistant loss, in which no row counts for more than the query's norm.

    Parameters
    ----------
    z : float
        The order of that norm, above zero.

    Notes
    -----
    The loss is :math:`\sum w_i \min(|p_i \cdot x|, ‖x‖_z)`. With y, the rows are p = (features, 1,
    y), a query is (β, b), and x = (β, b, -1). Without y the minimum is at zero, so `fit` looks for
    the best unit vector. It finds a local minimum, by Powell's method from the l_1 fit.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Corollary 10, with new bounds in place of its Lemma 34, which is false.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> float(nc.total_loss([1.0], [[0.5], [1000.0]], loss=nc.Resistant(2)))
    1.5
    """

    def terms(self, X: Matrix, y: Array | None, weights: Array, queries: Array) -> Array:
        return self._capped(self._rows(X, y), self._queries(queries, X, y))

    def bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        bounds = np.minimum(self._fsvd_bounds(X, y, weights), 1)
        rows = self._rows(X, y)
        # Huge, nearly parallel rows make the ellipsoid's bounds loose.
        are_loose = bounds.sum() > 2 * rows.shape[1]
        if are_loose:
            np.minimum(bounds, _peeling_bounds(rows, weights), out=bounds)
        return bounds

    def solve(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        rows = self._rows(X, y)

        def normalised(query: Array) -> Array:
            if y is None:
                return query / nonzero(float(np.linalg.norm(query)))
            return query

        def value(query: Array) -> float:
            x = self._queries(normalised(query)[None], X, y)
            if not x.any():
                return np.inf
            return float(weights @ self._capped(rows, x)[:, 0])

        start = Lz(1).solve(X, y, weights)
        return normalised(powell(value, start))

    def _capped(self, rows: Matrix, queries: Array) -> Array:
        return np.minimum(abs(rows @ queries.T), _norms(queries, self.z))

    def _fsvd_bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        """Return the lesser of two bounds, one from each side of the min in the loss.

        Both compare the loss with the l_1 loss of the rows pᵢ/κᵢ, which is never larger.
        """
        rows = self._rows(X, y)
        kappa = self._kappa(rows)
        d = rows.shape[1]

        def bound(part: Selection) -> Array:
            l1 = lewis(rows[part], np.log(weights[part] / kappa[part]), z=1)
            by_product = kappa[part] * l1.bounds
            axes = l1.ellipsoid().axes
            if axes.shape[1] < d:  # The ellipsoid is unbounded, so it does not bound |x|_z.
                return by_product
            with np.errstate(over="ignore"):  # For a tiny z, only the other bound is finite.
                # The largest ratio of |x|_z to the Euclidean norm.
                norm_ratio = np.float64(d) ** max(0, 1 / self.z - 1 / 2)
                longest_axis = np.linalg.norm(axes, 2)
                by_norm = weights[part] * (norm_ratio * longest_axis)
            return np.minimum(by_product, by_norm)

        return in_groups(bound, log_sizes(rows, weights / kappa, z=1))

    def _factorise(self, X: Matrix, y: Array | None, weights: Array) -> Ellipsoid:
        rows = self._rows(X, y)
        log_weights = np.log(weights / self._kappa(rows))
        return lewis(rows, log_weights, z=1).ellipsoid()

    def _kappa(self, rows: Matrix) -> Array:
        """Return the least κ ≥ 1 with |p·x| ≤ κ |x|_z, which is each row's dual norm or 1."""
        if self.z <= 1:
            return np.maximum(largest_entries(rows), 1)
        dual_exponent = self.z / (self.z - 1)
        return np.maximum(_norms(rows, dual_exponent), 1)


def _norms(rows: Matrix, z: float) -> Array:
    """Return each row's l_z norm, without overflow when z is large."""
    largest = largest_entries(rows)
    divisors = np.where(largest > _LEAST_DIVISOR, largest, 1)
    relative = abs(scale_rows(rows, 1 / divisors))
    return largest * (relative**z).sum(axis=1) ** (1 / z)


def _peeling_bounds(rows: Matrix, weights: Array) -> Array:
    """Return bounds on the sensitivities from disjoint bases, among rows of similar weight.

    If a row is p = Σ cⱼ bⱼ for other rows bⱼ, then f(p) ≤ Σ max(1, |cⱼ|) f(bⱼ). So those rows have
    a loss of at least f(p) times min wⱼ/max(1, |cⱼ|). A row's `support` is its own weight plus that
    minimum for each basis that spans it, and the whole loss is at least f(p) times its support.
    """
    n, d = rows.shape
    layers = int(min(MAX_LAYERS, PEELING_WORK / (n * d * d)))
    if layers == 0:
        return np.ones(n)
    points = dense(rows) / column_units(rows)
    support = weights.copy()
    octaves = np.floor(np.log2(weights))  # The weights in an octave are within a factor of 2.
    for octave in np.unique(octaves):
        remaining = np.flatnonzero((octaves == octave) & points.any(axis=1))
        for _ in range(layers):
            if len(remaining) < 2:
                break
            remaining, gains = _peel_one_basis(points, weights, remaining)
            support[remaining] += gains
    return weights / support


def _peel_one_basis(points: Array, weights: Array, indices: Indices) -> tuple[Indices, Array]:
    """Remove a basis from these rows. Return the other rows, and the support that each gains."""
    # Pivoted QR, straight from LAPACK: scipy.linalg.qr would allocate over 30 numbers for each row.
    factored, pivots, *_ = lapack.dgeqp3(points[indices].T, overwrite_a=True)
    indices = indices[pivots - 1]  # LAPACK counts from 1.
    R = np.triu(factored[: len(indices)])
    diagonal = abs(R.diagonal())
    rank = np.count_nonzero(diagonal > _PIVOT_TOLERANCE * diagonal[0])
    basis = indices[:rank]
    others = indices[rank:]

    coefficients = solve_triangular(R[:rank, :rank], R[:rank, rank:])
    squares_outside_span = squared_norms(R[rank:, rank:].T)
    is_spanned = squares_outside_span <= RANK_TOLERANCE**2 * squared_norms(points[others])
    ratios = weights[basis, None] / np.maximum(abs(coefficients), 1)
    return others, np.where(is_spanned, ratios.min(axis=0), 0)
