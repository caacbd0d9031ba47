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


class UnresolvedError(ValueError):
    """Some rows are so much larger than others that rounding hides the small ones."""

    def __init__(self) -> None:
        super().__init__(
            "the weighted rows differ too much in size to be factored together in float64; "
            "leave out the extreme rows or weights"
        )


def column_units(rows: Matrix) -> Array:
    """Each column's median non-zero size, which neither huge rows nor zeros disturb."""
    check_columns(rows)  # Every factorisation starts here.
    columns = rows.T
    if sparse.issparse(rows):
        by_column = rows.tocsc()
        columns = np.split(by_column.data, by_column.indptr[1:-1])
    entries = (column[column != 0] for column in columns)
    samples = (abs(found[:: len(found) // MEDIAN_SAMPLE + 1]) for found in entries)
    return np.array([np.median(sample) if len(sample) else 1.0 for sample in samples])


def row_space(rows: Matrix) -> Array:
    """A `(d, rank)` basis of the row space, in which rows of like sizes are roughly orthonormal.

    Tall sparse rows are sketched, in time proportional to their non-zeros (Clarkson and Woodruff
    2017). The directions that the sketch drops are then checked on the rows themselves, so bad
    luck can cost time but cannot change the result.
    """
    n, d = rows.shape
    if sparse.issparse(rows) and n > 2 * SKETCH_ROWS_PER_COLUMN * d:
        basis, dropped, cutoff = _split_directions(_sketch(rows))
        if power_sums(rows, dropped).sum() <= cutoff**2 * dropped.shape[1]:
            return basis
    triangle: Matrix = np.zeros((0, d))
    for part in row_blocks(rows):
        triangle = np.linalg.qr(np.vstack([triangle, dense(rows[part])]), mode="r")
    return _split_directions(triangle)[0]


def _sketch(rows: Matrix) -> Array:
    """Add each row, with random signs, to a few rows of a short matrix."""
    n, d = rows.shape
    rng, height, copies = np.random.default_rng(0), SKETCH_ROWS_PER_COLUMN * d, SKETCH_COPIES
    signs = rng.choice([-1.0, 1.0], n * copies) / np.sqrt(copies)
    layout = (signs, rng.integers(height, size=n * copies), np.arange(n + 1) * copies)
    return dense(sparse.csc_array(layout, shape=(height, n)) @ rows)


def _split_directions(short: Array) -> tuple[Array, Array, float]:
    """A whitening basis of the row space, an orthonormal one of the rest, and the cut-off."""
    _, values, vectors = np.linalg.svd(np.linalg.qr(short, mode="r"))
    cutoff = RANK_TOLERANCE * values[0]
    rank = int((values > cutoff).sum())
    return vectors[:rank].T / values[:rank], vectors[rank:].T, cutoff


def whiten(rows: Matrix, scale: Array, basis: Array) -> Array:
    """Recombine the columns of `basis` until those of `scale * (rows @ basis)` are orthonormal.

    A Gram matrix resolves only half of float64's digits, so the step repeats in the new basis
    until that matrix is well conditioned.
    """
    for _ in range(6):
        moments = np.zeros((basis.shape[1],) * 2)
        for part in row_blocks(rows):
            block = rows[part] @ basis
            block *= scale[part, None]
            moments += block.T @ block
        lengths = np.sqrt(np.diag(moments))
        if not 1e-140 < lengths.min() <= lengths.max() < 1e140:
            break
        values, vectors = np.linalg.eigh(moments / lengths / lengths[:, None])
        basis = (basis / lengths) @ (vectors / np.sqrt(np.maximum(values, 1e-14)))
        if values[0] > 1e-4:
            return basis
    raise UnresolvedError


def rounding_margin(rows: Matrix, scale: Array, basis: Array) -> float:
    """A factor just above 1 that allows for cancellation in `scale * (rows @ basis)`."""
    column_norms = np.sqrt(sum(scale[part] ** 2 @ rows[part] ** 2 for part in row_blocks(rows)))
    noise = EPS * np.linalg.norm(basis * column_norms[:, None])
    if not noise < 0.02:
        raise UnresolvedError
    return float(1 + 2 * noise)


def in_groups(bound: Callable[[Selection], Array], log_sizes: Array) -> Array:
    """`bound(all rows)`, or if that is unresolved, the bounds of the large and small rows apart.

    A row's share of the whole loss is at most its share of any part, so the result stays valid.
    """

    def bound_part(rows: Selection) -> Array:
        try:
            return bound(rows)
        except UnresolvedError:
            sizes, numbers = log_sizes[rows], np.arange(len(log_sizes))[rows]
            large = sizes > (sizes.min() + sizes.max()) / 2
            result = np.ones(len(sizes))
            if np.ptp(sizes) > 0.1:
                for group in (large, ~large):
                    result[group] = bound_part(numbers[group])
            return result

    present = log_sizes > -np.inf
    return expand(bound_part(select(present)), present) if present.any() else np.zeros(len(present))
