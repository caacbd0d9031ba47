"""Carathéodory reduction: matching the weighted sums of D columns with at most D + 1 rows."""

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
"""Takes `(rows, weights, edges)`, and returns each group's weighted sum of features.

Group g is `rows[edges[g]:edges[g + 1]]`, and the result has shape `(groups, features)`.
"""

_ROUNDING_NOISE = 1e-14
"""A direction of the features that is weaker than this, relatively, counts as dependent."""
_FEWEST_GROUPS = 32
_PANEL = 64
"""Null vectors are used in batches ("panels") of this many, after which the others are updated."""

_LAPACK_BLOCK = 64
"""The largest block size in LAPACK's dormqr, which sets the size of its workspace."""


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
    n, columns = matrix.shape
    width = columns + 1  # The total weight is kept as the sum of a column of ones.
    given = as_weights(weights, n)
    check_reduction(n, width, rank=width, cure="use fewer columns")
    # Dividing by the largest weight first keeps the sum from overflowing.
    shares = given / given.max()
    total = shares.sum()
    shares /= total
    if float(total) * float(given.max()) == math.inf:
        raise ValueError("the weights add up to more than float64 can hold; scale them down")

    scales = _absolute_sums(matrix, shares)
    if not np.isfinite(scales).all():
        check_finite(matrix, "features", shares)
    scales[scales == 0] = 1.0
    scales = np.append(scales, 1.0)  # For the column of ones.

    def group_sums(rows: Indices, row_weights: Array, edges: Indices) -> Array:
        return _compensated_sums(matrix, rows, row_weights, edges) / scales

    with serial_blas():
        rows, kept_shares = reduce_rows(group_sums, shares, rank=width, tol=_ROUNDING_NOISE)
    return Coreset(rows, kept_shares * total * given.max())


def check_reduction(n: int, width: int, rank: int, cure: str) -> None:
    """Refuse a reduction of `n` rows of `width` features whose matrices would not fit."""
    groups = min(n, 2 * rank)
    floats = 3.0 * groups * (groups + width)  # Three copies of the sums and of their null space.
    check_memory(8 * floats, f"matching {width:,} sums", cure)


def reduce_rows(
    group_sums: GroupSums, weights: Array, *, rank: int, tol: float
) -> tuple[Indices, Array]:
    """Return a few rows and weights with the same sums of features as these `weights` give.

    Each round splits the rows into twice as many groups as the features' rank, and keeps at most
    half of the groups. So only `group_sums` needs to see the features. They must be of like scale
    and include a constant. `rank` is a first guess, and directions weaker than `tol` times the
    strongest count as dependent.
    """
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    rounds = max(1, math.ceil(math.log2(len(rows) / rank)))
    with progress_bar("recombining", rounds, "round") as bar:
        while True:
            groups = min(len(rows), max(2 * rank, _FEWEST_GROUPS))
            is_last_round = groups == len(rows)  # Each group is a single row.
            edges = np.arange(groups + 1) * len(rows) // groups
            factors = _group_factors(group_sums(rows, weights, edges), tol)
            rank = int(np.count_nonzero(factors))
            group_sizes = np.diff(edges)
            weights = weights * np.repeat(factors, group_sizes)
            kept = weights > 0
            rows = rows[kept]
            weights = weights[kept]
            bar.update()
            if is_last_round:
                return rows, weights


def _group_factors(sums: Array, tol: float) -> Array:
    """Return a factor ≥ 0 for each row of `sums`, such that `factors @ sums` is the rows' total.

    At most rank(sums) of the factors are positive.
    """
    from scipy.linalg import qr

    # Each row is scaled to size 1, and its size becomes its mass. Otherwise a row with huge
    # features would hide the others from the test of rank.
    sizes = np.abs(sums).max(axis=1)
    null = _null_space(sums / sizes[:, None], tol)
    masses = sizes.copy()
    live = np.arange(len(sums))  # The rows whose mass has not yet been brought to zero.
    while len(null):
        # Taking a panel of vectors at a time leaves nearly all the work to matrix products.
        panel = np.array(null[:_PANEL], order="C")
        order = _eliminate(panel, masses)
        kept_count = len(live) - len(panel)
        kept = order[:kept_count]
        emptied = order[kept_count:]
        # Rotate the null vectors so that all but the first few are zero at the emptied rows.
        (reflectors, tau), _ = qr(null[:, emptied], mode="raw", check_finite=False)
        rotated = _apply_Q(reflectors, tau, null[:, kept], transpose=True)
        null = rotated[len(panel) :]
        live = live[kept]
        masses = masses[kept]
    factors = np.zeros(len(sums))
    factors[live] = masses / sizes[live]
    return factors


