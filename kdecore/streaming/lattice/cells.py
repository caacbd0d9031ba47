"""Cubic cells in bandwidth units, and the sums of powers of the rows' offsets within each.

The window is a fixed block of the lattice around its origin. A cell's place is its row-major
position in the window, and its number is its position among the cells that are in use.

A row has a weight w, and an offset (u, v) in [-1, 1]² from its cell's centre. A cell's power sums
are Σ w u^j v^k over its rows. On a line the offset is v alone, so u and j are always 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._summation import simd
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices

POWERS = 12
"""The power sums run over the exponents from 0 to 11 on each axis."""
OUTSIDE = -1
"""The cell of a row that lies in none."""
WINDOW_CELLS = 2**20
"""Cells are looked up in a table of this length, which covers a window around the origin."""

_LANES = (0,) * POWERS
"""Only this tuple's length matters. It tells `simd` the length of a vector at compile time."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Some of the cells of a lattice. `(x - origin) @ whitening` is x in bandwidth units."""

    origin: Array
    whitening: Array
    side: float
    places: Indices
    """Each cell's position in the window, in row-major order."""

    @property
    def dim(self) -> int:
        return len(self.origin)

    @property
    def sums_shape(self) -> tuple[int, int, int]:
        """The shape of the power sums, whose axes are the cell and the exponents j and k."""
        return len(self.places), POWERS ** (self.dim - 1), POWERS

    @cached_property
    def _numbers(self) -> Indices:
        """The number of the cell at each place of the window, or OUTSIDE."""
        numbers = np.full(WINDOW_CELLS, OUTSIDE)
        numbers[self.places] = np.arange(len(self.places))
        return numbers

    def locate(self, points: Array) -> tuple[Indices, Array]:
        """Each point's cell, and its offset (u, v) in [-1, 1]² from the centre. On a line u = 0."""
        places, offsets = window_places(points, self.origin, self.whitening / self.side)
        return _looked_up(places, self._numbers), offsets

    def count_inside(self, points: Array) -> int:
        return int(np.count_nonzero(self.locate(points)[0] != OUTSIDE))

    def centres(self) -> Array:
        """The cells' centres in bandwidth units, with shape (cells, dim)."""
        length = _window_length(self.dim)
        corners = np.column_stack(np.unravel_index(self.places, (length,) * self.dim))
        return (corners - length // 2 + 0.5) * self.side


def _window_length(dim: int) -> int:
    """The number of cells along each axis of the window."""
    return round(WINDOW_CELLS ** (1 / dim))


def window_places(points: Array, origin: Array, to_cells: Array) -> tuple[Indices, Array]:
    """Each point's position in the window, or OUTSIDE, and its offset within that cell."""
    places = np.empty(len(points), np.intp)
    offsets = np.zeros((len(points), 2))
    # The tuple's length tells the compiler the dimension.
    _place(points, tuple(origin), to_cells, _window_length(len(origin)), places, offsets)
    return places, offsets


@compiled
def _place(
    points: Array, origin: Any, to_cells: Array, length: int, places: Indices, offsets: Array
) -> None:
    """Fill in `places` and `offsets` for `window_places`."""
    dim = len(origin)
    first_column = 2 - dim  # On a line the offset is v, and u stays 0.
    half = length // 2
    for row in range(len(points)):
        place = 0
        for axis in range(dim):
            position = 0.0
            for other in range(dim):
                position += (points[row, other] - origin[other]) * to_cells[other, axis]
            if not abs(position) < half:
                place = OUTSIDE
                break
            corner = np.floor(position)
            place = place * length + int(corner) + half
            offsets[row, first_column + axis] = 2 * (position - corner) - 1
        places[row] = place


@compiled
def _looked_up(places: Indices, numbers: Indices) -> Indices:
    """`places`, overwritten with the numbers of their cells."""
    for row in range(len(places)):
        if places[row] != OUTSIDE:
            places[row] = numbers[places[row]]
    return places


@compiled
def add_power_sums(cells: Indices, offsets: Array, weights: Array, sums: Array) -> None:
    """Add located rows to `sums`, in their order. Rows in no cell are passed over."""
    powers_of_u = sums.shape[1]
    for row in range(len(cells)):
        if cells[row] == OUTSIDE:
            continue
        u = offsets[row, 0]
        powers_of_v = simd.powers(offsets[row, 1], _LANES)
        term = weights[row]
        for j in range(powers_of_u):
            start = (cells[row] * powers_of_u + j) * POWERS  # the flat index of sums[cell, j, 0]
            before = simd.load(sums, start, _LANES)
            after = simd.multiply_add(simd.filled(term, _LANES), powers_of_v, before)
            simd.store(sums, start, after)
            term *= u
