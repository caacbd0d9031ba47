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
        """The slope as `axis` goes through `x`, with these arguments. None if it is not stated."""

    def raised(self, power: float) -> "Rate":
        return _RaisedRate(self, power)


@dataclass(frozen=True)
class _RaisedRate(Rate):
    base: Rate
    power: float

    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        found = self.base.expected(axis, x, arguments)
        return found and found._replace(slope=self.power * found.slope)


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
    """Any function. Its slope is fitted as the measured one is, so logarithms count in full."""

    function: Callable[..., float]

    def expected(
        self, axis: str, x: Sequence[float], arguments: Sequence[Mapping[str, Any]]
    ) -> Expected | None:
        if axis not in variables(self.function, arguments[0]):
            return None
        logs = [math.log(self._value(offered)) for offered in arguments]
        slope = float(slope_weights(np.array(x, dtype=float)) @ logs)
        return Expected(round(slope, 12) + 0.0, axis)

    def _value(self, offered: Mapping[str, Any]) -> float:
        # NumPy takes no logarithm of a whole number past 2^64, such as n².
        value = evaluate(self.function, {**offered, "n": float(offered["n"])})
        return as_positive(value, "a theory's value, which is a risk and not a slope,")
