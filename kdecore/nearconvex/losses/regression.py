"""The l_z loss, for every z > 0."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask, as_positive
from kdecore.nearconvex.data import check_query_length
from kdecore.nearconvex.duality import PrimalDual, within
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
    quantile_regression,
    reweighted,
)


@dataclass(frozen=True)
class ResidualLoss(FactorisableLoss):
    """A loss of the products p·x, which with y are the residuals of a regression."""

    z: float
    _has_units = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "z", as_positive(self.z, "z"))

    def _rows(self, X: Matrix, y: Array | None) -> Matrix:
        return X if y is None else homogeneous_rows(X, y)

    def _queries(self, queries: Array, X: Matrix, y: Array | None) -> Array:
        """The vectors x that go with those rows."""
        check_query_length(queries, X.shape[1] + (y is not None))
        return queries if y is None else append_columns(queries, -np.ones(len(queries)))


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
            return abs(self._queries(queries, X, y) @ X.T).T ** self.z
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
            return newton(model, refit(model.weights)[0])
        return reweighted(refit, model.weights, self.z)

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        if self.z == 1:
            theta, above = quantile_regression(model, y, 0.5)
            return PrimalDual(theta, 1 - 2 * above, 2 * above * (1 - above))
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
        return least_squares(centred_design(X, weights)[0], y, weights)[1] > 0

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
        residuals, z = predictions - y, self.z
        if self._smooth:
            secants = z * abs(residuals) ** (z - 2)
            return secants * residuals, (z - 1) * secants
        squares = residuals**2 + kink_width(residuals, weights) ** 2
        secants = z * squares ** (z / 2 - 1)
        # The true curvature can be negative, so the secants stand in, scaled to the same total.
        bend = np.average(1 + (z - 2) * residuals**2 / squares, weights=weights * secants)
        return secants * residuals, max(bend, 0.05) * secants

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        if (z := self.z) == 1:
            return np.where(within(slopes, -1, 1), slopes * y, np.inf)
        return slopes * y + (z - 1) * (abs(slopes) / z) ** (z / (z - 1))


def _smallest_eigenvector(X: Matrix, weights: Array) -> tuple[Array, Array]:
    direction = np.linalg.eigh(gram(X, weights))[1][:, 0]
    return direction, X @ direction
