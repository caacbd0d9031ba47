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
"""The oracle inequality needs a constant above 1; with one below 1, the least bandwidth wins."""
MOST_ROWS = 2**15
"""The limit above two dimensions, where every comparison is a sum over all pairs of rows."""
_SUM_TOLERANCE = 1e-8


def select(
    bandwidths: Sequence[float] | Array,
    distance: Callable[[int, int], float],
    noise: Sequence[float] | Array,
) -> int:
    """The index of the candidate with the least estimated squared bias plus penalty.

    The bandwidths are in descending order. `distance(i, j)` is the L2 distance between two
    candidates' estimates, and `noise[i]` is ‖K_h‖ / √n. A candidate's squared bias is estimated by
    the maximum, over the narrower candidates j, of (its distance from j)² - (the penalty of j).
    """
    penalties = PENALTY * np.square(noise)
    best = 0
    least_criterion = math.inf
    for i in range(len(bandwidths)):
        if penalties[i] >= least_criterion:  # Penalties only rise, so no later candidate can win.
            break
        squared_bias = 0.0
        for j in range(i + 1, len(bandwidths)):
            squared_bias = max(squared_bias, distance(i, j) ** 2 - penalties[j])
        criterion = squared_bias + penalties[i]
        if criterion < least_criterion:
            best = i
            least_criterion = criterion
    return best


def on_a_line(axis: Axis) -> float:
    sums = DerivativeSums(axis)
    least = max(axis.resolution, axis.spread / axis.size)
    return _select_gaussian(lambda g: sums(0, g) / g, axis.size, dim=1, least=least, step=2**0.25)


def in_space(sample: Sample) -> Array:
    """Return a bandwidth for each axis, from candidates in proportion to the axes' spreads."""
    n, d = sample.points.shape
    profile = profile_of(Gaussian())
    if d > 2 and n > MOST_ROWS:
        raise TooLargeError(
            f"above two dimensions the rule 'lepski' takes at most {MOST_ROWS:,} rows, not {n:,}; "
            "use 'cv' or 'scott'"
        )
    axes = list(sample.axes())
    spreads = np.array([axis.spread for axis in axes])
    points = sample.standardised / spreads
    shares = sample.weights
    resolution = min(axis.resolution / axis.spread for axis in axes)
    least = max(resolution, sample.size ** (-1 / d))
    with progress_bar("comparing bandwidths") as bar:

        def inner_product(g: float) -> float:
            bar.update()
            sums = KernelSum(profile, points, shares, _SUM_TOLERANCE, np.full(d, g)).at(points)
            normaliser = (math.sqrt(2 * math.pi) * g) ** d
            return float(shares @ sums) / normaliser

        return spreads * _select_gaussian(inner_product, sample.size, d, least, step=2**0.5)


def _select_gaussian(
    inner_product: Callable[[float], float], size: float, dim: int, least: float, step: float
) -> float:
    """Return the Gaussian kernel's bandwidth, from a geometric grid that runs down to `least`.

    `inner_product(g)` is the L2 inner product of two estimates whose bandwidths have
    √(h₁² + h₂²) = g. For the Gaussian, it depends on nothing else.
    """
    largest = max(largest_plausible(size, dim), least)
    count = 1 + math.floor(math.log(largest / least, step))
    candidates = largest / step ** np.arange(count)

    @cache
    def product(i: int, j: int) -> float:
        return inner_product(math.hypot(candidates[i], candidates[j]))

    def distance(i: int, j: int) -> float:
        square = product(i, i) + product(j, j) - 2 * product(i, j)
        return math.sqrt(max(square, 0))

    # This is ‖K_h‖ / √n, since the Gaussian has ‖K_h‖² = (2√π h)^-d.
    noise = (size * (2 * math.sqrt(math.pi) * candidates) ** dim) ** -0.5
    return float(candidates[select(candidates, distance, noise)])
