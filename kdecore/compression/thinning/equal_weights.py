"""Halving for `thin`, followed by swaps that try every row.

Measuring the MMD needs the kernel mean at every row anyway, so the swaps get those values for free.
"""

from dataclasses import replace

import numpy as np

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Indices
from kdecore.coreset import Coreset
from kdecore.methods.halving.method import Halving, halve
from kdecore.methods.halving.swaps import LEAST_GAIN, MOST_PASSES
from kdecore.methods.problem import MMDProblem
from kdecore.methods.systematic import count_limits

_MOST_ENTRIES = 2**24
"""The limit on size × rows, which is the size of the table of kernel values."""
_ROWS_AT_ONCE = 24
_LOCAL_DIMENSIONS = 3
"""In up to this many dimensions, halving's own swaps among nearby candidates do as well."""
_TOLERANCE = 1e-10


def halve_and_swap(
    problem: MMDProblem, size: int, rng: np.random.Generator, options: Halving
) -> Coreset:
    """Halve the rows, and then swap among all of them where that is affordable."""
    if not (options.swaps and _can_try_every_row(problem, size)):
        return halve(problem, size, rng, options)
    halved = halve(problem, size, rng, replace(options, swaps=False))
    counts = np.rint(halved.weights * size).astype(np.intp)
    chosen = swap_among_all(problem, np.repeat(halved.indices, counts))
    rows, counts = np.unique(chosen, return_counts=True)
    return Coreset(rows, counts / size)


def _can_try_every_row(problem: MMDProblem, size: int) -> bool:
    n, d = problem.points.shape
    if problem.profile is not None and d <= _LOCAL_DIMENSIONS:
        return False
    # A problem knows its norm only if it has summed the kernel mean at every row.
    return size * n <= _MOST_ENTRIES and problem.squared_norm(_TOLERANCE) is not None


def swap_among_all(problem: MMDProblem, chosen: Indices) -> Indices:
    """Move each of the equally weighted `chosen` rows in turn to the row that lowers the MMD most.

    The passes over the chosen rows end when one of them moves nothing.
    """
    points = problem.points
    size = len(chosen)
    chosen = chosen.copy()
    kernel_rows = problem.against(points)
    table = np.empty((size, len(points)))
    for slots in blocks(size, _ROWS_AT_ONCE):
        table[slots] = kernel_rows(points[chosen[slots]])

    # A slot is a position in `chosen`. The best row for a slot maximises witness + table[slot].
    means = problem.row_means(np.arange(len(points)), _TOLERANCE)
    witness = size * means - table.sum(axis=0) - problem.diagonal(points) / 2
    spare_counts = count_limits(problem.weights, size) - np.bincount(chosen, minlength=len(points))
    available_witness = np.where(spare_counts > 0, witness, -np.inf)

    for _ in range(MOST_PASSES):
        before = chosen.copy()
        for slot, old in enumerate(before):
            scores = available_witness + table[slot]
            new = int(scores.argmax())
            if scores[new] - (witness[old] + table[slot, old]) <= LEAST_GAIN:
                continue
            witness += table[slot]
            table[slot] = kernel_rows(points[new : new + 1])[0]
            witness -= table[slot]
            chosen[slot] = new
            spare_counts[old] += 1
            spare_counts[new] -= 1
            available_witness = np.where(spare_counts > 0, witness, -np.inf)
        if np.array_equal(chosen, before):
            break
    return chosen
