"""Nodes that cover a target's support, bounded or not, for computing a truth once."""

from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, as_points
from kdecore.targets.protocol import support_of

MOST_NODES = {1: 2**21, 2: 2**11, 3: 2**7}
"""The most nodes along each axis, by the number of axes."""

_NODES_PER_KNOT = 8
_FEWEST_NODES = 2**16
_DRAWS = 4096
_TAIL_LOG_REACH = 40.0
"""On the line, the nodes reach out to about exp(this) times the target's spread."""


class Mapped(NamedTuple):
    """Points on an axis, and the slope dx/du of the map that gave them."""

    x: Array
    slope: Array


class Axes:
    """A smooth map from (0, 1) onto each axis of a target's support.

    Evenly spaced points are mapped to nodes that crowd a finite end, and reach far into a tail.
    `centre` and `spread` are the median and the interquartile range of some `draws`.
    """

    def __init__(self, target: Any, what: str) -> None:
        self.box = support_of(target, bounded=False)
        self.dim = len(self.box)
        if self.dim not in MOST_NODES:
            raise ValueError(
                f"{what} is computed in up to three dimensions, not {self.dim}; give a function "
                "of the target as the estimand"
            )
        self.most_nodes = MOST_NODES[self.dim]
        is_spline = hasattr(target, "cardinal")
        if self.dim == 1 and is_spline:  # A spline has no fine detail between its knots.
            enough = max(_NODES_PER_KNOT * len(target.coefficients), _FEWEST_NODES)
            self.most_nodes = min(enough, self.most_nodes)
        draws = target.sample(_DRAWS, rng=np.random.default_rng(0))
        self.draws = as_points(draws, "the sample")
        lower, self.centre, upper = np.quantile(self.draws, [0.25, 0.5, 0.75], axis=0)
        self.spread = upper - lower

    def map(self, axis: int, u: Array) -> Mapped:
        """Map points of (0, 1) onto an axis."""
        low, high = self.box[axis]
        if np.isfinite([low, high]).all():  # The slope of this map vanishes at both ends.
            angle = 2 * np.pi * u
            cycloid = angle - np.sin(angle)
            x = low + (high - low) * cycloid / (2 * np.pi)
            return Mapped(x, (high - low) * (1 - np.cos(angle)))
        reach = _TAIL_LOG_REACH / self.dim
        t = reach * (2 * u - 1)
        if np.isinf([low, high]).all():
            x = self.centre[axis] + self.spread[axis] * np.sinh(t)
            return Mapped(x, 2 * reach * self.spread[axis] * np.cosh(t))
        # On a half-line, the distance from the finite end is exponential in u.
        end = low if np.isfinite(low) else high
        direction = 1 if np.isfinite(low) else -1
        distance = abs(self.centre[axis] - end) * np.exp(direction * t)
        return Mapped(end + direction * distance, 2 * reach * distance)


def pdf_at(target: Any, x: Array, pole: float = 0.0) -> Array:
    """The target's pdf, with the value `pole` in place of infinity, and 0 in place of NaN.

    A node may round onto a pole, and far out a formula may overflow on its way to zero.
    """
    with np.errstate(all="ignore"):
        values = np.asarray(np.ravel(target.pdf(x)), dtype=float)
    return np.nan_to_num(values, nan=0.0, posinf=pole)
