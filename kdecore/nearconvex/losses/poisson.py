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

    _needs_labels = True

    def _targets(self, y: Array | None) -> Array:
        counts = super()._targets(y)
        if counts.min() < 0:
            raise ValueError(
                f"Poisson needs counts or rates, but y holds {counts.min():g}; correct the "
                "negative values, or use another loss"
            )
        return counts

    def _value(self, y: Array, predictions: Array) -> Array:
        # Written in terms of ln(μ/y), the loss of a large count suffers no cancellation.
        is_positive = y > 0
        log_ratios = predictions - np.log(np.where(is_positive, y, 1))
        with np.errstate(over="ignore"):
            # The floor avoids 0 × ∞ at the zero counts, whose loss is replaced below.
            losses = np.maximum(y, 1e-300) * (np.expm1(log_ratios) - log_ratios)
            return np.where(is_positive, losses, np.exp(predictions))

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        means = np.exp(predictions)
        return means - y, means

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        # The conjugate is μ ln μ - y ln y - slope, at μ = y + slope.
        means = y + slopes
        is_positive = y > 0
        counts = np.where(is_positive, y, 1)
        # This form of μ ln μ - y ln y suffers no cancellation when μ is near y.
        log_terms = xlog1py(means, slopes / counts) + slopes * np.log(counts)
        log_terms = np.where(is_positive, log_terms, xlogy(means, means))
        return np.where(means < 0, np.inf, log_terms - slopes)

    def _fit_of_part(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Fit with 1% of the mean count added to every row, which rules out separation."""
        counts = self._targets(y)
        pseudocount = np.average(counts, weights=weights) / 100
        return self.solve(X, counts + pseudocount, weights)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        if not y.any():
            raise NoFitError("every count is zero, so a Poisson fit has no finite intercept")
        refuse_separation(model.design, y > 0)
        start = np.zeros(len(model.ridge))
        start[-1] = np.log(np.average(y, weights=model.weights))  # The fit of an intercept alone.
        return newton(model, start)
