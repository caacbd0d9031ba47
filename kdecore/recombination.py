"""Carathéodory reduction: keep weighted column sums with at most one row more than columns."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled, serial_blas, vectorised
from kdecore._utils.validation import (
    Array,
    Indices,
    as_matrix,
    as_weights,
    check_finite,
    check_memory,
)
from kdecore.coreset import Coreset

GroupSums = Callable[[Indices, Array, Indices], Array]
"""`(rows, weights, edges)` to the weighted feature sums of each `rows[edges[g]:edges[g + 1]]`."""

_ROUNDING_NOISE = 1e-14
_FEWEST_GROUPS = 32
_PANEL = 64


def recombine(features: ArrayLike, weights: ArrayLike | None = None) -> Coreset:
    r"""A few rows with the same total weight and the same weighted column sums.

    Parameters
    ----------
    features : array_like, shape (n,) or (n, D)
        A row for each point, and a column for each sum to keep.
    weights : array_like, shape (n,), optional
        Non-negative. The default is ones. A row of weight zero may hold NaN.

    Returns
    -------
    Coreset
        At most D + 1 rows, and fewer if the columns are dependent. Each column's sum is kept to
        about 1e-13 of its own weighted sum of absolute values, whatever the other columns' scales.

    Notes
    -----
    The result has :math:`\sum_j v_j x_{i_j} = \sum_i w_i x_i` and :math:`\sum v = \sum w`, for the
    features x and the weights w. It takes O(n D + D³ log(n / D)) time, and makes no copy of a
    C-ordered float64 input.

    References
    ----------
    Litterer and Lyons (2012), High order recombination and an application to cubature on Wiener
    space. Annals of Applied Probability 22.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import recombine
    >>> x = np.linspace(0, 1, 1001)
    >>> core = recombine(np.column_stack([x, x**2, 2 * x]))
    >>> core.size <= 3, round(float(core.weights @ x[core.indices]), 9)
    (True, 500.5)
    """
    features, weights = computed((features, weights))
    check_indexes(features=features, weights=weights)
    matrix = as_matrix(features, "features")
    n, width = matrix.shape[0], matrix.shape[1] + 1
    given = as_weights(weights, n)
    check_reduction(n, width, width, "use fewer columns")
    shares = given / given.max()
    total = shares.sum()
    shares /= total
    if float(total) * float(given.max()) == math.inf:
        raise ValueError("the weights add up to more than float64 can hold; scale them down")

    scales = _absolute_sums(matrix, shares)
    if not np.isfinite(scales).all():
        check_finite(matrix, "features", shares)
    scales = np.append(np.where(scales > 0, scales, 1.0), 1.0)

    def group_sums(rows: Indices, row_weights: Array, edges: Indices) -> Array:
        return _compensated_sums(matrix, rows, row_weights, edges) / scales

    with serial_blas():
        rows, kept = reduce_rows(group_sums, shares, rank=width, tol=_ROUNDING_NOISE)
    return Coreset(rows, kept * total * given.max())


def check_reduction(n: int, width: int, rank: int, cure: str) -> None:
    """Refuse a reduction of `n` rows of `width` features whose matrices would not fit."""
    groups = min(n, 2 * rank)
    check_memory(24.0 * groups * (groups + width), f"matching {width:,} sums", cure)


def reduce_rows(
    group_sums: GroupSums, weights: Array, *, rank: int, tol: float
) -> tuple[Indices, Array]:
    """Rows and weights that keep the sums of features which are seen only in groups.

    Each round splits the rows into twice as many groups as the rank and keeps at most half of the
    groups. The features must be of like scale and include a constant. `rank` is a first guess,
    and directions weaker than `tol` times the strongest count as dependent.
    """
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    rounds = max(1, math.ceil(math.log2(len(rows) / rank)))
    with progress_bar("recombining", rounds, "round") as bar:
        while True:
            groups = min(len(rows), max(2 * rank, _FEWEST_GROUPS))
            was_last = groups == len(rows)
            edges = np.arange(groups + 1) * len(rows) // groups
            factors = _group_factors(group_sums(rows, weights, edges), tol)
            rank = int(np.count_nonzero(factors))
            weights = weights * np.repeat(factors, np.diff(edges))
            rows, weights = rows[weights > 0], weights[weights > 0]
            bar.update()
            if was_last:
                return rows, weights


def _group_factors(sums: Array, tol: float) -> Array:
    """Non-negative factors, at most rank(sums) of them positive, with factors @ sums unchanged."""
    from scipy.linalg import qr

    # Rows of one length keep a light row with huge features from hiding the others.
    lengths = np.abs(sums).max(axis=1)
    null = _null_space(sums / lengths[:, None], tol)
    live, masses = np.arange(len(sums)), lengths.copy()
    while len(null):
        # A panel of vectors at a time leaves nearly all the work to matrix products.
        panel = np.array(null[:_PANEL], order="C")
        kept, emptied = np.split(_eliminate(panel, masses), [len(live) - len(panel)])
        (reflectors, tau), _ = qr(null[:, emptied], mode="raw", check_finite=False)
        null = _reflect(reflectors, tau, null[:, kept], "T")[len(panel) :]
        live, masses = live[kept], masses[kept]
    return np.bincount(live, masses, len(sums)) / lengths


def _reflect(reflectors: Array, tau: Array, matrix: Array, transpose: str) -> Array:
    """Q @ matrix ("N") or Q' @ matrix ("T"), for the Q of a raw QR. It may overwrite `matrix`."""
    from scipy.linalg.lapack import dormqr

    workspace = 64 * (matrix.shape[1] + 65)
    return dormqr("L", transpose, reflectors, tau, matrix, workspace, overwrite_c=True)[0]


