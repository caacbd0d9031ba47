"""The pinball loss of quantile regression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kdecore._utils.validation import Array, as_positive
from kdecore.nearconvex.duality import PrimalDual, within
from kdecore.nearconvex.interior_point import quantile_regression
from kdecore.nearconvex.losses.base import LinearModelLoss
from kdecore.nearconvex.matrices import Matrix
from kdecore.nearconvex.sensitivity.lewis import lewis_bounds
from kdecore.nearconvex.solvers import LinearModel, kink_width


@dataclass(frozen=True)
class Pinball(LinearModelLoss):
    r"""The loss of quantile regression.

    Parameters
    ----------
    tau : float
        The quantile, between 0 and 1.

    Notes
    -----
    A query is (β, b), and the loss is

    .. math:: \sum_i w_i \max(τ r_i, (τ - 1) r_i), \qquad r_i = y_i - x_i \cdot β - b.

    Its minimiser is that of scikit-learn's ``QuantileRegressor(quantile=tau, alpha=0)``. It is
    fitted by an interior-point method.

    A row's term lies between min(τ, 1 - τ) and max(τ, 1 - τ) times its absolute residual, so its
    sensitivity is at most the ratio of the two times its bound under ``Lz(1)``.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> X, y = [0, 0, 0, 1, 1, 1], [1, 2, 3, 10, 20, 30]
    >>> nc.fit(X, y, loss=nc.Pinball(0.9)).round(6)
    array([27.,  3.])
    """

    tau: float = 0.5
    _smooth = False
    _has_units = True
    _needs_labels = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", as_positive(self.tau, "tau"))
        if self.tau >= 1:
            raise ValueError(f"tau must be below 1, not {self.tau:g}; give the 90th centile as 0.9")

    def bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        low, high = sorted([self.tau, 1 - self.tau])
        return high / low * lewis_bounds(X, weights, z=1, y=self._targets(y))

    def _value(self, y: Array, predictions: Array) -> Array:
        residuals = y - predictions
        return np.maximum(self.tau * residuals, (self.tau - 1) * residuals)

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        residuals = y - predictions
        # The step in the slope is smoothed to a sigmoid, which rises over about 4 of its scales.
        scale = kink_width(residuals, weights) / 4
        above = expit(residuals / scale)
        slopes = 1 - self.tau - above
        curvatures = above * (1 - above) / scale
        return slopes, curvatures

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        is_feasible = within(slopes, -self.tau, 1 - self.tau)
        return np.where(is_feasible, slopes * y, np.inf)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        return self._primal_dual(model, y).theta

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        theta, above = quantile_regression(model, y, self.tau)
        return PrimalDual(theta, slopes=1 - self.tau - above, curvatures=above * (1 - above))
