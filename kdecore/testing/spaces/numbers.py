"""Spaces of numbers, and of arrays whose entries vary independently."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kdecore._utils.validation import Array
from kdecore.testing.scalars import between, numbers, scales
from kdecore.testing.spaces.arrays import ArraySpace, as_shape, special_fractions, special_scales

_LARGEST_INTEGER = 10**12
"""Up to this size, a coordinate in floating point can tell neighbouring integers apart."""
_SMALL_RANGE = 99
"""Half of the integers drawn are within this distance of the lower end."""


@dataclass
class Reals(ArraySpace):
    """Real numbers, or arrays of them.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of an array. The default is one number.

    Notes
    -----
    A search reaches sizes of about 1e30.

    Examples
    --------
    >>> from kdecore.testing import Reals, worst_case
    >>> worst_case(lambda x: (x, 1 + x**2), x=Reals(), rng=0).witness
    {'x': 1.0}
    """

    shape: Any = ()

    def __post_init__(self) -> None:
        self.shape = as_shape(self.shape)

    def _entries(self) -> st.SearchStrategy[float]:
        return numbers()

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        sixteenths = rng.integers(-99, 100, count) / 16
        small_integers = rng.integers(-3, 4, count)
        of_any_size = sixteenths * special_scales(rng, count)
        kinds = rng.integers(3, size=count)
        return np.choose(kinds, [small_integers, sixteenths, of_any_size])

    def _decode(self, coordinates: Array) -> Array:
        return np.sinh(coordinates)

    def _encode(self, point: Any) -> Array:
        return np.arcsinh(np.ravel(point))

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        return tracer.unknown(name, self.shape)


class Positive(Reals):
    """Numbers above zero, or arrays of them.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of an array. The default is one number.

    Notes
    -----
    A search runs from about 1e-30 to 1e30.

    Examples
    --------
    >>> from kdecore.testing import Positive, worst_case
    >>> worst_case(lambda x: (2, x + 4 / x), x=Positive(), rng=0).witness
    {'x': 2.0}
    """

    def _entries(self) -> st.SearchStrategy[float]:
        return scales()

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        return special_scales(rng, count)

    def _decode(self, coordinates: Array) -> Array:
        return np.exp(coordinates)

    def _encode(self, point: Any) -> Array:
        return np.log(np.ravel(point))

    def _nearest_member(self, entries: Array) -> Any:
        return super()._nearest_member(entries) if entries.min() > 0 else None

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, self.shape)
        tracer.assume(point, ">")
        return point


@dataclass
class Interval(ArraySpace):
    """Numbers from `low` to `high`, both included, or arrays of them.

    Parameters
    ----------
    low, high : float
        The two ends, which are finite.
    shape : int or tuple of int
        The shape of an array. The default is one number.

    Examples
    --------
    >>> from kdecore.testing import Interval, worst_case
    >>> worst_case(lambda p: (p * (1 - p), 1 / 4), p=Interval(0, 1), rng=0).witness
    {'p': 0.5}
    """

    low: float
    high: float
    shape: Any = ()

    def __post_init__(self) -> None:
        are_numbers = isinstance(self.low, Real) and isinstance(self.high, Real)
        if not are_numbers or not 0 < self.high - self.low < math.inf:
            raise ValueError(
                f"Interval needs finite ends with low < high, not {self.low} and {self.high}; "
                "for a half-line, shift a point of Positive()"
            )
        self.low = float(self.low)
        self.high = float(self.high)
        self.shape = as_shape(self.shape)

    def _entries(self) -> st.SearchStrategy[float]:
        return between(self.low, self.high)

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        fractions = special_fractions(rng, count)
        entries = (1 - fractions) * self.low + fractions * self.high
        return entries.clip(self.low, self.high)

    def _decode(self, coordinates: Array) -> Array:
        # This is the logistic function, measured from the nearer end to keep its precision there.
        from_end = (self.high - self.low) / (1 + np.exp(np.abs(coordinates)))
        return np.where(coordinates < 0, self.low + from_end, self.high - from_end)

    def _encode(self, point: Any) -> Array:
        entries = np.ravel(point)
        with np.errstate(divide="ignore"):
            return np.log(entries - self.low) - np.log(self.high - entries)

    def _nearest_member(self, entries: Array) -> Any:
        return super()._nearest_member(entries.clip(self.low, self.high))

    def _on_balls(self, point: Any, lifter: Any) -> Any:
        from kdecore.testing.balls.constants import as_given

        # An end such as π may have been rounded outward, so the point is clipped to the true ends.
        exact = super()._on_balls(point, lifter)
        exact = np.maximum(exact, as_given(self.low))
        return np.minimum(exact, as_given(self.high))

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        from kdecore.testing.balls.constants import as_given

        point = tracer.unknown(name, self.shape)
        tracer.assume(point - as_given(self.low), ">=")
        tracer.assume(as_given(self.high) - point, ">=")
        return point


@dataclass
class Integers(ArraySpace):
    """Whole numbers from `low` to `high`, both included.

    Parameters
    ----------
    low, high : int
        The two ends.

    Notes
    -----
    A search tries every value, if its integer variables have at most 20,000 combinations.

    Examples
    --------
    >>> from kdecore.testing import Integers, worst_case
    >>> worst = worst_case(lambda n: (n**2, 2**n), n=Integers(1, 50), rng=0)
    >>> worst.refuted, worst.witness
    (True, {'n': 3})
    """

    low: int
    high: int
    shape = ()
    _continuous = False

    def __post_init__(self) -> None:
        ends = self.low, self.high
        if not all(isinstance(end, Integral) and abs(end) <= _LARGEST_INTEGER for end in ends):
            raise ValueError(f"Integers needs whole ends of size at most 10**12, not {ends}")
        if self.low > self.high:
            raise ValueError(f"Integers needs low <= high, not {self.low} and {self.high}")
        self.low = int(self.low)
        self.high = int(self.high)

    def _entries(self) -> st.SearchStrategy[float]:
        reach = min(_SMALL_RANGE, self.high - self.low)
        near_low_end = st.integers(0, reach).map(lambda step: self.low + step)
        anywhere = between(self.low, self.high).map(round)
        return near_low_end | anywhere

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Any:
        width = self.high - self.low
        reach = rng.choice([min(_SMALL_RANGE, width), width], count)
        steps = reach * special_fractions(rng, count)
        return self.low + steps.round().astype(np.int64)

    def _decode(self, coordinates: Array) -> Any:
        count = self.high - self.low + 1
        steps = count / (1 + np.exp(-coordinates))  # The logistic function, scaled to the range.
        values = np.minimum(self.low + steps.astype(np.int64), self.high)
        return values.astype(object)  # These are Python's integers, which do not overflow.

    def _encode(self, point: Any) -> Array:
        # The halves put the coordinate in the middle of those that decode to this integer.
        odds = (point - self.low + 0.5) / (self.high - point + 0.5)
        return np.log([odds])

    def _nearest_member(self, entries: Array) -> int:
        whole = round(entries[0])
        return min(max(whole, self.low), self.high)

    def _all_values(self) -> range:
        return range(self.low, self.high + 1)

    def _on_balls(self, point: Any, lifter: Any) -> Any:
        from kdecore.testing.balls.numbers import Whole

        return Whole(point)

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, ())
        tracer.assume(point, "whole")
        tracer.assume(point - self.low, ">=")
        tracer.assume(self.high - point, ">=")
        return point
