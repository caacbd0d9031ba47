"""Spaces of functions. A search represents them by splines with more and more pieces.

A "chart" maps coordinates to a spline. They are, in order: the log of an overall height, a
coefficient for each B-spline (a "term"), and the logs of the gaps between knots if the knots move.
"""

import math
import sys
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from hypothesis import strategies as st

from kdecore._splines.charts import Chart, SplineChart
from kdecore._splines.function import Function
from kdecore._utils.validation import as_count, as_floats
from kdecore.testing.spaces.base import Space

if TYPE_CHECKING:
    from kdecore.testing.balls.lifting import Lifter

_MOST_SMOOTHNESS = 5
_FEWEST_PIECES = 8
_LEAST_RELATIVE_LENGTH = 1e-6
"""An interval that is shorter, relative to its ends, leaves too few digits for its knots."""
# Hypothesis draws functions within these limits.
_MOST_DRAWN_TERMS = 12
_LARGEST_DRAWN_LOG_HEIGHT = 12
_LARGEST_DRAWN_LOG_GAP = 2


class FunctionSpace(Space):
    """A space whose points are `Function` objects.

    Its coordinates depend on the number of pieces. `size` and `point` use the fewest pieces.
    """

    _continuous = False

    @abstractmethod
    def _charts(self) -> list[Chart]:
        """Return each of the space's maps from coordinates to functions, with the fewest pieces."""

    @property
    def size(self) -> int:  # type: ignore[override]
        """The number of coordinates, at the lowest resolution."""
        return self._charts()[0].size

    def point(self, coordinates: Any) -> Function:
        chart = self._charts()[0]
        flat = as_floats(coordinates, "coordinates").reshape(chart.size)
        return chart.function(flat)

    def _argument(self, function: Function) -> Function:
        return function

    def _on_balls(self, function: Function, lifter: "Lifter") -> Function:
        """Convert the function to ball (interval) arithmetic, to confirm a counterexample."""
        return lifter.given(function)


@dataclass
class Functions(FunctionSpace):
    """Functions on the line that are zero outside an interval.

    A claim is given a `Function`, which is a spline whose degree is the smoothness.

    Parameters
    ----------
    low, high : float
        The interval's ends, which are finite.
    smoothness : int
        How many bounded weak derivatives they have on the line, from 0 to 5. At 0 they may jump,
        and at 1 they are Lipschitz, and so zero at both ends.
    positive : bool
        Whether they are nowhere negative.

    Notes
    -----
    A search doubles the number of pieces, from 8 to at most 4,096, until the ratio settles. It
    also moves the knots, so that a function can concentrate on 1e-7 of the interval. Heights run
    from about 1e-17 to 1e17.

    Examples
    --------
    The height of a Lipschitz function is bounded by its slope and its area, as a tent's is.

    >>> import numpy as np
    >>> from kdecore.testing import Functions, worst_case
    >>> def height(f):
    ...     return f(0) ** 2, f.derivative().norm(np.inf) * f.norm(1)
    >>> worst = worst_case(height, f=Functions(-1, 1), evaluations=2000, rng=0)
    >>> round(worst.ratio, 2), worst.refuted
    (1.0, False)
    """

    low: float
    high: float
    _: KW_ONLY
    smoothness: int = 1
    positive: bool = False

    def __post_init__(self) -> None:
        are_numbers = isinstance(self.low, Real) and isinstance(self.high, Real)
        if not are_numbers or not 0 < self.high - self.low < math.inf:
            raise ValueError(
                f"Functions needs finite ends with low < high, not {self.low} and {self.high}; "
                "a claim about the whole line is tested on an interval"
            )
        self.low = float(self.low)
        self.high = float(self.high)
        largest_end = max(abs(self.low), abs(self.high))
        if self.high - self.low < _LEAST_RELATIVE_LENGTH * largest_end:
            raise ValueError("the interval is too short for its distance from 0; shift it")
        self.smoothness = as_count(self.smoothness, "smoothness", minimum=0)
        if self.smoothness > _MOST_SMOOTHNESS:
            raise ValueError(
                f"smoothness must be at most {_MOST_SMOOTHNESS}, not {self.smoothness}"
            )

    def _charts(self) -> list[Chart]:
        even = SplineChart(self.low, self.high, self.smoothness, self.positive, _FEWEST_PIECES)
        return [even, replace(even, kind="moving")]

    def _raw_points(self) -> st.SearchStrategy[Function]:
        log_heights = st.integers(-_LARGEST_DRAWN_LOG_HEIGHT, _LARGEST_DRAWN_LOG_HEIGHT)
        log_gaps_in_quarters = st.integers(-4 * _LARGEST_DRAWN_LOG_GAP, 4 * _LARGEST_DRAWN_LOG_GAP)

        @st.composite
        def functions(draw: Any) -> Function:
            term_count = draw(st.integers(1, _MOST_DRAWN_TERMS))
            chart: Any = draw(st.sampled_from(self._charts()))
            chart = replace(chart, pieces=term_count + self.smoothness)
            log_height = draw(log_heights)
            terms = draw(st.lists(self._entries(), min_size=term_count, max_size=term_count))
            if not any(terms):  # The zero function would make most ratios 0/0.
                terms = np.ones(term_count)
            log_gaps = [draw(log_gaps_in_quarters) / 4 for _ in range(chart.gap_count)]
            return chart.function(np.hstack([log_height, terms, log_gaps]))

        return functions()


@dataclass
class _Densities(FunctionSpace):
    """The space of the densities in a smoothness class, such as `kdecore.targets.Holder`."""

    density_class: Any

    def _charts(self) -> list[Chart]:
        from kdecore.targets.classes.spaces import coarsest_charts

        return coarsest_charts(self.density_class)

    def _raw_points(self) -> st.SearchStrategy[Function]:
        return self.density_class.strategy()


def with_spaces(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a claim's arguments, with each class of densities wrapped as a `Space`."""
    wrapped = dict(arguments)
    for name, value in arguments.items():
        if _is_density_class(value):
            wrapped[name] = _Densities(value)
    return wrapped


def _is_density_class(value: Any) -> bool:
    # Importing `kdecore.targets` is slow, and no class of densities exists until it is imported.
    classes = sys.modules.get("kdecore.targets.classes")
    return classes is not None and isinstance(value, classes.DensityClass)
