"""Compiled loops that move values between points and a lattice, with cardinal B-splines.

Every loop works in three dimensions. An axis that the data lack has a stencil of one node, and
since stencils are tuples, whose lengths are part of their type, the compiler removes it. The last
axis of a stencil is one vector.
"""

import math
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np

from kdecore._summation.simd import Vector, dot, filled, load, multiply_add, store
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices

Stencil: TypeAlias = tuple[int, ...]
_BATCH = 64
_BLOCK = 4
_FARTHEST = 2.0**30
_STRIP = 960
"""Columns that stay in the cache together. Every order divides it."""


@cache
def spline_pieces(order: int) -> Array:
    """Column k holds the polynomial in t, highest power first, for the k-th node of a stencil.

    A point at x = j + t, with 0 ≤ t < 1, reaches the nodes j + k; node i lies at i + 1 - order/2.
    """
    pieces = np.zeros((order, order))
    for node, power in np.ndindex(order, order):
        shift = order - 1 - node
        total = sum(
            (-1) ** i * math.comb(order, i) * (shift - i) ** (order - 1 - power)
            for i in range(shift + 1)
        )
        exact = Fraction(total * math.comb(order - 1, power), math.factorial(order - 1))
        pieces[order - 1 - power, node] = exact
    return pieces


def loop_arguments(order: int, lattice: Array) -> tuple[Array, Stencil, Stencil, Stencil, Array]:
    """The pieces, the three stencils, and the lattice with three axes."""
    absent = 3 - lattice.ndim
    first, second, third = [(0,)] * absent + [tuple(range(order))] * lattice.ndim
    whole = lattice.reshape((1,) * absent + lattice.shape)
    return spline_pieces(order), first, second, third, whole


@vectorised
def _shares(offset: float, pieces: Array, stencil: Stencil) -> Vector:
    """The share of each node of the stencil, for a point this far into its cell."""
    t, shares = filled(offset, stencil), load(pieces, 0, stencil)
    for power in range(1, len(stencil)):
        shares = multiply_add(shares, t, load(pieces, power * len(stencil), stencil))
    return shares


@vectorised
def _locate(
    points: Array,
    origin: Array,
    inverse: Array,
    pieces: Array,
    stencil: Stencil,
    cells: Indices,
    shares: Array,
) -> None:
    """Each point's first node and its shares of the stencil, on the last d of three axes.

    Short loops over a batch let the processor overlap many points, which one long loop does not.
    """
    count, d = points.shape
    offsets = np.empty(_BATCH)
    for a in range(d):
        cell, share, start, factor = cells[3 - d + a], shares[3 - d + a], origin[a], inverse[a]
        for i in range(count):
            x = (points[i, a] - start) * factor
            x = min(x, _FARTHEST) if x >= 0 else -1.0
            whole = np.int32(x)
            cell[i], offsets[i] = whole, x - whole
        for i in range(count):
            store(share, i * len(stencil), _shares(offsets[i], pieces, stencil))


@vectorised
def spread(
    points: Array,
    weights: Array,
    origin: Array,
    inverse: Array,
    pieces: Array,
    first: Stencil,
    second: Stencil,
    third: Stencil,
    lattice: Array,
    lowest: int,
) -> None:
    """Add each point's weight to the nodes around it. A single weight stands for equal ones.

    In three dimensions, `lattice` may be a slab that starts at the node `lowest` of the first axis.
    """
    cells, shares = np.zeros((3, _BATCH), np.intp), np.ones((3, _BATCH, len(third)))
    stride, (_, rows, columns) = 0 if len(weights) == 1 else 1, lattice.shape
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        _locate(batch, origin, inverse, pieces, third, cells, shares)
        for i in range(len(batch)):
            corner = ((cells[0, i] - lowest) * rows + cells[1, i]) * columns + cells[2, i]
            along = load(shares, (2 * _BATCH + i) * len(third), third)
            for a in range(len(first)):
                part = weights[(start + i) * stride] * shares[0, i, a]
                for b in range(len(second)):
                    node, factor = corner + (a * rows + b) * columns, part * shares[1, i, b]
                    line = load(lattice, node, third)
                    store(lattice, node, multiply_add(filled(factor, third), along, line))


@compiled
def block_order(points: Array, origin: Array, inverse: Array, shape: tuple[int, ...]) -> Indices:
    """The rows sorted by small blocks of nodes, the first axis slowest, to stay in the cache."""
    keys, blocks = np.zeros(len(points), np.intp), 1
    for a in range(len(shape)):
        count = shape[a] // _BLOCK + 1
        blocks *= count
        for i in range(len(points)):
            x = min(max((points[i, a] - origin[a]) * inverse[a], 0.0), shape[a])
            keys[i] = keys[i] * count + int(x) // _BLOCK
    starts, order = np.zeros(blocks + 1, np.intp), np.empty(len(points), np.intp)
    for key in keys:
        starts[key + 1] += 1
    for block in range(blocks):
        starts[block + 1] += starts[block]
    for i in range(len(points)):
        order[starts[keys[i]]] = i
        starts[keys[i]] += 1
    return order


