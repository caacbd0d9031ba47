"""The loss of Poisson regression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py, xlogy

from kdecore._utils.validation import Array
from kdecore.nearconvex.losses.base import LinearModelLoss
from kdecore.nearconvex.matrices import Matrix
from kdecore.nearconvex.separation import refuse_separation
from kdecore.nearconvex.solvers import LinearModel, NoFitError, newton


@dataclass(frozen=True)
class Poisson(LinearModelLoss):
    r"""The loss of Poisson regression with the log link: half the deviance, with no penalty.

    Notes
    -----
    A query is (β, b), and the loss is

    .. math:: \sum_i w_i (μ_i - y_i + y_i \ln(y_i/μ_i)), \qquad μ_i = e^{x_i \cdot β + b}.

    That is the negative log-likelihood up to a constant, so the fit is that of statsmodels' ``GLM``
    and of scikit-learn's ``PoissonRegressor(alpha=0)``. It is found by Newton's method. For counts
    over unequal exposures, give the rates as y and the exposures as weights.

    Any vertex of the rows' hull can carry nearly all the loss, so there is no useful bound on the
    sensitivities. The default method needs none.

    If some combination of the columns marks out rows whose counts are all zero, the loss has no
    minimiser. This is called separation, and a fit to such rows is refused.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> np.exp(nc.fit([0, 1, 2], [3, 6, 12], loss=nc.Poisson())).round(6)
    array([2., 3.])
    """

    def _targets(self, y: Array | None) -> Array:
        counts = super()._targets(y)
        if counts.min() < 0:
            raise ValueError(
                f"Poisson needs counts or rates, but y holds {counts.min():g}; correct the "
                "negative values, or use another loss"
            )
        return counts

    def _value(self, y: Array, predictions: Array) -> Array:
        # In terms of ln(μ/y), large counts do not cancel.
        gaps = predictions - np.log(np.where(y > 0, y, 1))
        with np.errstate(over="ignore"):
            ratios = np.expm1(gaps)
            return np.where(y > 0, np.maximum(y, 1e-300) * (ratios - gaps), np.exp(gaps))

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        means = np.exp(predictions)
        return means - y, means

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        # μ ln μ - y ln y at μ = y + slope, in a form that does not cancel when μ is near y.
        counts, means = np.where(y > 0, y, 1), y + slopes
        gain = xlog1py(means, slopes / counts) + slopes * np.log(counts)
        return np.where(means < 0, np.inf, np.where(y > 0, gain, xlogy(means, means)) - slopes)

    def _fit_of_part(self, X: Matrix, y: Array, weights: Array) -> Array:
        """A small count for every row rules out separation."""
        counts = self._targets(y)
        return self.solve(X, counts + np.average(counts, weights=weights) / 100, weights)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        if not y.any():
            raise NoFitError("every count is zero, so a Poisson fit has no finite intercept")
        refuse_separation(model.design, y > 0)
        start = np.zeros(len(model.ridge))
        start[-1] = np.log(np.average(y, weights=model.weights))
        return newton(model, start)
