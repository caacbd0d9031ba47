"""Bandwidth rules by sums over all pairs, as their papers state them."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import eval_hermitenorm
from scipy.stats import iqr, norm


def derivative_sum(x, order, scale):
    """(-1)^r times the sum over all pairs of the 2r-th derivative of a normal density."""
    u = np.subtract.outer(x, x) / scale
    terms = eval_hermitenorm(2 * order, u) * norm.pdf(u)
    return (-1) ** order * terms.sum() / scale ** (2 * order + 1)


def sheather_jones(x):
    n, spread = len(x), min(x.std(ddof=1), iqr(x) / 1.349)
    a, b = 1.24 * spread * n ** (-1 / 7), 1.23 * spread * n ** (-1 / 9)
    ratio = 1.357 * (derivative_sum(x, 2, a) / derivative_sum(x, 3, b)) ** (1 / 7)

    def equation(h):
        curvature = derivative_sum(x, 2, ratio * h ** (5 / 7)) / (n * (n - 1))
        return (2 * math.sqrt(math.pi) * n * curvature) ** -0.2 - h

    return brentq(equation, 0.01 * spread, 2 * spread, xtol=1e-8 * spread)


def botev_map(x, h):
    """The bandwidth that seven stages of plugging in give, starting from h."""
    n, time = len(x), h * h
    for s in range(6, 1, -1):
        energy = derivative_sum(x, s + 1, math.sqrt(2 * time)) / n**2
        odd = math.prod(range(1, 2 * s, 2))
        time = ((1 + 0.5 ** (s + 0.5)) / 3 * odd / (n * math.sqrt(math.pi / 2) * energy)) ** (
            2 / (3 + 2 * s)
        )
    return (2 * n * math.sqrt(math.pi) * derivative_sum(x, 2, math.sqrt(2 * time)) / n**2) ** -0.2


def cross_validation_score(points, h, weights=None):
    p = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    gaps = points[:, None] - points[None]
    pairs = np.outer(p, p)
    others = pairs - np.diag(p * p)
    square = (pairs * norm.pdf(gaps, scale=math.sqrt(2) * h).prod(axis=2)).sum()
    return square - 2 * (others * norm.pdf(gaps, scale=h).prod(axis=2)).sum() / others.sum()


def lepski(points):
    """Goldenshluger and Lepski's criterion, with the distances between estimates by direct sums."""
    n, d = points.shape
    ray = np.minimum(points.std(axis=0, ddof=1), iqr(points, axis=0) / 1.349)
    unit = points.std(axis=0, ddof=1) if d == 1 else ray
    squares = (((points[:, None] - points) / unit) ** 2).sum(axis=2)
    ladder = 5 * n ** (-1 / (d + 4)) / 2 ** (np.arange(80) * d / 4)
    ladder = ladder[ladder >= n ** (-1 / d) * ray[0] / unit[0]]
    variances = np.add.outer(ladder**2, ladder**2)
    gram = np.vectorize(lambda v: np.exp(-squares / (2 * v)).mean())(variances)
    gram /= (2 * np.pi * variances) ** (d / 2)
    penalties = 1.2 / (n * (2 * np.sqrt(np.pi) * ladder) ** d)
    excesses = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram - penalties
    return unit * ladder[np.argmin(np.triu(excesses, 1).max(axis=1) + penalties)]
