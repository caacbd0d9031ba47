"""The base classes from which a built-in loss takes what it has beyond `terms` and `bounds`.

A new loss of a linear prediction subclasses `LinearModelLoss` or `PenalisedLoss`, and gives the
value, the derivatives and the conjugate of its link. `fit`, `newton_step`, `assess`, "auto",
"calibrated" and "matched" follow from those. The methods begin with an underscore because they are
for this package, and not part of the public API.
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
from kdecore.nearconvex.protocol import Loss, SolvableLoss
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid
from kdecore.nearconvex.solvers import LinearModel, centred_design, newton, newton_update

_START_ROWS, _START_STEPS = 2**14, 6


class BuiltInLoss(SolvableLoss):
    """What the library knows of its own losses, and does not ask of a user's."""

    _has_units: ClassVar[bool] = False
    """Whether the loss scales with the data, so that it is a log-likelihood only up to a factor."""

    def bounds(self, X: Matrix, y: Any, weights: Array) -> Array:
        raise no_bounds(self)

    def _certified_fit(self, X: Matrix, y: Any, weights: Array) -> tuple[Array, float | None]:
        """A minimiser and, if the loss is convex, a proved lower bound on its least value."""
        return self.solve(X, y, weights), None

    def _fit_of_part(self, X: Matrix, y: Any, weights: Array) -> Array | None:
        """A rough fit, if part of a stream may well have no minimiser when the whole has one."""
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
        """Whether the derivatives are exact."""
        return True

    def _strata(self, X: Matrix, y: Array, weights: Array) -> Any:
        """A key for each row, along which draws are spread evenly. It keeps a class together."""
        return y

    def terms(self, X: Matrix, y: Array, weights: Array, queries: Array) -> Array:
        check_query_length(queries, X.shape[1] + 1)
        predictions = queries[:, :-1] @ X.T
        predictions += queries[:, -1:]
        values = self._value(self._targets(y), predictions)
        values += self._ridge * squared_norms(queries[:, :-1])[:, None] / (2 * weights.sum())
        return values.T

    def solve(self, X: Matrix, y: Array, weights: Array) -> Array:
        model = self._linear_model(X, y, weights)
        return model.to_query(self._minimise(model, y))

    def _targets(self, y: Array | None) -> Array:
        """y, unless this loss cannot take it."""
        if y is None:
            raise ValueError(f"{type(self).__name__} needs the values to predict; give them as y")
        return y

    def _linear_model(self, X: Matrix, y: Array, weights: Array) -> LinearModel:
        ridge = np.append(np.full(X.shape[1], self._ridge), 0.0)
        link = partial(self._value, self._targets(y)), partial(self._derivatives, y, weights)
        return LinearModel(*centred_design(X, weights), weights, ridge, *link, self._smooth)

    def _minimise(self, model: LinearModel, y: Array) -> Array:
        return newton(model, self._start(model, y))

    def _start(self, model: LinearModel, y: Array) -> Array:
        """Zero or, if it is better, a rough fit to a few of many rows, which halves the steps."""
        zero = theta = np.zeros(len(model.ridge))
        if (stride := len(y) // _START_ROWS) < 8:
            return zero
        some = y[::stride]
        weights = model.weights[::stride] * stride
        few = replace(
            model,
            design=model.design[::stride].copy(),
            weights=weights,
            terms=partial(self._value, some),
            derivatives=partial(self._derivatives, some, weights),
        )
        for _ in range(_START_STEPS):
            theta = newton_update(few, theta)
        return min(zero, theta, key=model.value)

    def _primal_dual(self, model: LinearModel, y: Array) -> PrimalDual:
        """A loss with a kink overrides this, since its slopes there are for the solver to find."""
        theta = self._minimise(model, y)
        return PrimalDual(theta, *model.derivatives(model.predictions(theta)))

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
        """The loss of rows that own only this share of the penalty, up to a factor."""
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
    """The loss on these data as the solvers take it, if it is that of a linear prediction of y."""
    if isinstance(loss, LinearModelLoss) and data.y is not None:
        return loss._linear_model(*data)
    return None


def is_smooth(loss: Loss) -> bool:
    """Whether it is known to have no kink, so that a few Newton steps find its fit."""
    return isinstance(loss, LinearModelLoss) and loss._smooth


def has_bounds(loss: Loss) -> bool:
    """Whether the loss can bound its rows' sensitivities."""
    return hasattr(loss, "bounds") and getattr(type(loss), "bounds", None) is not BuiltInLoss.bounds


def no_bounds(loss: Loss) -> ValueError:
    return ValueError(
        f"{type(loss).__name__} has no proved bound on its rows' sensitivities; use "
        "the default method with a size, or method='matched', which need none"
    )


def as_factorisable(loss: Loss, cure: str) -> FactorisableLoss:
    """The loss itself, or an error if it has no f-SVD."""
    if not isinstance(loss, FactorisableLoss):
        raise ValueError(f"{type(loss).__name__} has no f-SVD; {cure}")
    return loss
