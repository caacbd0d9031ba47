"""Euclidean distances between many rows, in any dimension."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array

_ALL_PAIRS_ROWS = 2000
_LARGEST_SQUARE = 1e4
"""Of a row's norm. Beyond it, distances from inner products lose too many digits."""


def median_distance(points: Array, weights: Array) -> float:
    """Between distinct points, or 1 if there are none. Of many rows, 2^18 pairs are drawn."""
    if len(points) <= _ALL_PAIRS_ROWS and np.ptp(weights) == 0:
        distances = pdist(points)
    else:
        pairs = np.random.default_rng(0).choice(len(points), (128, 2, 2048), p=weights)
        distances = np.concatenate(
            [np.linalg.norm(points[i] - points[j], axis=1) for i, j in pairs]
        )
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


class SquaredDistances:
    """To the rows of b, in units of `length`. A matrix product is far quicker than `cdist`."""

    def __init__(self, b: Array, length: float) -> None:
        self._length, self._columns = length, np.divide(b.T, length, order="C")
        self._squares = np.einsum("ij,ij->j", self._columns, self._columns)
        self._is_far = self._squares.max(initial=0) > _LARGEST_SQUARE

    def __call__(self, a: Array) -> Array:
        a = a / self._length
        squares = np.einsum("ij,ij->i", a, a)
        if self._is_far and squares.max(initial=0) > _LARGEST_SQUARE:
            return cdist(a, self._columns.T, "sqeuclidean")
        return _from_inner_products(a @ self._columns, squares, self._squares)


@vectorised
def _from_inner_products(matrix: Array, left: Array, right: Array) -> Array:
    for i in range(len(left)):
        row = matrix[i]
        for j in range(len(right)):
            row[j] = abs(left[i] + right[j] - 2 * row[j])
    return matrix


@vectorised
def gaussian_of(squares: Array) -> Array:
    """exp(-squares), in place."""
    for i in range(len(squares)):
        row = squares[i]
        for j in range(len(row)):
            row[j] = exp_negative(row[j])
    return squares
