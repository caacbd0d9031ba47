"""What a practitioner would try in a few lines: grid cells or k-means, then the best weights.

They get their kernel means from kdecore's fast sums, so that only the choice of points is on trial.
"""

import math

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import kdecore
from benchmarks import peers
from benchmarks.workloads import Array, Indices

_RIDGE = 1e-11
_TRIES = 8


def kernel_means(points: Array, h: float, targets: Array, tol: float = 1e-8) -> Array:
    """The mean over the rows of exp(-r² / 4h²), at each target."""
    density = kdecore.KDE(points, bandwidth=math.sqrt(2) * h).pdf(targets, tol=tol)
    return density * (4 * math.pi * h * h) ** (points.shape[1] / 2)


def refined(points: Array, h: float, rows: Indices) -> Indices:
    """Equally weighted rows after goodpoints' refinement, with the kernel means that it needs."""
    return peers.refined(points, h, kernel_means(points, h, points), rows)


def best_weights(points: Array, h: float, kept: Array) -> Array:
    """Non-negative least squares for the L2 error, with a heavy row that asks for a sum of 1."""
    gram = np.exp(-cdist(kept, kept, "sqeuclidean") / (4 * h * h)) + 1
    root = cholesky(gram + _RIDGE * np.eye(len(kept)))
    wanted = solve_triangular(root, kernel_means(points, h, kept) + 1, trans="T")
    return nnls(root, wanted, maxiter=30 * len(kept))[0]


def cell_rows(points: Array, size: int) -> Indices:
    """The row nearest the centroid of each occupied cell, in a grid that has nearly `size` such."""
    d, shifted = points.shape[1], points - points.min(axis=0)
    side, best, most = float(shifted.max()) / size ** (1 / d), np.zeros(len(points), np.intp), 1
    for _ in range(_TRIES):
        labels, count = _cells(shifted, side)
        if most < count <= size:
            best, most = labels, count
        if most >= 0.97 * size:
            break
        side *= (count / (0.985 * size)) ** (1 / d)
    counts = np.bincount(best)
    gaps = np.zeros(len(points))
    for x in shifted.T:
        gaps += (x - (np.bincount(best, x) / counts)[best]) ** 2
    least, rows = np.full(most, np.inf), np.empty(most, np.intp)
    np.minimum.at(least, best, gaps)
    (nearest,) = np.nonzero(gaps == least[best])
    rows[best[nearest]] = nearest
    return rows


def _cells(points: Array, side: float) -> tuple[Indices, int]:
    columns = [(x / side).astype(np.intp) for x in points.T]
    keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    ranks = np.cumsum(np.bincount(keys) > 0) - 1
    return ranks[keys], int(ranks[-1]) + 1


def grid_cells(points: Array, h: float, size: int, seed: int) -> tuple[Array, Array]:
    kept = points[cell_rows(points, size)]
    return kept, best_weights(points, h, kept)


def centres_by_mass(points: Array, h: float, size: int, seed: int) -> tuple[Array, Array]:
    model = peers.k_means(points, size, seed)
    return model.cluster_centers_, np.bincount(model.predict(points), minlength=size) / len(points)


def centres_by_least_squares(points: Array, h: float, size: int, seed: int) -> tuple[Array, Array]:
    centres = peers.k_means(points, size, seed).cluster_centers_
    return centres, best_weights(points, h, centres)
