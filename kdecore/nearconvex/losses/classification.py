"""The logistic and hinge losses, with an intercept and a ridge penalty."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, xlog1py

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array
from kdecore.nearconvex.duality import PrimalDual, within
from kdecore.nearconvex.losses.base import FactorisableLoss, PenalisedLoss
from kdecore.nearconvex.matrices import Matrix, squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import lewis, lewis_bounds
from kdecore.nearconvex.sensitivity.margins import Classes, lipschitz_bound, quadratic_bound
from kdecore.nearconvex.solvers import LinearModel, interior_point, kink_width

CLASS_SHARE = 0.05
"""About the least share of the draws that a class gets, however rare it is."""

_ATANH_SERIES = 2 / np.arange(33, 0, -2)


class _MarginLoss(PenalisedLoss, FactorisableLoss):
    """|β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), for two classes."""

    classifies = True

    @abstractmethod
    def _unit_bound(self, classes: Classes) -> Array:
        """A proved bound on each row's sensitivity, for each unit of its weight."""

    def bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        # The proved bound samples better with leverages of the same total added to it.
        classes = Classes(X, y, weights)
        bounds = self._unit_bound(classes)
        bounds *= weights
        bounds += classes.leverages * (bounds.sum() / classes.leverages.sum())
        rarer = (1 - abs(bounds @ y) / bounds.sum()) / 2
        if rarer < CLASS_SHARE and classes.totals.all():
            totals = np.bincount(y > 0, bounds)
            bounds *= classes.by_row(np.maximum(1, CLASS_SHARE * totals.sum() / totals))
        return bounds

    def _strata(self, X: Matrix, y: Array, weights: Array) -> NDArray[np.uint8]:
        """Draws are spread evenly along this key: the class, then a rough margin in 128 steps."""
        every = slice(None, None, len(y) // 8192 + 1)
        some, shares = X[every], weights[every] / weights[every].sum()
        variances = shares @ (some * some) - (shares @ some) ** 2
        contrast = (shares * (y[every] - shares @ y[every])) @ some
        margins = X @ np.divide(contrast, variances, out=0 * contrast, where=variances > 0)
        low, high = np.quantile(margins[every], [0.001, 0.999])
        margins -= low
        margins *= 127 / ((high - low) or 1)
        return margins.clip(0, 127, out=margins).astype(np.uint8) + np.uint8(128) * (y > 0)

    def _factorise(self, X: Matrix, y: Array, weights: Array) -> Ellipsoid:
        return lewis(X, np.log(weights), 2).ellipsoid()

    def _unit_ball_C(self, X: Matrix) -> float:
        """The C that gives the same shares once the rows are scaled into the unit ball."""
        return float(self.C * squared_norms(X).max())


class Logistic(_MarginLoss):
    r"""The loss of logistic regression, with an intercept and a ridge penalty.

    Parameters
    ----------
    C : float
        The weight of the data against the penalty.

    Notes
    -----
    A query is (β, b), and the loss is

    .. math:: ‖β‖^2/2 + C \sum_i w_i \ln(1 + e^{-y_i(x_i \cdot β + b)}), \qquad y_i = ±1.

    This is the objective of scikit-learn's ``LogisticRegression(C=C)``. It is fitted by Newton's
    method.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Corollary 7, with λ = 1/C.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([[-1.0], [1.0]], ["no", "yes"], loss=nc.Logistic(C=1.0))[:1].round(3)
    array([0.675])
    """

    def _value(self, y: Array, predictions: Array) -> Array:
        rows = np.ascontiguousarray(predictions).reshape(-1, len(y))
        return _logistic_losses(np.array(y, float), rows, self.C).reshape(predictions.shape)

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        wrong = expit(-y * predictions)
        return -self.C * y * wrong, self.C * (wrong * (1 - wrong))

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        wrong = -y * slopes / self.C
        return self.C * (xlog1py(1 - wrong, -wrong) - entr(wrong))

    def _unit_bound(self, classes: Classes) -> Array:
        bound = quadratic_bound(classes, self.C)
        if (least := classes.least_loss(self.C, height=np.log(2), slope=1 / 2)) > 0:
            np.minimum(bound, lipschitz_bound(classes, self.C, least), out=bound)
        return bound

    def _fsvd_bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Lemma 26, with C·W_c raised to 3/64 where it is less: as printed it is false there."""
        C, bounds = self._unit_ball_C(X), np.empty(len(y))
        for sign in np.unique(y):
            members = np.flatnonzero(y == sign)
            own = weights[members]
            shares = 2 * own / own.sum() + lewis_bounds(X[members], own, 2)
            bounds[members] = 32 * max(C * own.sum(), 3 / 64) * shares
        return bounds


@vectorised
def _logistic_losses(y: Array, predictions: Array, C: float) -> Array:
    """C ln(1 + e⁻ᵐ) for each margin m, by ln(1 + t) = 2 atanh(t/(2 + t)), which vectorises."""
    losses = np.empty(predictions.shape)
    for row in range(len(predictions)):
        for i in range(len(y)):
            margin = y[i] * predictions[row, i]
            tail = exp_negative(abs(margin))
            ratio, series = tail / (2 + tail), 0.0
            for term in range(len(_ATANH_SERIES)):
                series = series * (ratio * ratio) + _ATANH_SERIES[term]
            losses[row, i] = C * (ratio * series - min(margin, 0.0))
    return losses


class Hinge(_MarginLoss):
    r"""The loss of the linear support vector machine, with an intercept.

    Parameters
    ----------
    C : float
        The weight of the data against the penalty.

    Notes
    -----
    A query is (β, b), and the loss is

    .. math:: ‖β‖^2/2 + C \sum_i w_i \max(0, 1 - y_i(x_i \cdot β + b)), \qquad y_i = ±1.

    This is the objective of scikit-learn's ``SVC(kernel="linear", C=C)``. It is fitted by an
    interior-point method.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Corollary 9, with the hinge divided by λ = 1/C, as its proof needs.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([[1.0], [5.0]], [0, 1], loss=nc.Hinge(C=1.0)).round(3)
    array([ 0.5, -1.5])
    """

    _smooth = False
    _bounds_need_both_classes = True

    def _value(self, y: Array, predictions: Array) -> Array:
        return self.C * np.maximum(1 - y * predictions, 0)

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        shortfalls = 1 - y * predictions
        width = kink_width(shortfalls, weights) / 4
        inside = expit(shortfalls / width)
        return -self.C * y * inside, self.C * (inside * (1 - inside) / width)

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        return np.where(within(-y * slopes, 0, self.C), y * slopes, np.inf)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        return self._primal_dual(model, y).theta

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        theta, inside = interior_point(model, y, 1.0, self.C * model.weights)
        return PrimalDual(theta, -self.C * y * inside, self.C * inside * (1 - inside))

    def _unit_bound(self, classes: Classes) -> Array:
        return lipschitz_bound(classes, self.C, classes.least_loss(self.C, height=1, slope=1))

    def _fsvd_bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Lemma 29(i)."""
        totals = np.bincount(y > 0, weights)
        own, other = np.where(y > 0, totals[::-1, None], totals[:, None])
        by_class = weights * (np.maximum(9 / own, 2 / other) + 13 / (4 * own))
        by_row = totals.sum() * lewis_bounds(X, weights, 2) + weights
        return by_class + 125 / 4 * self._unit_ball_C(X) * by_row
