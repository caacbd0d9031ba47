"""Herding on the Fourier moment equations.

The inner product of two points' waves, summed over a box of frequencies, is a product of Dirichlet
kernels. So the steps need no moments, only that kernel, which has a closed form.
"""

import math

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, compiled, thread_map, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.moments import NUFFT_AXES, FrequencyBox
from kdecore.methods.problem import MMDProblem

_MOST_MODES = 2**22


def herd_on_moments(
    box: FrequencyBox,
    objective: MMDProblem,
    centres: Array,
    points: Array,
    edges: Indices,
    size: int,
) -> Indices:
    """Which of `points` to take; those from edges[i] to edges[i + 1] belong to centres[i]."""
    means = dirichlet_sum(box, objective.points, objective.weights, centres)
    lengths, angles = np.array(box.shape, float), box.angles(points)
    table = _sine_table(box, centres)
    deficit, spare = np.zeros(len(centres)), np.diff(edges)
    picks = np.empty(size, np.intp)
    with progress_bar("herding", size, "point") as bar:
        for steps in blocks(size, 256):
            _take_steps(table, lengths, angles, means, deficit, spare, edges, picks[steps])
            bar.update(steps.stop - steps.start)
    return picks


def dirichlet_sum(box: FrequencyBox, sources: Array, weights: Array, targets: Array) -> Array:
    """At each target t, the sum over sources s of weight times the box's mean of cos(ω·(t - s))."""
    angles = box.angles(sources)
    if 1 <= len(box.shape) <= NUFFT_AXES and box.count <= _MOST_MODES:
        plan = box.plan(2, sign=-1)
        plan.setpts(*box.angles(targets))
        return plan.execute(box.transformer()(angles, weights)).real / box.count

    lengths = np.array(box.shape, float)

    def sum_at(block: slice) -> Array:
        return _direct_sum(_sine_table(box, targets[block]), lengths, angles, weights)

    return np.concatenate(thread_map(sum_at, blocks(len(targets), 2048)))


def _sine_table(box: FrequencyBox, points: Array) -> Array:
    """Shape (axes, 4, n): the sine and cosine of a/2 and of L a/2, for angle a and length L."""
    half = box.angles(points) / 2
    whole = half * np.array(box.shape)[:, None]
    return np.stack([np.sin(half), np.cos(half), np.sin(whole), np.cos(whole)], axis=1)


@vectorised
def _add_dirichlet(
    table: Array, lengths: Array, angle: Array, amount: float, values: Array, work: Array
) -> None:
    """Add `amount` times the product of sin(L x / 2) / (L sin(x / 2)), x = site - angle."""
    for i in range(len(work)):
        work[i] = amount
    for axis in range(len(lengths)):
        length, half = lengths[axis], angle[axis] / 2
        sin_half, cos_half = length * math.sin(half), length * math.cos(half)
        sin_whole, cos_whole = math.sin(length * half), math.cos(length * half)
        rows = table[axis]
        for i in range(len(work)):
            above = rows[2, i] * cos_whole - rows[3, i] * sin_whole
            below = rows[0, i] * cos_half - rows[1, i] * sin_half
            work[i] *= above / below if abs(below) > 1e-5 else 1.0
    for i in range(len(work)):
        values[i] += work[i]


@compiled
def _direct_sum(table: Array, lengths: Array, angles: Array, weights: Array) -> Array:
    values, work = np.zeros(table.shape[2]), np.zeros(table.shape[2])
    for source in range(len(weights)):
        _add_dirichlet(table, lengths, angles[:, source], weights[source], values, work)
    return values


@compiled
def _take_steps(
    table: Array,
    lengths: Array,
    angles: Array,
    means: Array,
    deficit: Array,
    spare: Indices,
    edges: Indices,
    picks: Indices,
) -> None:
    work = np.zeros(len(means))
    for step in range(len(picks)):
        best, best_deficit = 0, -math.inf
        for site in range(len(means)):
            deficit[site] += means[site]
            if deficit[site] > best_deficit and spare[site] > 0:
                best, best_deficit = site, deficit[site]
        spare[best] -= 1
        picks[step] = edges[best] + spare[best]
        _add_dirichlet(table, lengths, angles[:, picks[step]], -1.0, deficit, work)