def _apply_Q(reflectors: Array, tau: Array, matrix: Array, *, transpose: bool) -> Array:
    """Return Q @ matrix, or Qᵀ @ matrix, for the Q of a raw QR. This may overwrite `matrix`."""
    from scipy.linalg.lapack import dormqr

    workspace = _LAPACK_BLOCK * (matrix.shape[1] + _LAPACK_BLOCK + 1)
    operation = "T" if transpose else "N"
    product, *_ = dormqr("L", operation, reflectors, tau, matrix, workspace, overwrite_c=True)
    return product


def _null_space(matrix: Array, tol: float) -> Array:
    """Return orthonormal rows v with v @ matrix = 0, to within `tol` times the longest column."""
    from scipy.linalg import qr

    n, width = matrix.shape
    if width > n:
        # Pivoting is slow, so a wide matrix is first replaced by a square one with the same span.
        _, triangle = qr(matrix.T, mode="raw", check_finite=False)
        matrix = triangle.T
    (reflectors, tau), triangle, _ = qr(matrix, mode="raw", pivoting=True, check_finite=False)
    strengths = np.abs(triangle.diagonal())
    rank = int(np.count_nonzero(strengths > tol * strengths[0]))
    if rank == n:
        return np.empty((0, n))
    # The null space is the last n - rank columns of Q, which these unit vectors pick out.
    unit_vectors = np.eye(n, n - rank, k=-rank, order="F")
    return _apply_Q(reflectors[:, :rank], tau[:rank], unit_vectors, transpose=False).T


@vectorised
def _eliminate(null: Array, masses: Array) -> Indices:
    """Move `masses` along each null vector in turn, until one more mass is zero each time.

    Both arrays are overwritten. The result lists the indices of `masses`, the emptied ones last.
    """
    count, n = null.shape
    order = np.arange(n)  # The index in `masses` of each column of `null`.
    scratch = np.empty(n)
    for k in range(count):
        live = n - k  # The number of masses that have not been emptied.
        emptied = _empty_one_mass(null[k], masses, order, live)
        # The emptied column goes to the end, where later steps do not look.
        last = live - 1
        order[emptied], order[last] = order[last], order[emptied]
        squared_norm = 0.0
        for j in range(k, count):
            null[j, emptied], null[j, last] = null[j, last], null[j, emptied]
            squared_norm += null[j, last] ** 2
        _clear_column(null, k, last, math.sqrt(squared_norm), scratch)
    return order


@vectorised
def _empty_one_mass(vector: Array, masses: Array, order: Indices, live: int) -> int:
    """Move the first `live` masses along `vector` until one is zero, and return its position."""
    # Of the two directions, take the one that does not add to the total mass.
    total = 0.0
    for i in range(live):
        total += vector[i]
    sign = 1.0 if total >= 0 else -1.0

    # The simplex method's ratio test finds the mass that reaches zero first.
    first = -1
    step = 0.0
    for i in range(live):
        rate = sign * vector[i]
        if rate > 0:
            mass = masses[order[i]]
            if first < 0 or mass < step * rate:
                first = i
                step = mass / rate

    for i in range(live):
        moved = masses[order[i]] - step * sign * vector[i]
        masses[order[i]] = max(moved, 0.0)
    masses[order[first]] = 0.0
    return first


@vectorised
def _clear_column(null: Array, k: int, column: int, norm: float, scratch: Array) -> None:
    """Recombine the rows from k on, so that those after row k have no part in this column.

    This is a Householder reflection. It keeps the rows orthonormal, so rounding errors do not grow
    as they can in Gaussian elimination. Only the entries before `column`, in the rows after k, are
    updated, since no others are read again. `norm` is the length of the column from row k on.
    """
    count = len(null)
    norm = math.copysign(norm, null[k, column])
    null[k, column] += norm  # The column is now the Householder vector v.

    # scratch = v @ null.
    for i in range(column):
        scratch[i] = 0.0
    for j in range(k, count):
        row = null[j]
        v_j = row[column]
        for i in range(column):
            scratch[i] += v_j * row[i]

    half_v_squared = norm * null[k, column]
    for j in range(k + 1, count):
        row = null[j]
        factor = row[column] / half_v_squared
        for i in range(column):
            row[i] -= factor * scratch[i]


@compiled
def _absolute_sums(matrix: Array, weights: Array) -> Array:
    """Return each column's weighted sum of absolute values, skipping rows of weight zero."""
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
        total = sums[group]
        lost = np.zeros(width + 1)
        for i in range(edges[group], edges[group + 1]):
            row = matrix[rows[i]]
            weight = weights[i]
            for j in range(width):
                total[j], lost[j] = _add_with_error(total[j], weight * row[j] + lost[j])
            total[width], lost[width] = _add_with_error(total[width], weight + lost[width])
    return sums


@compiled
def _add_with_error(total: float, term: float) -> tuple[float, float]:
    """Return the rounded sum, and the part of `term` that the rounding lost."""
    rounded = total + term
    return rounded, term - (rounded - total)
