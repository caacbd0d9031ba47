"""Greedy choice among fixed sites, with work that stays near the point just placed.

Herding and swapping both want the site with the largest deficit, `level * means - load`, where
`load` is the sum of the overlaps with the points placed so far. Sites in Hilbert order are cut into
leaves. Each leaf has a box, to skip it when it is out of reach, and a ceiling on its deficits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdecore._summation.profiles import exp_negative, profile_value
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem

_UNKNOWN = 1e300


class Sites(NamedTuple):
    """The sites, and the state of a greedy search over them."""

    columns: Array  # (d, sites)
    means: Array  # the overlap with the full KDE
    load: Array
    spare: Indices  # how many more points each site can take
    leaf_size: int
    lower: Array  # (leaves, d)
    upper: Array
    ceilings: Array
    reach: float
    is_gaussian: bool
    overlap: tuple[Any, ...]
    scratch: Array


def empty_sites(objective: MMDProblem, positions: Array, spare: Indices, size: int) -> Sites:
    """Sites with no load, at `positions` in Hilbert order, for a coreset of `size` points."""
    # Leaves of about √sites balance the scan over their boxes against the work inside them.
    leaf_size = 32 * max(2, math.isqrt(len(positions)) // 64)
    starts = np.arange(0, len(positions), leaf_size)
    means = objective.means(positions)
    peak_load = max(1.0, size * float(means.max()))
    return Sites(
        columns=np.array(positions.T, order="C"),
        means=means,
        load=np.zeros(len(positions)),
        spare=spare,
        leaf_size=leaf_size,
        lower=np.minimum.reduceat(positions, starts),
        upper=np.maximum.reduceat(positions, starts),
        ceilings=np.full(len(starts), _UNKNOWN),
        reach=float(objective.overlap.cutoff_radius(1e-3 / peak_load)),
        is_gaussian=bool(objective.overlap.is_gaussian),
        overlap=objective.overlap.packed,
        scratch=np.empty(leaf_size),
    )


@vectorised
def place(sites: Sites, point: Array, amount: float) -> None:
    """Add `amount` times the overlap with `point` to the load of the sites within reach."""
    for leaf in range(len(sites.ceilings)):
        squared_gap = 0.0
        for axis in range(len(point)):
            below, above = sites.lower[leaf, axis], sites.upper[leaf, axis]
            gap = max(below - point[axis], point[axis] - above, 0.0)
            squared_gap = squared_gap + gap**2 if sites.is_gaussian else max(squared_gap, gap**2)
        if squared_gap > sites.reach**2:
            continue
        sites.ceilings[leaf] = _UNKNOWN
        start = leaf * sites.leaf_size
        load, work = sites.load[start : start + sites.leaf_size], sites.scratch
        for i in range(len(load)):
            work[i] = 0.0 if sites.is_gaussian else 1.0
        for axis in range(len(point)):
            column, centre = sites.columns[axis, start:], point[axis]
            if sites.is_gaussian:
                for i in range(len(load)):
                    work[i] += (column[i] - centre) * (column[i] - centre)
            else:
                for i in range(len(load)):
                    work[i] *= profile_value(sites.overlap, column[i] - centre)
        if sites.is_gaussian:
            for i in range(len(load)):
                work[i] = exp_negative(0.25 * work[i])
        for i in range(len(load)):
            load[i] += amount * work[i]


@compiled
def neediest(sites: Sites, level: float) -> int:
    """The site with room to spare and the largest deficit. A rise in `level` must lift ceilings."""
    leaves = len(sites.ceilings)
    highest = 0
    for leaf in range(leaves):
        if sites.ceilings[leaf] > sites.ceilings[highest]:
            highest = leaf
    best, best_deficit = -1, -math.inf
    for turn in range(leaves):
        leaf = highest + turn - (leaves if highest + turn >= leaves else 0)
        if sites.ceilings[leaf] <= best_deficit:
            continue
        start = leaf * sites.leaf_size
        load = sites.load[start : start + sites.leaf_size]
        means, spare = sites.means[start:], sites.spare[start:]
        ceiling, top = -math.inf, 0
        for i in range(len(load)):
            deficit = level * means[i] - load[i]
            if deficit > ceiling and spare[i] > 0:
                ceiling, top = deficit, i
        sites.ceilings[leaf] = ceiling
        if ceiling > best_deficit:
            best, best_deficit = start + top, ceiling
    return best
