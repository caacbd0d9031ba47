"""The radius of a block of bumps in a Sobolev class."""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.radii import Radii, Row, split_smoothness


class SobolevRadii(Radii):
    p = 2.0

    def radius(self, block: list[Row]) -> float:
        order, alpha = split_smoothness(self.over.beta)
        above = _radius_at_whole_order(block, order + 1)
        if alpha == 1:
            return above
        # Between whole orders, the norm is at most a weighted geometric mean of theirs.
        below = _radius_at_whole_order(block, order)
        return above**alpha * below ** (1 - alpha)

    def ellipsoid(self, frequencies: Array, size: float) -> Array:
        return self.over.L**2 / frequencies ** (2 * self.over.beta)

    def remaining_radius(self, L: float, used: float, block: list[Row], gap: float) -> float:
        # Where the base is flat, its derivatives are zero, and so are orthogonal to the block's.
        is_orthogonal = gap >= 0 and self.over.beta.is_integer()
        return math.sqrt(L**2 - used**2) if is_orthogonal else L - used


def _radius_at_whole_order(block: list[Row], order: int) -> float:
    """Bound the root of the summed squared L2 norms of all partial derivatives of this order."""
    # Each derivative counts with a multinomial coefficient. So the sum is one coefficient of the
    # product of the axes' exponential generating series.
    series = np.ones(1)
    for row in block:
        squared_norms = [row.derivative_norm(k, p=2) ** 2 for k in range(order + 1)]
        terms = [square / math.factorial(k) for k, square in enumerate(squared_norms)]
        series = np.convolve(series, terms)
    return math.sqrt(series[order] * math.factorial(order))
