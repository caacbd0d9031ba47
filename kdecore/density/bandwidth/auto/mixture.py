"""A reference density of up to three normals, whose best bandwidth is known exactly."""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array

_TRIAL_STEPS, _STEPS = 6, 30
_PRIOR_ROWS = 2
"""Each normal is given this many rows of a narrow kernel, so that it cannot shrink to a point."""
_PENALTY = 1.7
"""In log-likelihood, for each parameter. It lies between Akaike's and Schwarz's."""


class Mixture(NamedTuple):
    shares: Array
    means: Array
    covariances: Array

    def normal_reference(self, size: float) -> Array:
        """The best kernel for the tallest normal alone."""
        dim = self.means.shape[1]
        tallest = np.argmax(self.shares**4 / np.linalg.det(self.covariances))
        return self.covariances[tallest] * normal_factor(size * self.shares[tallest], dim) ** 2

    def balance(self, root: Array, size: float) -> Array:
        """For `settle`, from the exact MISE of Wand and Jones (1993), JASA 88."""
        dim = len(root)
        whiten = np.linalg.inv(root)
        means = self.means @ whiten.T
        covariances = whiten @ self.covariances @ whiten.T
        gaps = (means[:, None] - means)[..., None]
        kernels = np.array([1, 2]).reshape(2, 1, 1, 1, 1) * np.eye(dim)
        totals = covariances[:, None] + covariances + kernels
        precisions = np.linalg.inv(totals)
        slopes = precisions @ gaps
        heights = np.exp(-(slopes * gaps).sum(axis=(3, 4)) / 2) / np.sqrt(np.linalg.det(totals))
        heights *= self.shares[:, None] * self.shares
        heights[0] *= -size
        heights[1] *= size - 1
        curvatures = slopes * slopes.swapaxes(3, 4) - precisions
        return 2 * 2 ** (dim / 2) * np.einsum("kij,kijab->ab", heights, curvatures)


def normal_factor(size: float, dim: int) -> float:
    """The asymptotically best bandwidth for a standard normal density."""
    return float((4 / (dim + 2) / size) ** (1 / (dim + 4)))


def fit_mixture(points: Array, shares: Array, size: float, least: Array) -> Mixture:
    """As many normals as earn their parameters. Each has at least the widths `least`."""
    n, dim = points.shape
    mean = shares @ points
    offsets = (points - mean).T
    covariance = (offsets * shares) @ offsets.T + np.diag(least**2)
    root = np.linalg.cholesky(covariance)
    whiten = np.linalg.inv(root)
    lifted = np.ones((dim + 1, n))
    lifted[1:] = whiten @ offsets
    radii = np.square(lifted[1:]).sum(axis=0)
    prior = normal_factor(size, dim) ** 2 / 2
    fixed = lifted, np.array(shares), float(size), prior, (whiten * least**2) @ whiten.T

    # The rows are first split by their distance from the middle, or along some direction.
    scores = [np.sqrt(radii / dim) * 2 - 1.5, *_projections(offsets, covariance)]
    score = max(scores, key=lambda score: _climb(*fixed, score, 2, _TRIAL_STEPS)[0])
    best = Mixture(np.ones(1), mean[None], covariance[None])
    highest = -size * (shares @ radii) / 2
    for count, start in (2, score), (3, scores[-1]):
        likelihood, masses, moments = _climb(*fixed, start, count, _STEPS)
        penalised = size * likelihood - _PENALTY * (count - 1) * math.comb(dim + 2, 2)
        if penalised > highest:
            means = moments[:, 0, 1:]
            covariances = moments[:, 1:, 1:] - means[:, :, None] * means[:, None]
            best = Mixture(masses, mean + means @ root.T, root @ covariances @ root.T)
            highest = penalised
    return best


def _projections(offsets: Array, covariance: Array) -> Array:
    """Standard scores along each axis, and then along each principal axis, the longest last."""
    spreads = np.sqrt(covariance.diagonal())
    standard = offsets / spreads[:, None]
    if len(spreads) == 1:
        return standard
    variances, directions = np.linalg.eigh(covariance / spreads / spreads[:, None])
    return np.vstack([standard, (directions / np.sqrt(variances)).T @ standard])


@vectorised
def _climb(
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
            determinant = _invert(moments[k], inverse)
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
def _invert(matrix: Array, out: Array) -> float:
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
