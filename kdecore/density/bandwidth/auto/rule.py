"""A smooth reference density sets the bandwidth, unless the sample's spectrum shows a better."""

import math
from dataclasses import replace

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

_DOUBT, _CONVICTION = 1.0, 2.6
"""In standard errors. Between these, the choice moves from the reference's to the spectrum's."""
_SLIGHT, _CLEAR = 1.2, 1.5
"""The same, above three dimensions, in how many times narrower the neighbours' kernel is."""
_MOST_MIXED = 16
"""In more dimensions, no reference is fitted."""
_FEWEST, _FEWEST_AT_A_WALL = 10, 30
"""Observations, for the spectrum to be heard at all, and to be heard alone."""
_WIDEST = 1.5
"""In standard deviations."""
_UPRIGHT = 0.25
"""A correlation below this costs under 3% of the risk to ignore."""
_FAR_NARROWER = 4
"""Than the reference's kernel. Only such a kernel is checked for leaving rows alone."""
_LEAST_CROWD, _MOST_CROWD = 4, 32


def most_rows(dim: int) -> int:
    """Above this many rows, the rule reads a sample of that size."""
    return max(2**21 // max(dim, 2), 2**12)


def automatic(cloud: Cloud, shape: Shape) -> tuple[Array, Array | None]:
    """The Gaussian kernel's width on each axis, and its correlation matrix if it is tilted."""
    standard, units = cloud.standardised(alike=shape is Shape.ROUND)
    if not 1e-140 < units.min() <= units.max() < 1e152 and shape is Shape.FULL:
        shape = Shape.DIAGONAL  # A float could not hold the covariance.
    choose = _in_few_dimensions if cloud.dim <= 3 else _in_many_dimensions
    try:
        with serial_blas():
            covariance = choose(standard, shape)
    except NoDensityError:
        return _by_marginals(cloud), None
    widths, correlation = widths_and_correlation(covariance)
    if shape is not Shape.ROUND:
        # A scale that suits the other axes can dwarf one, where they are nearly discrete.
        widths = np.minimum(widths, np.maximum(_WIDEST * standard.deviations, standard.steps / 2))
    if cloud.dim == 1 or np.abs(np.linalg.eigvalsh(correlation) - 1).max() < _UPRIGHT:
        return units * widths, None
    return units * widths, correlation


def _in_few_dimensions(cloud: Cloud, shape: Shape) -> Array:
    """The reference's kernel, moved towards the spectrum's as far as the evidence goes."""
    reference = reference_kernel(cloud, shape)
    if cloud.size < _FEWEST:
        return reference
    covariance, evidence = by_spectrum(cloud, shape, reference)
    # Rounding can hide some of the signal from the spectrum, which then asks for too wide a kernel.
    hidden = (cloud.finest > 2 * np.sqrt(reference.diagonal())).any()
    if hidden and narrowing(reference, covariance) < 1:
        return reference
    # The reference knows no walls.
    at_a_wall = cloud.walls_near(2 * np.sqrt(reference.diagonal()))
    if not at_a_wall or cloud.size < _FEWEST_AT_A_WALL:
        covariance = between(reference, covariance, (evidence - _DOUBT) / (_CONVICTION - _DOUBT))
    if covariance is reference or (ratio := narrowing(reference, covariance)) < _FAR_NARROWER:
        return covariance
    # A shape that suits the sharpest peak need not suit a wider kernel, so it moves too.
    return between(covariance, reference, math.log(_crowding(cloud, covariance), ratio))


def _in_many_dimensions(cloud: Cloud, shape: Shape) -> Array:
    """The reference's kernel, unless the rows' neighbours ask for a much narrower one."""
    floor = np.diag(cloud.steps / 2)
    if cloud.dim > _MOST_MIXED or cloud.size < 10 * cloud.dim:
        covariance = by_likelihood(cloud, shape, np.eye(cloud.dim))
    else:
        reference = reference_kernel(cloud, shape)
        local = by_likelihood(cloud, shape, reference)
        check_thickness(local)
        ratio = narrowing(reference, at_least(local, floor))
        covariance = between(reference, local, (ratio - _SLIGHT) / (_CLEAR - _SLIGHT))
    check_thickness(covariance)
    return at_least(covariance, floor)


def _crowding(cloud: Cloud, covariance: Array) -> float:
    """The least widening that gives the median row some others within two bandwidths.

    A sharp peak can own all of the squared error, and would leave most rows a spike each.
    """
    from scipy.spatial import KDTree

    points, shares = subsample(cloud.points, cloud.shares, 2**16)
    white = points @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    crowd = min(max(cloud.size**0.5 / 8, _LEAST_CROWD), _MOST_CROWD)
    wanted = crowd * len(points) / cloud.size
    count = min(max(round(wanted), 1), len(points) - 1)
    rows = spaced_by_weight(shares, min(len(points), 1023))
    reach = np.median(KDTree(white, balanced_tree=False).query(white[rows], [count + 1])[0])
    return max(float(reach * (wanted / count) ** (1 / cloud.dim) / 2), 1)


def _by_marginals(cloud: Cloud) -> Array:
    """Each axis's own bandwidth, moved from the rate n^(-1/5) to n^(-1/(d+4))."""
    widths = np.empty(cloud.dim)
    for axis in range(cloud.dim):
        own = slice(axis, axis + 1)
        line = replace(
            cloud,
            points=cloud.points[:, own],
            steps=cloud.steps[own],
            finest=cloud.finest[own],
            box=cloud.box[:, own],
            wrapped=cloud.wrapped[own],
            noise=cloud.noise * cloud.dispersions[axis],
        )
        [widths[axis]], _ = automatic(line, Shape.DIAGONAL)
    return widths * cloud.size ** (1 / 5 - 1 / (cloud.dim + 4))
