"""Levels as quantiles of the density at seeded draws from it.

Where every value of the density is a long direct sum, rough sums first rank all the draws. Better
sums are then taken only in a window of ranks around each quantile. Probes are draws at regular
ranks, which check that the draws outside the window are on the right side of the quantile.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from kdecore._summation.rough import RoughSum
from kdecore._utils.kdtree import kd_order
from kdecore._utils.validation import Array, Indices

DRAWS = 2**19
_TOL = 1e-7
_FEW_POINTS = 2000
_LEAF_SIZE = 48
_ROUGH_SUMS = (
    {"cutoff": 1.5, "cell_side": 2.0, "widths_per_octave": 1},
    {"cutoff": 3.5, "cell_side": 0.7, "widths_per_octave": 4},
)
"""The options of each stage before the accurate one, roughest first."""
_WINDOW_STEP = 1024
"""The fewest draws by which a window grows, and the number that are checked at each of its ends."""
_GROWTH = 1 / 6
"""A long window grows by this share of its length."""

# These two are shares of the standard error of a quantile's rank.
_MISRANKED_SHARE = 0.01
"""How many draws on the wrong side each end of a window may hold."""
_PROBE_STRIDE_SHARE = 0.1
"""The spacing of the probes, and so about the most draws on the wrong side that they can miss."""
_LEAST_PROBE_STRIDE = 8


class _Heights:
    """One approximation to the density at the draws. Each value is computed at most once."""

    def __init__(self, density: Callable[[Array], Array], draws: Array) -> None:
        self._density = density
        self._draws = draws
        self._values = np.full(len(draws), np.nan)

    def at(self, rows: Indices) -> Array:
        missing = np.sort(rows[np.isnan(self._values[rows])])
        if len(missing):
            self._values[missing] = self._density(self._draws[missing])
        return self._values[rows]


def levels_by_draws(kde: Any, masses: Array) -> Array:
    """The heights that the density exceeds at these shares of the draws."""
    draws = kde.sample(DRAWS, rng=0)
    accurate = partial(kde.pdf, tol=_TOL)
    if _sums_are_quick(kde):
        return np.quantile(accurate(draws), 1 - masses)
    # Neighbouring draws need the same leaves of the sources' tree.
    order, _ = kd_order(kde._align(draws), _LEAF_SIZE, kde._sums.scale)
    draws = draws[order]
    densities = [_rough_density(kde, options) for options in _ROUGH_SUMS]
    densities.append(accurate)
    stages = [_Heights(density, draws) for density in densities]
    return np.array([_quantile(stages, mass) for mass in masses])


def _sums_are_quick(kde: Any) -> bool:
    """Whether the points are few, or one lattice can give the sums."""
    sums = kde._sums
    has_one_lattice = sums.suits_lattice and len(sums.parts) == 1
    return has_one_lattice or len(sums.points) <= _FEW_POINTS


def _rough_density(kde: Any, options: dict[str, Any]) -> Callable[[Array], Array]:
    """A function that is roughly proportional to the density."""
    sums = RoughSum(kde._sums, **options)
    return lambda points: kde._domain.in_data_units(sums.at(kde._align(points)), points)


def _quantile(stages: list[_Heights], mass: float) -> float:
    """The last stage's height that this share of the draws exceeds."""
    rank = round((1 - mass) * (DRAWS - 1))
    standard_error = math.sqrt(DRAWS * mass * (1 - mass))
    rows = np.arange(DRAWS)
    for rough, better in pairwise(stages):
        rows = rows[np.argsort(rough.at(rows), kind="stable")]
        window = _window_in_doubt(better, rows, rank, standard_error)
        rows = rows[window]
        rank -= window.start
    return _order_statistic(stages[-1].at(rows), rank)


def _window_in_doubt(heights: _Heights, rows: Indices, rank: int, standard_error: float) -> slice:
    """The slice of the roughly sorted `rows` that may be on either side of `rank` by `heights`.

    The window grows until hardly any row at its ends, and no probe outside it, is on the wrong side
    of the level that the window gives.
    """
    allowed = _MISRANKED_SHARE * standard_error
    stride = max(_LEAST_PROBE_STRIDE, int(_PROBE_STRIDE_SHARE * standard_error))
    probes = np.arange(0, len(rows), stride)
    probe_heights = heights.at(rows[probes])
    start = max(rank - _WINDOW_STEP, 0)
    stop = min(rank + _WINDOW_STEP, len(rows))
    while True:
        inside = heights.at(rows[start:stop])
        level = _order_statistic(inside, rank - start)
        too_high_at_start = np.count_nonzero(inside[:_WINDOW_STEP] > level)
        too_low_at_stop = np.count_nonzero(inside[-_WINDOW_STEP:] < level)
        has_high_probe = (probe_heights[probes < start] > level).any()
        has_low_probe = (probe_heights[probes >= stop] < level).any()
        grows_down = start > 0 and (too_high_at_start > allowed or has_high_probe)
        grows_up = stop < len(rows) and (too_low_at_stop > allowed or has_low_probe)
        if not (grows_down or grows_up):
            return slice(start, stop)
        step = max(_WINDOW_STEP, int(_GROWTH * (stop - start)))
        if grows_down:
            start = max(start - step, 0)
        if grows_up:
            stop = min(stop + step, len(rows))


def _order_statistic(values: Array, rank: int) -> float:
    return float(np.partition(values, rank)[rank])
