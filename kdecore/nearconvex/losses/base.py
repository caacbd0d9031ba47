"""The base classes of the built-in losses, which can do more than `terms` and `bounds`.

A new loss of a linear prediction subclasses `LinearModelLoss` or `PenalisedLoss`, and gives the
value, the derivatives and the conjugate of its link. `fit`, `newton_step`, `assess`, "auto",
"calibrated" and "matched" follow from those. These methods begin with an underscore because they
are not part of the public API.

A user's loss has none of them. The functions at the end of this file therefore take any loss: they
ask a built-in one, and give a safe answer for any other.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from kdecore._utils.validation import Array, as_positive
from kdecore.nearconvex.data import Data, check_query_length
from kdecore.nearconvex.duality import PrimalDual, dual_bound
from kdecore.nearconvex.matrices import Matrix, squared_norms
from kdecore.nearconvex.protocol import Loss, SolvableLoss, classifies
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.solvers import LinearModel, centred_design, newton, newton_update

_WARM_START_ROWS = 2**14
"""About how many rows are in the subsample whose fit starts Newton's method."""
_WARM_START_STEPS = 6
_LEAST_WARM_START_STRIDE = 8
"""A fit to a subsample saves time only if the data are at least this many times as large."""


class BuiltInLoss(SolvableLoss):
    """A loss of this library's own, with the defaults of the methods that users' losses lack."""

    _has_units: ClassVar[bool] = False
    """Whether the loss scales with the data, so that it is a log-likelihood only up to a factor."""
    _takes_labels: ClassVar[bool] = True
    _needs_labels: ClassVar[bool] = False
    """Whether y must be given, though the loss is no classifier."""

    def bounds(self, X: Matrix, y: Any, weights: Array) -> Array:
        raise no_bounds(self)

    def _certified_fit(self, X: Matrix, y: Any, weights: Array) -> tuple[Array, float | None]:
        """Return a minimiser, and a proved lower bound on the loss there or None if not convex."""
        return self.solve(X, y, weights), None

    def _fit_of_part(self, X: Matrix, y: Any, weights: Array) -> Array | None:
        """Return a rough fit to a chunk of a stream, or None if `solve` will do.

        A loss overrides this if a chunk may well have no minimiser when the whole stream has one.
        """
        return None


class LinearModelLoss(BuiltInLoss):
    """Σ wᵢ φ(yᵢ, ηᵢ), for the linear predictor ηᵢ = xᵢ·β + b and φ ≥ 0. A query is (β, b)."""

    _ridge: ClassVar[float] = 0.0
    """The factor of a penalty |β|²/2."""
    _bounds_need_both_classes: ClassVar[bool] = False

    @abstractmethod
    def _value(self, y: Array, predictions: Array) -> Array:
        """φ, for predictions of shape `(n,)` or `(k, n)`."""

    @abstractmethod
    def _derivatives(self, y: Array, weights: Array, predictions: Array) -> tuple[Array, Array]:
        """φ' and φ'' in the prediction. A kink is smoothed, as widely as the weighted rows need."""

    @abstractmethod
    def _conjugate(self, y: Array, slopes: Array) -> Array:
        """φ*(α), the supremum of αη - φ(η), which is infinite where α is not a slope of φ."""

    @property
    def _smooth(self) -> bool:
        """Whether φ has no kink, so that `_derivatives` are exact and not smoothed."""
        return True

    def _strata(self, X: Matrix, y: Array, weights: Array) -> Any:
        """Return a sort key along which draws are spread evenly. It keeps each class together."""
        return y

    def terms(self, X: Matrix, y: Array, weights: Array, queries: Array) -> Array:
        check_query_length(queries, X.shape[1] + 1)
        coefficients = queries[:, :-1]
        intercepts = queries[:, -1:]
        predictions = coefficients @ X.T
        predictions += intercepts
        values = self._value(self._targets(y), predictions)
        penalties = self._ridge * squared_norms(coefficients)
        # Each unit of weight bears an equal share of the penalty.
        values += penalties[:, None] / (2 * weights.sum())
        return values.T

    def solve(self, X: Matrix, y: Array, weights: Array) -> Array:
        model = self._linear_model(X, y, weights)
        return model.to_query(self._minimise(model, y))

    def _targets(self, y: Array | None) -> Array:
        """Check that this loss can take y, and return it."""
        if y is None:
            raise ValueError(f"{type(self).__name__} needs the values to predict; give them as y")
        return y

    def _linear_model(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        targets = self._targets(y)
        design, centre = centred_design(X, weights)
        ridge = np.full(design.shape[1], self._ridge)
        ridge[-1] = 0  # The intercept has no penalty.
        return LinearModel(
            design,
            centre,
            weights,
            ridge,
            terms=partial(self._value, targets),
            derivatives=partial(self._derivatives, y, weights),
            smooth=self._smooth,
        )

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        return newton(model, self._start(model, y))

    def _start(self, model: LinearModel, y: Array) -> Array:
        """Return the starting point for Newton's method: zero, or a rough fit to a subsample.

        On large data the rough fit halves the number of steps that need all the rows.
        """
        zero = np.zeros(len(model.ridge))
        stride = len(y) // _WARM_START_ROWS
        if stride < _LEAST_WARM_START_STRIDE:
            return zero
        sample_y = y[::stride]
        sample_weights = model.weights[::stride] * stride
        sample_model = replace(
            model,
            design=model.design[::stride].copy(),
            weights=sample_weights,
            terms=partial(self._value, sample_y),
            derivatives=partial(self._derivatives, sample_y, sample_weights),
        )
        theta = zero
        for _ in range(_WARM_START_STEPS):
            theta = newton_update(sample_model, theta)
        return min(zero, theta, key=model.value)

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        """Return the minimiser, with each row's derivatives there.

        A loss with a kink overrides this, since only its solver knows the slopes at the kink.
        """
        theta = self._minimise(model, y)
        slopes, curvatures = model.derivatives(model.predictions(theta))
        return PrimalDual(theta, slopes, curvatures)

    def _certified_fit(self, X: Matrix, y: Array, weights: Array) -> tuple[Array, float | None]:
        model = self._linear_model(X, y, weights)
        solution = self._primal_dual(model, y)
        least = dual_bound(model, solution, partial(self._conjugate, y))
        return model.to_query(solution.theta), least


@dataclass(frozen=True)
class PenalisedLoss(LinearModelLoss):
    """|β|²/2 + Σ wᵢ φ(yᵢ, ηᵢ), where φ is proportional to C, as in scikit-learn."""

    C: float = 1.0
    _ridge = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "C", as_positive(self.C, "C"))

    def _for_share(self, share: float) -> Self:
        """Return the loss with its penalty multiplied by `share`, up to an overall factor."""
        return replace(self, C=self.C / share)


