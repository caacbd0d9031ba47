"""Greedy swaps that lower the MMD of an equally weighted coreset."""

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.hilbert import cell_edges
from kdecore.methods.problem import MMDProblem
from kdecore.methods.systematic import count_limits
from kdecore.methods.witness import Sites, empty_sites, place, witness_peak

MOST_PASSES = 10
LEAST_GAIN = 1e-9
"""A smaller rise of the witness function could be rounding, and does not justify a swap."""
_SUM_TOLERANCE = 1e-10
_RUN_LENGTH = 16
"""A run is this many consecutive candidates, which are either all movable or all fixed."""
_RUNS_PER_CELL = 8


def swap_greedily(problem: MMDProblem, rows: Indices, counts: Indices) -> Indices:
    """Return better `counts` with the same total, for candidate `rows` in Hilbert order.

    In each pass, every chosen point in turn moves to the candidate that lowers the error most.
    """
    size = int(counts.sum())
    points = problem.points[rows]
    movable = _movable_candidates(points)
    positions = points[movable]
    spare = count_limits(problem.weights[rows[movable]], size) - counts[movable]
    sites = empty_sites(problem, positions, spare, size)
    is_chosen = counts > 0
    masses = counts[is_chosen].astype(np.float64)
    sites.fitted[:] = problem.sums(points[is_chosen], masses, positions, _SUM_TOLERANCE)

    site_of_point = np.repeat(np.arange(len(movable)), counts[movable])
    with progress_bar("swapping", MOST_PASSES, "pass") as bar:
        for _ in range(MOST_PASSES):
            moved = _swap_pass(sites, positions, site_of_point, float(size))
            if moved == 0:
                break
            bar.update()
    improved = counts.copy()
    improved[movable] = np.bincount(site_of_point, minlength=len(movable))
    return improved


def _movable_candidates(points: Array) -> Indices:
    """Return a few evenly spread runs of neighbouring candidates from each cell one bandwidth wide.

    The error has only a few degrees of freedom in such a cell, so a few movable points there can
    remove it. Moving them all would take time quadratic in the size.
    """
    edges = cell_edges(points, 1.0)
    cell_sizes = np.diff(edges)
    place_in_cell = np.arange(len(points)) - np.repeat(edges[:-1], cell_sizes)
    run_in_cell = place_in_cell // _RUN_LENGTH
    strides = np.ceil(cell_sizes / (_RUN_LENGTH * _RUNS_PER_CELL)).astype(np.intp)
    return np.flatnonzero(run_in_cell % np.repeat(strides, cell_sizes) == 0)


@compiled
def _swap_pass(sites: Sites, positions: Array, site_of_point: Indices, size: float) -> int:
    """Take each point off its site and put it on the best one. Return the number that moved."""
    moved = 0
    for point in range(len(site_of_point)):
        old = site_of_point[point]
        place(sites, positions[old], -1.0)
        sites.spare[old] += 1

        new = witness_peak(sites, size)
        rise_in_mean = sites.means[new] - sites.means[old]
        rise_in_fit = sites.fitted[new] - sites.fitted[old]
        if size * rise_in_mean - rise_in_fit > LEAST_GAIN:
            site_of_point[point] = new
            moved += 1
        else:
            new = old
        place(sites, positions[new], 1.0)
        sites.spare[new] -= 1
    return moved
