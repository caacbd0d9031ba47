"""The sets over which an argument of a claim ranges.

Each maps coordinates that range over a box onto its points, so that an optimiser needs no
constraints. A step of 1 in a coordinate is a moderate change, and the box's faces are extreme.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kdecore._utils.validation import Array, as_count
from kdecore.testing.scalars import between, numbers, scales

EDGE = 69.0
"""Coordinates run from -EDGE to EDGE, and exp(EDGE) is about 1e30."""


def as_shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(as_count(length, "each length in shape") for length in lengths)


class Space(ABC):
    """What a search asks of a space."""

    shape: Any
    _continuous = True

    def strategy(self) -> st.SearchStrategy[Any]:
        """Draw points of this space in a Hypothesis test.

        Returns
        -------
        SearchStrategy
            It draws numbers where the shape is `()`, and arrays otherwise.

        Examples
        --------
        >>> from hypothesis import given
        >>> from kdecore.testing import Simplex, assert_at_most
        >>> @given(p=Simplex(3).strategy())
        ... def test_collision_probability(p):
        ...     assert_at_most(1 / 3, p @ p)
        >>> test_collision_probability()
        """
        return st.tuples(*[self._entries()] * self._size).map(self._from_entries)

    @property
    def _size(self) -> int:
        """The number of coordinates."""
        return math.prod(self.shape)

    @abstractmethod
    def _entries(self) -> st.SearchStrategy[float]:
        """Draws one of the numbers that `_from_entries` takes."""

    def _from_entries(self, entries: tuple[float, ...]) -> Any:
        return np.reshape(entries, self.shape) if self.shape else entries[0]

    def _special_point(self, rng: np.random.Generator) -> Any:
        """A point with ties, zeros, ends or wild scales, which random coordinates miss."""
        values = self._special_entries(rng, rng.integers(1, 2 * self._size + 1))
        return self._from_entries(tuple(rng.choice(values, self._size).tolist()))

    @abstractmethod
    def _special_entries(self, rng: np.random.Generator, count: Any) -> Any:
        """Some of the numbers that `_from_entries` takes."""

    @abstractmethod
    def _decode(self, coordinates: Array) -> Any:
        """A point for each row of coordinates, with its entries in a row."""

    @abstractmethod
    def _encode(self, point: Any) -> Array:
        """The coordinates of a point."""

    @abstractmethod
    def _member(self, entries: Array) -> Any:
        """A point at or near these flat entries, or None if there is none."""

    def _on_balls(self, point: Any) -> Any:
        """The exact member of the space that a point stands for."""
        from kdecore.testing.balls.constants import as_printed
        from kdecore.testing.balls.numbers import as_balls

        return as_balls(point, as_printed)

    @abstractmethod
    def _as_unknown(self, name: str, tracer: Any) -> Any:
        """A point whose entries are variables. The prover's tracer is told what they obey."""


def _special_scales(rng: np.random.Generator, count: Any) -> Array:
    """From 1e-6 to 1e6, and half of them near 1."""
    reach = rng.choice([8, 96], count)
    return 10.0 ** (rng.integers(-reach, reach + 1) / 16)


def _special_shares(rng: np.random.Generator, count: Any) -> Array:
    """From 0 to 1, and often at an end."""
    return rng.uniform(-0.2, 1.2, count).clip(0, 1)


@dataclass
class Reals(Space):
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
        kinds = rng.integers(-3, 4, count), sixteenths, sixteenths * _special_scales(rng, count)
        return np.choose(rng.integers(3, size=count), kinds)

    def _decode(self, coordinates: Array) -> Array:
        return np.sinh(coordinates)

    def _encode(self, point: Any) -> Array:
        return np.arcsinh(np.ravel(point))

    def _member(self, entries: Array) -> Any:
        return self._from_entries(tuple(entries.tolist()))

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
        return _special_scales(rng, count)

    def _decode(self, coordinates: Array) -> Array:
        return np.exp(coordinates)

    def _encode(self, point: Any) -> Array:
        return np.log(np.ravel(point))

    def _member(self, entries: Array) -> Any:
        return super()._member(entries) if entries.min() > 0 else None

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, self.shape)
        tracer.assume(point, ">")
        return point


