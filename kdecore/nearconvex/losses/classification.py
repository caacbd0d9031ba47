"""The logistic and hinge losses, with an intercept and a ridge penalty."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kdecore._utils.validation import Array, as_positive
from kdecore.nearconvex.data import check_query_length
from kdecore.nearconvex.matrices import Matrix, squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.sensitivity.lewis import lewis, lewis_bounds
from kdecore.nearconvex.sensitivity.margins import Classes, lipschitz_bound, quadratic_bound
from kdecore.nearconvex.solvers import (
    LinearModel,
    centred_design,
    interior_point,
    kink_width,
    newton,
)

CLASS_SHARE = 0.05
"""About the least share of the draws that a class gets, however rare it is."""


@dataclass(frozen=True)
class _MarginLoss:
    """F(β, b) = |β|²/2 + C Σ wᵢ ℓ(yᵢ(xᵢ·β + b)), where a subclass supplies ℓ and its bound."""

    C: float = 1.0
    classifies: ClassVar[bool] = True
    _smooth: ClassVar[bool]

    def __post_init__(self) -> None:
        object.__setattr__(self, "C", as_positive(self.C, "C"))

    def terms(self, X: Matrix, y: Array, weights: Array, queries: Array) -> Array:
        """C ℓ(margin), plus an even share of the penalty for each unit of weight."""
        check_query_length(queries, X.shape[1] + 1)
        margins = (queries[:, :-1] @ X.T + queries[:, -1:]) * y
        penalties = squared_norms(queries[:, :-1]) / (2 * weights.sum())
        return (self.C * self._margin_loss(margins) + penalties[:, None]).T

    def bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """A proved bound, plus leverages of the same total: the two together sample better."""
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

    def _for_share(self, share: float) -> Self:
        """The loss of rows that own only this share of the penalty, up to a factor."""
        return replace(self, C=self.C / share)

    def _linear_model(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        def derivatives(predictions: Array) -> tuple[Array, Array]:
            slopes, curvatures = self._margin_derivatives(y * predictions, weights)
            return self.C * y * slopes, self.C * curvatures

        return LinearModel(
            *centred_design(X, weights),
            ridge=np.append(np.ones(X.shape[1]), 0.0),
            terms=lambda predictions: self.C * self._margin_loss(y * predictions),
            derivatives=derivatives,
            smooth=self._smooth,
        )

    def _unit_ball_C(self, X: Matrix) -> float:
        """The C that gives the same shares once the rows are scaled into the unit ball."""
        return float(self.C * squared_norms(X).max())

    def _margin_loss(self, margins: Array) -> Array:
        raise NotImplementedError

    def _margin_derivatives(self, margins: Array, weights: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _unit_bound(self, classes: Classes) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Logistic(_MarginLoss):
    """Logistic regression: |β|²/2 + C Σ wᵢ ln(1 + exp(-yᵢ(xᵢ·β + b))). A query is (β, b).

    This is the objective of scikit-learn's ``LogisticRegression(C=C)``, and Corollary 7 of Tukan,
    Maalouf and Feldman (2020) with λ = 1/C.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([[-1.0], [1.0]], ["no", "yes"], loss=nc.Logistic(C=1.0))[:1].round(3)
    array([0.675])
    """

    _smooth = True

    def solve(self, X: Matrix, y: Array, weights: Array) -> Array:
        """The minimiser, by Newton's method."""
        model = self._linear_model(X, y, weights)
        return model.to_query(newton(model, weights, np.zeros(X.shape[1] + 1)))

    def _margin_loss(self, margins: Array) -> Array:
        # Several times faster than np.logaddexp.
        return np.log1p(np.exp(-abs(margins))) - np.minimum(margins, 0)

    def _margin_derivatives(self, margins: Array, weights: Array) -> tuple[Array, Array]:
        wrong = expit(-margins)
        return -wrong, wrong * (1 - wrong)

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


@dataclass(frozen=True)
class Hinge(_MarginLoss):
    """The linear SVM: |β|²/2 + C Σ wᵢ max(0, 1 - yᵢ(xᵢ·β + b)). A query is (β, b).

    This is the objective of scikit-learn's ``SVC(kernel="linear", C=C)``, and Corollary 9 of Tukan,
    Maalouf and Feldman (2020) with the hinge divided by λ = 1/C, as its proof needs.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([[1.0], [5.0]], [0, 1], loss=nc.Hinge(C=1.0)).round(3)
    array([ 0.5, -1.5])
    """

    _smooth = False

    def solve(self, X: Matrix, y: Array, weights: Array) -> Array:
        """The minimiser, by an interior-point method."""
        model = self._linear_model(X, y, weights)
        return model.to_query(interior_point(model, y, self.C * weights))

    def _margin_loss(self, margins: Array) -> Array:
        return np.maximum(1 - margins, 0)

    def _margin_derivatives(self, margins: Array, weights: Array) -> tuple[Array, Array]:
        width = kink_width(1 - margins, weights) / 4
        inside = expit((1 - margins) / width)
        return -inside, inside * (1 - inside) / width

    def _unit_bound(self, classes: Classes) -> Array:
        least = classes.least_loss(self.C, height=1, slope=1)
        return lipschitz_bound(classes, self.C, least)

    def _fsvd_bounds(self, X: Matrix, y: Array, weights: Array) -> Array:
        """Lemma 29(i)."""
        totals = np.bincount(y > 0, weights)
        own, other = np.where(y > 0, totals[::-1, None], totals[:, None])
        by_class = weights * (np.maximum(9 / own, 2 / other) + 13 / (4 * own))
        by_row = totals.sum() * lewis_bounds(X, weights, 2) + weights
        return by_class + 125 / 4 * self._unit_ball_C(X) * by_row
