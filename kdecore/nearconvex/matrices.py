"""The few matrix operations that the losses need, alike for dense and sparse rows."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from kdecore._utils.validation import Array, Indices, Mask, TooLargeError

Matrix: TypeAlias = Any
"""A two-dimensional float64 array, or a `scipy.sparse.csr_array`."""

Selection: TypeAlias = Indices | slice

MAX_COLUMNS = 4096
"""The most columns for work whose cost is cubic in their number."""

EPS = float(np.finfo(np.float64).eps)

_CACHE_ENTRIES = 2**17
"""The number of floats that stay in the processor's cache together."""

_MIN_BLOCK_ROWS = 512
_RANK_TOLERANCE = 1e-13
"""An eigenvalue below this fraction of the largest counts as zero."""


def nonzero(divisor: float) -> float:
    """Return the number itself, or 1 in place of 0, so that it is safe to divide by."""
    return 1.0 if divisor == 0 else divisor


def as_shares(values: Array, total: float = 1.0) -> Array:
    """Rescale non-negative values to add up to `total`. If all are zero, they stay so."""
    return total * values / nonzero(values.sum())


def check_columns(rows: Matrix) -> None:
    """Refuse to factor a matrix that is too wide."""
    if rows.shape[1] > MAX_COLUMNS:
        raise TooLargeError(
            f"factoring {rows.shape[1]:,} columns is over the limit of {MAX_COLUMNS:,}; use fewer "
            "(only uniform sampling and the logistic, hinge and squared-distance losses' "
            "'sensitivity' method have no limit)"
        )


def cache_blocks(span: slice, width: int) -> list[slice]:
    """Split a span of rows, of `width` numbers each, into slices that fit in the cache."""
    step = max(_CACHE_ENTRIES // width, _MIN_BLOCK_ROWS)
    starts = range(span.start, span.stop, step)
    return [slice(start, min(start + step, span.stop)) for start in starts]


def row_blocks(rows: Matrix) -> list[slice]:
    """Split all the rows of a matrix into slices that fit in the cache."""
    height, width = rows.shape
    return cache_blocks(slice(0, height), width)


def select(mask: Mask) -> Selection:
    """Return an index for the marked rows. If all are, it is a slice, which copies nothing."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def expand(values: Array, mask: Mask) -> Array:
    """Return an array with `values` at the marked rows, and zeros at the others."""
    result = np.zeros(len(mask))
    result[mask] = values
    return result


def dense(rows: Matrix) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows


def scale_rows(rows: Matrix, factors: Array, *, overwrite: bool = False) -> Matrix:
    if sparse.issparse(rows):
        return sparse.diags_array(factors) @ rows
    return np.multiply(rows, factors[:, None], out=rows if overwrite else None)


def scale_columns(rows: Matrix, factors: Array, *, overwrite: bool = False) -> Matrix:
    if sparse.issparse(rows):
        return rows @ sparse.diags_array(factors)
    return np.multiply(rows, factors, out=rows if overwrite else None)


def append_columns(rows: Matrix, *columns: Array) -> Matrix:
    """Return a copy of the matrix with these columns added. A dense copy is in Fortran order."""
    if sparse.issparse(rows):
        added = [sparse.csr_array(column[:, None]) for column in columns]
        return sparse.hstack([rows, *added], format="csr")
    height, width = rows.shape
    joined = np.empty((height, width + len(columns)), order="F")
    # Transposing all at once would read the rows from memory once for each column.
    for part in row_blocks(rows):
        joined[part, :width] = rows[part]
    for index, column in enumerate(columns, start=width):
        joined[:, index] = column
    return joined


def homogeneous_rows(X: Matrix, y: Array | None) -> Matrix:
    """Return the rows (x, 1, y), whose product with (β, b, -1) is the residual.

    Without y, the result is a copy of X.
    """
    if y is None:
        return append_columns(X)
    return append_columns(X, np.ones(len(y)), y)


def squared_norms(rows: Matrix) -> Array:
    if sparse.issparse(rows):
        return rows.power(2).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows)


def largest_entries(rows: Matrix) -> Array:
    """Each row's largest absolute value."""
    if sparse.issparse(rows):
        return dense(abs(rows).max(axis=1)).ravel()
    return np.concatenate([abs(rows[part]).max(axis=1) for part in row_blocks(rows)])


def squared_distances(rows: Matrix, centre: Array) -> Array:
    """|row - centre|² for each row. Sparse rows stay sparse."""
    if not sparse.issparse(rows):
        return np.concatenate([squared_norms(rows[part] - centre) for part in row_blocks(rows)])
    return expanded_squares(rows, centre @ centre, rows @ centre)


def expanded_squares(rows: Matrix, centre_squares: Array, cross: Array) -> Array:
    """Return |row - centre|², given |centre|² as `centre_squares` and row·centre as `cross`.

    The result is rounded upward, so that bounds built on it stay true.
    """
    # The rounding error of a sum grows as the square root of its length.
    relative_error = (4 + np.sqrt(rows.shape[1])) * EPS
    squares = (squared_norms(rows) + centre_squares) * (1 + relative_error)
    return np.maximum(squares - 2 * cross, 0)


def gram(rows: Matrix, weights: Array) -> Array:
    """Return the sum of weight · row rowᵀ, as a dense matrix."""
    check_columns(rows)
    if sparse.issparse(rows):
        return dense(rows.T @ scale_rows(rows, weights))
    # Comparing the two ends first usually saves the pass over all the weights.
    weights_are_equal = weights[0] == weights[-1] and np.ptp(weights) == 0
    if weights_are_equal:
        return weights[0] * (rows.T @ rows)
    total = np.zeros((rows.shape[1], rows.shape[1]))
    for part in row_blocks(rows):
        block = rows[part]
        total += (block.T * weights[part]) @ block
    return total


def power_sums(rows: Matrix, basis: Array, z: float = 2.0) -> Array:
    """Return the sum of |entry|^z over each row of `rows @ basis`, a block of rows at a time."""
    sums = []
    for part in row_blocks(rows):
        block = rows[part] @ basis
        if z == 2:
            sums.append(squared_norms(block))
        else:
            sums.append(np.sum(abs(block) ** z, axis=1))
    return np.concatenate(sums)


def inverse_root(matrix: Array) -> Array:
    """Return B such that B Bᵀ is a generalised inverse of a positive semi-definite matrix.

    The matrix is first scaled to a unit diagonal, so that its rank does not depend on its units.
    """
    units = np.sqrt(np.maximum(matrix.diagonal(), 0))
    units[units == 0] = 1.0
    values, vectors = np.linalg.eigh(matrix / units / units[:, None])
    kept = values > _RANK_TOLERANCE * values[-1]
    root = vectors[:, kept] / np.sqrt(values[kept])
    return root / units[:, None]
