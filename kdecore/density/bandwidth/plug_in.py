"""Plug-in bandwidths for one axis and the Gaussian kernel, in standard deviations.

Each solves h = (2√π n ||f''||²)^(-1/5), where the estimate of ||f''||² itself depends on h.
"""

import math
from collections.abc import Callable

from scipy.optimize import brentq

from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.sample import Axis, NoBandwidthError

_STEP = 2**0.25
_STAGES = 7


def largest_plausible(size: float, dim: int = 1) -> float:
    """Where searches start: well above the best bandwidth for any density of unit variance."""
    return 5 * size ** (-1 / (dim + 4))


def sheather_jones(axis: Axis, most_spread: float) -> float:
    """The "solve-the-equation" rule of Sheather and Jones (1991), with the constants of R."""
    n, spread, sums = axis.size, min(axis.spread, most_spread), DerivativeSums(axis)
    if axis.interquartile_range == 0:
        raise NoBandwidthError(
            "ties make the interquartile range zero, so its equation has no root"
        )
    a, b = 1.24 * spread * n ** (-1 / 7), 1.23 * spread * n ** (-1 / 9)
    pilot_at_a = 1.357 * b * (sums(2, a) / sums(3, b)) ** (1 / 7)

    def implied(h: float) -> float:
        pilot = pilot_at_a * (h / a) ** (5 / 7)
        return pilot * (2 * math.sqrt(math.pi) * n * sums(2, pilot) * n / (n - 1)) ** -0.2

    return _fixed_point(implied, spread * largest_plausible(n), 1e-9 * spread, patience=1)


def improved_sheather_jones(axis: Axis) -> float:
    """The rule of Botev, Grotowski and Kroese (2010), which assumes no reference density.

    Their pilots are taken on the whole line, so the result depends on no grid or padding.
    """
    n, sums = axis.size, DerivativeSums(axis)

    def implied(h: float) -> float:
        scale = math.sqrt(2) * h
        for s in range(_STAGES - 1, 1, -1):
            moment = math.prod(range(1, 2 * s, 2)) / math.sqrt(2 * math.pi)
            constant = 2 * (1 + 0.5 ** (s + 0.5)) / 3 * moment
            scale *= math.sqrt(2) * (constant / (n * sums(s + 1, scale))) ** (1 / (2 * s + 3))
        return scale * (2 * math.sqrt(math.pi) * n * sums(2, scale)) ** -0.2

    return _fixed_point(implied, largest_plausible(n), axis.resolution, patience=16)


def _fixed_point(
    implied: Callable[[float], float], start: float, floor: float, *, patience: float
) -> float:
    """The last stable root of h = implied(h) met on the way down from `start`.

    The search ends at `floor`, or once h has been too small all the way down from a root to
    that root over `patience`.
    """
    h, root, too_small = start, None, implied(start) > start
    while h > floor and not (root and too_small and h * patience < root):
        above, was_too_small = h, too_small
        h = max(h / _STEP, floor)
        too_small = implied(h) > h
        if too_small and not was_too_small:
            root = brentq(lambda x: implied(x) / x - 1, h, above, xtol=1e-12 * h)
    if root is None:
        raise NoBandwidthError("its equation has no root, as happens with few points or many ties")
    return root
