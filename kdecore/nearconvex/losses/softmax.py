"""The loss of multinomial logistic regression, which has one linear prediction for each class."""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import entr, softmax

from kdecore._utils.validation import Array, TooLargeError
from kdecore.nearconvex.losses.base import PenalisedLoss
from kdecore.nearconvex.matrices import EPS, MAX_COLUMNS, Matrix, gram
from kdecore.nearconvex.solvers import LinearModel, centred_design


class Softmax(PenalisedLoss):
    r"""The loss of multinomial logistic regression, with intercepts and a ridge penalty.

    Parameters
    ----------
    C : float
        The weight of the data against the penalty.

    Notes
    -----
    A query is (β₁, b₁, β₂, b₂, ...), with the classes in sorted order, so ``reshape(classes, -1)``
    gives a row for each. With :math:`η_{ik} = x_i \cdot β_k + b_k`, the loss is

    .. math:: \sum_k ‖β_k‖^2/2 + C \sum_i w_i \left(\ln \sum_k e^{η_{ik}} - η_{iy_i}\right).

    For three classes or more this is the objective of scikit-learn's ``LogisticRegression(C=C)``.
    It is fitted by Newton's method, and the fit's intercepts sum to zero.

    No bound on its sensitivities is proved here. The default method needs none.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> query = nc.fit([-1.0, 0.0, 1.0], ["a", "b", "c"], loss=nc.Softmax(C=1.0))
    >>> query.reshape(3, 2)[:, 1].round(2)
    array([-0.04,  0.08, -0.04])
    """

    classifies = True
    multiclass = True

    def terms(self, X: Matrix, y: Array, weights: Array, queries: Array) -> Array:
        classes, width = y.shape[1], X.shape[1] + 1
        if queries.shape[1] != classes * width:
            raise ValueError(
                f"a query for these data has {classes * width} entries, {width} for each of the "
                f"{classes} classes in y, not {queries.shape[1]}"
            )
        parts = queries.reshape(-1, width)
        predictions = (parts[:, :-1] @ X.T + parts[:, -1:]).reshape(len(queries), classes, -1)
        penalties = (parts[:, :-1] ** 2).reshape(len(queries), -1).sum(axis=1) / 2
        return self._value(y, predictions).T + penalties / weights.sum()

    def _value(self, y: Array, predictions: Array) -> Array:
        """The predictions' last two axes are the classes and the rows."""
        shifted = predictions - predictions.max(axis=-2, keepdims=True)
        # Leaving out the top class's 1 keeps the digits of a loss that is nearly zero.
        is_top = shifted == 0
        others = (np.exp(shifted) - is_top).sum(axis=-2) + (is_top.sum(axis=-2) - 1)
        return self.C * (np.log1p(others) - (shifted * y.T).sum(axis=-2))

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        """The curvature is C (diag p - ppᵀ), for the probabilities p. Cp stands for it."""
        probabilities = softmax(predictions, axis=0)
        slopes = probabilities * (1 - y.T)
        slopes -= y.T * slopes.sum(axis=0)  # The same as p - 1, but exact where p is near 1.
        return self.C * slopes, self.C * probabilities

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        # A probability near 1 has lost its last digits, so this rounds upward.
        return self.C * (4 * EPS - entr(slopes / self.C + y.T)).sum(axis=0)

    def _linear_model(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        if (length := y.shape[1] * (X.shape[1] + 1)) > MAX_COLUMNS:
            raise TooLargeError(
                f"{y.shape[1]} classes and {X.shape[1]:,} columns make {length:,} coefficients, "
                f"over the limit of {MAX_COLUMNS:,}; use fewer of either"
            )
        ridge = np.tile(np.append(np.ones(X.shape[1]), 0.0), y.shape[1])
        link = partial(self._value, y), partial(self._derivatives, y, weights)
        return _ModelForEachClass(*centred_design(X, weights), weights, ridge, *link, smooth=True)


class _ModelForEachClass(LinearModel):
    """θ holds one linear model after another. Predictions and slopes have a row for each."""

    def to_query(self, theta: Array) -> Array:
        parts = np.apply_along_axis(super().to_query, 1, self._by_class(theta))
        parts[:, -1] -= parts[:, -1].mean()
        return parts.ravel()

    def from_query(self, query: Array) -> Array:
        return np.apply_along_axis(super().from_query, 1, self._by_class(query)).ravel()

    def predictions(self, theta: Array) -> Array:
        return self._by_class(theta) @ self.design.T

    def hessian(self, curvatures: Array) -> Array:
        classes, width = len(curvatures), self.design.shape[1]
        probabilities = curvatures / curvatures.sum(axis=0)
        blocks = np.empty((classes, width, classes, width))
        for a, b in combinations_with_replacement(range(classes), 2):
            scales = self.weights * curvatures[a] * ((a == b) - probabilities[b])
            blocks[a, :, b] = blocks[b, :, a] = gram(self.design, scales)
        # Raising every intercept alike changes nothing, so any curvature will do that way.
        blocks[:, -1, :, -1] += self.weights @ curvatures.sum(axis=0) / classes**2
        return blocks.reshape(classes * width, -1) + np.diag(self.ridge)

    def slope_changes(self, curvatures: Array, step: Array) -> Array:
        changes = self.predictions(step)
        return curvatures * (changes - np.average(changes, axis=0, weights=curvatures))

    def _by_class(self, theta: Array) -> Array:
        return theta.reshape(-1, self.design.shape[1])
