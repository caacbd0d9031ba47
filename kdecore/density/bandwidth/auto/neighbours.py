"""The bandwidth above three dimensions, where a lattice is too large, from nearest neighbours.

There the few closest pairs dominate the squared error, so the criterion is the leave-one-out
likelihood. The most isolated rows are left out of it, so that outliers do not set the width.
The numbers of rows and neighbours, and the thresholds, were tuned on test densities.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.shapes import Shape
from kdecore.density.bandwidth.subsample import subsample

# The sizes of the subsample and of each neighbourhood, to fit the kernel's width and its shape.
_WIDTH_ROWS = 2**12
_WIDTH_NEIGHBOURS = 128
_SHAPE_ROWS = 2**10
_SHAPE_NEIGHBOURS = 16
_ROWS_PER_AXIS_FOR_TILT = 10
_MOST_RESHAPINGS = 3
_MOST_TERMS = 2**27
"""A search for neighbours compares about this many coordinates at most. In many dimensions it
then queries fewer rows, which costs little, since distances there vary little."""
_FEWEST_QUERIES = 128
_DISTANCES_PER_BLOCK = 2**18
_TWIN_FRACTION = 0.01
"""A neighbour is a twin if its squared distance is under this fraction of the 16th nearest's."""
_TRIMMED_SHARE = 0.05
_VARIANCE_TOLERANCE = 1.01
_RIDGE = 1e-13
_LEAST_SQUARE = 1e-100
_TINY = 1e-300


class _Neighbours(NamedTuple):
    queries: Indices
    """The rows whose neighbours were sought."""
    indices: Indices
    """The nearest other rows to each query, of shape (queries, count), in no order."""
    squares: Array
    """Their squared distances from the query."""


class _Fit(NamedTuple):
    width: float
    log_likelihood: float


def by_likelihood(cloud: Cloud, shape: Shape, start: Array) -> Array:
    """Return the covariance of the most likely kernel, by a search from the shape of `start`."""
    points, shares = _distinct_rows(cloud, _WIDTH_ROWS)
    shape_points, shape_weights = subsample(points, shares, _SHAPE_ROWS)
    root = _best_shape(shape_points, shape_weights, shape, start)
    width = _fit_width(_whitened(points, root), shares).width
    # The subsample's width is scaled to the whole data by the rate n^(-1/(d+4)).
    growth = cloud.size * float(shares @ shares)
    width *= growth ** (-1 / (cloud.dim + 4))
    return root @ root.T * width**2


def _whitened(points: Array, root: Array) -> Array:
    return points @ np.linalg.inv(root).T


