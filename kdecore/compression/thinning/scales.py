"""The default scale of a kernel: standardised columns, and the median distance as its length."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.kernels.radial import Radial

LENGTH = 2.0
"""The length of every kernel in the solvers' units.

The L2 error of a Gaussian KDE of bandwidth 1 is a multiple of the MMD under exp(-r² / 2²).
"""
_MOST_ROWS_FOR_ALL_PAIRS = 2000
_DRAWN_PAIRS = 2**18


class Scale(NamedTuple):
    """How the data are scaled for the solvers."""

    units: Array
    """What each column is divided by, so that the kernel's length becomes `LENGTH`."""
    length: float
    """The kernel's length as the user gave it, or else in standard deviations."""


def scale_of(points: Array, weights: Array, kernel: Radial) -> Scale:
    """Return the scale of the kernel's own length, or the default one if it has none."""
    if kernel.length is None:
        return default_scale(points, weights)
    return Scale(np.full(points.shape[1], kernel.length / LENGTH), kernel.length)


def default_scale(points: Array, weights: Array) -> Scale:
    """Standardise the columns, and take the median distance as the length."""
    deviations = _standard_deviations(points, weights)
    length = median_distance(points / deviations, weights)
    return Scale(deviations * length / LENGTH, length)


def median_distance(points: Array, weights: Array) -> float:
    """Return the median distance between distinct points, or 1 if all the points are equal.

    If the rows are many or weighted, it is the median over random pairs, with a fixed seed.
    """
    if len(points) <= _MOST_ROWS_FOR_ALL_PAIRS and np.ptp(weights) == 0:
        distances = pdist(points)
    else:
        # Multinomial counts of the first and second rows, paired at random, are independent draws.
        # They take a tenth of the time of `rng.choice`.
        rng = np.random.default_rng(0)
        counts = rng.multinomial(_DRAWN_PAIRS, weights, size=2)
        firsts = np.repeat(np.arange(len(points)), counts[0])
        seconds = rng.permutation(np.repeat(np.arange(len(points)), counts[1]))
        distances = _distances(np.ascontiguousarray(points), firsts, seconds)
    if not distances.any():
        return 1.0
    return float(np.median(distances[distances > 0]))


@vectorised
def _distances(points: Array, firsts: Indices, seconds: Indices) -> Array:
    distances = np.empty(len(firsts))
    for pair in range(len(firsts)):
        square = 0.0
        for axis in range(points.shape[1]):
            square += (points[firsts[pair], axis] - points[seconds[pair], axis]) ** 2
        distances[pair] = math.sqrt(square)
    return distances


def _standard_deviations(points: Array, weights: Array) -> Array:
    """Return each column's standard deviation, or 1 if the column is constant."""
    shifted = points - points[0]  # A constant column then has a variance of exactly zero.
    variances = weights @ np.square(shifted - weights @ shifted)
    return np.where(variances > 0, np.sqrt(variances), 1.0)
