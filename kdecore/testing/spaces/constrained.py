"""Spaces of arrays whose entries obey a joint constraint."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kdecore._utils.validation import Array, Mask, as_count
from kdecore.testing.scalars import scales
from kdecore.testing.spaces.arrays import ArraySpace, special_scales

_SHARE_OF_NONZERO_ENTRIES = 0.8
"""In `_special_entries`, the other coordinates are zero, so the matrix is often nearly diagonal."""


@dataclass
class Simplex(ArraySpace):
    """Probability vectors with `k` positive entries.

    Parameters
    ----------
    k : int
        The number of entries.

    Notes
    -----
    A search lets an entry fall to about 1e-60, but not to zero. In ball arithmetic a point is
    divided by its exact sum.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.testing import Simplex, worst_case
    >>> worst_case(lambda p: (-p @ np.log(p), np.log(4)), p=Simplex(4), rng=0).witness
    {'p': array([0.25, 0.25, 0.25, 0.25])}
    """

    k: int

    def __post_init__(self) -> None:
        self.shape = (as_count(self.k, "k"),)

    def _entries(self) -> st.SearchStrategy[float]:
        return scales()

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        return special_scales(rng, count)

    def _from_entries(self, entries: tuple[float, ...]) -> Array:
        return np.divide(entries, sum(entries))

    def _decode(self, coordinates: Array) -> Array:
        weights = np.exp(coordinates)
        return weights / weights.sum(axis=1, keepdims=True)

    def _encode(self, point: Any) -> Array:
        return np.log(point / point.max())

    def _nearest_member(self, entries: Array) -> Array | None:
        """Adjust the largest entry to make the sum 1, so that the others keep their few digits."""
        point = entries.copy()
        largest = point.argmax()
        sum_of_others = math.fsum(np.delete(point, largest))
        reliable_digits = sys.float_info.dig
        point[largest] = round(1 - sum_of_others, reliable_digits)
        return point if point.min() > 0 else None

    def _on_balls(self, point: Any, lifter: Any) -> Any:
        weights = super()._on_balls(point, lifter)
        return weights / weights.sum()

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        point = tracer.unknown(name, self.shape)
        remainder = 1 - sum(point[:-1])
        point[-1] = tracer.define(point[-1], remainder)
        tracer.assume(point, ">")
        return point


@dataclass
class PositiveDefinite(ArraySpace):
    """Symmetric, positive definite matrices of shape `(d, d)`.

    Parameters
    ----------
    d : int
        The number of rows.

    Examples
    --------
    Hadamard's inequality is an equation for a diagonal matrix.

    >>> import numpy as np
    >>> from kdecore.testing import PositiveDefinite, worst_case
    >>> def hadamard(A):
    ...     return np.linalg.det(A), A.diagonal().prod()
    >>> worst_case(hadamard, A=PositiveDefinite(2), rng=0).witness["A"]
    array([[1., 0.],
           [0., 1.]])
    """

    d: int

    def __post_init__(self) -> None:
        d = as_count(self.d, "d")
        self.shape = (d, d)

    @property
    def size(self) -> int:  # type: ignore[override]
        """The number of coordinates."""
        return self.d * (self.d + 1) // 2

    def _entries(self) -> st.SearchStrategy[float]:
        return st.integers(-24, 24).map(lambda k: k / 8)

    def _special_entries(self, rng: np.random.Generator, count: Any) -> Array:
        eighths = rng.integers(-24, 25, count) / 8
        is_nonzero = rng.random(count) < _SHARE_OF_NONZERO_ENTRIES
        return eighths * is_nonzero

    def _from_entries(self, entries: tuple[float, ...]) -> Array:
        return self._decode(np.array([entries])).reshape(self.shape)

    @property
    def _below_diagonal(self) -> Mask:
        return np.tri(self.d, k=-1, dtype=bool)

    def _decode(self, coordinates: Array) -> Array:
        """Build each matrix as L Lᵀ, from its Cholesky factor L.

        The first d coordinates are the logs of the matrix's diagonal. The others fill in a unit
        lower triangle, whose rows are then scaled to give that diagonal.
        """
        count = len(coordinates)
        diagonals = np.exp(coordinates[:, : self.d])
        factors = np.tile(np.eye(self.d), (count, 1, 1))
        factors[:, self._below_diagonal] = np.sinh(coordinates[:, self.d :] / 2)
        squared_row_norms = (factors**2).sum(axis=2)
        factors *= np.sqrt(diagonals / squared_row_norms)[:, :, None]
        # Unlike a matrix product, this sum is sure to be exactly symmetric.
        products_of_rows = factors[:, :, None, :] * factors[:, None, :, :]
        return products_of_rows.sum(axis=3).reshape(count, -1)

    def _encode(self, point: Any) -> Array:
        factor = np.linalg.cholesky(point)
        unit_triangle = factor / factor.diagonal()[:, None]
        below_diagonal = unit_triangle[self._below_diagonal]
        return np.concatenate([np.log(point.diagonal()), 2 * np.arcsinh(below_diagonal)])

    def _nearest_member(self, entries: Array) -> Array | None:
        lower = np.tril(entries.reshape(self.shape))
        point = lower + np.tril(lower, -1).T
        try:
            np.linalg.cholesky(point)
        except np.linalg.LinAlgError:
            return None
        return point

    def _on_balls(self, point: Any, lifter: Any) -> Any:
        matrix = super()._on_balls(point, lifter)
        np.linalg.cholesky(matrix)  # This raises an error if rounding has made it indefinite.
        return matrix

    def _as_unknown(self, name: str, tracer: Any) -> Any:
        matrix = tracer.unknown(name, self.shape)
        for row in range(self.d):
            matrix[row, :row] = matrix[:row, row]  # The matrix is symmetric.
            # By Sylvester's criterion, the leading minors are positive.
            leading_block = matrix[: row + 1, : row + 1]
            tracer.assume(np.linalg.det(leading_block), ">")
        return matrix
