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


def check_columns(rows: Matrix) -> None:
    """Refuse to factor a matrix that is too wide."""
    if rows.shape[1] > MAX_COLUMNS:
        raise TooLargeError(
            f"factoring {rows.shape[1]:,} columns is over the limit of {MAX_COLUMNS:,}; use fewer "
            "(only uniform sampling and the logistic, hinge and squared-distance losses' "
            "'sensitivity' method have no limit)"
        )


def cache_blocks(span: slice, width: int) -> list[slice]:
    """`span` in slices whose rows, of `width` numbers each, stay in cache."""
    step = max(2**17 // width, 512)
    return [slice(at, min(at + step, span.stop)) for at in range(span.start, span.stop, step)]


def row_blocks(rows: Matrix) -> list[slice]:
    return cache_blocks(slice(0, rows.shape[0]), rows.shape[1])


def select(mask: Mask) -> Selection:
    """An index for the marked rows, which copies nothing if that is all of them."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def expand(values: Array, mask: Mask) -> Array:
    """The marked rows' values, with zeros for the other rows."""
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
    """A copy with any further columns. A dense one has each column contiguous."""
    if sparse.issparse(rows):
        return sparse.hstack([rows, *(sparse.csr_array(c[:, None]) for c in columns)], format="csr")
    joined = np.empty((len(rows), rows.shape[1] + len(columns)), order="F")
    # Transposing all at once would read the rows from memory once for each column.
    for part in row_blocks(rows):
        joined[part, : rows.shape[1]] = rows[part]
    for at, column in enumerate(columns, rows.shape[1]):
        joined[:, at] = column
    return joined


def homogeneous_rows(X: Matrix, y: Array | None) -> Matrix:
    """New rows p whose product with (β, b, -1) is the residual; without y, a copy of X."""
    return append_columns(X) if y is None else append_columns(X, np.ones(len(y)), y)


def squared_norms(rows: Matrix) -> Array:
    return rows.power(2).sum(axis=1) if sparse.issparse(rows) else np.einsum("ij,ij->i", rows, rows)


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
    """|row|² + |centre|² - 2 row·centre, rounded upward so that bounds built on it stay true."""
    allowance = 1 + (4 + np.sqrt(rows.shape[1])) * EPS
    return np.maximum((squared_norms(rows) + centre_squares) * allowance - 2 * cross, 0)


def gram(rows: Matrix, weights: Array) -> Array:
    """The sum of weight · row rowᵀ, as a dense matrix."""
    check_columns(rows)
    if sparse.issparse(rows):
        return dense(rows.T @ scale_rows(rows, weights))
    if weights[0] == weights[-1] and np.ptp(weights) == 0:
        return weights[0] * (rows.T @ rows)
    return np.asarray(sum((rows[part].T * weights[part]) @ rows[part] for part in row_blocks(rows)))


def power_sums(rows: Matrix, basis: Array, z: float = 2.0) -> Array:
    """The sum of |entry|^z over each row of `rows @ basis`, which is never held whole."""
    blocks = (rows[part] @ basis for part in row_blocks(rows))
    sums = (squared_norms(block) if z == 2 else (abs(block) ** z).sum(axis=1) for block in blocks)
    return np.concatenate(list(sums))


def inverse_root(matrix: Array) -> Array:
    """B with B Bᵀ a generalised inverse of a positive semi-definite matrix, whatever its units."""
    units = np.sqrt(np.maximum(matrix.diagonal(), 0))
    units[units == 0] = 1.0
    values, vectors = np.linalg.eigh(matrix / units / units[:, None])
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / units[:, None]
