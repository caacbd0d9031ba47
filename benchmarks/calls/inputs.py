"""Inputs for this benchmark alone, to which none of the library's constants was tuned."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from benchmarks.workloads import Array

SEED = 2704
BANDWIDTH = 0.15
CHECKED = 50
"""How many queries of a batch are compared with a sum over every term."""


def skewed(n: int, d: int = 1, draw: int = 0) -> Array:
    """Gamma variables, with three rows in ten from a narrow Student cluster. Axes correlate."""
    rng = np.random.default_rng([SEED, draw])
    points = rng.gamma(3, 0.5, (n, d))
    in_cluster = rng.random(n) < 0.3
    points[in_cluster] = 0.3 * rng.standard_t(7, (in_cluster.sum(), d)) - 1
    points[:, 1:] += 0.4 * points[:, :1]
    return points


def cauchy(n: int, d: int = 1) -> Array:
    return np.random.default_rng(SEED).standard_cauchy((n, d))


def regression(n: int, d: int) -> tuple[Array, Array]:
    """Standardised features, and a linear predictor of variance about 1."""
    X = skewed(n, d)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    slopes = np.random.default_rng(SEED).normal(size=d) / np.sqrt(d)
    return X, X @ slopes


def classification(n: int, d: int) -> tuple[Array, Array]:
    """Labels of -1 and 1 from a logistic model."""
    X, predictor = regression(n, d)
    noise = np.random.default_rng(SEED + 1).logistic(size=n)
    return X, np.sign(predictor + noise)


def log_density(points: Array, queries: Array, h: float = BANDWIDTH) -> Array:
    """The Gaussian estimate's logarithm, term by term."""
    n, d = points.shape
    log_constant = np.log(n) + d * np.log(h * np.sqrt(2 * np.pi))
    logs = [
        logsumexp(-cdist(query[None], points, "sqeuclidean") / (2 * h * h)) for query in queries
    ]
    return np.array(logs) - log_constant
