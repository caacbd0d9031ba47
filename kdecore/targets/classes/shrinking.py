"""A chart of any class, which shrinks an arbitrary density until it is a member.

The coordinates are the square roots of that density's coefficients. It is moved in a straight line
towards a very smooth member, the "centre", until its radius is at most L.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.cardinal import centres, on_the_seam
from kdecore._splines.charts import MOST_PIECES, random_outline, smoothing
from kdecore._splines.floats import FLOATS, softened_maximum
from kdecore._splines.tape import plain, taped
from kdecore._utils.validation import Array
from kdecore.targets.classes.charts import ClassChart

_MOST_PIECES_BY_DIFFERENCES = 256
"""The most pieces if the radius's gradient is found by differences, at one call for each piece."""

_MOST_RADIUS_LOST = 1e-4
"""A chart is not refined if its allowance for rounding would then exceed this share of L."""

_LAGS = 24
"""The most lags at which Hölder's quotients are taken for a search's gradient."""

_TINY = 1e-300
"""The floor on a divisor that may be zero."""
_HUGE = 1e300
"""An overshoot that shrinks any density all the way to the centre."""
_SLOPE_STEP = 1e-6
"""The relative step of the forward difference for the radius's slope at a root."""


class ShrinkingChart(ClassChart):
    """A chart whose members each lie on the segment from the centre to an arbitrary density."""

    @property
    def has_members(self) -> bool:
        limit = self._safe_radius(self._centre.max(), allowances=4)
        return self._radius(self._centre) < limit

    @property
    def can_refine(self) -> bool:
        finer = replace(self, pieces=2 * self.pieces)
        if self.over._radius_is_largest_quotient:
            most_pieces = MOST_PIECES // 2
        else:
            most_pieces = _MOST_PIECES_BY_DIFFERENCES
        if finer.pieces > most_pieces:
            return False
        return finer._safe_radius(height=2) > (1 - _MOST_RADIUS_LOST) * self.over.L

    @cached_property
    def _allowed(self) -> Array:
        """1 for each coefficient that may be positive, and 0 for those too near an edge."""
        if self.over.periodic:
            return np.ones(self.pieces)
        return np.where(on_the_seam(self.pieces, self.smoothness), 0.0, 1.0)

    @cached_property
    def _centre(self) -> Array:
        """The uniform density on a torus, and otherwise the full-width bump of least radius."""
        if self.over.periodic:
            return np.ones(self.pieces)
        half_width = 0.5 - (self.smoothness // 2) / self.pieces
        distances = np.minimum(np.abs(centres(self.pieces)) / half_width, 1)
        bumps = []
        for profile in self.over._profiles(self.beta):
            bump = profile(distances) * self._allowed
            bumps.append(bump / bump.mean())
        return min(bumps, key=self._radius)

    def _coefficients(self, coordinates: Any, arithmetic: Arithmetic) -> Any:
        # `plain` takes the values without their gradients.
        squares = coordinates * coordinates * self._allowed
        if not plain(squares).any():
            return self._centre
        direction = squares / squares.mean() - self._centre
        overshoot = self._overshoot(direction, arithmetic.sharpness)
        # This is max(1, overshoot), which a search's arithmetic softens.
        divisor = arithmetic.largest(np.concatenate([np.ones(1), overshoot[None]]))
        return np.maximum(self._centre + direction / divisor, 0)

    def _overshoot(self, direction: Any, sharpness: float) -> Any:
        """Return 1/t, for the step t at which centre + t·direction has the largest safe radius."""
        from scipy.optimize import brentq

        def radius(values: Any) -> Any:
            return self._differentiable_radius(values, sharpness)

        plain_direction = plain(direction)
        height = max(np.max(self._centre + plain_direction), self._centre.max())
        limit = self._safe_radius(height, allowances=2)
        if self.over.periodic:
            # The centre is constant, so the radius is proportional to the step.
            return radius(direction) / np.float64(max(limit, _TINY))

        direction_radius = radius(plain_direction)
        if direction_radius == 0:
            return np.float64(0)
        if radius(self._centre) >= limit:
            return np.float64(_HUGE)

        def excess(step: float) -> Any:
            return radius(self._centre + step * plain_direction) - limit

        # By the triangle inequality, the radius is at least 2L at this step.
        too_far = 3 * self.over.L / direction_radius
        root = brentq(excess, 0, too_far, xtol=1e-14 * too_far)
        # A Newton step from the root does not move it, but gives it a gradient in `direction`.
        slope = excess(root * (1 + _SLOPE_STEP)) / (_SLOPE_STEP * root)
        excess_at_root = radius(self._centre + root * direction) - limit
        step = root - excess_at_root / slope
        return 1 / np.maximum(step, _TINY)

    def _differentiable_radius(self, values: Any, sharpness: float) -> Any:
        """Return the radius with a gradient. At a finite `sharpness`, its maximum is softened."""
        if sharpness < math.inf and self.over._radius_is_largest_quotient:
            return softened_maximum(_quotients(values, self.beta), sharpness)
        point = plain(values)
        radius = np.float64(self._radius(point))

        def pullback(gradient: float) -> Array:
            # Forward differences, with a step that shrinks as the radius grows more sensitive.
            step = 1e-7 * np.ptp(point) / self.pieces ** (self.beta - 1)
            if step == 0:
                step = 1e-9
            moves = step * np.diag(self._allowed)
            moved_radii = np.array([self._radius(point + move) for move in moves])
            return gradient * (moved_radii - radius) / step

        return taped(radius, (values, pullback))

    def start(self, rng: np.random.Generator) -> Array:
        return random_outline(centres(self.pieces) + 0.5, rng)

    def _from_coarser(self, coarser: Any, coordinates: Array) -> Array:
        # The B-splines' two-scale relation: insert zeros, and smooth with a binomial filter.
        # At an even degree the result would be half a step off, so the filter is one order higher.
        values = np.zeros(self.pieces)
        values[::2] = 2 * coarser._coefficients(coordinates, FLOATS)
        for _ in range(self.smoothness // 2 + 1):
            values = (np.roll(values, 1) + 2 * values + np.roll(values, -1)) / 4
        return np.sqrt(values)  # Coordinates are square roots of coefficients.

    def metric(self, coordinates: Array, order: int) -> Callable[[Array], Array]:
        order = min(order, math.ceil(self.beta))
        return smoothing(coordinates - coordinates.mean(), order, periodic=True)


def _quotients(values: Any, beta: float) -> Any:
    """Return Hölder's difference quotients at some lags, with shape `(lags, len(values))`.

    They only guide a search. Membership is decided by the class's own radius.
    """
    count = len(values)
    index = np.arange(count)
    following = (index + 1) % count
    order = math.ceil(beta) - 1
    for _ in range(order):
        values = (values[following] - values) * count
    exponent = beta - order
    # With the exponent 1, the largest quotient is between neighbours.
    longest_lag = 1 if exponent == 1 else count // 2
    lags = np.geomspace(1, longest_lag, _LAGS).round().astype(int)
    lags = np.unique(lags)[:, None]
    differences = values[(index + lags) % count] - values
    return differences / (lags / count) ** exponent
