"""A reference density of up to three normals, whose best bandwidth is known exactly."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.em import invert, run_em

_TRIAL_STEPS = 6
"""Each way to split the rows gets this many steps of EM, and the best is then fitted in full."""
_STEPS = 30
_PENALTY = 1.7
"""The log-likelihood that each parameter must gain. It lies between Akaike's and Schwarz's."""


class Mixture(NamedTuple):
    shares: Array
    means: Array
    covariances: Array

    def normal_reference(self, size: float) -> Array:
        """Return the covariance of the best kernel for the dominant normal alone."""
        dim = self.means.shape[1]
        # A normal's part of ∫f² is proportional to share² / √det, and this is the square of that.
        dominant = np.argmax(self.shares**4 / np.linalg.det(self.covariances))
        factor = normal_factor(size * self.shares[dominant], dim)
        return self.covariances[dominant] * factor**2

    def bias_to_variance(self, root: Array, size: float) -> Array:
        """Return the matrix that `minimise_mise` needs, for the kernel with this root."""
        whiten = np.linalg.inv(root)
        covariances = whiten @ self.covariances @ whiten.T
        return _bias_to_variance(self.shares, self.means @ whiten.T, covariances, float(size))


@compiled
def _bias_to_variance(shares: Array, means: Array, covariances: Array, size: float) -> Array:
    """Differentiate the exact MISE of Wand and Jones (1993), JASA 88, at the standard kernel.

    That MISE sums the overlaps of all pairs of normals. Each pair appears smoothed once by the
    kernel, with weight -2, and smoothed twice, with weight 1 - 1/n.
    """
    count, dim = means.shape
    ratio = np.zeros((dim, dim))
    covariance = np.empty((dim, dim))
    precision = np.empty((dim, dim))
    slope = np.empty(dim)
    for i, j in np.ndindex(count, count):
        for smoothings in range(1, 3):
            for a, b in np.ndindex(dim, dim):
                covariance[a, b] = covariances[i, a, b] + covariances[j, a, b]
            for a in range(dim):
                covariance[a, a] += smoothings
            determinant = invert(covariance, precision)
            squared_distance = 0.0
            for a in range(dim):
                slope[a] = 0.0
                for b in range(dim):
                    slope[a] += precision[a, b] * (means[i, b] - means[j, b])
                squared_distance += slope[a] * (means[i, a] - means[j, a])
            decay = math.exp(-squared_distance / 2)
            overlap = shares[i] * shares[j] * decay / math.sqrt(determinant)
            # Dividing by the derivative of the variance brings in n and the power of two.
            weight = size - 1 if smoothings == 2 else -size
            factor = 2 ** (1 + dim / 2) * weight * overlap
            for a, b in np.ndindex(dim, dim):
                ratio[a, b] += factor * (slope[a] * slope[b] - precision[a, b])
    return ratio


def normal_factor(size: float, dim: int) -> float:
    """The asymptotically best bandwidth for a standard normal density."""
    return float((4 / (dim + 2) / size) ** (1 / (dim + 4)))


def fit_mixture(points: Array, shares: Array, size: float, least_widths: Array) -> Mixture:
    """Fit one, two and three normals, and return the fit of highest penalised likelihood."""
    n, dim = points.shape
    mean = shares @ points
    offsets = (points - mean).T
    covariance = (offsets * shares) @ offsets.T + np.diag(least_widths**2)
    root = np.linalg.cholesky(covariance)
    whiten = np.linalg.inv(root)
    augmented = np.ones((dim + 1, n))
    augmented[1:] = whiten @ offsets
    squared_radii = np.square(augmented[1:]).sum(axis=0)
    prior_variance = normal_factor(size, dim) ** 2 / 2
    least_covariance = (whiten * least_widths**2) @ whiten.T
    run_em_from = partial(
        run_em, augmented, np.array(shares), float(size), prior_variance, least_covariance
    )

    def trial_likelihood(scores: Array) -> float:
        likelihood, _, _ = run_em_from(scores, count=2, steps=_TRIAL_STEPS)
        return likelihood

    # EM starts by splitting the rows where a score changes sign. The radial score separates a core
    # from its tails at 3/4 of the typical radius, and each projection separates two sides.
    radial_scores = np.sqrt(squared_radii / dim) * 2 - 1.5
    projections = _projections(offsets, covariance)
    best_split = max([radial_scores, *projections], key=trial_likelihood)
    longest_axis = projections[-1]
    start_by_count = {2: best_split, 3: longest_axis}

    best = Mixture(np.ones(1), mean[None], covariance[None])
    best_penalised = -size * (shares @ squared_radii) / 2
    parameters_per_normal = math.comb(dim + 2, 2)  # a share, a mean and a covariance
    for count, scores in start_by_count.items():
        likelihood, masses, moments = run_em_from(scores, count=count, steps=_STEPS)
        penalised = size * likelihood - _PENALTY * (count - 1) * parameters_per_normal
        if penalised > best_penalised:
            means = moments[:, 0, 1:]
            covariances = moments[:, 1:, 1:] - means[:, :, None] * means[:, None]
            best = Mixture(masses, mean + means @ root.T, root @ covariances @ root.T)
            best_penalised = penalised
    return best


def _projections(offsets: Array, covariance: Array) -> Array:
    """Return a row of z-scores for each axis, and for each principal axis from short to long."""
    spreads = np.sqrt(covariance.diagonal())
    standard = offsets / spreads[:, None]
    if len(spreads) == 1:
        return standard
    variances, directions = np.linalg.eigh(covariance / spreads / spreads[:, None])
    principal = (directions / np.sqrt(variances)).T @ standard
    return np.vstack([standard, principal])
