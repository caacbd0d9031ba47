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

_SEARCH_BEYOND_BEST = 8.0
"""The search goes on to bandwidths this many times less than the best so far."""
_FINE_STEP = 2**0.125
_COARSE_STEP = 2
"""The ratio of successive bandwidths on the grid. It is coarse where a score is costly."""
_SUM_TOLERANCE = 1e-10


def most_rows(dim: int) -> int:
    """Above this many rows in d ≥ 2, a sample of that size is cross-validated."""
    return 2**17 if dim == 2 else 2**12


def _criterion(wide_sum: float, narrow_sum: float, size: float, dim: int) -> float:
    """Return the criterion times (√(2π) h)^d.

    With u the distance of a pair in bandwidths, `wide_sum` is Σ p_i p_j exp(-u²/4), and
    `narrow_sum` is Σ p_i p_j exp(-u²/2).
    """
    squared_norm = wide_sum / 2 ** (dim / 2)
    leave_one_out = (narrow_sum - 1 / size) / (1 - 1 / size)
    return squared_norm - 2 * leave_one_out


def on_a_line(axis: Axis) -> float:
    sums = DerivativeSums(axis)

    def pair_sum(scale: float) -> float:
        return math.sqrt(2 * math.pi) * sums(0, scale)

    def score(h: float) -> float:
        return _criterion(pair_sum(math.sqrt(2) * h), pair_sum(h), axis.size, dim=1) / h

    return best_local_minimum(score, largest_plausible(axis.size), axis.resolution)


def in_space(sample: Sample) -> Array:
    """Return a bandwidth for each axis, by a search over multiples of the spreads and a descent."""
    d = sample.dim
    limit = most_rows(d)
    if len(sample.points) > limit:
        part = sample.part(limit)
        shrinking = (sample.size / part.size) ** (-1 / (d + 4))
        return in_space(part) * shrinking * part.deviations / sample.deviations

    axes = list(sample.axes())
    spreads = np.array([axis.spread for axis in axes])
    floors = np.array([axis.resolution for axis in axes])
    ceiling = largest_plausible(sample.size, d)
    profile = profile_of(Gaussian())
    shares = sample.weights

    def pair_sum(widths: Array) -> float:
        scaled = sample.standardised / widths
        return float(shares @ KernelSum(profile, scaled, shares, _SUM_TOLERANCE).at(scaled))

    def proportional(scale: float) -> Array:
        return np.maximum(scale * spreads, floors)

    with progress_bar("cross-validating") as bar:

        def score(h: Array) -> float:
            bar.update()
            criterion = _criterion(pair_sum(math.sqrt(2) * h), pair_sum(h), sample.size, d)
            return criterion / np.prod(h / spreads)

        least_scale = min(floors / spreads)
        scale = _best_on_grid(lambda t: score(proportional(t)), ceiling, least_scale, _COARSE_STEP)
        return _descend(score, proportional(scale), floors, np.maximum(ceiling, floors))


def _descend(
    score: Callable[[Array], float], start: Array, floors: Array, ceilings: Array
) -> Array:
    """Return the widths at a local minimum of the score, by a descent on their logarithms."""
    starting_score = abs(score(start))
    result = minimize(
        lambda logs: score(start * np.exp(logs)) / starting_score,
        np.zeros(len(start)),
        method="L-BFGS-B",
        bounds=np.column_stack([np.log(floors / start), np.log(ceilings / start)]),
        options={"eps": 1e-4, "ftol": 1e-8, "gtol": 1e-6},
    )
    return start * np.exp(result.x)


def best_local_minimum(score: Callable[[float], float], start: float, floor: float) -> float:
    """Return the bandwidth between `floor` and `start` at the score's lowest local minimum."""
    h = _best_on_grid(score, start, floor, _FINE_STEP)
    refined = minimize_scalar(lambda factor: score(h * factor), bounds=(1 / _FINE_STEP, _FINE_STEP))
    return h * refined.x


def _best_on_grid(
    score: Callable[[float], float], start: float, floor: float, step: float
) -> float:
    """Return the lowest local minimum on a geometric grid that runs down from `start`.

    With ties the score falls without limit as h goes to 0, so the end of the grid does not count.
    The search ends at `floor`, or where the score is higher and h is well below the best so far.
    """

    @cache
    def score_at(k: int) -> float:
        return score(start / step**k)

    def is_local_minimum(k: int) -> bool:
        rises_after = score_at(k) < score_at(k + 1)
        falls_before = k == 0 or score_at(k) <= score_at(k - 1)
        return rises_after and falls_before

    best = None
    k = 0
    while start / step**k > floor:
        is_lowest = best is None or score_at(k) < score_at(best)
        if is_local_minimum(k) and is_lowest:
            best = k
        if best is not None and score_at(k) > score_at(best):
            ratio_to_best = step ** (k - best)
            if ratio_to_best >= _SEARCH_BEYOND_BEST:
                break
        k += 1
    if best is None:
        raise NoBandwidthError("ties make its score fall without limit as the bandwidth shrinks")
    return start / step**best
