"""A bound on the bias at a point over a Hölder ball, from Peano's kernel.

Integrating by parts writes the bias as ∫ Q dg. Here g is the derivative that is Hölder of order α,
and Q is Peano's kernel. Slice Q into levels. An interval on which Q is above a level contributes a
difference of two values of g, which is at most the interval's length to the power α.

This is a transport plan, and so a solution of the dual linear program. It is optimal for a whole β,
and also for β < 1 if no weight is negative.
"""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.upper.pieces import Pieces


def peano_bias(weights: Pieces, beta: float) -> float:
    """Bound the absolute bias of these weights, on one axis and for a radius of 1."""
    order = math.ceil(beta) - 1
    alpha = beta - order
    # The first kernel is the integral of the weights, less that of a point mass at 0.
    kernel_slope = weights
    unit_step = weights.breaks[:-1] >= 0
    kernel = weights.integral().minus(unit_step)
    for _ in range(order):
        # A derivative of the density has mean zero, so subtracting a constant changes nothing.
        # Subtracting the mean makes the next kernel periodic.
        kernel_slope = kernel.centred()
        kernel = kernel_slope.integral()

    # Q is replaced by its chord on each cell, and this term bounds what that leaves out.
    least_slopes, greatest_slopes = kernel_slope.ranges
    chord_error = (greatest_slopes - least_slopes) @ weights.lengths ** (1 + alpha) / 4

    # Levels are measured from Q's median, which keeps the intervals short.
    median = np.quantile(kernel.means, 0.5, weights=weights.lengths, method="inverted_cdf")
    at_starts = kernel.coefficients[0]
    at_ends = kernel.coefficients.sum(axis=0)
    heights = np.column_stack([at_starts, at_ends]).ravel() - median
    # The broken line has two nodes at each break, since Q may jump. It starts and ends at zero.
    nodes = np.repeat(weights.breaks, 2)
    heights = np.pad(heights, 1)
    above = _cost_above_zero(nodes, heights, alpha)
    below = _cost_above_zero(nodes, -heights, alpha)
    return float(chord_error + above + below)


def _cost_above_zero(nodes: Array, values: Array, alpha: float) -> float:
    """Bound the integral over positive levels of Σ length^α, for a broken line.

    The sum is over the intervals on which the line is above the level. One pass cuts the area under
    the line into horizontal slabs, by keeping a stack of rising nodes.
    """
    xs = nodes.tolist()
    heights = values.tolist()

    def crossing(node: int, level: float) -> float:
        """The x at which the segment from this node to the next reaches the level."""
        rise = heights[node + 1] - heights[node]
        run = xs[node + 1] - xs[node]
        fraction = (level - heights[node]) / rise
        return xs[node] + fraction * run

    total = 0.0
    rising = [0]
    for right, height in enumerate(heights):
        floor = max(height, 0)
        while heights[rising[-1]] > floor:
            top = heights[rising.pop()]
            left = rising[-1]
            bottom = max(heights[left], floor)
            if top > bottom:
                # A slab's length is linear in the level. So by Jensen's inequality, the length at
                # its middle level gives an upper bound.
                middle = (top + bottom) / 2
                length = crossing(right - 1, middle) - crossing(left, middle)
                total += (top - bottom) * max(length, 0) ** alpha
        rising.append(right)
    return total
