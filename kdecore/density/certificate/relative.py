"""A bound on |g - f| / max(f, level) over all of space, for Gaussian kernels in d ≤ 3.

A Gaussian is a slightly narrower one, averaged over the nodes of a fine grid with positive
weights. So an inequality between the narrower sums at the nodes carries over to every point.
docs/certificate.md derives the formulas.
"""

import math
from dataclasses import replace

import numpy as np

from kdecore.density.certificate.measure import Measure
from kdecore.density.certificate.nodes import Nodes

_FINEST_SPACING = {1: 0.005, 2: 0.03, 3: 0.12}
_COARSEST_SPACING = 0.25
_AFFORDABLE_NODES = {1: 2**21, 2: 2**23, 3: 2**25}
_SLACK = 1e-6
"""The error allowed in each value, as a share of `level`."""
_FINEST_ACCURACY = 1e-13
_ALIASING = 1e-7
"""The trapezoid rule's relative error on a Gaussian that is as wide as the nodes are apart."""


def relative_bound(difference: Measure, full: Measure, level: float) -> float:
    """The bound, where `difference` is g - f, and `full` is f with a total weight of 1."""
    # In free space `value_error` below is 5 × accuracy, which is within the slack.
    accuracy = max(_SLACK * level / 8, _FINEST_ACCURACY)
    cutoff = full.profile.cutoff_radius(accuracy)
    spacing = _affordable_spacing(difference, cutoff)

    # Narrowing the kernel is the same as stretching space.
    width = math.sqrt(1 - spacing**2)
    stretched_full = _stretched(full, width)
    difference_sums = _stretched(difference, width).with_images(full.profile, accuracy)
    full_sums = stretched_full.with_images(full.profile, accuracy)
    stretched_level = level * width**full.dim
    # The images, the cutoff and the splines each add to the error of a value.
    value_error = accuracy * (1 + 2 * difference_sums.mass * full.multiplicity)

    nodes = Nodes(spacing, stretched_full.box, cutoff)
    largest_ratio = 0.0
    for nearby, axes in nodes.tiles(difference_sums):
        # A tile is large, so these steps work in place.
        ratios = np.abs(nearby.on(axes, cutoff, accuracy))
        heights = full_sums.on(axes, cutoff, accuracy)
        heights -= value_error
        np.maximum(heights, stretched_level, out=heights)
        ratios /= heights
        largest_ratio = max(largest_ratio, float(ratios.max()))
    bound_at_nodes = largest_ratio + value_error / stretched_level
    bound = bound_at_nodes * _averaging_factor(full, level, spacing, cutoff)
    return (bound * (1 + _ALIASING) + 2 * _ALIASING) / (1 - _ALIASING)


def _affordable_spacing(measure: Measure, cutoff: float) -> float:
    """The finest spacing whose nodes can be afforded, within the limits for this dimension."""
    d = measure.dim
    trial_spacing = 0.1
    trial_count = Nodes(trial_spacing, measure.box, cutoff).count(measure.sums)
    spacing = trial_spacing * (trial_count / _AFFORDABLE_NODES[d]) ** (1 / d)
    return float(np.clip(spacing, _FINEST_SPACING[d], _COARSEST_SPACING))


def _stretched(measure: Measure, unit: float) -> Measure:
    """The measure with its lengths given in this unit."""
    return replace(measure, points=measure.points / unit, box=measure.box / unit)


def _averaging_factor(full: Measure, level: float, spacing: float, cutoff: float) -> float:
    """The factor by which the average of max(narrower sum, level) can exceed max(f, level)."""
    has_wall = np.isfinite(full.box).any(axis=0)
    widths = (full.box[1] - full.box[0])[has_wall]
    # Within cutoff + 3 of the box, a point has at most this many copies, itself included.
    images_per_axis = 3 + 2 * (cutoff + 3) / widths
    mass_over_level = max(np.prod(images_per_axis) / level, math.e)
    # The second moment is 1 + v in docs/certificate.md, taken at f = level.
    power = 2 * spacing**2 / (1 + spacing**2)
    second_moment = (1 - spacing**4) ** (-full.dim / 2) * mass_over_level**power
    relative_variance = second_moment - 1 + 10 * _ALIASING
    return 1 + math.sqrt(relative_variance) / 2
