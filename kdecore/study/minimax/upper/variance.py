"""A bound on the variance of the weight W that one draw adds to the estimate at a point."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.minimax.upper.pieces import Pieces

_LEVELS = {1: 2**10, 2: 2**7, 3: 2**5}
"""For each dimension, the number of positive levels to which one axis's weights are rounded."""
_POSITIVE_LEVELS_PER_NEGATIVE = 4


def variance_at(factors: Sequence[Factor], x: Array, height: float) -> float:
    """Bound the variance of W at x, under any density that is nowhere above `height`.

    For any c, the variance is at most the mean of (W - c)². That mean is largest if the density
    takes its full height wherever (W - c)² is largest, until its mass of 1 is used up.
    """
    from scipy.optimize import minimize_scalar

    count = _LEVELS[len(factors)]
    axes = [_as_levels(weights, count) for weights in Pieces.on_each_axis(factors, x)]
    levels_by_axis, lengths_by_axis = zip(*axes, strict=True)
    values = reduce(np.multiply.outer, levels_by_axis).ravel()
    volumes = reduce(np.multiply.outer, lengths_by_axis).ravel()

    def bound(c: float) -> float:
        squares = np.square(values - c)
        largest_first = np.argsort(-squares)
        mass_used = np.minimum(np.cumsum(height * volumes[largest_first]), 1)
        masses = np.diff(mass_used, prepend=0)
        return float(masses @ squares[largest_first])

    return float(minimize_scalar(bound, bounds=(0, height), options={"xatol": 1e-3}).fun)


def _as_levels(weights: Pieces, count: int) -> tuple[Array, Any]:
    """Replace the weights by a step function. Return its levels, and the length of each.

    Every value is split between a lower and a higher one, keeping its mean. That can only raise
    the bound, which is convex in the weights.
    """
    # First, each cell is split between the two ends of its range.
    low, high = weights.ranges
    fraction_high = np.divide(
        weights.means - low, high - low, out=np.zeros(len(low)), where=high > low
    )
    values = np.concatenate([low, high])
    lengths_low = (1 - fraction_high) * weights.lengths
    lengths_high = fraction_high * weights.lengths
    lengths = np.concatenate([lengths_low, lengths_high])

    # The levels crowd around zero, because a kernel's long tails are small.
    grid = np.linspace(0, 1, count + 1) ** 2
    negative_levels = min(low.min(), 0) * grid[::_POSITIVE_LEVELS_PER_NEGATIVE]
    positive_levels = high.max() * grid
    levels = np.union1d(negative_levels, positive_levels)

    # Then each of those values is split between the two nearest levels.
    positions = np.interp(values, levels, np.arange(len(levels)))
    below = np.minimum(positions.astype(int), len(levels) - 2)
    fraction_above = positions - below
    at_level_below = np.bincount(below, lengths * (1 - fraction_above), minlength=len(levels))
    at_level_above = np.bincount(below + 1, lengths * fraction_above, minlength=len(levels))
    return levels, at_level_below + at_level_above
