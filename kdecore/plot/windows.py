"""The part of the line or the plane that a picture of an estimate shows by default."""

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.density.grids.placement import bulk

KERNEL_REACH = 3
"""A kernel is visible up to this many bandwidths from its centre."""
_OUTLIER_SHARE = 0.01
_LONG_TAIL_SHARE = 0.05
_LONG_TAIL_GAIN = 3
"""The long-tail share is left out only if that makes the window this many times smaller."""


def window_around(kde: KDE, pixels: int) -> Array:
    """Return the (low, high) of each axis: the kernels' reach, without far outliers.

    In two dimensions the image is `pixels` wide.
    """
    window = np.empty((kde.dim, 2))
    for axis in range(kde.dim):
        usual = _ends(kde, axis, _OUTLIER_SHARE)
        narrow = _ends(kde, axis, _LONG_TAIL_SHARE)
        has_long_tails = np.ptp(usual) > _LONG_TAIL_GAIN * np.ptp(narrow)
        window[axis] = narrow if has_long_tails else usual
    if kde.dim == 2:
        # A kernel that is narrower than a pixel is blurred to one, and then reaches further.
        pixel_sizes = np.ptp(window, axis=1) / pixels
        extra_reach = np.maximum(KERNEL_REACH * (pixel_sizes - kde.bandwidth), 0)
        window = boxes.widened(window.T, extra_reach).T
    if kde.bounds is None:
        return window
    return np.clip(window, kde.bounds[:, :1], kde.bounds[:, 1:])


def _ends(kde: KDE, axis: int, share_left_out: float) -> Array:
    """Return the ends of the kernels on one axis, without at most this share of the weight."""
    has_weight = kde.weights > 0
    values = kde.points[has_weight, axis]
    factors = np.ones(len(values)) if kde.factors is None else kde.factors[has_weight]
    reaches = KERNEL_REACH * factors * kde.bandwidth[axis]

    low, high = bulk(values, kde.weights[has_weight], share_left_out / kde.dim)
    in_bulk = (low <= values) & (values <= high)
    lowest = (values - reaches)[in_bulk].min()
    highest = (values + reaches)[in_bulk].max()
    # With variable bandwidths, one very wide kernel must not set the window.
    typical_reach = np.median(reaches)
    return np.clip([lowest, highest], low - typical_reach, high + typical_reach)
