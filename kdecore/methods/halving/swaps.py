"""Greedy swaps that lower the MMD of an equally weighted coreset."""

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.hilbert import cell_edges
from kdecore.methods.problem import MMDProblem
from kdecore.methods.systematic import count_limits
from kdecore.methods.witness import Sites, empty_sites, place, witness_peak

_PASSES = 10
_RUN = 16
_RUNS_PER_CELL = 8


def swap_greedily(problem: MMDProblem, rows: Indices, counts: Indices) -> Indices:
    """Better `counts` with the same total, for candidate `rows` in Hilbert order.

    In each pass, every chosen point in turn moves to the candidate that lowers the error most.
    """
    size = int(counts.sum())
    points = problem.points[rows]
    movable = _thin_dense_cells(points)
    positions = points[movable]
    spare = count_limits(problem.weights[rows[movable]], size) - counts[movable]
    sites = empty_sites(problem, positions, spare, size)
    chosen = counts > 0
    masses = counts[chosen].astype(np.float64)
    sites.fitted[:] = problem.sums(points[chosen], masses, positions, 1e-10)

    taken = np.repeat(np.arange(len(movable)), counts[movable])
    with progress_bar("swapping", _PASSES, "pass") as bar:
        for _ in range(_PASSES):
            if not _swap_pass(sites, positions, taken, float(size)):
                break
            bar.update()
    improved = counts.copy()
    improved[movable] = np.bincount(taken, minlength=len(movable))
    return improved


def _thin_dense_cells(points: Array) -> Indices:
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
def _swap_pass(sites: Sites, positions: Array, taken: Indices, size: float) -> int:
    """Take each point off its site and put it on the best one. Returns the number moved."""
    moved = 0
    for i in range(len(taken)):
        old = taken[i]
        place(sites, positions[old], -1.0)
        sites.spare[old] += 1
        new = witness_peak(sites, size)
        rise = sites.fitted[new] - sites.fitted[old]
        if size * (sites.means[new] - sites.means[old]) - rise > 1e-9:
            taken[i] = new
            moved += 1
        place(sites, positions[taken[i]], 1.0)
        sites.spare[taken[i]] -= 1
    return moved
