"""Least-squares cross-validation for the Gaussian kernel, in standard deviations.

The criterion is ∫ f_h² - 2 Σ p_i f_{h,-i}(x_i), an unbiased estimate of the integrated squared
error less a constant (Rudemo 1982; Bowman 1984).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import profile_of
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.plug_in import largest_plausible
from kdecore.density.bandwidth.sample import Axis, NoBandwidthError, Sample
from kdecore.kernels import Gaussian

_PATIENCE = 8.0


def most_rows(dim: int) -> int:
    """Above this many rows in d ≥ 2, a sample of that size is cross-validated."""
    return 2**17 if dim == 2 else 2**12


def _criterion(overlap: float, affinity: float, size: float, dim: int) -> float:
    """The criterion times (√(2π) h)^d, from the sums of p_i p_j exp(-u²/4) and exp(-u²/2)."""
    return overlap / 2 ** (dim / 2) - 2 * (affinity - 1 / size) / (1 - 1 / size)


def on_a_line(axis: Axis) -> float:
    sums = DerivativeSums(axis)

    def score(h: float) -> float:
        overlap, affinity = (math.sqrt(2 * math.pi) * sums(0, g) for g in (math.sqrt(2) * h, h))
        return _criterion(overlap, affinity, axis.size, 1) / h

    step = 2**0.125
    h = deepest_dip(score, largest_plausible(axis.size), axis.resolution, step)
    return h * minimize_scalar(lambda t: score(h * t), bounds=(1 / step, step)).x


def in_space(sample: Sample) -> Array:
    """Search along one ray for the best scale, and then free each axis."""
    d, limit = sample.dim, most_rows(sample.dim)
    if len(sample.points) > limit:
        part = sample.part(limit)
        shrinking = (sample.size / part.size) ** (-1 / (d + 4))
        return in_space(part) * shrinking * part.deviations / sample.deviations

    axes = list(sample.axes())
    ray = np.array([axis.spread for axis in axes])
    floors = np.array([axis.resolution for axis in axes])
    profile, shares = profile_of(Gaussian()), sample.weights

    with progress_bar("cross-validating") as bar:

        def score(h: Array) -> float:
            bar.update()
            scaled = (sample.standardised / width for width in (math.sqrt(2) * h, h))
            sums = (KernelSum(profile, u, shares, 1e-10).at(u) for u in scaled)
            overlap, affinity = (float(shares @ each) for each in sums)
            return _criterion(overlap, affinity, sample.size, d) / np.prod(h / ray)

        top = largest_plausible(sample.size, d)
        scale = deepest_dip(lambda t: score(np.maximum(t * ray, floors)), top, min(floors / ray), 2)
        start = np.maximum(scale * ray, floors)
        unit = abs(score(start))
        lowest, highest = np.log(floors / start), np.log(np.maximum(top, floors) / start)
        best = minimize(
            lambda logs: score(start * np.exp(logs)) / unit,
            np.zeros(d),
            method="L-BFGS-B",
            bounds=np.column_stack([lowest, highest]),
            options={"eps": 1e-4, "ftol": 1e-8, "gtol": 1e-6},
        ).x
    return start * np.exp(best)


def deepest_dip(score: Callable[[float], float], start: float, floor: float, step: float) -> float:
    """The lowest local minimum on a geometric grid that runs down from `start`.

    With ties the score falls without limit as h goes to 0, so the end of the grid does not count.
    The search ends at `floor`, or where the score is higher and h is well below the best so far.
    """
    at = cache(lambda k: score(start / step**k))
    best, k = None, 0
    while start / step**k > floor:
        if at(k) < at(k + 1) and (k == 0 or at(k) <= at(k - 1)):
            best = k if best is None or at(k) < at(best) else best
        if best is not None and at(k) > at(best) and step ** (k - best) >= _PATIENCE:
            break
        k += 1
    if best is None:
        raise NoBandwidthError("ties make its score fall without limit as the bandwidth shrinks")
    return start / step**best