class FactorisableLoss(BuiltInLoss):
    """A near-convex loss in the paper's sense, which serves `fsvd` and the "fsvd" method."""

    @abstractmethod
    def _factorise(self, X: Matrix, y: Any, weights: Array) -> Ellipsoid:
        """The ellipsoid of the f-SVD."""

    @abstractmethod
    def _fsvd_bounds(self, X: Matrix, y: Any, weights: Array) -> Array:
        """The paper's bounds on the sensitivities, corrected where they are false."""

    def _rows(self, X: Matrix, y: Any) -> Matrix:
        """The rows that the f-SVD factors."""
        return X


def linear_model(loss: Loss, data: Data) -> LinearModel | None:
    """Return the loss on these data as a `LinearModel`, or None if it is not such a loss."""
    if isinstance(loss, LinearModelLoss) and data.y is not None:
        return loss._linear_model(*data)
    return None


def is_linear_model(loss: Loss) -> bool:
    """Whether the loss is a built-in function of a linear prediction."""
    return isinstance(loss, LinearModelLoss)


def is_smooth(loss: Loss) -> bool:
    """Whether the loss is known to have no kink, so that a few Newton steps find its fit."""
    return isinstance(loss, LinearModelLoss) and loss._smooth


def has_units(loss: Loss) -> bool:
    """Whether the loss is known to scale with the data, as a sum of residuals does."""
    return isinstance(loss, BuiltInLoss) and loss._has_units


def takes_labels(loss: Loss) -> bool:
    """Whether the loss may be given y. A user's loss is taken to accept it."""
    return getattr(loss, "_takes_labels", True)


def needs_labels(loss: Loss) -> bool:
    """Whether the loss is known to be undefined without y."""
    return classifies(loss) or getattr(loss, "_needs_labels", False)


def has_bounds(loss: Loss) -> bool:
    """Whether the loss can bound its rows' sensitivities."""
    # The `bounds` that a built-in loss inherits does nothing but raise.
    bounds_only_raises = getattr(type(loss), "bounds", None) is BuiltInLoss.bounds
    return hasattr(loss, "bounds") and not bounds_only_raises


def bounds_need_both_classes(loss: Loss) -> bool:
    """Whether the loss has no useful bounds on rows that are all of one class."""
    return isinstance(loss, LinearModelLoss) and loss._bounds_need_both_classes


def has_penalty(loss: Loss) -> bool:
    """Whether the loss is known to include a penalty on the coefficients."""
    return isinstance(loss, PenalisedLoss)


def with_penalty_share(loss: Loss, share: float) -> Loss:
    """Return the loss of rows that bear only this share of the penalty, if it has one."""
    return loss._for_share(share) if isinstance(loss, PenalisedLoss) else loss


def stratum_keys(loss: Loss, data: Data) -> Any:
    """Return the loss's own sort key for stratified draws, or None if it has none."""
    if isinstance(loss, LinearModelLoss) and data.y is not None:
        return loss._strata(*data)
    return None


def certified_fit(loss: Loss, data: Data) -> tuple[Array | None, float | None]:
    """Return a minimiser and a proved lower bound on the loss, or None for either if unknown."""
    if isinstance(loss, BuiltInLoss):
        return loss._certified_fit(*data)
    return None, None


def fit_of_part(loss: Loss, data: Data) -> Array | None:
    """Return a rough fit to a chunk of a stream, or None if the loss's `solve` will do."""
    return loss._fit_of_part(*data) if isinstance(loss, BuiltInLoss) else None


def no_bounds(loss: Loss) -> ValueError:
    """Return the error to raise when bounds are asked of a loss that has none."""
    return ValueError(
        f"{type(loss).__name__} has no proved bound on its rows' sensitivities; use "
        "the default method with a size, or method='matched', which need none"
    )


def as_factorisable(loss: Loss, cure: str) -> FactorisableLoss:
    """Return the loss if it has an f-SVD. Otherwise raise an error that suggests the `cure`."""
    if not isinstance(loss, FactorisableLoss):
        raise ValueError(f"{type(loss).__name__} has no f-SVD; {cure}")
    return loss
