"""`Space`, with the methods that a search calls on a space.

A search optimises coordinates, but it stores, rounds and compares *raw points*. In a user's own
space, a raw point is just the coordinates. In the library's spaces it is the point itself, so that
rounding it gives a counterexample with few digits.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from hypothesis import strategies as st

from kdecore._splines.charts import Chart
from kdecore._utils.validation import Array

if TYPE_CHECKING:
    from kdecore.testing.balls.lifting import Lifter

EDGE = 69.0
"""Coordinates run from -EDGE to EDGE, and exp(EDGE) is about 1e30."""


class Space(ABC):
    """A set over which an argument of a claim ranges. Subclass it to add your own.

    A subclass has `size`, its number of coordinates, and a method `point`, which maps any
    coordinates to a member. So an optimiser needs no constraints. The members may be any objects.

    Notes
    -----
    Coordinates run from -69 to 69, and a step of 1 should be a moderate change. To confirm a
    violation, both `point` and the claim are run in ball (interval) arithmetic. So a confirmed
    witness belongs to the space exactly, and not only to within rounding. `prove` does not accept
    a space of your own.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.testing import Space, worst_case
    >>> class Circle(Space):
    ...     size = 1
    ...     def point(self, coordinates):
    ...         return np.array([np.cos(coordinates[0]), np.sin(coordinates[0])])
    >>> worst = worst_case(lambda u: (u.sum(), 1.4), u=Circle(), rng=0)
    >>> worst.refuted, worst.witness["u"].round(2)
    (True, array([0.71, 0.71]))
    """

    size: int
    _continuous = True
    """Whether the points are real numbers or arrays of them, which vary with the coordinates."""

    @abstractmethod
    def point(self, coordinates: Any) -> Any:
        """Map coordinates to a member of the space.

        Parameters
        ----------
        coordinates : ndarray
            Any `size` numbers.

        Returns
        -------
        object
            The argument that a claim is given.

        Examples
        --------
        >>> from kdecore.testing import Simplex
        >>> Simplex(2).point([0.0, 0.0])
        array([0.5, 0.5])
        """

    def strategy(self) -> st.SearchStrategy[Any]:
        """Draw points of this space in a Hypothesis test.

        Returns
        -------
        SearchStrategy
            It draws what a claim would be given.

        Examples
        --------
        >>> from hypothesis import given
        >>> from kdecore.testing import Simplex, assert_at_most
        >>> @given(p=Simplex(3).strategy())
        ... def test_collision_probability(p):
        ...     assert_at_most(1 / 3, p @ p)
        >>> test_collision_probability()
        """
        return self._raw_points().map(self._argument)

    @property
    def _shape(self) -> tuple[int, ...]:
        """The shape of a raw point."""
        return (self.size,)

    def _argument(self, raw_point: Any) -> Any:
        """Convert a raw point to the argument that the claim is given."""
        return self.point(raw_point)

    def _on_balls(self, raw_point: Any, lifter: "Lifter") -> Any:
        """Convert a raw point to an exact member of the space, in ball arithmetic."""
        point_on_balls = lifter.given(self.point)
        return point_on_balls(as_printed_balls(raw_point))

    def _raw_points(self) -> st.SearchStrategy[Any]:
        """Return a Hypothesis strategy for raw points."""
        strategies = [self._entries()] * self.size
        return st.tuples(*strategies).map(self._from_entries)

    def _entries(self) -> st.SearchStrategy[float]:
        """Return a Hypothesis strategy for one of the numbers that `_from_entries` takes."""
        small_integers = st.integers(-3, 3).map(float)
        fractions = st.integers(-999, 999).map(lambda k: k / 128)  # Exact, and between -8 and 8.
        return small_integers | fractions

    def _from_entries(self, entries: tuple[float, ...]) -> Any:
        """Build a raw point from `size` numbers."""
        if self._shape == ():
            return entries[0]
        return np.reshape(entries, self._shape)

    def _special_point(self, rng: np.random.Generator) -> Any:
        """Draw a raw point with ties, zeros or extreme entries, which random coordinates miss."""
        # Drawing the entries from a small pool makes ties likely.
        pool_size = rng.integers(1, 2 * self.size + 1)
        pool = self._special_entries(rng, pool_size)
        entries = rng.choice(pool, self.size).tolist()
        return self._from_entries(tuple(entries))

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Any:
        """Draw `count` numbers for `_special_point`: by default, multiples of 1/2 from -3 to 3."""
        return rng.integers(-6, 7, count) / 2

    def _decode(self, coordinates: Array) -> Any:
        """Convert each row of coordinates to a flattened raw point."""
        return coordinates.copy()

    def _encode(self, raw_point: Any) -> Array:
        """Return the coordinates of a raw point."""
        return np.ravel(raw_point)

    def _nearest_member(self, entries: Array) -> Any:
        """Return a valid raw point at or near these flat entries, or None if there is none."""
        return self._from_entries(tuple(entries.tolist()))

    def _charts(self) -> list[Chart]:
        """Return the maps from coordinates to splines. Only a space of functions has any."""
        return []

    def _all_values(self) -> range | None:
        """Return every point of a space of integers, or None for any other space."""
        return None


def as_printed_balls(numbers: Any) -> Any:
    """Convert floats to ball arithmetic, taking each to be the decimal that it prints as."""
    from kdecore.testing.balls.constants import as_printed
    from kdecore.testing.balls.numbers import as_balls

    return as_balls(numbers, as_printed)