@dataclass
class Interval(Space):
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
        ends = self.low, self.high
        if not all(isinstance(end, Real) for end in ends) or not 0 < ends[1] - ends[0] < math.inf:
            raise ValueError(
                f"Interval needs finite ends with low < high, not {self.low} and {self.high}; "
                "for a half-line, shift a point of Positive()"
            )
        self.low, self.high, self.shape = float(self.low), float(self.high), as_shape(self.shape)

    def _entries(self) -> st.SearchStrategy[float]:
        return between(self.low, self.high)

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        shares = _special_shares(rng, count)
        return ((1 - shares) * self.low + shares * self.high).clip(self.low, self.high)

    def _decode(self, coordinates: Array) -> Array:
        inward = (self.high - self.low) / (1 + np.exp(np.abs(coordinates)))
        return np.where(coordinates < 0, self.low + inward, self.high - inward)

    def _encode(self, point: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.ravel(point) - self.low) - np.log(self.high - np.ravel(point))

    def _member(self, entries: Array) -> Any:
        return self._from_entries(tuple(entries.clip(self.low, self.high).tolist()))

    def _on_balls(self, point: Any) -> Any:
        """An end may have been rounded outward, so the point is kept to what the ends stand for."""
        from kdecore.testing.balls.constants import as_given

        above = np.maximum(super()._on_balls(point), as_given(self.low))
        return np.minimum(above, as_given(self.high))

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        from kdecore.testing.balls.constants import as_given

        point = tracer.unknown(name, self.shape)
        tracer.assume(point - as_given(self.low), ">=")
        tracer.assume(as_given(self.high) - point, ">=")
        return point


@dataclass
class Integers(Space):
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
        if not all(isinstance(end, Integral) and abs(end) <= 10**12 for end in ends):
            raise ValueError(f"Integers needs whole ends of size at most 10**12, not {ends}")
        if self.low > self.high:
            raise ValueError(f"Integers needs low <= high, not {self.low} and {self.high}")
        self.low, self.high = int(self.low), int(self.high)

    def _entries(self) -> st.SearchStrategy[float]:
        first = st.integers(0, min(99, self.high - self.low)).map(lambda step: self.low + step)
        return first | between(self.low, self.high).map(round)

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Any:
        width = self.high - self.low
        reach = rng.choice([min(99, width), width], count)
        return self.low + (reach * _special_shares(rng, count)).round().astype(np.int64)

    def _decode(self, coordinates: Array) -> Any:
        steps = (self.high - self.low + 1) / (1 + np.exp(-coordinates))
        # As objects they are Python's integers, which do not overflow.
        return np.minimum(self.low + steps.astype(np.int64), self.high).astype(object)

    def _encode(self, point: Any) -> Array:
        return np.log([(point - self.low + 0.5) / (self.high - point + 0.5)])

    def _member(self, entries: Array) -> int:
        return min(max(round(entries[0]), self.low), self.high)

    def _on_balls(self, point: Any) -> Any:
        from kdecore.testing.balls.numbers import Whole

        return Whole(point)

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, ())
        tracer.assume(point, "whole")
        tracer.assume(point - self.low, ">=")
        tracer.assume(self.high - point, ">=")
        return point


