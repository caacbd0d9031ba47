"""Greedy swaps that lower the L2 error of an equally weighted coreset."""

import numpy as np

from kdecore._summation.dispatch import kernel_sum
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.apportion import count_limits
from kdecore.methods.hilbert import cell_edges
from kdecore.methods.problem import MMDProblem
from kdecore.methods.sites import Sites, empty_sites, neediest, place

_PASSES = 10
_RUN = 16
_RUNS_PER_CELL = 8


def swap_greedily(objective: MMDProblem, rows: Indices, counts: Indices) -> Indices:
    """Better `counts` with the same total, for candidate `rows` in Hilbert order.

    In each pass, every chosen point in turn moves to the candidate that lowers the error most.
    """
    size = int(counts.sum())
    points = objective.points[rows]
    active = _thin_crowded_cells(points)
    positions = points[active]
    spare = count_limits(objective.weights[rows[active]], size) - counts[active]
    sites = empty_sites(objective, positions, spare, size)
    chosen = counts > 0
    masses = counts[chosen].astype(np.float64)
    sites.load[:] = kernel_sum(objective.overlap, points[chosen], masses, positions)

    seats = np.repeat(np.arange(len(active)), counts[active])
    with progress_bar("swapping", _PASSES, "pass") as bar:
        for _ in range(_PASSES):
            if not _swap_pass(sites, positions, seats, float(size)):
                break
            bar.update()
    improved = counts.copy()
    improved[active] = np.bincount(seats, minlength=len(active))
    return improved


def _thin_crowded_cells(points: Array) -> Indices:
    """A few evenly spread runs of neighbouring candidates from each cell one bandwidth wide.

    The error has only a few degrees of freedom in such a cell, so a few movable points there can
    mend it. Moving them all would take time quadratic in the size.
    """
    edges = cell_edges(points, 1.0)
    lengths = np.diff(edges)
    run = (np.arange(len(points)) - np.repeat(edges[:-1], lengths)) // _RUN
    stride = -(-lengths // (_RUN * _RUNS_PER_CELL))
    return np.flatnonzero(run % np.repeat(stride, lengths) == 0)


@compiled
def _swap_pass(sites: Sites, positions: Array, seats: Indices, size: float) -> int:
    """Lift each point from its seat and put it on the best site. Returns the number moved."""
    moved = 0
    for i in range(len(seats)):
        old = seats[i]
        place(sites, positions[old], -1.0)
        sites.spare[old] += 1
        new = neediest(sites, size)
        gain = size * (sites.means[new] - sites.means[old]) - (sites.load[new] - sites.load[old])
        if gain > 1e-9:
            seats[i] = new
            moved += 1
        place(sites, positions[seats[i]], 1.0)
        sites.spare[seats[i]] -= 1
    return moved
