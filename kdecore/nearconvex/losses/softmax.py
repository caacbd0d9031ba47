"""The loss of multinomial logistic regression, which has one linear prediction for each class."""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import entr, softmax

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import vectorised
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
        classes = y.shape[1]
        width = X.shape[1] + 1
        if queries.shape[1] != classes * width:
            raise ValueError(
                f"a query for these data has {classes * width} entries, {width} for each of the "
                f"{classes} classes in y, not {queries.shape[1]}"
            )
        models = queries.reshape(-1, width)  # One row for each pair of a query and a class.
        coefficients = models[:, :-1]
        intercepts = models[:, -1:]
        predictions = coefficients @ X.T
        predictions += intercepts
        predictions = predictions.reshape(len(queries), classes, -1)
        squares = (coefficients**2).reshape(len(queries), -1)
        penalties = squares.sum(axis=1) / 2
        values = self._value(y, predictions)
        values += penalties[:, None] / weights.sum()
        return values.T

    def _value(self, y: Array, predictions: Array) -> Array:
        """Return each row's loss, for predictions of shape `(..., classes, rows)`."""
        rows, classes = y.shape
        members = np.array(y.T, float, order="C")
        stacked = np.ascontiguousarray(predictions).reshape(-1, classes, rows)
        sums_less_one, shortfalls = _against_top_class(members, stacked)
        losses = np.log1p(sums_less_one, out=sums_less_one)
        losses += shortfalls
        losses *= self.C
        return losses.reshape(*predictions.shape[:-2], rows)

    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        """Return the slopes, and C p for the probabilities p, each of shape `(classes, rows)`.

        A row's curvature is the matrix C (diag p - ppᵀ), which the model rebuilds from C p.
        """
        probabilities = softmax(predictions, axis=0)
        slopes = probabilities * (1 - y.T)  # Zero at each row's true class.
        # The true class's slope, p - 1, is more accurate as minus the sum of the other classes'.
        slopes -= y.T * slopes.sum(axis=0)
        return self.C * slopes, self.C * probabilities

    def _conjugate(self, y: Array, slopes: Array) -> Array:
        probabilities = slopes / self.C + y.T
        rounding = 4 * EPS  # A probability near 1 has lost its last digits.
        return self.C * (rounding - entr(probabilities)).sum(axis=0)

    def _linear_model(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        classes = y.shape[1]
        columns = X.shape[1]
        length = classes * (columns + 1)
        if length > MAX_COLUMNS:
            raise TooLargeError(
                f"{classes} classes and {columns:,} columns make {length:,} coefficients, "
                f"over the limit of {MAX_COLUMNS:,}; use fewer of either"
            )
        design, centre = centred_design(X, weights)
        class_ridge = np.append(np.ones(columns), 0.0)  # The intercept has no penalty.
        return _ModelForEachClass(
            design,
            centre,
            weights,
            ridge=np.tile(class_ridge, classes),
            terms=partial(self._value, y),
            derivatives=partial(self._derivatives, y, weights),
            smooth=True,
        )


@vectorised
def _against_top_class(members: Array, predictions: Array) -> tuple[Array, Array]:
    """Return Σ exp(η - top) - 1 over the classes, and top - η for the true class.

    Here η is a prediction and top is the row's largest. The top class adds exactly 1 to the sum,
    and leaving that out keeps the digits of a loss that is nearly zero. `members` has shape
    `(classes, rows)`, `predictions` `(queries, classes, rows)` and each result `(queries, rows)`.
    """
    queries, classes, rows = predictions.shape
    sums = np.zeros((queries, rows))
    shortfalls = np.zeros((queries, rows))
    top = np.empty(rows)
    top_class = np.empty(rows, np.int64)
    for query in range(queries):
        top[:] = -np.inf
        top_class[:] = 0
        for k in range(classes):
            for i in range(rows):
                prediction = predictions[query, k, i]
                top_class[i] = k if prediction > top[i] else top_class[i]
                top[i] = max(top[i], prediction)
        for k in range(classes):
            for i in range(rows):
                gap = top[i] - predictions[query, k, i]
                exponential = exp_negative(gap)
                sums[query, i] += 0.0 if k == top_class[i] else exponential
                shortfalls[query, i] += members[k, i] * gap
    return sums, shortfalls


class _ModelForEachClass(LinearModel):
    """A linear model for each class, whose coefficients follow one another in θ.

    Predictions, slopes and curvatures have shape `(classes, rows)`.
    """

    def to_query(self, theta: Array) -> Array:
        models = np.apply_along_axis(super().to_query, 1, self._by_class(theta))
        models[:, -1] -= models[:, -1].mean()  # Make the intercepts sum to zero.
        return models.ravel()

    def from_query(self, query: Array) -> Array:
        return np.apply_along_axis(super().from_query, 1, self._by_class(query)).ravel()

    def predictions(self, theta: Array) -> Array:
        return self._by_class(theta) @ self.design.T

    def hessian(self, curvatures: Array) -> Array:
        classes = len(curvatures)
        width = self.design.shape[1]
        probabilities = curvatures / curvatures.sum(axis=0)
        blocks = np.empty((classes, width, classes, width))
        for a, b in combinations_with_replacement(range(classes), 2):
            # Each row's entry (a, b) of C (diag p - ppᵀ), times its weight.
            identity_entry = 1 if a == b else 0
            scales = self.weights * curvatures[a] * (identity_entry - probabilities[b])
            blocks[a, :, b] = blocks[b, :, a] = gram(self.design, scales)
        # Raising every intercept alike does not change the loss, so the Hessian is singular in
        # that direction. Adding a curvature there makes it invertible, and changes no step.
        total_curvature = self.weights @ curvatures.sum(axis=0)
        blocks[:, -1, :, -1] += total_curvature / classes**2
        return blocks.reshape(classes * width, -1) + np.diag(self.ridge)

    def slope_changes(self, curvatures: Array, step: Array) -> Array:
        changes = self.predictions(step)
        return curvatures * (changes - np.average(changes, axis=0, weights=curvatures))

    def _by_class(self, theta: Array) -> Array:
        return theta.reshape(-1, self.design.shape[1])
