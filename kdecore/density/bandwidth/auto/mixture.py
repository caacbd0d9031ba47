"""A reference density of up to three normals, whose best bandwidth is known exactly."""

import math
from typing import NamedTuple

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.em import climb, invert

_TRIAL_STEPS, _STEPS = 6, 30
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
        whiten = np.linalg.inv(root)
        covariances = whiten @ self.covariances @ whiten.T
        return _balance(self.shares, self.means @ whiten.T, covariances, float(size))


@compiled
def _balance(shares: Array, means: Array, covariances: Array, size: float) -> Array:
    """For the unit kernel. Each pair of normals overlaps once smoothed by it, and twice."""
    count, dim = means.shape
    balance = np.zeros((dim, dim))
    total, precision, slope = np.empty((dim, dim)), np.empty((dim, dim)), np.empty(dim)
    for i, j, twice in np.ndindex(count, count, 2):
        for a, b in np.ndindex(dim, dim):
            total[a, b] = covariances[i, a, b] + covariances[j, a, b] + (a == b) * (1 + twice)
        determinant = invert(total, precision)
        distance = 0.0
        for a in range(dim):
            slope[a] = 0.0
            for b in range(dim):
                slope[a] += precision[a, b] * (means[i, b] - means[j, b])
            distance += slope[a] * (means[i, a] - means[j, a])
        overlap = shares[i] * shares[j] * math.exp(-distance / 2) / math.sqrt(determinant)
        factor = 2 ** (1 + dim / 2) * (size - 1 if twice else -size) * overlap
        for a, b in np.ndindex(dim, dim):
            balance[a, b] += factor * (slope[a] * slope[b] - precision[a, b])
    return balance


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
    score = max(scores, key=lambda score: climb(*fixed, score, 2, _TRIAL_STEPS)[0])
    best = Mixture(np.ones(1), mean[None], covariance[None])
    highest = -size * (shares @ radii) / 2
    for count, start in (2, score), (3, scores[-1]):
        likelihood, masses, moments = climb(*fixed, start, count, _STEPS)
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
