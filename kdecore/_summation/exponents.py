"""The exponents of a leaf's Gaussian or Laplace terms, for some targets.

From four dimensions up, a Gaussian's exponents come from |s|² + |t|² - 2 s·t, in tiles that stay in
the processor's registers. That form loses digits as |s|² grows, so each leaf has its own origin.
Where a leaf is still too wide, the tiles only show which terms are worth taking by differences.

Here s is a source and t a target, and `rates` holds the factor that scales each axis. A tile is a
block of 6 targets by 8 sources. "By differences" means from the differences s - t themselves. A
target's ceiling is the exponent above which its terms are negligible.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.simd import add, aligned_zeros, filled, load, multiply_add, store
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array, Indices

TILE_TARGETS = 6
TILE_SOURCES = 8
MANY_AXES = 16
"""With this many axes, even inaccurate tiles save time, by screening out negligible terms."""

_LANES = (0,) * TILE_SOURCES
TRUSTED_SPREAD = 512.0
"""The greatest |s|² in a leaf whose tiles are trusted. A term then keeps about 13 digits."""
_TILE_ROUNDING = 1e-12
"""Bounds the error of an exponent from a tile, as a share of |s|² + |t|²."""
_LARGEST_SQUARE = 1e100
"""Tiles are not used beyond this |s|² or |t|², where their products could overflow."""
_MOST_RECOMPUTED = 16
"""If more of a leaf's terms pass the screen, it is quicker to take them all by differences."""


class Tiles(NamedTuple):
    """Each leaf's sources, scaled and measured from the leaf's centre."""

    values: Array
    """With shape (leaves, tiles, d + 1, TILE_SOURCES). After the d coordinates comes |s|²."""
    centres: Array
    spreads: Array
    """Each leaf's greatest |s|². It is empty if there are no tiles."""


NO_TILES = Tiles(np.zeros((0, 0, 0, 0)), np.zeros((0, 0)), np.zeros(0))


class Workspace(NamedTuple):
    """Working arrays, with a row for each target."""

    exponents: Array
    shifted: Array
    """-2 t and then |t|², where t is the scaled target, measured from a leaf's centre."""


def tiles_of(columns: Array, starts: Indices, rates: Array) -> Tiles:
    """The tiles of sources with shape (d, n), whose leaves begin at `starts`."""
    dim = len(columns)
    leaf_count = len(starts) - 1
    tiles_per_leaf = math.ceil(np.diff(starts).max() / TILE_SOURCES)
    tiles = Tiles(
        values=aligned_zeros((leaf_count, tiles_per_leaf, dim + 1, TILE_SOURCES)),
        centres=np.empty((leaf_count, dim)),
        spreads=np.empty(leaf_count),
    )
    _pack(columns, starts, rates, tiles)
    return tiles


@vectorised
def _pack(columns: Array, starts: Indices, rates: Array, tiles: Tiles) -> None:
    dim = len(columns)
    tiles_per_leaf = tiles.values.shape[1]
    for leaf in range(len(starts) - 1):
        values = tiles.values[leaf]
        scaled = np.zeros(tiles_per_leaf * TILE_SOURCES)
        squares = np.zeros(tiles_per_leaf * TILE_SOURCES)
        for a in range(dim):
            column = columns[a, starts[leaf] : starts[leaf + 1]]
            centre = column[0] + (column - column[0]).mean()
            tiles.centres[leaf, a] = centre
            rate = rates[a]
            for j in range(len(column)):
                scaled[j] = (column[j] - centre) * rate
                squares[j] += scaled[j] * scaled[j]
            _store_axis(values, a, scaled)
        _store_axis(values, dim, squares)
        tiles.spreads[leaf] = squares.max()


@vectorised
def _store_axis(values: Array, axis: int, column: Array) -> None:
    """Copy one coordinate of a leaf's sources into its tiles."""
    tile_count, axis_count, _ = values.shape
    for tile in range(tile_count):
        coordinates = load(column, tile * TILE_SOURCES, _LANES)
        store(values, (tile * axis_count + axis) * TILE_SOURCES, coordinates)


@vectorised
def workspace(target_count: int, starts: Indices, dim: int) -> Workspace:
    """Room for so many targets and the largest leaf, both rounded up to whole tiles."""
    rows = target_count + TILE_TARGETS
    # A spare tile keeps the rows of a full leaf from all falling in the same set of the cache.
    tiles_per_row = math.ceil(np.diff(starts).max() / TILE_SOURCES) + 1
    columns = tiles_per_row * TILE_SOURCES
    return Workspace(np.empty((rows, columns)), np.empty((rows, dim + 1)))


