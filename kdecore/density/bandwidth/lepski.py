"""Goldenshluger and Lepski's selection among bandwidths, which adapts to unknown smoothness.

Goldenshluger and Lepski (2011), Annals of Statistics 39, in the squared form of Lacour and Massart
(2016), Stochastic Processes and their Applications 126.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import profile_of
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, TooLargeError
from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.plug_in import largest_plausible
from kdecore.density.bandwidth.sample import Axis, Sample
from kdecore.kernels import Gaussian

PENALTY = 1.2
"""The oracle inequality needs a constant above 1; below it the least bandwidth is chosen."""
MOST_ROWS = 2**15
"""Above two dimensions, where every comparison is a sum over all pairs of rows."""


def select(
    bandwidths: Sequence[float] | Array,
    distance: Callable[[int, int], float],
    noise: Sequence[float] | Array,
) -> int:
    """The index of the candidate with the least estimated squared bias plus penalty.

    The bandwidths fall. `distance(i, j)` is the L2 distance between two candidates' estimates, and
    `noise[i]` is ‖K_h‖ / √n. The squared bias of a candidate is taken to be its largest squared
    distance from a narrower one, less that one's penalty.
    """
    penalties = PENALTY * np.square(noise)
    best, least = 0, math.inf
    for i in range(len(bandwidths)):
        if penalties[i] >= least:  # They only rise, so no narrower candidate can win.
            break
        excesses = (distance(i, j) ** 2 - penalties[j] for j in range(i + 1, len(bandwidths)))
        if (criterion := max([0.0, *excesses]) + penalties[i]) < least:
            best, least = i, criterion
    return best


def on_a_line(axis: Axis) -> float:
    sums = DerivativeSums(axis)
    least = max(axis.resolution, axis.spread / axis.size)
    return _gaussian(lambda g: sums(0, g) / g, axis.size, 1, least, step=2**0.25)


def in_space(sample: Sample) -> Array:
    """The candidates lie on one ray, in proportion to each axis's spread."""
    (n, d), profile = sample.points.shape, profile_of(Gaussian())
    if d > 2 and n > MOST_ROWS:
        raise TooLargeError(
            f"above two dimensions the rule 'lepski' takes at most {MOST_ROWS:,} rows, not {n:,}; "
            "use 'cv' or 'scott'"
        )
    axes = list(sample.axes())
    ray = np.array([axis.spread for axis in axes])
    points, shares = sample.standardised / ray, sample.weights
    least = max(min(axis.resolution / axis.spread for axis in axes), sample.size ** (-1 / d))
    with progress_bar("comparing bandwidths") as bar:

        def inner_product(g: float) -> float:
            bar.update()
            sums = KernelSum(profile, points, shares, 1e-8, np.full(d, g)).at(points)
            return float(shares @ sums) / (math.sqrt(2 * math.pi) * g) ** d

        return ray * _gaussian(inner_product, sample.size, d, least, step=2**0.5)


def _gaussian(
    inner_product: Callable[[float], float], size: float, dim: int, least: float, step: float
) -> float:
    """Two Gaussian estimates' inner product depends only on g, the hypotenuse of their widths."""
    top = max(largest_plausible(size, dim), least)
    ladder = top / step ** np.arange(1 + math.floor(math.log(top / least, step)))
    product = cache(lambda i, j: inner_product(math.hypot(ladder[i], ladder[j])))

    def distance(i: int, j: int) -> float:
        return math.sqrt(max(product(i, i) + product(j, j) - 2 * product(i, j), 0))

    noise = (size * (2 * math.sqrt(math.pi) * ladder) ** dim) ** -0.5
    return float(ladder[select(ladder, distance, noise)])
