"""The l_z loss, for every z > 0."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, as_positive
from kdecore.nearconvex.data import check_query_length
from kdecore.nearconvex.matrices import Matrix, append_columns, gram
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import basis_bounds, lewis, lewis_bounds
from kdecore.nearconvex.solvers import (
    LinearModel,
    centred_design,
    kink_width,
    newton,
    reweighted,
    solve_normal,
)


def homogeneous_rows(X: Matrix, y: Array | None) -> Matrix:
    """Rows p whose product with (β, b, -1) is the residual; without y, the rows as given."""
    return X if y is None else append_columns(X, np.ones(len(y)), y)


def homogeneous_queries(queries: Array, X: Matrix, y: Array | None) -> Array:
    """The queries that go with `homogeneous_rows`."""
    check_query_length(queries, X.shape[1] + (y is not None))
    return queries if y is None else append_columns(queries, -np.ones(len(queries)))


@dataclass(frozen=True)
class Lz:
    """Σ wᵢ |xᵢ·β + b - yᵢ|^z, whose query is (β, b); or without y, Σ wᵢ |pᵢ·x|^z.

    Without y the minimum is at zero, so `fit` looks for the best unit vector. Below z = 1, and on
    the unit sphere, the loss is not convex and `fit` finds a local minimum.

    These are Corollaries 8 and 36 of Tukan, Maalouf and Feldman (2020). The bounds come from Lewis
    weights, and total at most 1.01 rank^max(1, z/2).

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([0, 1, 2, 3, 4], [1, 3, 5, 70, 9], loss=nc.Lz(0.8)).round(3)
    array([2., 1.])
    """

    z: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "z", as_positive(self.z, "z"))

    def terms(self, X: Matrix, y: Array | None, weights: Array, queries: Array) -> Array:
        """|residual|^z."""
        return abs(homogeneous_queries(queries, X, y) @ homogeneous_rows(X, y).T).T ** self.z

    def bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        """Bounds from Lewis weights."""
        return lewis_bounds(homogeneous_rows(X, y), weights, self.z)

    def solve(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        """A minimiser, by reweighted least squares up to z = 2 and Newton's method above."""
        if y is None:
            return reweighted(partial(_flattest_direction, X), weights, self.z)
        model = self._regression(X, y, weights)
        least_squares = partial(_least_squares, model.design, y)
        if model.smooth:
            return model.to_query(newton(model, weights, least_squares(weights)[0]))
        return model.to_query(reweighted(least_squares, weights, self.z))

    def _strata(self, X: Matrix, y: Array | None, weights: Array) -> NDArray[np.bool_] | None:
        """Draws are spread evenly over the rows above and below the least-squares fit."""
        if y is None:
            return None
        return _least_squares(centred_design(X, weights)[0], y, weights)[1] > 0

    def _fsvd_bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        return basis_bounds(homogeneous_rows(X, y), weights, self.z)

    _rows = staticmethod(homogeneous_rows)

    def _factorise(self, X: Matrix, y: Array | None, weights: Array) -> Ellipsoid:
        return lewis(homogeneous_rows(X, y), np.log(weights), self.z).ellipsoid()

    def _linear_model(self, X: Matrix, y: Array | None, weights: Array) -> LinearModel | None:
        return None if y is None else self._regression(X, y, weights)

    def _regression(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        return LinearModel(
            *centred_design(X, weights),
            ridge=np.zeros(X.shape[1] + 1),
            terms=lambda predictions: abs(predictions - y) ** self.z,
            derivatives=lambda predictions: self._derivatives(predictions - y, weights),
            smooth=self.z >= 2,
        )

    def _derivatives(self, residuals: Array, weights: Array) -> tuple[Array, Array]:
        z = self.z
        if z >= 2:
            secants = z * abs(residuals) ** (z - 2)
            return secants * residuals, (z - 1) * secants
        squares = residuals**2 + kink_width(residuals, weights) ** 2
        secants = z * squares ** (z / 2 - 1)
        # The true curvature can be negative, so the secants stand in, scaled to the same total.
        bend = np.average(1 + (z - 2) * residuals**2 / squares, weights=weights * secants)
        return secants * residuals, max(bend, 0.05) * secants


def _least_squares(design: Matrix, y: Array, weights: Array) -> tuple[Array, Array]:
    theta = solve_normal(gram(design, weights), (weights * y) @ design)
    return theta, design @ theta - y


def _flattest_direction(X: Matrix, weights: Array) -> tuple[Array, Array]:
    direction = np.linalg.eigh(gram(X, weights))[1][:, 0]
    return direction, X @ direction
