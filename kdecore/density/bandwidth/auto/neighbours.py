"""The bandwidth above three dimensions, where a lattice is too large, from nearest neighbours.

There the squared error belongs to the few closest pairs, so the criterion is the leave-one-out
likelihood. The most isolated rows are left out of it, lest outliers set the width.
"""

import math

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.shapes import Shape
from kdecore.density.bandwidth.subsample import subsample

_ROWS, _SHAPE_ROWS = 2**12, 2**10
_NEIGHBOURS, _SHAPE_NEIGHBOURS = 128, 16
_MOST_TERMS, _FEWEST_ASKED = 2**27, 128
"""Wide rows vary little in their distances, so fewer of them are asked for their neighbours."""
_TWIN = 0.01
_TRIMMED = 0.05
_MOST_RESHAPINGS = 3


def by_likelihood(cloud: Cloud, shape: Shape, start: Array) -> Array:
    """The kernel's covariance, by a search from the shape of `start`."""
    points, shares = _distinct(cloud, _ROWS)
    root = _best_shape(*subsample(points, shares, _SHAPE_ROWS), shape, start)
    width, _ = _most_likely(points @ np.linalg.inv(root).T, shares)
    growth = cloud.size * (shares @ shares)
    return root @ root.T * (width * growth ** (-1 / (cloud.dim + 4))) ** 2


def _nearest(points: Array, count: int) -> tuple[Indices, Indices, Array]:
    """Some rows, the `count` others that are nearest to each, and their squared distances."""
    from scipy.spatial.distance import cdist

    n = len(points)
    asked = max(_MOST_TERMS // points.size, _FEWEST_ASKED)
    rows = np.arange(n) if n <= asked else spaced_indices(n, asked)
    found = np.empty((len(rows), count), np.intp)
    squares = np.empty(found.shape)

    def search(block: slice) -> None:
        table = cdist(points[rows[block]], points, "sqeuclidean")
        table[np.arange(len(table)), rows[block]] = np.inf
        found[block] = np.argpartition(table, count - 1)[:, :count]
        squares[block] = np.take_along_axis(table, found[block], 1) + 1e-100

    thread_map(search, blocks(len(rows), max(1, 2**18 // n)))
    return rows, found, squares


def _distinct(cloud: Cloud, count: int) -> tuple[Array, Array]:
    """Some rows, with the repeated ones merged and the rounded ones spread over their cells."""
    points, shares = subsample(cloud.points, cloud.shares, count)
    points, labels = np.unique(points, axis=0, return_inverse=True)
    points += cloud.steps * np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)
    return points, np.bincount(labels.ravel(), shares) / shares.sum()


def _best_shape(points: Array, weights: Array, shape: Shape, start: Array) -> Array:
    """A root of the scatter of the steps between neighbours, for as long as that is more likely."""
    dim = points.shape[1]
    shares = weights / weights.sum()
    size = 1 / (shares @ shares)
    if size < 10 * dim:
        shape = Shape.DIAGONAL
    root = _unit_root(start)
    if size < 2 * _SHAPE_NEIGHBOURS:
        return root
    # Akaike's penalty, since the shape is fitted to the rows that judge it.
    penalty = (math.comb(dim + 1, 2) if shape is Shape.FULL else dim) / size
    best = _most_likely(points @ np.linalg.inv(root).T, shares)[1] + penalty
    for _ in range(_MOST_RESHAPINGS):
        white = points @ np.linalg.inv(root).T
        rows, found, squares = _nearest(white, _SHAPE_NEIGHBOURS)
        counted = _without_the_isolated(squares.max(axis=1), shares[rows])
        steps = (points[found] - points[rows, None]) * np.sqrt(counted)[:, None, None]
        steps = steps.reshape(-1, dim)
        scatter = shape.nearest(steps.T @ steps)
        ridge = 1e-13 * scatter.diagonal() + 1e-100
        trial = _unit_root(scatter + np.diag(ridge))
        likelihood = _most_likely(points @ np.linalg.inv(trial).T, shares)[1]
        if likelihood <= best:
            break
        root, best = trial, likelihood + penalty / 2
    return root


def _unit_root(covariance: Array) -> Array:
    root = np.linalg.cholesky(covariance)
    return root / np.exp(np.log(root.diagonal()).mean())


def _most_likely(points: Array, shares: Array) -> tuple[float, float]:
    """The best width of a round kernel, and its mean log-likelihood."""
    n, dim = points.shape
    rows, found, squares = _nearest(points, min(_NEIGHBOURS, n - 1))
    # A row's near twin, such as its copy in single precision, says nothing of the density.
    ranked = np.sort(squares)
    twins = squares < _TWIN * ranked[:, :_SHAPE_NEIGHBOURS].max(axis=1, keepdims=True)
    squares = np.where(twins, ranked[:, -1:], squares)
    closest = squares.min(axis=1)
    counted = _without_the_isolated(closest, shares[rows])
    excesses, masses = squares - closest[:, None], shares[found]

    def terms(variance: float) -> Array:
        return masses * np.exp(excesses / (-2 * variance))

    def implied(variance: float) -> float:
        """The variance that EM would take next."""
        parts = terms(variance)
        means = (parts * squares).sum(axis=1) / (parts.sum(axis=1) + 1e-300)
        return float(counted @ means / dim)

    low = float(counted @ closest / dim)
    high = float(counted @ squares.max(axis=1) / dim)
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if implied(middle) > middle else (low, middle)
    variance = math.sqrt(low * high)
    logs = np.log(terms(variance).sum(axis=1) + 1e-300) - closest / (2 * variance)
    return math.sqrt(variance), float(counted @ logs) - dim / 2 * math.log(variance)


def _without_the_isolated(distances: Array, shares: Array) -> Array:
    """Shares that sum to 1, with none for the rows that are farthest from their neighbours."""
    farthest = np.quantile(distances, 1 - _TRIMMED, weights=shares, method="inverted_cdf")
    counted = shares * (distances <= farthest)
    return counted / counted.sum()
