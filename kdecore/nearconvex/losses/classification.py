"""The logistic and hinge losses, with an intercept and a ridge penalty."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, xlog1py

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array
from kdecore.nearconvex.duality import PrimalDual, within
from kdecore.nearconvex.interior_point import interior_point
from kdecore.nearconvex.losses.base import FactorisableLoss, PenalisedLoss
from kdecore.nearconvex.matrices import Matrix, nonzero, squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import lewis, lewis_bounds
from kdecore.nearconvex.sensitivity.margins import Classes, lipschitz_bound, quadratic_bound
from kdecore.nearconvex.solvers import LinearModel, kink_width

CLASS_SHARE = 0.05
"""However rare a class is, its bounds are raised until it gets about this share of the draws."""

_MARGIN_SAMPLE_ROWS = 8192
"""The rough margins by which draws are stratified are fitted on at most this many rows."""
_MARGIN_LEVELS = 128
"""With one more bit for the class, a margin's level fits in a byte, which sorts in linear time."""

_ATANH_SERIES = 2 / np.arange(33, 0, -2)
"""The Taylor coefficients of 2 atanh(r)/r in powers of r², the highest first."""


class _MarginLoss(PenalisedLoss, FactorisableLoss):
    """|β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), for two classes."""

    classifies = True

    @abstractmethod
    def _unit_bound(self, classes: Classes) -> Array:
        """A proved bound on each row's sensitivity, for each unit of its weight."""

    def bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        # Samples are more accurate if the leverages, scaled to the same total, are added.
        classes = Classes(X, y, weights)
        bounds = self._unit_bound(classes)
        bounds *= weights
        bounds += classes.leverages * (bounds.sum() / classes.leverages.sum())
        imbalance = abs(bounds @ y) / bounds.sum()  # y is ±1.
        rarer_class_share = (1 - imbalance) / 2
        if rarer_class_share < CLASS_SHARE and classes.totals.all():
            class_totals = np.bincount(y > 0, bounds)
            factors = np.maximum(1, CLASS_SHARE * class_totals.sum() / class_totals)
            bounds *= classes.by_row(factors)
        return bounds

    def _strata(self, X: Matrix, y: Array, weights: Array) -> NDArray[np.uint8]:
        """Return a key that sorts the rows by class, and within a class by a rough margin."""
        stride = len(y) // _MARGIN_SAMPLE_ROWS + 1
        margins = X @ _univariate_slopes(X[::stride], y[::stride], weights[::stride])
        low, high = np.quantile(margins[::stride], [0.001, 0.999])
        top_level = _MARGIN_LEVELS - 1
        margins -= low
        margins *= top_level / nonzero(high - low)
        margins.clip(0, top_level, out=margins)
        keys = margins.astype(np.uint8)
        keys += np.uint8(_MARGIN_LEVELS) * (y > 0)  # The top bit is the class.
        return keys

    def _factorise(self, X: Matrix, y: Array, weights: Array) -> Ellipsoid:
        return lewis(X, np.log(weights), 2).ellipsoid()

    def _unit_ball_C(self, X: Matrix) -> float:
        """Return the C of the equivalent loss on rows that are scaled into the unit ball."""
        return float(self.C * squared_norms(X).max())


