"""The outlier-resistant loss min(|p·x|, |x|_z).

Peeling finds its bases by pivoted QR. It stops after 256 layers or a fixed amount of work, and what
it has by then is valid.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kdecore._utils.validation import Array
from kdecore.nearconvex.losses.regression import Lz, ResidualLoss
from kdecore.nearconvex.matrices import (
    Matrix,
    Selection,
    dense,
    largest_entries,
    scale_rows,
    squared_norms,
)
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import lewis, log_sizes
from kdecore.nearconvex.sensitivity.whitening import RANK_TOLERANCE, column_units, in_groups
from kdecore.nearconvex.solvers import powell

PEELING_WORK = 2e8
"""Peeling costs n d² a layer, and stops after this much in all."""

MAX_LAYERS = 256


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
        if bounds.sum() > 2 * rows.shape[1]:
            np.minimum(bounds, _peeling_bounds(rows, weights), out=bounds)
        return bounds

    def solve(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        rows = self._rows(X, y)

        def feasible(query: Array) -> Array:
            return query / (np.linalg.norm(query) or 1) if y is None else query

        def value(query: Array) -> float:
            x = self._queries(feasible(query)[None], X, y)
            return float(weights @ self._capped(rows, x)[:, 0]) if x.any() else np.inf

        return feasible(powell(value, Lz(1).solve(X, y, weights)))

    def _capped(self, rows: Matrix, queries: Array) -> Array:
        return np.minimum(abs(rows @ queries.T), _norms(queries, self.z))

    def _fsvd_bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        """Row i's loss lies between |pᵢ·x|/κᵢ and κᵢ times that, and is at most |x|_z."""
        rows = self._rows(X, y)
        kappa, d = self._kappa(rows), rows.shape[1]

        def bound(part: Selection) -> Array:
            l1 = lewis(rows[part], np.log(weights[part] / kappa[part]), 1)
            by_product, axes = kappa[part] * l1.bounds, l1.ellipsoid().axes
            if axes.shape[1] < d:
                return by_product
            with np.errstate(over="ignore"):  # For a tiny z, only the other bound is finite.
                longest = np.float64(d) ** max(0, 1 / self.z - 1 / 2) * np.linalg.norm(axes, 2)
                return np.minimum(by_product, weights[part] * longest)

        return in_groups(bound, log_sizes(rows, weights / kappa, 1))

    def _factorise(self, X: Matrix, y: Array | None, weights: Array) -> Ellipsoid:
        rows = self._rows(X, y)
        return lewis(rows, np.log(weights / self._kappa(rows)), 1).ellipsoid()

    def _kappa(self, rows: Matrix) -> Array:
        """The least κ ≥ 1 with |p·x| ≤ κ |x|_z: the dual norm of p, by Hölder's inequality."""
        dual = largest_entries(rows) if self.z <= 1 else _norms(rows, self.z / (self.z - 1))
        return np.maximum(dual, 1)


def _norms(rows: Matrix, z: float) -> Array:
    """Each row's l_z norm, without overflow when z is large."""
    top = largest_entries(rows)
    relative = abs(scale_rows(rows, 1 / np.where(top > 1e-300, top, 1)))
    return top * (relative**z).sum(axis=1) ** (1 / z)


def _peeling_bounds(rows: Matrix, weights: Array) -> Array:
    """Bounds from disjoint bases, peeled off one after another among rows of like weight.

    If p = Σ cⱼ bⱼ then f(p) ≤ Σ max(1, |cⱼ|) f(bⱼ). So each basis that spans p carries a loss of at
    least f(p) min wⱼ/max(1, |cⱼ|), and those amounts add up to the row's `support`.
    """
    n, d = rows.shape
    support = weights.copy()
    layers = int(min(MAX_LAYERS, PEELING_WORK / (n * d * d)))
    if layers == 0:
        return np.ones(n)
    points = dense(rows) / column_units(rows)
    buckets = np.floor(np.log2(weights))
    for bucket in np.unique(buckets):
        left = np.flatnonzero((buckets == bucket) & points.any(axis=1))
        for _ in range(layers):
            if len(left) < 2:
                break
            # Pivoted QR. The workspace of scipy.linalg.qr is over 30 numbers for each row.
            triangle, order, *_ = lapack.dgeqp3(points[left].T, overwrite_a=True)
            left, triangle = left[order - 1], np.triu(triangle[: len(left)])
            rank = int((abs(triangle.diagonal()) > 1e-8 * abs(triangle[0, 0])).sum())
            basis, left = left[:rank], left[rank:]
            coefficients = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
            outside = squared_norms(triangle[rank:, rank:].T)
            spanned = outside <= RANK_TOLERANCE**2 * squared_norms(points[left])
            carried = (weights[basis, None] / np.maximum(abs(coefficients), 1)).min(axis=0)
            support[left] += spanned * carried
    return weights / support
