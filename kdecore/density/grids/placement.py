"""Where along one axis the mass of some weighted values lies, and nodes that follow that mass."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kdecore._utils.validation import Array

_OVERLAP = 1 / 8
"""An interval also counts the kernels within this share of its width.

So the spacing grows only gradually away from the data, and neither the trapezoid rule nor a drawn
line puts mass in the gaps.
"""
_BACKGROUND_MASS = 1e-9
"""This mass is spread evenly over the axis, so that even empty intervals are split eventually."""


def bulk(values: Array, weights: Array, share: float) -> Array:
    """The shortest interval that leaves out at most this share, widened by half on each side."""
    order = np.argsort(values)
    values = values[order]
    weight_before = np.append(0, np.cumsum(weights[order]))
    kept_weight = (1 - share) * weight_before[-1]
    # The interval that starts at the value i must reach the value lasts[i].
    lasts = np.searchsorted(weight_before, weight_before[:-1] + kept_weight) - 1
    firsts = np.flatnonzero(lasts < len(values))
    lengths = values[lasts[firsts]] - values[firsts]
    shortest = lengths.argmin()
    start = values[firsts[shortest]]
    return start + lengths[shortest] * np.array([-0.5, 1.5])


def uneven_nodes(
    values: Array, weights: Array, reaches: Any, ends: Array, count: int, period: float = math.inf
) -> Array:
    """Nodes between `ends`, whose number per unit length is proportional to √density.

    Each value's kernel is treated as a box that extends by its reach on either side. The intervals
    with the largest width × mass are halved, until there are `count` nodes.
    """
    values, reaches, weights = np.broadcast_arrays(values, reaches, weights)
    if period < math.inf:
        in_period = ends[0] + (values - ends[0]) % period
        values = np.concatenate([in_period - period, in_period, in_period + period])
        reaches = np.tile(reaches, 3)
        weights = np.tile(weights, 3)
    weights_and_heights = np.array([weights, weights / (2 * reaches)])
    started_below = _totals_below(values - reaches, weights_and_heights)
    ended_below = _totals_below(values + reaches, weights_and_heights)
    nodes = np.array(ends, dtype=float)
    while len(nodes) < count:
        widths = np.diff(nodes)
        lows = nodes[:-1] - _OVERLAP * widths
        highs = nodes[1:] + _OVERLAP * widths
        # An interval's mass is at most the weight of the kernels that touch it, and at most their
        # total height × its width.
        total_weights, total_heights = started_below(highs) - ended_below(lows)
        masses = np.maximum(np.minimum(total_weights, total_heights * widths), 0)
        background = _BACKGROUND_MASS * widths / np.ptp(ends)
        priorities = widths * (masses + background)
        candidates = np.argsort(-priorities, kind="stable")[: count - len(nodes)]
        halved = candidates[priorities[candidates] >= priorities.max() / 2]
        midpoints = nodes[halved] + widths[halved] / 2
        nodes = np.sort(np.append(nodes, midpoints))
    return nodes


def _totals_below(places: Array, amounts: Array) -> Callable[[Array], Array]:
    """A function that totals each row of `amounts` over the places below each of some limits."""
    order = np.argsort(places)
    sorted_places = places[order]
    totals = np.zeros((len(amounts), len(places) + 1))
    totals[:, 1:] = np.cumsum(amounts[:, order], axis=1)
    return lambda limits: totals[:, np.searchsorted(sorted_places, limits)]