def spread_on_line(
    points: Array, weights: Array, origin: float, inverse: float, order: int, nodes: int
) -> Array:
    """`spread` in one dimension, by way of each cell's moments, which cost less for each point."""
    moments, values = np.zeros((nodes - order + 1, order)), np.zeros(nodes)
    _add_moments(points.reshape(-1), weights, origin, inverse, tuple(range(order)), moments)
    for node, column in enumerate(spline_pieces(order)[::-1].T):
        values[node : node + len(moments)] += np.einsum("ij,j", moments, column)
    return values


@vectorised
def _add_moments(
    points: Array, weights: Array, origin: float, inverse: float, powers: Stencil, moments: Array
) -> None:
    flat, stride = moments.reshape(-1), np.uint64(0 if len(weights) == 1 else 1)
    for i in range(len(points)):
        x = (points[i] - origin) * inverse
        whole = np.int64(x)
        first, term = np.uint64(whole * len(powers)), weights[np.uint64(i) * stride]
        for power in range(len(powers)):
            flat[first + np.uint64(power)] += term
            term *= x - whole


@vectorised
def interpolate(
    points: Array,
    values: Array,
    origin: Array,
    inverse: Array,
    pieces: Array,
    first: Stencil,
    second: Stencil,
    third: Stencil,
    lattice: Array,
) -> None:
    """Set `values` to the spline with these coefficients at the points, or to 0 off the lattice."""
    cells, shares = np.zeros((3, _BATCH), np.intp), np.ones((3, _BATCH, len(third)))
    planes, rows, columns = lattice.shape
    for start in range(0, len(points), _BATCH):
        batch, found = points[start : start + _BATCH], values[start : start + _BATCH]
        _locate(batch, origin, inverse, pieces, third, cells, shares)
        for i in range(len(batch)):
            x, y, z = cells[0, i], cells[1, i], cells[2, i]
            room = min(planes - len(first) - x, rows - len(second) - y, columns - len(third) - z)
            if min(x, y, z, room) < 0:
                found[i] = 0.0
                continue
            corner, total = (x * rows + y) * columns + z, filled(0.0, third)
            for a in range(len(first)):
                plane = filled(0.0, third)
                for b in range(len(second)):
                    line = load(lattice, corner + (a * rows + b) * columns, third)
                    plane = multiply_add(filled(shares[1, i, b], third), line, plane)
                total = multiply_add(filled(shares[0, i, a], third), plane, total)
            found[i] = dot(total, load(shares, (2 * _BATCH + i) * len(third), third))


def resample(coefficients: Array, x: Array, order: int) -> Array:
    """The splines along the first axis, at the positions x."""
    rows = np.ascontiguousarray(coefficients).reshape(len(coefficients), -1)
    values = np.empty((len(x), rows.shape[1]))
    _combine_rows(rows, x, spline_pieces(order), tuple(range(order)), values)
    return values.reshape(len(x), *coefficients.shape[1:])


def largest(coefficients: Array, positions: list[Array], order: int, least: float) -> float:
    """The largest of `least` and the spline's absolute values on a tensor grid.

    A value is a weighted mean of coefficients. So once the first axis is fixed at a node, the
    slice that is left can be skipped unless one of its coefficients beats the best value so far.
    """
    if max(coefficients.max(), -coefficients.min()) <= least:
        return least
    slices = resample(coefficients, positions[0], order)
    flat = slices.reshape(len(slices), -1)
    bounds = np.maximum(flat.max(axis=1), -flat.min(axis=1))
    if len(positions) == 1:
        return max(least, float(bounds.max()))
    for node in np.argsort(-bounds):
        if bounds[node] <= least:
            break
        least = largest(slices[node], positions[1:], order, least)
    return least


@vectorised
def _combine_rows(rows: Array, x: Array, pieces: Array, stencil: Stencil, values: Array) -> None:
    width, shares = rows.shape[1], np.empty(len(stencil))
    whole = width - width % len(stencil)
    for start in range(0, width, _STRIP):
        for i in range(len(x)):
            cell = int(x[i])
            store(shares, 0, _shares(x[i] - cell, pieces, stencil))
            for j in range(start, min(start + _STRIP, whole), len(stencil)):
                total = filled(0.0, stencil)
                for node in range(len(stencil)):
                    part = load(rows, (cell + node) * width + j, stencil)
                    total = multiply_add(filled(shares[node], stencil), part, total)
                store(values, i * width + j, total)
            for j in range(whole, min(start + _STRIP, width)):
                values[i, j] = 0.0
                for node in range(len(stencil)):
                    values[i, j] += shares[node] * rows[cell + node, j]
