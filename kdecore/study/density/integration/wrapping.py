"""How to put a function on a torus, when only its values are known.

A function that is periodic already is used as it is. One that dies away past the seam, where the
two ends of the period meet, is wrapped: its values a whole number of periods apart are summed.
"""

from collections.abc import Callable

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.truth import Truth

NO_WRAPPING = range(1)
"""The shifts of a function that is used as it is: only zero."""

_MOST_TURNS = 64  # A turn is a shift by one period.
_TEST_POINTS = 64
_POINTS_NEAR_SEAM = 256
_JUST_OFF_SEAM = 1e-9  # In periods.
_STILL_ALIVE = 1e-3
"""A function that keeps this share of its height, `_MOST_TURNS` periods away, never dies away."""
_NEGLIGIBLE = 1e-8
_REPEAT_RTOL = 0.25
"""A function counts as periodic if a shift by one period changes it by no more than this."""
_LEVEL_RATIO = 0.25
"""A function counts as level if its least value is above this share of its greatest."""
_LEAST_WHOLE_MASS = 0.75
"""A density with less mass than this in one period is taken to have the rest in others."""
_TEST_POINTS_AT_EACH_END = 4


def turns_to_sum(
    function: Callable[[Array], Array], truth: Truth, data: Array | None, axis: int
) -> range:
    """The shifts along an axis, in whole periods, over which the function must be summed."""
    x = _test_points(truth, data, axis)
    # Each point moves across the middle of the period, and out at the far end.
    period = truth.periods * np.eye(truth.dim)[axis]
    in_lower_half = x[:, [axis]] < truth.support[:, axis].mean()
    step = np.where(in_lower_half, period, -period)

    def heights(turns: int) -> Array:
        values = function(x + turns * step)
        return np.nan_to_num(np.abs(values), posinf=0)

    here = heights(0)
    try:
        one_period_away = heights(1)
        if not one_period_away.any() and not _crosses_seam(function, truth, data, axis):
            return NO_WRAPPING
        change = np.abs(one_period_away - here).sum()
        repeats = change <= _REPEAT_RTOL * here.sum()
        if repeats and not _is_spread_over_periods(here, truth):
            return NO_WRAPPING
        if heights(_MOST_TURNS).max() > _STILL_ALIVE * here.max():
            return NO_WRAPPING
        negligible = _NEGLIGIBLE * here.max()
        turns = 1
        while turns < _MOST_TURNS and heights(turns + 1).max() > negligible:
            turns += 1
    except (IndexError, ValueError):  # The function is defined on one period only.
        return NO_WRAPPING
    return range(-turns, turns + 1)


def _is_spread_over_periods(heights: Array, truth: Truth) -> bool:
    """Whether a density is nearly level, and too low to have all its mass in one period.

    A kernel that is several periods wide is like that, and only seems to repeat.
    """
    is_level = heights.min() > _LEVEL_RATIO * heights.max()
    most_mass = heights.max() * truth.periods.prod()
    return bool(truth.is_density and is_level and most_mass < _LEAST_WHOLE_MASS)


def _test_points(truth: Truth, data: Array | None, axis: int) -> Array:
    """Random points of one period, a few of them at the seam, and some of the data."""
    shares = np.random.default_rng(0).random((_TEST_POINTS, truth.dim))
    at_seam = np.tile([_JUST_OFF_SEAM, 1 - _JUST_OFF_SEAM], _TEST_POINTS_AT_EACH_END)
    shares[: len(at_seam), axis] = at_seam
    x = truth.support[0] + shares * truth.periods
    if data is None:
        return x
    some_data = boxes.spaced_rows(data, _TEST_POINTS)
    return np.concatenate([x, truth.wrapped(some_data)])


def _crosses_seam(
    function: Callable[[Array], Array], truth: Truth, data: Array | None, axis: int
) -> bool:
    """Whether the function is nonzero just past either end of the period, beside nearby data."""
    low, high = truth.support[:, axis]
    if truth.dim == 1:
        x = np.zeros((1, 1))  # The only coordinate is set below.
    elif data is None:
        return True  # There is no telling where along the seam to look.
    else:
        points = truth.wrapped(data)
        from_seam = np.minimum(points[:, axis] - low, high - points[:, axis])
        x = points[np.argsort(from_seam)[:_POINTS_NEAR_SEAM]]
    step = _JUST_OFF_SEAM * truth.periods[axis]
    outside = np.concatenate([x, x])
    outside[:, axis] = np.repeat([low - step, high + step], len(x))
    return bool(function(outside).any())