@dataclass
class Simplex(Space):
    """Probability vectors with `k` positive entries.

    Parameters
    ----------
    k : int
        The number of entries.

    Notes
    -----
    A search lets an entry fall to about 1e-60, but not to zero. In ball arithmetic a point is
    divided by its exact sum.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.testing import Simplex, worst_case
    >>> worst_case(lambda p: (-p @ np.log(p), np.log(4)), p=Simplex(4), rng=0).witness
    {'p': array([0.25, 0.25, 0.25, 0.25])}
    """

    k: int

    def __post_init__(self) -> None:
        self.shape = (as_count(self.k, "k"),)

    def _entries(self) -> st.SearchStrategy[float]:
        return scales()

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        return _special_scales(rng, count)

    def _from_entries(self, entries: tuple[float, ...]) -> Array:
        return np.divide(entries, sum(entries))

    def _decode(self, coordinates: Array) -> Array:
        weights = np.exp(coordinates)
        return weights / weights.sum(axis=1, keepdims=True)

    def _encode(self, point: Any) -> Array:
        return np.log(point / point.max())

    def _member(self, entries: Array) -> Array | None:
        """The largest entry makes up the sum, so that the others stay as they are."""
        point = entries.copy()
        point[point.argmax()] = round(1 - math.fsum(np.delete(point, point.argmax())), 15)
        return point if point.min() > 0 else None

    def _on_balls(self, point: Any) -> Any:
        weights = super()._on_balls(point)
        return weights / weights.sum()

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, self.shape)
        point[-1] = tracer.define(point[-1], 1 - sum(point[:-1]))
        tracer.assume(point, ">")
        return point


@dataclass
class PositiveDefinite(Space):
    """Symmetric, positive definite matrices of shape `(d, d)`.

    Parameters
    ----------
    d : int
        The number of rows.

    Examples
    --------
    Hadamard's inequality is an equation for a diagonal matrix.

    >>> import numpy as np
    >>> from kdecore.testing import PositiveDefinite, worst_case
    >>> def hadamard(A):
    ...     return np.linalg.det(A), A.diagonal().prod()
    >>> worst_case(hadamard, A=PositiveDefinite(2), rng=0).witness["A"]
    array([[1., 0.],
           [0., 1.]])
    """

    d: int

    def __post_init__(self) -> None:
        self.shape = (as_count(self.d, "d"),) * 2

    @property
    def _size(self) -> int:
        return self.d * (self.d + 1) // 2

    def _entries(self) -> st.SearchStrategy[float]:
        return st.integers(-24, 24).map(lambda k: k / 8)

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        return rng.integers(-24, 25, count) / 8 * (rng.random(count) < 0.8)

    def _from_entries(self, entries: tuple[float, ...]) -> Array:
        return self._decode(np.array([entries])).reshape(self.shape)

    def _decode(self, coordinates: Array) -> Array:
        """The first d are the logs of the diagonal, and the rest fix the correlations.

        The rows of a unit lower triangle, scaled to length 1, are a correlation matrix's factor.
        """
        factor = np.tile(np.eye(self.d), (len(coordinates), 1, 1))
        factor[:, np.tri(self.d, k=-1, dtype=bool)] = np.sinh(coordinates[:, self.d :] / 2)
        factor *= np.sqrt(np.exp(coordinates[:, : self.d]) / (factor**2).sum(axis=2))[:, :, None]
        return (factor[:, :, None] * factor[:, None]).sum(axis=3).reshape(len(factor), -1)

    def _encode(self, point: Any) -> Array:
        factor = np.linalg.cholesky(point)
        below = (factor / factor.diagonal()[:, None])[np.tri(self.d, k=-1, dtype=bool)]
        return np.concatenate([np.log(point.diagonal()), 2 * np.arcsinh(below)])

    def _member(self, entries: Array) -> Array | None:
        lower = np.tril(entries.reshape(self.shape))
        point = lower + np.tril(lower, -1).T
        try:
            np.linalg.cholesky(point)
        except np.linalg.LinAlgError:
            return None
        return point

    def _on_balls(self, point: Any) -> Any:
        matrix = super()._on_balls(point)
        np.linalg.cholesky(matrix)  # Rounding may have made it indefinite.
        return matrix

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        """By Sylvester's criterion, the leading minors are positive."""
        matrix = tracer.unknown(name, self.shape)
        for row in range(self.d):
            matrix[row, :row] = matrix[:row, row]
            tracer.assume(np.linalg.det(matrix[: row + 1, : row + 1]), ">")
        return matrix