@vectorised
def fill_exponents(
    squared: bool,
    columns: Array,
    starts: Indices,
    tiles: Tiles,
    leaf: int,
    rates: Array,
    targets: Array,
    rows: Indices,
    ceilings: Array,
    space: Workspace,
) -> None:
    """Set row r of `space.exponents` to the exponents of a leaf's terms at `targets[rows[r]]`.

    They are Gaussian if `squared`, and otherwise Laplace. An exponent that is above its target's
    ceiling may be rough, but it stays above the ceiling.
    """
    low = starts[leaf]
    count = starts[leaf + 1] - low
    dim = len(rates)
    spread = tiles.spreads[leaf] if len(tiles.spreads) else np.inf
    is_trusted = spread <= TRUSTED_SPREAD
    can_screen = dim >= MANY_AXES and spread < _LARGEST_SQUARE
    fills_half_a_tile = 2 * len(rows) >= TILE_TARGETS
    uses_tiles = fills_half_a_tile and (is_trusted or can_screen)
    if uses_tiles:
        _shift(tiles.centres[leaf], rates, targets, rows, space.shifted)
        _multiply(tiles.values[leaf], space.shifted, len(rows), space.exponents)
    for r, row in enumerate(rows):
        has_tiled_exponents = uses_tiles and space.shifted[r, dim] < _LARGEST_SQUARE
        if has_tiled_exponents and is_trusted:
            continue
        exponents = space.exponents[r, :count]
        if has_tiled_exponents:
            ceiling = ceilings[row] + _TILE_ROUNDING * (spread + space.shifted[r, dim])
            if _recompute_below(ceiling, columns, low, rates, targets[row], exponents):
                continue
        _by_differences(squared, columns, low, rates, targets[row], exponents)


@vectorised
def _shift(centre: Array, rates: Array, targets: Array, rows: Indices, shifted: Array) -> None:
    """Fill `Workspace.shifted`. The last target is repeated, to complete its tile."""
    dim = len(centre)
    padding = -len(rows) % TILE_TARGETS
    for r in range(len(rows) + padding):
        target = targets[rows[min(r, len(rows) - 1)]]
        out = shifted[r]
        square = 0.0
        for a in range(dim):
            u = (target[a] - centre[a]) * rates[a]
            out[a] = -2 * u
            square += u * u
        out[dim] = square


@vectorised
def _multiply(values: Array, shifted: Array, target_count: int, exponents: Array) -> None:
    """Set `exponents` to |s|² + |t|² - 2 s·t for one leaf's tiles and the shifted targets.

    e0..e5 hold the exponents of eight sources at the targets t0..t5. They are written out so that
    they stay in vector registers, where they fill twelve of the sixteen.
    """
    dim = values.shape[1] - 1
    stride = exponents.shape[1]
    for tile in range(len(values)):
        first = tile * (dim + 1) * TILE_SOURCES
        for r in range(0, target_count, TILE_TARGETS):
            t0 = shifted[r]
            t1 = shifted[r + 1]
            t2 = shifted[r + 2]
            t3 = shifted[r + 3]
            t4 = shifted[r + 4]
            t5 = shifted[r + 5]
            squares = load(values, first + dim * TILE_SOURCES, _LANES)
            e0 = add(filled(t0[dim], _LANES), squares)
            e1 = add(filled(t1[dim], _LANES), squares)
            e2 = add(filled(t2[dim], _LANES), squares)
            e3 = add(filled(t3[dim], _LANES), squares)
            e4 = add(filled(t4[dim], _LANES), squares)
            e5 = add(filled(t5[dim], _LANES), squares)
            for a in range(dim):
                s = load(values, first + a * TILE_SOURCES, _LANES)
                e0 = multiply_add(s, filled(t0[a], _LANES), e0)
                e1 = multiply_add(s, filled(t1[a], _LANES), e1)
                e2 = multiply_add(s, filled(t2[a], _LANES), e2)
                e3 = multiply_add(s, filled(t3[a], _LANES), e3)
                e4 = multiply_add(s, filled(t4[a], _LANES), e4)
                e5 = multiply_add(s, filled(t5[a], _LANES), e5)
            corner = r * stride + tile * TILE_SOURCES
            store(exponents, corner, e0)
            store(exponents, corner + stride, e1)
            store(exponents, corner + 2 * stride, e2)
            store(exponents, corner + 3 * stride, e3)
            store(exponents, corner + 4 * stride, e4)
            store(exponents, corner + 5 * stride, e5)


@vectorised
def _recompute_below(
    ceiling: float, columns: Array, low: int, rates: Array, target: Array, exponents: Array
) -> bool:
    """Take the exponents below the ceiling by differences. Return False if they are too many."""
    count = 0
    for j in range(len(exponents)):
        count += exponents[j] <= ceiling
    if count == 0:
        return True
    if count > _MOST_RECOMPUTED:
        return False
    for j in range(len(exponents)):
        if exponents[j] <= ceiling:
            square = 0.0
            for a in range(len(target)):
                u = (columns[a, low + j] - target[a]) * rates[a]
                square += u * u
            exponents[j] = square
    return True


@vectorised
def _by_differences(
    squared: bool, columns: Array, low: int, rates: Array, target: Array, exponents: Array
) -> None:
    """Set the exponents of the sources from `low` on, by subtracting their coordinates."""
    exponents[:] = 0.0
    # Four axes at a time share one load and one store of each exponent.
    grouped_axes = len(target) // 4 * 4 if squared else 0
    for a in range(0, grouped_axes, 4):
        s0 = columns[a, low:]
        s1 = columns[a + 1, low:]
        s2 = columns[a + 2, low:]
        s3 = columns[a + 3, low:]
        t0, t1, t2, t3 = target[a : a + 4]
        rate0, rate1, rate2, rate3 = rates[a : a + 4]
        for j in range(len(exponents)):
            u0 = (s0[j] - t0) * rate0
            u1 = (s1[j] - t1) * rate1
            u2 = (s2[j] - t2) * rate2
            u3 = (s3[j] - t3) * rate3
            exponents[j] += u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3
    for a in range(grouped_axes, len(target)):
        column = columns[a, low:]
        centre = target[a]
        rate = rates[a]
        for j in range(len(exponents)):
            u = abs(column[j] - centre) * rate
            exponents[j] += u * u if squared else u
