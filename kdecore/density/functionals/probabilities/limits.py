"""Reading the box that `KDE.probability` is given."""

import math
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.domains.euclidean import read_limits


def as_box(box: Any, periods: Array) -> Array:
    """Check (low, high) pairs, and return the lows and the highs as two rows.

    An axis that does not wrap has an infinite period. Only on one that wraps may low exceed high.
    """
    d = len(periods)
    try:
        limits = read_limits(box, d)
        is_valid = limits.shape == (d, 2) and not np.isnan(limits).any()
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"box must be one (low, high) pair for each of the {d} axes, with None for an open "
            f"end, not {box!r}"
        )
    for axis, (low, high) in enumerate(limits):
        if low <= high:
            continue
        can_wrap = np.isfinite(periods[axis]) and np.isfinite(low - high)
        if not can_wrap:
            raise ValueError(
                f"box has low > high on axis {axis} ({low:g}, {high:g}); exchange them"
            )
    return limits.T


def arcs(ends: Array, period_ends: Array) -> Array:
    """Return the arc that runs upward between two `ends`, as (low, high) rows within one period.

    There are two rows if the arc crosses the end of the period. An open end stops at that end.
    """
    start, stop = ends
    low, high = period_ends
    period = high - low
    if math.isinf(start) or math.isinf(stop):
        return np.clip([[start, stop]], low, high)
    if stop - start >= period:
        return np.array([[low, high]])
    first = low + (start - low) % period
    last = first + (stop - start) % period
    if last <= high:
        return np.array([[first, last]])
    return np.array([[first, high], [low, last - period]])
