"""Charts: maps from unconstrained coordinates to the functions of a space at one resolution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.bsplines import BSplines
from kdecore._splines.floats import FLOATS
from kdecore._splines.function import Function, from_piecewise
from kdecore._splines.tape import plain
from kdecore._utils.validation import Array

MOST_PIECES = 4096
_MOST_MOVING_PIECES = 32
"""With more pieces than this, knots stay where they are."""
_LARGEST_LOG_HEIGHT = 40.0
"""Heights run from about 1e-17 to 1e17."""
_LARGEST_LOG_GAP = 8.0
"""The narrowest gap between knots is about 1e-7 of the widest."""
_LOG_GAP_STEP = 3
"""A step of length 1 changes the log of a gap by this much."""
_NARROWEST_FEATURE = 0.002
"""A function is degenerate if it has a feature narrower than this fraction of its interval."""


class Chart(ABC):
    """A parametrisation of the splines with a given number of pieces."""

    pieces: int
    size: int
    """The number of coordinates."""
    smoothness: int
    """How many derivatives a claim can take."""
    kind: str
    """A name for the parametrisation, if a space has several. A search tries each of them."""

    @property
    def is_even(self) -> bool:
        """Whether the knots are equally spaced, which keeps a convolution cheap."""
        return True

    @abstractmethod
    def function(self, coordinates: Any, arithmetic: Arithmetic = FLOATS) -> Function:
        """Return the function at these coordinates.

        It is a member of the space, except perhaps in an arithmetic that softens maxima.
        """

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Array:
        """Draw random coordinates."""

    @abstractmethod
    def finer(self, coordinates: Array) -> "tuple[Chart, Array] | None":
        """Return the chart with twice the pieces, and nearly the same function's coordinates in it.

        Return None if that would be too many pieces.
        """

    @abstractmethod
    def metric(self, coordinates: Array, order: int) -> Callable[[Array], Array]:
        """Return a preconditioner: a symmetric map from steps to changes of the coordinates.

        A step of length 1, in any direction, changes the derivative of this order by about its
        own size. Without that, an optimiser would need more steps the more pieces there are.
        """

    def extremes(self, coordinates: Array) -> Array:
        """Return each coordinate divided by its largest allowed size, or 0 if it has no limit."""
        return np.zeros(self.size)

    def is_degenerate(self, coordinates: Array) -> bool:
        """Return whether the function is so narrow or steep that it is nearly a spike or a jump."""
        return False


def smoothing(values: Array, order: int, periodic: bool) -> Callable[[Array], Array]:
    """Return a `metric` for a spline's coefficients, which divides frequency k by (1 + k)^order."""
    from scipy import fft

    norm = np.linalg.norm(values)
    scale = norm if norm != 0 else 1.0
    if order == 0:
        return lambda step: scale * step
    count = len(values)
    if periodic:
        frequencies = fft.rfftfreq(count, 1 / count)
        gains = scale * (1 + frequencies) ** -order
        return lambda step: fft.irfft(gains * fft.rfft(step), count)

    # A sine transform of type 1 is its own inverse, and is fast if length + 1 has small factors.
    length = fft.next_fast_len(count + 1, real=True) - 1
    sine_transform = partial(fft.dst, type=1, n=length, norm="ortho")
    frequencies = np.arange(length) / 2  # Each sine has half a cycle more than the one before.
    gains = scale * (1 + frequencies) ** -order
    return lambda step: sine_transform(gains * sine_transform(step))[:count]


def random_outline(x: Array, rng: np.random.Generator) -> Array:
    """Draw the values of a random shape at these points of [0, 1]."""
    centre = rng.uniform(0.2, 0.8)
    width = rng.uniform(0.1, 0.6)
    standardised = (x - centre) / width
    bump = np.exp(-(standardised**2))
    noise = rng.normal(size=len(x))
    smooth_bump = bump + 0.02 * noise
    rough_bump = bump * (1 + noise / 2)
    rough_plateau = 1 + noise / 3
    shapes = [smooth_bump, rough_bump, noise, rough_plateau]
    return shapes[rng.integers(len(shapes))]


