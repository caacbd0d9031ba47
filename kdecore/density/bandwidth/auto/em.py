"""The compiled steps of EM for a small mixture of normals."""

import math

import numpy as np

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array

_PRIOR_ROWS = 2
"""Each normal is given this many rows of a narrow kernel, so that it cannot shrink to a point."""


@vectorised
def climb(
    lifted: Array,
    shares: Array,
    size: float,
    prior: float,
    added: Array,
    scores: Array,
    count: int,
    steps: int,
) -> tuple[float, Array, Array]:
    """EM for `count` normals, each of which starts with one range of the scores.

    The rows of `lifted` are z = (1, x). With M = E zz', a normal's squared distance is
    z' M⁻¹ z - 1, and det M is that of its covariance. The result is the mean log-likelihood, and
    each normal's share and M.
    """
    width, n = lifted.shape
    masses, moments = np.empty(count), np.empty((count, width, width))
    inverse = np.empty((width, width))
    costs, parts = np.empty((count, n)), np.empty((count, n))
    lowest, totals = np.empty(n), np.empty(n)
    for k in range(count):
        for i in range(n):
            costs[k, i] = 2 * (scores[i] - (k - (count - 1) / 2)) ** 2
    for step in range(steps + 1):
        for i in range(n):
            lowest[i], totals[i] = costs[0, i], 0.0
        for k in range(1, count):
            for i in range(n):
                lowest[i] = min(lowest[i], costs[k, i])
        for k in range(count):
            for i in range(n):
                parts[k, i] = exp_negative(costs[k, i] - lowest[i]) + 1e-12
                totals[i] += parts[k, i]
        if step == steps:
            break
        for k in range(count):
            for i in range(n):
                parts[k, i] *= shares[i] / totals[i]
            masses[k] = _moments(lifted, parts[k], moments[k])
            pull = prior * _PRIOR_ROWS / (size * masses[k] + _PRIOR_ROWS)
            for a in range(1, width):
                moments[k, a, a] += pull
                for b in range(1, width):
                    moments[k, a, b] += added[a - 1, b - 1]
            determinant = invert(moments[k], inverse)
            _distances(lifted, inverse, math.log(determinant / masses[k] ** 2) - 1, costs[k])
    likelihood = 0.0
    for i in range(n):
        likelihood += shares[i] * (math.log(totals[i]) - lowest[i])
    return likelihood, masses, moments


@vectorised
def _moments(lifted: Array, weights: Array, out: Array) -> float:
    """Write the weighted mean of zz', and return the total weight."""
    mass = 0.0
    for a in range(len(lifted)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * lifted[a, i] * lifted[b, i]
            if a == 0:
                mass = total
            out[a, b] = out[b, a] = total / mass
    return mass


@vectorised
def _distances(lifted: Array, inverse: Array, constant: float, out: Array) -> None:
    """Write half of z' inverse z plus the constant, for each point."""
    for i in range(len(out)):
        out[i] = constant / 2
    for a in range(len(lifted)):
        for b in range(a + 1):
            factor = inverse[a, b] / 2 if a == b else inverse[a, b]
            for i in range(len(out)):
                out[i] += factor * lifted[a, i] * lifted[b, i]


@compiled
def invert(matrix: Array, out: Array) -> float:
    """Gauss-Jordan on a small positive definite matrix. It returns the determinant."""
    width, determinant = len(matrix), 1.0
    for a in range(width):
        for b in range(width):
            out[a, b] = matrix[a, b]
    for pivot in range(width):
        diagonal = max(out[pivot, pivot], 1e-100)
        determinant *= diagonal
        out[pivot, pivot] = 1.0
        for b in range(width):
            out[pivot, b] /= diagonal
        for a in range(width):
            if a != pivot:
                factor = out[a, pivot]
                out[a, pivot] = 0.0
                for b in range(width):
                    out[a, b] -= factor * out[pivot, b]
    return determinant
