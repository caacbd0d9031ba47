"""How far an estimate is from the truth, and how well that distance is known."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, as_floats

FIRST_RTOL = 1e-3
"""The relative numerical error that a loss is asked for when it is called by itself."""

_WORST_RTOL = 1e-2
"""A loss with a larger relative numerical error is refused, unless the `rtol` is larger too."""
_NEGLIGIBLE_ERROR = 1e-7
"""This absolute error is always accepted, since a loss of zero has no relative error."""


class LossValue(NamedTuple):
    """A loss, and an estimate of its absolute numerical error."""

    value: float
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a loss is given: an estimate, the truth, and caches for its work."""

    truth: Any
    """The estimand's value at the target, which by default is the target itself."""
    estimate: Any
    target: Any
    n: int | None = None
    """The number of observations that the estimate was made from."""
    points: Array | None = None
    """Where the observations lie. The estimate's finest detail is likely to be there."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """Work that all losses of this estimate may share."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """Work that all estimates of this truth may share."""


class Loss(ABC):
    """The base of a loss that knows its numerical error. A subclass supplies `measure`.

    A study also takes any function of the truth and an estimate, which it treats as exact.

    Attributes
    ----------
    power : float
        The loss is a distance to this power: 1 for "l2", and 2 for "ise".
    against : {"n", "n/log n", None}
        How the distance's theoretical rate is found. With "n", it is the rate of the error at one
        point. With "n/log n", it is that rate with n / log n in place of n. With None, the
        default, a study has no theory for the loss unless it is given one.

    Examples
    --------
    >>> from kdecore.study import Loss
    >>> class Relative(Loss):
    ...     def measure(self, comparison, rtol):
    ...         return abs(comparison.estimate / comparison.truth - 1), 0.0
    >>> Relative()(4.0, 5.0)
    0.25
    """

    power: float = 1
    against: ClassVar[str | None] = None

    def __call__(self, truth: Any, estimate: Any) -> float:
        comparison = Comparison(truth, estimate, target=truth)
        return checked(self, comparison, FIRST_RTOL).value

    def __str__(self) -> str:
        return type(self).__name__.lower()

    @property
    def kind(self) -> str:
        """What a study's manifest records of the loss, whatever name the study gives it."""
        return str(self)

    @property
    def focus(self) -> Any:
        """The one point that the loss looks at, if any. A search for a worst case starts there."""
        return None

    @abstractmethod
    def measure(self, comparison: Comparison, rtol: float) -> tuple[float, float]:
        """Compute the loss, by whichever formula suits the estimate.

        Parameters
        ----------
        comparison : object
            It has the `truth`, the `estimate`, the `target` and the sample size `n`.
        rtol : float
            The relative numerical error to aim for. A study asks again with a smaller one if the
            error is not small beside the risk's Monte Carlo error.

        Returns
        -------
        value : float
            The loss, which may be infinite.
        error : float
            An estimate of its absolute numerical error. A study refuses one above 1% of the value.

        Examples
        --------
        >>> def measure(self, comparison, rtol):
        ...     return abs(comparison.estimate - comparison.truth), 0.0
        """

    def check(self, truth: Any, target: Any) -> None:  # noqa: B027
        """Raise a ValueError, before any trial, if the loss does not apply to this problem.

        Parameters
        ----------
        truth : object
            What is estimated.
        target : object
            The law that the data come from.

        Examples
        --------
        >>> def check(self, truth, target):
        ...     if truth == 0:
        ...         raise ValueError("a relative error needs a truth other than 0")
        """

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float | None:
        """Compute the inner product of two estimates' errors, if the distance comes from one.

        Its mean over independent estimates is the squared bias.

        Parameters
        ----------
        first, second : object
            Two comparisons with one truth, as in `measure`.
        rtol : float
            The numerical error to aim for, relative to the product of the two distances.

        Returns
        -------
        float or None
            None, the default, leaves the loss out of a study's `bias_variance`.

        Examples
        --------
        >>> def inner(self, first, second, rtol):
        ...     return (first.estimate - first.truth) * (second.estimate - second.truth)
        """
        return None


def checked(loss: Loss, comparison: Comparison, rtol: float) -> LossValue:
    """Measure the loss. Raise a ValueError if it is NaN, or if its numerical error is too large."""
    value, error = map(float, loss.measure(comparison, rtol))
    if math.isnan(value) or value == -math.inf:
        raise ValueError(f"the loss {loss} is {value}; see that the estimate holds no NaN")
    if value == math.inf:
        return LossValue(value)
    allowed_rtol = max(_WORST_RTOL, 2 * rtol)
    is_accurate = error <= allowed_rtol * abs(value) + _NEGLIGIBLE_ERROR
    if not is_accurate:
        raise ValueError(
            f"the loss {loss} is {value:.3g} only to within {error:.2g}; give a function of the "
            "truth and the estimate that computes it exactly"
        )
    return LossValue(value, error)


@dataclass(frozen=True)
class FunctionLoss(Loss):
    """A user's function of the truth and an estimate, and of the `arguments` that it names."""

    function: Callable[..., float]
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    @property
    def kind(self) -> str:
        # The suffix distinguishes a user's function named "sup" from the built-in loss.
        return f"{self}, a function"

    def measure(self, comparison: Comparison, rtol: float) -> LossValue:
        result = self.function(comparison.truth, comparison.estimate, **self.arguments)
        value = np.asarray(result, dtype=float)
        if value.size != 1:
            raise ValueError(f"a loss must be one number, but {self} gave {value}")
        return LossValue(value.item())


@dataclass(frozen=True)
class Euclidean(Loss):
    """The Euclidean distance between numbers or vectors ("absolute"), or its square ("squared")."""

    power: float = 1
    against: ClassVar[str | None] = "n"

    def __str__(self) -> str:
        return "absolute" if self.power == 1 else "squared"

    def check(self, truth: Any, target: Any) -> None:
        is_real = np.asarray(truth).dtype.kind in "biuf"  # Boolean, integer, unsigned or float.
        if not is_real:
            raise ValueError(
                f"the loss '{self}' compares numbers, but the truth is a {type(truth).__name__}; "
                "give an estimand that is a number, or a loss on functions such as 'l2'"
            )

    def measure(self, comparison: Comparison, rtol: float) -> LossValue:
        distance = math.hypot(*_difference(comparison))
        try:
            return LossValue(distance**self.power)
        except OverflowError:
            return LossValue(math.inf)

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float:
        return float(np.dot(_difference(first), _difference(second)))


SCALAR_LOSSES = {"absolute": Euclidean(1), "squared": Euclidean(2)}


def _difference(comparison: Comparison) -> list[float] | Array:
    """The estimate minus the truth, as a flat sequence."""
    if isinstance(comparison.truth, float) and isinstance(comparison.estimate, float):
        return [float(comparison.estimate) - float(comparison.truth)]
    truth = np.squeeze(comparison.truth)
    estimate = np.squeeze(as_floats(comparison.estimate, "the estimate of a number"))
    if estimate.size != truth.size:
        raise ValueError(f"the estimate has {estimate.size} numbers, and the truth {truth.size}")
    both_are_matrices = estimate.ndim > 1 and truth.ndim > 1
    if both_are_matrices and estimate.shape != truth.shape:
        raise ValueError(f"the estimate has shape {estimate.shape}; give the truth's {truth.shape}")
    return estimate.ravel() - truth.ravel()
