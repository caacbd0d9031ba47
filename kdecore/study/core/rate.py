"""What a theory says of a curve: its slope against one parameter, over the values measured."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import as_positive
from kdecore.study.core.calls import evaluate, variables
from kdecore.study.core.slopes import slope_weights


class Expected(NamedTuple):
    """A slope on log scales, and its abscissa: a parameter's name, or "n/log n"."""

    slope: float
    against: str


class Rate(ABC):
    """A function of n and the grid's parameters, known up to a constant factor."""

    @abstractmethod
    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        """The slope against the parameter `axis`, or None if the rate does not depend on `axis`.

        `x` holds that parameter's values, and `arguments` all the parameters at each of them.
        """

    def raised(self, power: float) -> "Rate":
        """This rate to a power."""
        return _RaisedRate(self, power)


@dataclass(frozen=True)
class _RaisedRate(Rate):
    base: Rate
    power: float

    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        base_slope = self.base.expected(axis, x, arguments)
        if base_slope is None:
            return None
        return Expected(self.power * base_slope.slope, base_slope.against)


@dataclass(frozen=True)
class PowerRate(Rate):
    """A power of n, or of n / log n."""

    exponent: float
    against: str = "n"

    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        return Expected(self.exponent, self.against) if axis == "n" else None


@dataclass(frozen=True)
class FunctionRate(Rate):
    """A user's function. Its slope is fitted over the measured range, with any log factors."""

    function: Callable[..., float]

    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        if axis not in variables(self.function, arguments[0]):
            return None
        logs = [math.log(self._value(offered)) for offered in arguments]
        slope = float(slope_weights(np.array(x, dtype=float)) @ logs)
        # Rounding removes floating-point noise, so that a plain power of n gives its exponent.
        rounded = round(slope, 12) + 0.0  # Adding zero turns -0.0 into 0.0.
        return Expected(rounded, axis)

    def _value(self, offered: Mapping[str, Any]) -> float:
        # n is a float, because np.log fails on an integer past 2^64, such as n² may be.
        value = evaluate(self.function, {**offered, "n": float(offered["n"])})
        return as_positive(value, "a theory's value, which is a risk and not a slope,")
