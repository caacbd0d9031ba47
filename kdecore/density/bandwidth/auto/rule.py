"""The default rule, which weighs a smooth reference density against the sample's fine structure.

The reference's kernel has little noise, but is blind to detail. The rival kernel comes from the
sample's spectrum, or from nearest neighbours above three dimensions. A kernel is given by its
covariance. The thresholds for choosing between the two were tuned on test densities.
"""

import math

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.neighbours import by_likelihood
from kdecore.density.bandwidth.auto.reference import reference_kernel
from kdecore.density.bandwidth.auto.search import by_spectrum
from kdecore.density.bandwidth.auto.shapes import (
    NoDensityError,
    Shape,
    at_least,
    between,
    check_thickness,
    narrowing,
    widths_and_correlation,
)
from kdecore.density.bandwidth.subsample import spaced_by_weight, subsample

_MOST_SPECTRUM_DIM = 3
_MOST_REFERENCE_DIM = 16
_ROWS_PER_AXIS_FOR_REFERENCE = 10
_FEWEST_FOR_SPECTRUM = 10
_FEWEST_FOR_SPECTRUM_ALONE = 30

_WEAK_EVIDENCE = 1.0
_STRONG_EVIDENCE = 2.6
"""Between these numbers of standard errors, the spectrum's kernel replaces the reference's."""
_SLIGHT_NARROWING = 1.2
_CLEAR_NARROWING = 1.5
"""Between these ratios of widths, the neighbours' kernel replaces the reference's."""
_EXTREME_NARROWING = 4
"""A kernel this many times narrower than the reference's is checked for leaving rows isolated."""

_FEWEST_NEIGHBOURS = 4
_MOST_NEIGHBOURS = 32
_SEARCHED_ROWS = 2**16
_QUERIED_ROWS = 1023

_WIDEST = 1.5
"""No bandwidth exceeds this many standard deviations, unless rounding calls for it."""
_NEGLIGIBLE_CORRELATION = 0.25
"""Ignoring a correlation below this adds under 3% to the risk."""
_LEAST_UNIT = 1e-140
_GREATEST_UNIT = 1e152
"""If the data's spread is outside these limits, a float may not hold the kernel's covariance."""


def most_rows(dim: int) -> int:
    """Above this many rows, the rule reads a sample of that size."""
    return max(2**21 // max(dim, 2), 2**12)


def automatic(cloud: Cloud, shape: Shape) -> tuple[Array, Array | None]:
    """Return the Gaussian kernel's width on each axis, and its correlation matrix if it tilts."""
    standard, units = cloud.standardised(common_unit=shape is Shape.ROUND)
    covariance_is_representable = units.min() > _LEAST_UNIT and units.max() < _GREATEST_UNIT
    if shape is Shape.FULL and not covariance_is_representable:
        shape = Shape.DIAGONAL
    choose = _in_few_dimensions if cloud.dim <= _MOST_SPECTRUM_DIM else _in_many_dimensions
    try:
        with serial_blas():
            covariance = choose(standard, shape)
    except NoDensityError:
        return _by_marginals(cloud), None
    widths, correlation = widths_and_correlation(covariance)
    if shape is not Shape.ROUND:
        # Nearly discrete axes can force a scale that is far too wide for another axis.
        ceilings = np.maximum(_WIDEST * standard.deviations, standard.steps / 2)
        widths = np.minimum(widths, ceilings)
    if cloud.dim == 1 or _is_nearly_uncorrelated(correlation):
        return units * widths, None
    return units * widths, correlation


def _is_nearly_uncorrelated(correlation: Array) -> bool:
    # In the plane, the eigenvalues are 1 plus and minus the correlation.
    return np.abs(np.linalg.eigvalsh(correlation) - 1).max() < _NEGLIGIBLE_CORRELATION


def _in_few_dimensions(cloud: Cloud, shape: Shape) -> Array:
    """Return the reference's kernel, moved towards the spectrum's as the evidence grows."""
    reference = reference_kernel(cloud, shape)
    if cloud.size < _FEWEST_FOR_SPECTRUM:
        return reference
    covariance, evidence = by_spectrum(cloud, shape, reference)
    reach = 2 * np.sqrt(reference.diagonal())

    # Rounding can hide some of the signal from the spectrum, which then asks for too wide a kernel.
    signal_is_hidden = (cloud.shortest_waves > reach).any()
    if signal_is_hidden and narrowing(reference, covariance) < 1:
        return reference

    # The reference ignores the domain's walls, so near one the spectrum decides alone.
    if not cloud.walls_near(reach) or cloud.size < _FEWEST_FOR_SPECTRUM_ALONE:
        share = (evidence - _WEAK_EVIDENCE) / (_STRONG_EVIDENCE - _WEAK_EVIDENCE)
        covariance = between(reference, covariance, share)

    ratio = narrowing(reference, covariance)
    if ratio < _EXTREME_NARROWING:
        return covariance
    # Widen by moving towards the reference, since the sharpest peak's shape may no longer suit.
    widening = _widening_for_neighbours(cloud, covariance)
    return between(covariance, reference, share=math.log(widening) / math.log(ratio))


def _in_many_dimensions(cloud: Cloud, shape: Shape) -> Array:
    """Return the reference's kernel, unless the rows' neighbours ask for a much narrower one."""
    least_root = np.diag(cloud.steps / 2)
    if cloud.dim > _MOST_REFERENCE_DIM or cloud.size < _ROWS_PER_AXIS_FOR_REFERENCE * cloud.dim:
        covariance = by_likelihood(cloud, shape, np.eye(cloud.dim))
    else:
        reference = reference_kernel(cloud, shape)
        from_neighbours = by_likelihood(cloud, shape, reference)
        check_thickness(from_neighbours)
        ratio = narrowing(reference, at_least(from_neighbours, least_root))
        share = (ratio - _SLIGHT_NARROWING) / (_CLEAR_NARROWING - _SLIGHT_NARROWING)
        covariance = between(reference, from_neighbours, share)
    check_thickness(covariance)
    return at_least(covariance, least_root)


def _widening_for_neighbours(cloud: Cloud, covariance: Array) -> float:
    """Return the least widening that gives the median row enough others within two bandwidths.

    A sharp peak can dominate the squared error, and its kernel would draw most rows as spikes.
    """
    from scipy.spatial import KDTree

    points, shares = subsample(cloud.points, cloud.shares, _SEARCHED_ROWS)
    whitened = points @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    neighbours_in_whole = float(np.clip(cloud.size**0.5 / 8, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
    neighbours_in_subsample = neighbours_in_whole * len(points) / cloud.size
    count = int(np.clip(round(neighbours_in_subsample), 1, len(points) - 1))

    queried = spaced_by_weight(shares, min(len(points), _QUERIED_ROWS))
    tree = KDTree(whitened, balanced_tree=False)
    distances, _ = tree.query(whitened[queried], k=[count + 1])  # The nearest is the row itself.
    # Correct for rounding to `count`, since the number of neighbours grows as the radius^d.
    radius = np.median(distances) * (neighbours_in_subsample / count) ** (1 / cloud.dim)
    return max(float(radius / 2), 1)


def _by_marginals(cloud: Cloud) -> Array:
    """Return the marginals' bandwidths, rescaled from the rate n^(-1/5) to n^(-1/(d+4))."""
    widths = np.empty(cloud.dim)
    for axis in range(cloud.dim):
        marginal_widths, _ = automatic(cloud.marginal(axis), Shape.DIAGONAL)
        widths[axis] = marginal_widths[0]
    return widths * cloud.size ** (1 / 5 - 1 / (cloud.dim + 4))
