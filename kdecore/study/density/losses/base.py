"""The base class of the losses on functions, and the steps from an integral to a loss."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

from kdecore.study.core.loss import FIRST_RTOL, Comparison, Loss, LossValue, checked
from kdecore.study.density.integration.cubature import Integral
from kdecore.study.density.integration.residual import InfiniteEstimateError, Residual
from kdecore.targets.distributions import as_target
from kdecore.targets.protocol import support_of


class FunctionDistance(Loss):
    """A loss between two functions. A subclass supplies `_name` and `_measure`."""

    _name: ClassVar[str]
    _densities_only: ClassVar[bool] = False
    _most_axes: ClassVar[float] = math.inf

    def __call__(self, truth: Any, estimate: Any) -> float:
        target = as_target(truth)
        self.check(target, target)
        comparison = Comparison(truth=target, estimate=estimate, target=target)
        return checked(self, comparison, FIRST_RTOL).value

    def __str__(self) -> str:
        return self._name

    @classmethod
    def _named(cls, name: str) -> Self | None:
        """The instance of this class that has the given name, or None if there is none."""
        return cls() if name == cls._name else None

    def measure(self, comparison: Comparison, rtol: float) -> LossValue:
        try:
            return self._measure(Residual.of(comparison), rtol)
        except InfiniteEstimateError:
            return LossValue(math.inf)

    @abstractmethod
    def _measure(self, residual: Residual, rtol: float) -> LossValue: ...

    def check(self, truth: Any, target: Any) -> None:
        is_density = truth is target
        if not is_density and not callable(truth):
            raise ValueError(
                f"the loss '{self}' compares functions, but the estimand is not one; use the loss "
                "'absolute' or 'squared'"
            )
        if not is_density and self._densities_only:
            raise ValueError(
                f"the loss '{self}' compares densities, but the estimand is another function; use "
                "an Lp loss or 'sup'"
            )
        dim = len(support_of(target, bounded=False))
        if dim > self._most_axes:
            raise ValueError(
                f"the loss '{self}' is computed in at most {self._most_axes} dimensions, not "
                f"{dim}; use an Lp loss"
            )


def converged(integral: Integral) -> Integral:
    """Return the integral. Raise a ValueError if it diverges, which is likely a user's slip."""
    if integral.diverges:
        raise ValueError(
            "the estimate's error does not die away far from the target, so its integral has no "
            "end; return 0 where the estimate has no mass, as np.interp does with left=0, right=0"
        )
    return integral


def root(integral: Integral, power: float, scale: float = 1.0) -> LossValue:
    """The loss `scale` × integral^(1 / power), with the integral's error carried over to it."""
    value, error, _ = integral
    if value == math.inf:
        return LossValue(value)
    middle = max(value, 0) ** (1 / power)
    below = max(value - error, 0) ** (1 / power)
    above = max(value + error, 0) ** (1 / power)
    return LossValue(scale * middle, scale * max(middle - below, above - middle))
