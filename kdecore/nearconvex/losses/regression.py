"""The l_z loss, for every z > 0."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask, as_positive
from kdecore.nearconvex.data import check_query_length
from kdecore.nearconvex.duality import PrimalDual, within
from kdecore.nearconvex.interior_point import quantile_regression
from kdecore.nearconvex.losses.base import FactorisableLoss, LinearModelLoss
from kdecore.nearconvex.matrices import Matrix, append_columns, gram, homogeneous_rows
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import basis_bounds, lewis, lewis_bounds
from kdecore.nearconvex.solvers import (
    LinearModel,
    centred_design,
    kink_width,
    least_squares,
    newton,
    reweighted,
)

_LEAST_CURVATURE_RATIO = 0.05
"""Keeps the Hessian positive below z = 1, where the mean curvature can be negative."""


@dataclass(frozen=True)
class ResidualLoss(FactorisableLoss):
    """A loss of the products p·x of each row p with a vector x.

    Given y, a row is p = (features, 1, y) and x = (β, b, -1), so p·x is a regression's residual.
    """

    z: float
    _has_units = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "z", as_positive(self.z, "z"))

    def _rows(self, X: Matrix, y: Array | None) -> Matrix:
        return X if y is None else homogeneous_rows(X, y)

    def _queries(self, queries: Array, X: Matrix, y: Array | None) -> Array:
        """Check the queries, and return the vector x for each."""
        if y is None:
            check_query_length(queries, X.shape[1])
            return queries
        check_query_length(queries, X.shape[1] + 1)
        return append_columns(queries, -np.ones(len(queries)))


class Lz(LinearModelLoss, ResidualLoss):
    r"""The sum of the absolute residuals to the power z.

    Parameters
    ----------
    z : float
        Any power above zero: 2 is least squares, and 1 is least absolute deviations.

    Notes
    -----
    A query is (β, b), and the loss is :math:`\sum w_i |x_i \cdot β + b - y_i|^z`. It is fitted by
    Newton's method from z = 2 up, and by iteratively reweighted least squares below.

    Without y the loss is :math:`\sum w_i |p_i \cdot x|^z`. Its minimum is at zero, so `fit` looks
    for the best unit vector. There, and below z = 1, the loss is not convex and `fit` finds a local
    minimum.

    The bounds come from Lewis weights, and total at most :math:`1.01\,\text{rank}^{\max(1, z/2)}`.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Corollaries 8 and 36.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([0, 1, 2, 3, 4], [1, 3, 5, 70, 9], loss=nc.Lz(0.8)).round(3)
    array([2., 1.])
    """

    def terms(self, X: Matrix, y: Array | None, weights: Array, queries: Array) -> Array:
        if y is None:
            products = self._queries(queries, X, y) @ X.T
            return abs(products).T ** self.z
        return super().terms(X, y, weights, queries)

    def bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        return lewis_bounds(X, weights, self.z, y)

    def solve(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        if y is None:
            return reweighted(partial(_smallest_eigenvector, X), weights, self.z)
        return super().solve(X, y, weights)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        refit = partial(least_squares, model.design, y)
        if model.smooth:
            start, _ = refit(model.weights)
            return newton(model, start)
        return reweighted(refit, model.weights, self.z)

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        if self.z == 1:
            # |r| is twice the pinball loss at the median.
            theta, above = quantile_regression(model, y, tau=0.5)
            return PrimalDual(theta, slopes=1 - 2 * above, curvatures=2 * above * (1 - above))
        # Below z = 2 the model's slopes are smoothed, and the bound needs the exact ones.
        theta, _, curvatures = super()._primal_dual(model, y)
        residuals = model.predictions(theta) - y
        slopes = self.z * np.sign(residuals) * abs(residuals) ** (self.z - 1)
        return PrimalDual(theta, slopes, curvatures)

    def _certified_fit(self, X: Matrix, y: Any, weights: Array) -> tuple[Array, float | None]:
        if y is None or self.z < 1:
            return self.solve(X, y, weights), None
        return super()._certified_fit(X, y, weights)

    def _strata(self, X: Matrix, y: Array, weights: Array) -> Mask:
        """Draws are spread evenly over the rows above and below the least-squares fit."""
        design, _ = centred_design(X, weights)
        _, residuals = least_squares(design, y, weights)
        return residuals > 0

    def _fsvd_bounds(self, X: Matrix, y: Array | None, weights: Array) -> Array:
        return basis_bounds(X, weights, self.z, y)

    def _factorise(self, X: Matrix, y: Array | None, weights: Array) -> Ellipsoid:
        return lewis(X, np.log(weights), self.z, y).ellipsoid()

    @property
    def _smooth(self) -> bool:
        return self.z >= 2

    def _value(self, y: Array, predictions: Array) -> Array:
        return abs(predictions - y) ** self.z

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        z = self.z
        residuals = predictions - y
        # A secant is φ'(r)/r, the weight that reweighted least squares would give the row.
        if self._smooth:
            secants = z * abs(residuals) ** (z - 2)
            return secants * residuals, (z - 1) * secants
        smoothed_squares = residuals**2 + kink_width(residuals, weights) ** 2
        secants = z * smoothed_squares ** (z / 2 - 1)
        # The true curvature can be negative, so the secants stand in, scaled to the same total.
        curvature_ratios = 1 + (z - 2) * residuals**2 / smoothed_squares
        mean_ratio = np.average(curvature_ratios, weights=weights * secants)
        return secants * residuals, max(mean_ratio, _LEAST_CURVATURE_RATIO) * secants

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        z = self.z
        if z == 1:
            return np.where(within(slopes, -1, 1), slopes * y, np.inf)
        dual_exponent = z / (z - 1)
        return slopes * y + (z - 1) * (abs(slopes) / z) ** dual_exponent


def _smallest_eigenvector(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """Return the unit vector x that minimises Σ wᵢ (pᵢ·x)², and the products pᵢ·x."""
    _, vectors = np.linalg.eigh(gram(X, weights))
    direction = vectors[:, 0]
    return direction, X @ direction