def _nearest(points: Array, count: int) -> _Neighbours:
    """Find the `count` nearest neighbours of every row, or of as many rows as is affordable."""
    from scipy.spatial.distance import cdist

    n = len(points)
    most_queries = max(_MOST_TERMS // points.size, _FEWEST_QUERIES)
    queries = np.arange(n) if n <= most_queries else spaced_indices(n, most_queries)
    indices = np.empty((len(queries), count), np.intp)
    squares = np.empty(indices.shape)

    def search(block: slice) -> None:
        table = cdist(points[queries[block]], points, "sqeuclidean")
        table[np.arange(len(table)), queries[block]] = np.inf  # A row is not its own neighbour.
        indices[block] = np.argpartition(table, count - 1)[:, :count]
        squares[block] = np.take_along_axis(table, indices[block], axis=1) + _LEAST_SQUARE

    queries_per_block = max(1, _DISTANCES_PER_BLOCK // n)
    thread_map(search, blocks(len(queries), queries_per_block))
    return _Neighbours(queries, indices, squares)


def _distinct_rows(cloud: Cloud, count: int) -> tuple[Array, Array]:
    """Return a subsample and its shares, with repeated rows merged and rounded values jittered."""
    points, shares = subsample(cloud.points, cloud.shares, count)
    points, labels = np.unique(points, axis=0, return_inverse=True)
    points += cloud.steps * np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)
    return points, np.bincount(labels.ravel(), shares) / shares.sum()


def _best_shape(points: Array, weights: Array, shape: Shape, start: Array) -> Array:
    """Return the root of the kernel's covariance, scaled to determinant 1.

    The shape is replaced by the scatter of the offsets between neighbours, for as long as that
    raises the likelihood by enough.
    """
    dim = points.shape[1]
    shares = weights / weights.sum()
    size = 1 / (shares @ shares)
    if size < _ROWS_PER_AXIS_FOR_TILT * dim:
        shape = Shape.DIAGONAL
    root = _unit_root(start)
    if size < 2 * _SHAPE_NEIGHBOURS:
        return root
    # Akaike's penalty, since the shape is fitted to the rows that judge it.
    parameters = math.comb(dim + 1, 2) if shape is Shape.FULL else dim
    penalty = parameters / size
    likelihood_to_beat = _fit_width(_whitened(points, root), shares).log_likelihood + penalty
    for _ in range(_MOST_RESHAPINGS):
        scatter = shape.nearest(_neighbour_scatter(points, shares, root))
        ridge = _RIDGE * scatter.diagonal() + _LEAST_SQUARE
        trial = _unit_root(scatter + np.diag(ridge))
        log_likelihood = _fit_width(_whitened(points, trial), shares).log_likelihood
        if log_likelihood <= likelihood_to_beat:
            break
        root = trial
        likelihood_to_beat = log_likelihood + penalty / 2
    return root


def _neighbour_scatter(points: Array, shares: Array, root: Array) -> Array:
    """Return the weighted scatter of the offsets to each row's neighbours, as `root` ranks them."""
    queries, neighbours, squares = _nearest(_whitened(points, root), _SHAPE_NEIGHBOURS)
    query_shares = _without_the_isolated(squares.max(axis=1), shares[queries])
    offsets = points[neighbours] - points[queries, None]
    offsets *= np.sqrt(query_shares)[:, None, None]
    offsets = offsets.reshape(-1, points.shape[1])
    return offsets.T @ offsets


def _unit_root(covariance: Array) -> Array:
    """Return the Cholesky factor, scaled to determinant 1."""
    root = np.linalg.cholesky(covariance)
    return root / np.exp(np.log(root.diagonal()).mean())


def _fit_width(points: Array, shares: Array) -> _Fit:
    """Return the most likely width of a round kernel, and its mean leave-one-out log-likelihood."""
    n, dim = points.shape
    queries, neighbours, squares = _nearest(points, min(_WIDTH_NEIGHBOURS, n - 1))
    squares = _without_twins(squares)
    closest = squares.min(axis=1)
    query_shares = _without_the_isolated(closest, shares[queries])
    neighbour_shares = shares[neighbours]
    excesses = squares - closest[:, None]

    def relative_kernels(variance: float) -> Array:
        """Return the weighted kernels divided by the closest one's height, to avoid underflow."""
        return neighbour_shares * np.exp(excesses / (-2 * variance))

    def em_update(variance: float) -> float:
        kernels = relative_kernels(variance)
        mean_squares = (kernels * squares).sum(axis=1) / (kernels.sum(axis=1) + _TINY)
        return float(query_shares @ mean_squares / dim)

    # Bisect for EM's fixed point, which lies between the updates at zero and infinite variance.
    low = float(query_shares @ closest / dim)
    high = float(query_shares @ squares.max(axis=1) / dim)
    while high > _VARIANCE_TOLERANCE * low:
        middle = math.sqrt(low * high)
        if em_update(middle) > middle:
            low = middle
        else:
            high = middle
    variance = math.sqrt(low * high)
    relative_sums = relative_kernels(variance).sum(axis=1) + _TINY
    log_sums = np.log(relative_sums) - closest / (2 * variance)
    log_likelihood = float(query_shares @ log_sums) - dim / 2 * math.log(variance)
    return _Fit(math.sqrt(variance), log_likelihood)


def _without_twins(squares: Array) -> Array:
    """Return the squared distances with each twin moved out as far as the farthest neighbour.

    A twin, such as a row's copy in single precision, says nothing of the density.
    """
    ranked = np.sort(squares)
    typical = ranked[:, :_SHAPE_NEIGHBOURS].max(axis=1, keepdims=True)
    farthest = ranked[:, -1:]
    return np.where(squares < _TWIN_FRACTION * typical, farthest, squares)


def _without_the_isolated(distances: Array, shares: Array) -> Array:
    """Return shares that sum to 1, and are zero for the rows farthest from their neighbours."""
    limit = np.quantile(distances, 1 - _TRIMMED_SHARE, weights=shares, method="inverted_cdf")
    trimmed = np.where(distances <= limit, shares, 0)
    return trimmed / trimmed.sum()
