"""Plug-in bandwidths for one axis and the Gaussian kernel, in standard deviations.

Each solves h = (2√π n ||f''||²)^(-1/5), where the estimate of ||f''||² itself depends on h.
In each rule, `implied(h)` is the right side of that equation.
"""

import math
from collections.abc import Callable

from scipy.optimize import brentq

from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.sample import Axis, NoBandwidthError

_STEP = 2**0.25
"""The ratio of successive bandwidths in the search for a root."""
_STAGES = 7
"""The order of the derivative that Botev, Grotowski and Kroese's chain of pilots starts from."""
_ISJ_PATIENCE = 16
"""Their equation may have several roots, so the search goes on to 1/16 of the last one found."""
_SJ_FLOOR = 1e-9
"""The search for Sheather and Jones's root gives up at this fraction of the data's spread."""


def largest_plausible(size: float, dim: int = 1) -> float:
    """Return a bandwidth well above the best one for any density of unit variance."""
    return 5 * size ** (-1 / (dim + 4))


def sheather_jones(axis: Axis, most_spread: float) -> float:
    """The "solve-the-equation" rule of Sheather and Jones (1991), with the constants of R."""
    n = axis.size
    spread = min(axis.spread, most_spread)
    sums = DerivativeSums(axis)
    if axis.interquartile_range == 0:
        raise NoBandwidthError(
            "ties make the interquartile range zero, so its equation has no root"
        )
    # As in the paper, a and b are normal-reference pilots for ||f''||² and ||f'''||².
    a = 1.24 * spread * n ** (-1 / 7)
    b = 1.23 * spread * n ** (-1 / 9)
    # The pilot for ||f''||² is proportional to h^(5/7), and has this value at h = a.
    pilot_at_a = 1.357 * b * (sums(2, a) / sums(3, b)) ** (1 / 7)

    def implied(h: float) -> float:
        pilot = pilot_at_a * (h / a) ** (5 / 7)
        # ||f''||² is sums(2, pilot) / pilot^5, times n / (n - 1) since R counts n (n - 1) pairs.
        return pilot * (2 * math.sqrt(math.pi) * n * sums(2, pilot) * n / (n - 1)) ** -0.2

    start = spread * largest_plausible(n)
    return _fixed_point(implied, start, floor=_SJ_FLOOR * spread, patience=1)


def improved_sheather_jones(axis: Axis) -> float:
    """The rule of Botev, Grotowski and Kroese (2010), which assumes no reference density.

    Their pilots are taken on the whole line, so the result depends on no grid or padding.
    """
    n = axis.size
    sums = DerivativeSums(axis)

    def implied(h: float) -> float:
        scale = math.sqrt(2) * h
        # The estimated norm of derivative s + 1 gives the best scale for that of derivative s.
        for s in range(_STAGES - 1, 1, -1):
            double_factorial = math.prod(range(1, 2 * s, 2))
            derivative_at_zero = double_factorial / math.sqrt(2 * math.pi)
            constant = 2 * (1 + 0.5 ** (s + 0.5)) / 3 * derivative_at_zero
            ratio = constant / (n * sums(s + 1, scale))
            scale *= math.sqrt(2) * ratio ** (1 / (2 * s + 3))
        # ||f''||² is sums(2, scale) / scale^5.
        return scale * (2 * math.sqrt(math.pi) * n * sums(2, scale)) ** -0.2

    return _fixed_point(implied, largest_plausible(n), axis.resolution, patience=_ISJ_PATIENCE)


def _fixed_point(
    implied: Callable[[float], float], start: float, floor: float, *, patience: float
) -> float:
    """Return the last stable root of h = implied(h) that is met on the way down from `start`.

    A root is stable if implied(h) > h just below it. The search ends at `floor`, or where
    implied(h) > h and h is `patience` times less than the last root.
    """
    h = start
    root = None
    too_small = implied(h) > h
    while h > floor:
        if root is not None and too_small and h * patience < root:
            break
        previous = h
        was_too_small = too_small
        h = max(h / _STEP, floor)
        too_small = implied(h) > h
        if too_small and not was_too_small:
            root = brentq(lambda x: implied(x) / x - 1, h, previous, xtol=1e-12 * h)
    if root is None:
        raise NoBandwidthError("its equation has no root, as happens with few points or many ties")
    return root
