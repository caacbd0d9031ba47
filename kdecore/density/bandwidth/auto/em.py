"""The compiled steps of EM for a small mixture of normals.

Each point x is augmented to z = (1, x), so that one matrix M = E zz' holds a normal's mean and
covariance. The squared Mahalanobis distance of x is then z' M⁻¹ z - 1, and det M is the determinant
of the covariance.
"""

import math

import numpy as np

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array

_PRIOR_ROWS = 2
"""The prior on each normal's variance counts as this many rows. It prevents a collapse."""
_LEAST_RESPONSIBILITY = 1e-12
"""Every normal keeps this much of each point, so that its mass is never zero."""
_LEAST_PIVOT = 1e-100
"""`invert` raises a smaller pivot to this, so that it never divides by zero."""
_STARTING_VARIANCE = 0.25
"""The variance of each normal at the start, on the scale of the scores."""


@vectorised
def run_em(
    augmented: Array,
    weights: Array,
    size: float,
    prior_variance: float,
    added_covariance: Array,
    scores: Array,
    count: int,
    steps: int,
) -> tuple[float, Array, Array]:
    """Fit `count` normals. Return the mean log-likelihood, and each normal's mass and matrix M.

    Each column of `augmented` is a point z. The points' `weights` sum to 1, and `size` is the
    number of observations that they stand for. At first the points are divided among the normals by
    their `scores`, which give one coordinate for each point. Every normal's covariance is increased
    by `added_covariance`.
    """
    width, n = augmented.shape
    masses = np.empty(count)
    moments = np.empty((count, width, width))
    inverse = np.empty((width, width))
    costs = np.empty((count, n))  # -log(a normal's mass × its density), less a constant
    least_costs = np.empty(n)
    responsibilities = np.empty((count, n))
    totals = np.empty(n)

    # The normals start one unit apart on the scale of the scores, centred on zero.
    for k in range(count):
        centre = k - (count - 1) / 2
        for i in range(n):
            costs[k, i] = (scores[i] - centre) ** 2 / (2 * _STARTING_VARIANCE)
    _expectation(costs, least_costs, responsibilities, totals)

    for _ in range(steps):
        for k in range(count):
            for i in range(n):
                responsibilities[k, i] *= weights[i] / totals[i]
            masses[k] = _moments(augmented, responsibilities[k], moments[k])
            ridge = prior_variance * _PRIOR_ROWS / (size * masses[k] + _PRIOR_ROWS)
            for a in range(1, width):
                moments[k, a, a] += ridge
                for b in range(1, width):
                    moments[k, a, b] += added_covariance[a - 1, b - 1]
            determinant = invert(moments[k], inverse)
            # Twice the cost is log det M - 2 log(mass) plus the squared Mahalanobis distance,
            # which is z' M⁻¹ z - 1. This is the part of it that does not depend on z.
            constant = math.log(determinant / masses[k] ** 2) - 1
            _costs(augmented, inverse, constant, costs[k])
        _expectation(costs, least_costs, responsibilities, totals)

    likelihood = 0.0
    for i in range(n):
        likelihood += weights[i] * (math.log(totals[i]) - least_costs[i])
    return likelihood, masses, moments


@vectorised
def _expectation(costs: Array, least_costs: Array, responsibilities: Array, totals: Array) -> None:
    """Write each point's least cost, its unnormalised responsibilities, and their total."""
    count, n = costs.shape
    for i in range(n):
        least_costs[i] = costs[0, i]
        totals[i] = 0.0
    for k in range(1, count):
        for i in range(n):
            least_costs[i] = min(least_costs[i], costs[k, i])
    for k in range(count):
        for i in range(n):
            relative_density = exp_negative(costs[k, i] - least_costs[i])
            responsibilities[k, i] = relative_density + _LEAST_RESPONSIBILITY
            totals[i] += responsibilities[k, i]


@vectorised
def _moments(augmented: Array, weights: Array, out: Array) -> float:
    """Write the weighted mean of zz', and return the total weight."""
    mass = 0.0
    for a in range(len(augmented)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * augmented[a, i] * augmented[b, i]
            if a == 0:  # Since z starts with 1, the first sum is the total weight.
                mass = total
            out[a, b] = out[b, a] = total / mass
    return mass


@vectorised
def _costs(augmented: Array, inverse: Array, constant: float, out: Array) -> None:
    """Write (z' inverse z + constant) / 2 for each point z."""
    for i in range(len(out)):
        out[i] = constant / 2
    for a in range(len(augmented)):
        for b in range(a + 1):
            factor = inverse[a, b] / 2 if a == b else inverse[a, b]
            for i in range(len(out)):
                out[i] += factor * augmented[a, i] * augmented[b, i]


@compiled
def invert(matrix: Array, out: Array) -> float:
    """Write a positive definite matrix's inverse, by Gauss-Jordan, and return its determinant."""
    width = len(matrix)
    determinant = 1.0
    for a in range(width):
        for b in range(width):
            out[a, b] = matrix[a, b]
    for pivot in range(width):
        diagonal = max(out[pivot, pivot], _LEAST_PIVOT)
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