def _univariate_slopes(X: Matrix, y: Array, weights: Array) -> Array:
    """Return the slope of y on each column by itself, which is zero for a constant column."""
    shares = weights / weights.sum()
    variances = shares @ (X * X) - (shares @ X) ** 2
    centred_y = y - shares @ y
    covariances = (shares * centred_y) @ X
    return np.divide(covariances, variances, out=np.zeros_like(covariances), where=variances > 0)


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
        matrix = np.ascontiguousarray(predictions).reshape(-1, len(y))
        losses = _logistic_losses(np.array(y, float), matrix, self.C)
        return losses.reshape(predictions.shape)

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        p_wrong = expit(-y * predictions)  # The probability given to the wrong class.
        slopes = -self.C * y * p_wrong
        curvatures = self.C * (p_wrong * (1 - p_wrong))
        return slopes, curvatures

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        p_wrong = -y * slopes / self.C
        negative_entropy = xlog1py(1 - p_wrong, -p_wrong) - entr(p_wrong)
        return self.C * negative_entropy

    def _unit_bound(self, classes: Classes) -> Array:
        bound = quadratic_bound(classes, self.C)
        # ln(1 + e⁻ᵐ) lies above its tangent at zero, ln 2 - m/2.
        least_loss = classes.least_loss(self.C, height=np.log(2), slope=1 / 2)
        if least_loss > 0:
            np.minimum(bound, lipschitz_bound(classes, self.C, least_loss), out=bound)
        return bound

    def _fsvd_bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Return the bounds of the paper's Lemma 26, corrected.

        The lemma is false where C times a class's weight is below 3/64, so that is raised to 3/64.
        """
        C = self._unit_ball_C(X)
        bounds = np.empty(len(y))
        for sign in np.unique(y):
            members = np.flatnonzero(y == sign)
            member_weights = weights[members]
            class_weight = member_weights.sum()
            leverages = lewis_bounds(X[members], member_weights, z=2)
            shares = 2 * member_weights / class_weight + leverages
            bounds[members] = 32 * max(C * class_weight, 3 / 64) * shares
        return bounds


@vectorised
def _logistic_losses(y: Array, predictions: Array, C: float) -> Array:
    """Return C ln(1 + e⁻ᵐ) for each margin m, for predictions of shape `(queries, rows)`.

    The loss is ln(1 + t) - min(m, 0) with t = exp(-|m|). The logarithm is summed as the series of
    2 atanh(t/(2 + t)), because that compiles to SIMD instructions and a call of log1p does not.
    """
    losses = np.empty(predictions.shape)
    for query in range(len(predictions)):
        for i in range(len(y)):
            margin = y[i] * predictions[query, i]
            t = exp_negative(abs(margin))
            ratio = t / (2 + t)
            series = 0.0
            for term in range(len(_ATANH_SERIES)):
                series = series * (ratio * ratio) + _ATANH_SERIES[term]
            losses[query, i] = C * (ratio * series - min(margin, 0.0))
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
        # The step in the slope is smoothed to a sigmoid, which rises over about 4 of its scales.
        scale = kink_width(shortfalls, weights) / 4
        inside_margin = expit(shortfalls / scale)
        slopes = -self.C * y * inside_margin
        curvatures = self.C * (inside_margin * (1 - inside_margin) / scale)
        return slopes, curvatures

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        is_feasible = within(-y * slopes, 0, self.C)
        return np.where(is_feasible, y * slopes, np.inf)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        return self._primal_dual(model, y).theta

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        costs = self.C * model.weights
        theta, inside_margin = interior_point(model, signs=y, goals=1.0, costs=costs)
        slopes = -self.C * y * inside_margin
        curvatures = self.C * inside_margin * (1 - inside_margin)
        return PrimalDual(theta, slopes, curvatures)

    def _unit_bound(self, classes: Classes) -> Array:
        least_loss = classes.least_loss(self.C, height=1, slope=1)
        return lipschitz_bound(classes, self.C, least_loss)

    def _fsvd_bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Return the bounds of the paper's Lemma 29(i). The numbers below are the lemma's."""
        negative_weight, positive_weight = np.bincount(y > 0, weights)
        total_weight = negative_weight + positive_weight
        own_class = np.where(y > 0, positive_weight, negative_weight)
        other_class = np.where(y > 0, negative_weight, positive_weight)
        class_rates = np.maximum(9 / own_class, 2 / other_class) + 13 / (4 * own_class)
        row_terms = total_weight * lewis_bounds(X, weights, z=2) + weights
        return weights * class_rates + 125 / 4 * self._unit_ball_C(X) * row_terms
