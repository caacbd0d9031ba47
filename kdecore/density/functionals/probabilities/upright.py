"""The entry point, and the masses of kernels that lie along the axes, which are products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array
from kdecore.density.domains.base import Domain
from kdecore.density.functionals.coordinates import copies_of
from kdecore.density.functionals.probabilities.limits import arcs, as_box
from kdecore.density.functionals.probabilities.spherical import spherical_masses
from kdecore.density.functionals.probabilities.tilted import tilted_masses


def probability(kde: Any, box: Any) -> float:
    """Return the estimate's mass in a box of (low, high) pairs, in the data's units."""
    domain = kde._domain
    has_weight = kde.weights > 0
    factors = np.ones(has_weight.sum()) if kde.factors is None else kde.factors[has_weight]
    if domain.spherical:
        limits = as_box(box, periods=np.array([360, np.inf]))
        masses = spherical_masses(kde._support, factors * kde._sums.scale[0], limits)
    else:
        periods = np.where(domain.wrapped, np.ptp(domain.box, axis=0), np.inf)
        masses = _euclidean_masses(kde, factors, as_box(box, periods))
    return float(np.clip(kde.weights[has_weight] @ masses, 0, 1))


def _euclidean_masses(kde: Any, factors: Array, limits: Array) -> Array:
    """Return each kernel's mass between the lows and the highs in the two rows of `limits`."""
    domain = kde._domain
    points = domain.transform(kde._support)
    box = _transformed_box(domain, limits)
    is_limited = (box != domain.box).any(axis=0) | domain.wrapped
    limited_axes = np.flatnonzero(is_limited)

    if kde.covariance is not None and len(limited_axes) > 0:
        # A Gaussian's marginal is a Gaussian, so only for it can the other axes be left out.
        axes = limited_axes if kde._sums.profile.is_gaussian else np.arange(kde.dim)
        if len(axes) > 1:
            covariance = kde.covariance[np.ix_(axes, axes)]
            return tilted_masses(kde, points[:, axes], covariance, box[:, axes])

    masses = np.ones(len(points))
    cdf = kernels.cdf_of(kde.kernel)
    for axis in limited_axes.tolist():
        if domain.wrapped[axis]:
            intervals = arcs(limits[:, axis], domain.box[:, axis])
        else:
            intervals = np.array([box[:, axis]])
        if np.array_equal(intervals, [domain.box[:, axis]]):
            continue
        widths = factors * kde.bandwidth[axis]
        axis_masses = np.zeros(len(points))
        for centres in copies_of(kde, axis, points[:, axis], widths):
            for low, high in intervals:
                scaled_lows = (low - centres) / widths
                scaled_highs = (high - centres) / widths
                axis_masses += _mass_between(cdf, scaled_lows, scaled_highs)
        masses *= axis_masses
    return masses


def _transformed_box(domain: Domain, limits: Array) -> Array:
    """Return the part of a box inside the domain, in smoothing coordinates.

    A periodic axis is returned whole, since its interval may wrap.
    """
    data_ends = domain.inverse(domain.box)
    inside = np.clip(limits, data_ends[0], data_ends[1])
    box = domain.transform(np.where(domain.wrapped, data_ends, inside))
    box = np.clip(box, domain.box[0], domain.box[1])
    # The lower end of a log scale is -inf, which no value transforms to.
    return np.where(limits <= data_ends[0], domain.box[0], box)


def _mass_between(cdf: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Return an even kernel's mass in intervals.

    An interval on the right is mirrored to the left, where a small mass keeps its digits.
    """
    is_on_right = low > 0
    mirrored_low = np.where(is_on_right, -high, low)
    mirrored_high = np.where(is_on_right, -low, high)
    return cdf(mirrored_high) - cdf(mirrored_low)
