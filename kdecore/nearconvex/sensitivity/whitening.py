"""Orthonormal coordinates for rows that may be sparse, dependent, or of very different sizes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import (
    EPS,
    Matrix,
    Selection,
    check_columns,
    dense,
    expand,
    power_sums,
    row_blocks,
    select,
)

RANK_TOLERANCE = 1e-13
"""Columns that are dependent to this relative precision count as dependent."""

MEDIAN_SAMPLE = 2**16
"""A column's unit needs only to be typical, so it comes from at most this many entries."""

SKETCH_ROWS_PER_COLUMN = 8
SKETCH_COPIES = 4
"""Each row is added to this many rows of the sketch."""

_MAX_WHITENING_ROUNDS = 6
_MAX_ROUNDING_NOISE = 0.02
"""A larger relative error in the whitened rows raises `UnresolvedError`."""
_LEAST_EIGENVALUE = 1e-14
"""A smaller eigenvalue of a correlation matrix is rounding error, and may even be negative."""
_WELL_CONDITIONED_EIGENVALUE = 1e-4
"""Whitening ends after a round whose correlation matrix has no eigenvalue below this."""
_LEAST_LOG_SPREAD = 0.1
"""Rows whose log sizes span less than this are too alike for a split to help."""


class UnresolvedError(ValueError):
    """Some rows are so much larger than others that rounding hides the small ones."""

    def __init__(self) -> None:
        super().__init__(
            "the weighted rows differ too much in size to be factored together in float64; "
            "leave out the extreme rows or weights"
        )


def column_units(rows: Matrix) -> Array:
    """Return each column's median non-zero absolute value, which outliers and zeros do not move."""
    check_columns(rows)  # Every factorisation starts here.
    columns = rows.T
    if sparse.issparse(rows):
        by_column = rows.tocsc()
        columns = np.split(by_column.data, by_column.indptr[1:-1])
    units = np.ones(rows.shape[1])
    for index, column in enumerate(columns):
        entries = column[column != 0]
        if len(entries) > 0:
            stride = len(entries) // MEDIAN_SAMPLE + 1
            units[index] = np.median(abs(entries[::stride]))
    return units


def row_space(rows: Matrix) -> Array:
    """A `(d, rank)` basis of the row space, in which rows of like sizes are roughly orthonormal.

    Tall sparse rows are sketched, in time proportional to their non-zeros (Clarkson and Woodruff
    2017). The directions that the sketch drops are then checked on the rows themselves, so bad
    luck can cost time but cannot change the result.
    """
    n, d = rows.shape
    if sparse.issparse(rows) and n > 2 * SKETCH_ROWS_PER_COLUMN * d:
        basis, dropped, cutoff = _split_directions(_sketch(rows))
        dropped_energy = power_sums(rows, dropped).sum()
        if dropped_energy <= cutoff**2 * dropped.shape[1]:
            return basis
    R: Matrix = np.zeros((0, d))
    for part in row_blocks(rows):
        stacked = np.vstack([R, dense(rows[part])])
        R = np.linalg.qr(stacked, mode="r")
    basis, _, _ = _split_directions(R)
    return basis


def _sketch(rows: Matrix) -> Array:
    """Add each row, with random signs, to a few rows of a short matrix."""
    n, d = rows.shape
    rng = np.random.default_rng(0)
    height = SKETCH_ROWS_PER_COLUMN * d
    entries = n * SKETCH_COPIES
    signs = rng.choice([-1.0, 1.0], entries) / np.sqrt(SKETCH_COPIES)
    destinations = rng.integers(height, size=entries)
    column_starts = np.arange(n + 1) * SKETCH_COPIES
    embedding = sparse.csc_array((signs, destinations, column_starts), shape=(height, n))
    return dense(embedding @ rows)


def _split_directions(short: Array) -> tuple[Array, Array, float]:
    """Return a whitening basis of the row space, a basis of the null space, and the cut-off.

    The null space has the singular values at or below the cut-off, and its basis is orthonormal.
    """
    _, values, vectors = np.linalg.svd(np.linalg.qr(short, mode="r"))
    cutoff = RANK_TOLERANCE * values[0]
    rank = int((values > cutoff).sum())
    whitening_basis = vectors[:rank].T / values[:rank]
    null_basis = vectors[rank:].T
    return whitening_basis, null_basis, cutoff


def whiten(rows: Matrix, scale: Array, basis: Array) -> Array:
    """Recombine the columns of `basis` until those of `scale * (rows @ basis)` are orthonormal.

    A Gram matrix resolves only half of float64's digits, so the step repeats in the new basis
    until that matrix is well conditioned.
    """
    rank = basis.shape[1]
    for _ in range(_MAX_WHITENING_ROUNDS):
        moments = np.zeros((rank, rank))
        for part in row_blocks(rows):
            block = rows[part] @ basis
            block *= scale[part, None]
            moments += block.T @ block
        lengths = np.sqrt(np.diag(moments))
        safe_to_square = lengths.min() > 1e-140 and lengths.max() < 1e140
        if not safe_to_square:
            break
        correlations = moments / lengths / lengths[:, None]
        values, vectors = np.linalg.eigh(correlations)
        whitener = vectors / np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))
        basis = (basis / lengths) @ whitener
        was_well_conditioned = values[0] > _WELL_CONDITIONED_EIGENVALUE
        if was_well_conditioned:
            return basis
    raise UnresolvedError


def rounding_margin(rows: Matrix, scale: Array, basis: Array) -> float:
    """Return a factor just above 1 that allows for cancellation in `scale * (rows @ basis)`."""
    column_squares = np.zeros(rows.shape[1])
    for part in row_blocks(rows):
        column_squares += scale[part] ** 2 @ rows[part] ** 2
    column_norms = np.sqrt(column_squares)
    noise = EPS * np.linalg.norm(basis * column_norms[:, None])
    if noise < _MAX_ROUNDING_NOISE:
        return float(1 + 2 * noise)
    raise UnresolvedError


def in_groups(bound: Callable[[Selection], Array], log_sizes: Array) -> Array:
    """Call `bound` on all the rows. If it raises `UnresolvedError`, split the rows by size.

    A row's share of the whole loss is at most its share of any part, so the result stays valid.
    Rows of size zero get the bound 0.
    """

    def bound_part(rows: Selection) -> Array:
        try:
            return bound(rows)
        except UnresolvedError:
            indices = np.arange(len(log_sizes))[rows]
            sizes = log_sizes[rows]
            bounds = np.ones(len(sizes))  # No share exceeds 1, if splitting cannot help.
            if np.ptp(sizes) > _LEAST_LOG_SPREAD:
                is_large = sizes > (sizes.min() + sizes.max()) / 2
                bounds[is_large] = bound_part(indices[is_large])
                bounds[~is_large] = bound_part(indices[~is_large])
            return bounds

    is_nonzero = log_sizes > -np.inf
    if not is_nonzero.any():
        return np.zeros(len(log_sizes))
    return expand(bound_part(select(is_nonzero)), is_nonzero)
