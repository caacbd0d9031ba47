"""The witness function at fixed sites, updated only near the point that was just placed.

A site is a position at which a point may be placed. Its witness is `count * means - fitted`, where
`means` is the target's kernel mean, and `fitted` is the sum of the kernels of the points placed so
far. Herding and swapping both want the site with the largest witness.

The sites are in Hilbert order, and are cut into runs called leaves. Each leaf has a bounding box,
so that a far point can skip it, and an upper bound on its witnesses, so that a search can skip it.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import GAUSSIAN, Packed
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem, fill_row

_UNKNOWN = 1e300
"""The bound of a leaf that must be scanned again. Vectorised loops cannot take infinity."""


class Sites(NamedTuple):
    """The sites, the witness function's two terms there, and the leaves."""

    columns: Array
    """The sites' positions, in an array of shape (d, sites)."""
    means: Array
    fitted: Array
    spare: Indices
    """How many more points each site can take."""
    leaf_size: int
    lower: Array
    """The low corner of each leaf's box, in an array of shape (leaves, d)."""
    upper: Array
    bounds: Array
    """An upper bound on the witness function in each leaf."""
    cutoff_radius: float
    packed: Packed
    """The kernel's profile, in the form that compiled code takes."""
    scratch: Array
    """Room for the kernel's values at the sites of one leaf."""


def empty_sites(problem: MMDProblem, positions: Array, spare: Indices, size: int) -> Sites:
    """Sites at `positions`, which are in Hilbert order, before any of `size` points is placed."""
    assert problem.profile is not None
    # Leaves of about √sites balance the scan over their boxes against the work inside them.
    # The size is √sites / 2, rounded down to a multiple of 32, and is at least 64.
    leaf_size = 32 * max(2, math.isqrt(len(positions)) // 64)
    starts = np.arange(0, len(positions), leaf_size)
    means = problem.means(positions)
    # `fitted` will rise to about size × the largest mean. The higher it rises, the more kernels
    # overlap, so the smaller is the value at which each one may be cut off.
    negligible = 1e-3 / max(1.0, size * float(means.max()))
    return Sites(
        columns=np.array(positions.T, order="C"),
        means=means,
        fitted=np.zeros(len(positions)),
        spare=spare,
        leaf_size=leaf_size,
        lower=np.minimum.reduceat(positions, starts),
        upper=np.maximum.reduceat(positions, starts),
        bounds=np.full(len(starts), _UNKNOWN),
        cutoff_radius=problem.cutoff_radius(negligible),
        packed=problem.profile.packed,
        scratch=np.empty(leaf_size),
    )


@vectorised
def place(sites: Sites, point: Array, amount: float) -> None:
    """Add `amount` times the kernel of `point` at the sites within the cutoff radius."""
    # A Gaussian's reach is a ball, and that of any other product kernel is a cube.
    reaches_ball = sites.packed.kind == GAUSSIAN
    for leaf in range(len(sites.bounds)):
        squared_gap = 0.0
        for axis in range(len(point)):
            gap_below = sites.lower[leaf, axis] - point[axis]
            gap_above = point[axis] - sites.upper[leaf, axis]
            gap = max(gap_below, gap_above, 0.0)
            if reaches_ball:
                squared_gap += gap**2
            else:
                squared_gap = max(squared_gap, gap**2)
        if squared_gap > sites.cutoff_radius**2:
            continue
        sites.bounds[leaf] = _UNKNOWN
        start = leaf * sites.leaf_size
        fitted = sites.fitted[start : start + sites.leaf_size]
        kernel_row = sites.scratch[: len(fitted)]
        fill_row(sites.packed, point, sites.columns, start, kernel_row)
        for i in range(len(fitted)):
            fitted[i] += amount * kernel_row[i]


@compiled
def witness_peak(sites: Sites, count: float) -> int:
    """The site with the largest witness among those that can take another point.

    A caller that raises `count` between calls must raise `sites.bounds` to match.
    """
    leaf_count = len(sites.bounds)
    # Starting from the leaf with the highest bound lets most of the others be skipped.
    first_leaf = 0
    for leaf in range(leaf_count):
        if sites.bounds[leaf] > sites.bounds[first_leaf]:
            first_leaf = leaf
    best_site = -1
    peak = -math.inf
    for turn in range(leaf_count):
        leaf = first_leaf + turn
        if leaf >= leaf_count:
            leaf -= leaf_count
        if sites.bounds[leaf] <= peak:
            continue
        start = leaf * sites.leaf_size
        fitted = sites.fitted[start : start + sites.leaf_size]
        means = sites.means[start:]
        spare = sites.spare[start:]
        leaf_peak = -math.inf
        best_in_leaf = 0
        for i in range(len(fitted)):
            witness = count * means[i] - fitted[i]
            if witness > leaf_peak and spare[i] > 0:
                leaf_peak = witness
                best_in_leaf = i
        sites.bounds[leaf] = leaf_peak
        if leaf_peak > peak:
            best_site = start + best_in_leaf
            peak = leaf_peak
    return best_site
