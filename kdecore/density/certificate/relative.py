"""A bound on |g - f| / max(f, level) over all of space, for Gaussian kernels in d ≤ 3.

A Gaussian is a slightly narrower one, averaged over the nodes of a fine grid with positive
weights. So an inequality between the narrower sums at the nodes carries over to every point.
"""

import math
from dataclasses import replace

import numpy as np

from kdecore.density.certificate.measure import Measure
from kdecore.density.certificate.nodes import Nodes

_FINEST_SPACING, _COARSEST_SPACING = {1: 0.005, 2: 0.03, 3: 0.12}, 0.25
_AFFORDABLE_NODES = {1: 2**21, 2: 2**23, 3: 2**25}
_SLACK = 1e-6
"""Of `level`, for the error of each value."""
_FINEST_ACCURACY = 1e-13
_ALIASING = 1e-7
"""The trapezoid rule's relative error on a Gaussian that is as wide as the nodes are apart."""


def relative_bound(difference: Measure, full: Measure, level: float) -> float:
    """`difference` gives g - f, and `full` gives f, with a total weight of 1."""
    d, accuracy = full.dim, max(_SLACK * level / 8, _FINEST_ACCURACY)
    cutoff = full.profile.cutoff_radius(accuracy)
    count = Nodes(0.1, full.box, cutoff).count(difference.sums)
    spacing = 0.1 * (count / _AFFORDABLE_NODES[d]) ** (1 / d)
    spacing = float(np.clip(spacing, _FINEST_SPACING[d], _COARSEST_SPACING))
    width = math.sqrt(1 - spacing**2)
    difference, narrow = (
        replace(measure, points=measure.points / width, box=measure.box / width)
        for measure in (difference, full)
    )
    gaps, heights = (sums.with_images(full.profile, accuracy) for sums in (difference, narrow))
    # Images, the cutoff and the splines each miss a little.
    missed = accuracy * (1 + 2 * gaps.mass * full.multiplicity)
    least = level * width**d
    nodes, ratio = Nodes(spacing, narrow.box, cutoff), missed / least
    for near, axes in nodes.tiles(gaps):
        gap = np.abs(near.on(axes, cutoff, accuracy))
        height = heights.on(axes, cutoff, accuracy)
        np.maximum(np.subtract(height, missed, out=height), least, out=height)
        ratio = max(ratio, float(np.divide(gap, height, out=gap).max()) + missed / least)
    ratio *= _averaging_factor(full, level, spacing, cutoff)
    return (ratio * (1 + _ALIASING) + 2 * _ALIASING) / (1 - _ALIASING)


def _averaging_factor(full: Measure, level: float, spacing: float, cutoff: float) -> float:
    """How far the average of max(narrower sum, level) can exceed max(f, level)."""
    walled = np.isfinite(full.box).any(axis=0)
    images = np.prod(3 + 2 * (cutoff + 3) / (full.box[1] - full.box[0])[walled])
    power = 2 * spacing**2 / (1 + spacing**2)
    second_moment = (1 - spacing**4) ** (-full.dim / 2) * max(images / level, math.e) ** power
    return 1 + math.sqrt(second_moment - 1 + 10 * _ALIASING) / 2
