"""The witness function at fixed sites, updated only near the point that was just placed.

Herding and swapping both want the site where `count * means - fitted` is largest, where `fitted` is
the sum of the kernels of the points placed so far. Sites in Hilbert order are cut into leaves. Each
leaf has a box, to skip it beyond the cutoff radius, and an upper bound on its witness function.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import GAUSSIAN, Packed
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem, fill_row

_UNKNOWN = 1e300


class Sites(NamedTuple):
    """The sites, the witness function's two terms there, and the leaves."""

    columns: Array  # (d, sites)
    means: Array
    fitted: Array
    spare: Indices  # how many more points each site can take
    leaf_size: int
    lower: Array  # (leaves, d)
    upper: Array
    bounds: Array
    cutoff_radius: float
    packed: Packed
    scratch: Array


def empty_sites(problem: MMDProblem, positions: Array, spare: Indices, size: int) -> Sites:
    """Before any of `size` points is placed on `positions`, which are in Hilbert order."""
    assert problem.profile is not None
    # Leaves of about √sites balance the scan over their boxes against the work inside them.
    leaf_size = 32 * max(2, math.isqrt(len(positions)) // 64)
    starts = np.arange(0, len(positions), leaf_size)
    means = problem.means(positions)
    return Sites(
        columns=np.array(positions.T, order="C"),
        means=means,
        fitted=np.zeros(len(positions)),
        spare=spare,
        leaf_size=leaf_size,
        lower=np.minimum.reduceat(positions, starts),
        upper=np.maximum.reduceat(positions, starts),
        bounds=np.full(len(starts), _UNKNOWN),
        cutoff_radius=problem.cutoff_radius(1e-3 / max(1.0, size * float(means.max()))),
        packed=problem.profile.packed,
        scratch=np.empty(leaf_size),
    )


@vectorised
def place(sites: Sites, point: Array, amount: float) -> None:
    """Add `amount` times the kernel of `point` at the sites within the cutoff radius."""
    radial = sites.packed[0] == GAUSSIAN
    for leaf in range(len(sites.bounds)):
        squared_gap = 0.0
        for axis in range(len(point)):
            below, above = sites.lower[leaf, axis], sites.upper[leaf, axis]
            gap = max(below - point[axis], point[axis] - above, 0.0)
            squared_gap = squared_gap + gap**2 if radial else max(squared_gap, gap**2)
        if squared_gap > sites.cutoff_radius**2:
            continue
        sites.bounds[leaf] = _UNKNOWN
        start = leaf * sites.leaf_size
        fitted, row = sites.fitted[start : start + sites.leaf_size], sites.scratch
        fill_row(sites.packed, point, sites.columns, start, row[: len(fitted)])
        for i in range(len(fitted)):
            fitted[i] += amount * row[i]


@compiled
def witness_peak(sites: Sites, count: float) -> int:
    """The site with room to spare where the witness is largest. Raise the bounds with `count`."""
    leaves = len(sites.bounds)
    highest = 0
    for leaf in range(leaves):
        if sites.bounds[leaf] > sites.bounds[highest]:
            highest = leaf
    best, peak = -1, -math.inf
    for turn in range(leaves):
        leaf = highest + turn - (leaves if highest + turn >= leaves else 0)
        if sites.bounds[leaf] <= peak:
            continue
        start = leaf * sites.leaf_size
        fitted = sites.fitted[start : start + sites.leaf_size]
        means, spare = sites.means[start:], sites.spare[start:]
        bound, top = -math.inf, 0
        for i in range(len(fitted)):
            witness = count * means[i] - fitted[i]
            if witness > bound and spare[i] > 0:
                bound, top = witness, i
        sites.bounds[leaf] = bound
        if bound > peak:
            best, peak = start + top, bound
    return best