@dataclass(frozen=True, eq=False)
class SplineChart(Chart):
    """Splines on an interval, whose degree is their smoothness.

    The coordinates have three parts, in this order:

    - The log of a height, which multiplies the whole function.
    - The terms. They are the B-spline coefficients or, if `positive`, their square roots.
    - If the knots move, the logs of the gaps between them. The first gap and the last are margins
      at the interval's ends, so that these two coordinates can concentrate a function anywhere.
    """

    low: float
    high: float
    smoothness: int
    positive: bool
    pieces: int
    kind: str = "even"
    """The knots are "even" or "moving". At a high resolution, moving knots become "settled"."""
    settled_knots: Any = None
    """For the kind "settled", the knots as fractions of the interval."""

    @property
    def size(self) -> int:  # type: ignore[override]
        return 1 + self.term_count + self.gap_count  # The 1 is for the log of the height.

    @property
    def term_count(self) -> int:
        return self.pieces - self.smoothness

    @property
    def gap_count(self) -> int:
        """How many gaps are coordinates: a gap for each piece and two margins, or none."""
        return self.pieces + 2 if self._knots_move else 0

    @property
    def is_even(self) -> bool:
        return self.kind == "even"

    @property
    def _knots_move(self) -> bool:
        return self.kind == "moving"

    @property
    def _terms(self) -> slice:
        return slice(1, 1 + self.term_count)

    @property
    def _gaps(self) -> slice:
        return slice(1 + self.term_count, None)

    def function(self, coordinates: Any, arithmetic: Arithmetic = FLOATS) -> Function:
        splines = self._splines(coordinates)
        log_height = _clipped(coordinates[0], _LARGEST_LOG_HEIGHT)
        splines = replace(splines, coefficients=np.exp(log_height) * splines.coefficients)
        pieces = splines.pieces(arithmetic)
        return from_piecewise(pieces, self.smoothness, periodic=False, origin=splines)

    def _splines(self, coordinates: Any) -> BSplines:
        """Return the function before it is multiplied by its height."""
        terms = coordinates[self._terms]
        coefficients = terms * terms if self.positive else terms
        knots = self._relative_knots(coordinates)
        return BSplines(self.low, self.high, knots, coefficients, self.smoothness)

    def _relative_knots(self, coordinates: Any) -> Any:
        """Return the knots as fractions of the interval."""
        if self.is_even:
            return np.linspace(0, 1, self.pieces + 1)
        if not self._knots_move:
            return self.settled_knots
        log_gaps = _clipped(coordinates[self._gaps], _LARGEST_LOG_GAP)
        ends_of_gaps = np.exp(log_gaps).cumsum()
        return ends_of_gaps[:-1] / ends_of_gaps[-1]

    def start(self, rng: np.random.Generator) -> Array:
        midpoints = (np.arange(self.term_count) + 0.5) / self.term_count
        outline = random_outline(midpoints, rng)
        spread_of_height = rng.choice([0.3, 3])  # The height is near 1, or varies widely.
        log_height = spread_of_height * rng.normal(size=1)
        # The pieces are nearly equal, and the two margins vary widely.
        log_gaps = 0.3 * rng.normal(size=self.pieces + 2)
        log_gaps[[0, -1]] += 2 * rng.normal(size=2)
        sign = rng.choice([-1, 1])
        terms = sign * outline
        if self._knots_move:
            return np.hstack([log_height, terms, log_gaps])
        return np.hstack([log_height, terms])

    def finer(self, coordinates: Array) -> tuple[Chart, Array] | None:
        if self.pieces >= MOST_PIECES:
            return None
        log_height = coordinates[0]
        splines = self._splines(coordinates).halved()
        terms = splines.coefficients
        if self.positive:
            terms = np.sqrt(terms.clip(min=0))
        chart = replace(self, pieces=2 * self.pieces)
        if self._knots_move and chart.pieces <= _MOST_MOVING_PIECES:
            log_gaps = _with_pieces_halved(coordinates[self._gaps])
            return chart, np.hstack([log_height, terms, log_gaps])
        if not self.is_even:
            chart = replace(chart, kind="settled", settled_knots=splines.shares)
        return chart, np.hstack([log_height, terms])

    def metric(self, coordinates: Array, order: int) -> Callable[[Array], Array]:
        smooth = smoothing(coordinates[self._terms], order, periodic=False)

        def precondition(step: Array) -> Array:
            change = step.copy()
            change[self._terms] = smooth(step[self._terms])
            change[self._gaps] *= _LOG_GAP_STEP
            return change

        return precondition

    def extremes(self, coordinates: Array) -> Array:
        fractions = np.zeros(self.size)
        fractions[0] = coordinates[0] / _LARGEST_LOG_HEIGHT
        fractions[self._gaps] = coordinates[self._gaps] / _LARGEST_LOG_GAP
        return fractions

    def is_degenerate(self, coordinates: Array) -> bool:
        function = self.function(coordinates)
        height = function.norm(np.inf)
        width = _NARROWEST_FEATURE * (self.high - self.low)
        highest_derivative = function.derivative(self.smoothness).norm(np.inf)
        is_steep = highest_derivative * width**self.smoothness > height
        if is_steep:
            return True
        is_narrow = function.norm(1) < height * width
        return bool(is_narrow)


def _with_pieces_halved(log_gaps: Array) -> Array:
    """Split each gap in two, except for the margins at the ends."""
    log_gaps = log_gaps.clip(-_LARGEST_LOG_GAP, _LARGEST_LOG_GAP)
    halves = np.repeat(log_gaps[1:-1] - np.log(2), 2)
    return np.hstack([log_gaps[0], halves, log_gaps[-1]])


def _clipped(values: Any, limit: float) -> Any:
    """Clip values, which may be taped, to [-limit, limit]."""
    if np.abs(plain(values)).max() <= limit:
        return values
    return np.minimum(np.maximum(values, -limit), limit)