def _null_space(matrix: Array, tol: float) -> Array:
    """Orthonormal rows v with v @ matrix = 0, to `tol` times the longest column."""
    from scipy.linalg import qr

    n, width = matrix.shape
    if width > n:  # Pivoting is slow, so a wide matrix is first made square without it.
        matrix = qr(matrix.T, mode="raw", check_finite=False)[1].T
    (reflectors, tau), triangle, _ = qr(matrix, mode="raw", pivoting=True, check_finite=False)
    strengths = np.abs(triangle.diagonal())
    rank = int(np.count_nonzero(strengths > tol * strengths[0]))
    if rank == n:
        return np.empty((0, n))
    last_columns = np.eye(n, n - rank, -rank, order="F")
    return _reflect(reflectors[:, :rank], tau[:rank], last_columns, "N").T


@vectorised
def _eliminate(null: Array, masses: Array) -> Indices:
    """Move `masses` along each null vector in turn until one more of them is zero.

    After each move a reflection leaves the remaining vectors orthonormal and zero at that place,
    so rounding errors do not grow as they can in Gaussian elimination. Returns all the places, with
    the emptied ones last.
    """
    count, n = null.shape
    place = np.arange(n)
    mirror = np.empty(n)
    for k in range(count):
        live = n - k
        vector = null[k]
        # Of the two directions, take the one that does not add to the total mass.
        drift = 0.0
        for i in range(live):
            drift += vector[i]
        sign = 1.0 if drift >= 0 else -1.0
        hit, step = -1, 0.0
        for i in range(live):
            if sign * vector[i] > 0 and (hit < 0 or masses[place[i]] < step * sign * vector[i]):
                hit, step = i, masses[place[i]] / (sign * vector[i])
        for i in range(live):
            masses[place[i]] = max(masses[place[i]] - step * sign * vector[i], 0.0)
        masses[place[hit]] = 0.0

        # The emptied place goes to the end, out of the loops' range.
        live -= 1
        place[hit], place[live] = place[live], place[hit]
        norm = 0.0
        for j in range(k, count):
            null[j, hit], null[j, live] = null[j, live], null[j, hit]
            norm += null[j, live] ** 2
        norm = math.copysign(math.sqrt(norm), vector[live])
        vector[live] += norm
        for i in range(live):
            mirror[i] = 0.0
        for j in range(k, count):
            row, entry = null[j], null[j, live]
            for i in range(live):
                mirror[i] += entry * row[i]
        for j in range(k + 1, count):
            row, entry = null[j], null[j, live] / (norm * vector[live])
            for i in range(live):
                row[i] -= entry * mirror[i]
    return place


@compiled
def _absolute_sums(matrix: Array, weights: Array) -> Array:
    sums = np.zeros(matrix.shape[1])
    for i in np.flatnonzero(weights):
        for j in range(matrix.shape[1]):
            sums[j] += weights[i] * abs(matrix[i, j])
    return sums


@compiled
def _compensated_sums(matrix: Array, rows: Indices, weights: Array, edges: Indices) -> Array:
    """Kahan sums of each group's weighted rows, with the group's weight as a last column."""
    width = matrix.shape[1]
    sums = np.zeros((len(edges) - 1, width + 1))
    for group in range(len(edges) - 1):
        total, lost = sums[group], np.zeros(width + 1)
        for i in range(edges[group], edges[group + 1]):
            row, weight = matrix[rows[i]], weights[i]
            for j in range(width):
                total[j], lost[j] = _add(total[j], weight * row[j] + lost[j])
            total[width], lost[width] = _add(total[width], weight + lost[width])
    return sums


@compiled
def _add(total: float, term: float) -> tuple[float, float]:
    """The rounded sum, and the part of `term` that the rounding lost."""
    rounded = total + term
    return rounded, term - (rounded - total)
