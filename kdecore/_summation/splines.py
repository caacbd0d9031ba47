"""Compiled loops that move values between points and a lattice, with cardinal B-splines.

A point's stencil is the block of nodes that it reaches: `order` of them along each axis. Its shares
are the values of the B-splines of those nodes at the point.

The loops always see three axes. If the data have fewer, the leading axes have one node each. The
stencil's width on each axis is known at compile time, so those absent axes cost nothing. Along the
last axis, the stencil is handled as one vector.
"""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from kdecore._summation.moments import Cells, counting_sort, moments_on_line
from kdecore._summation.simd import Lanes, Vector, dot, filled, load, multiply_add, store
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices

_BATCH = 64
"""Points that are located together. Short loops let the processor overlap their work."""
_BLOCK_SIDE = 4
_FARTHEST = 2.0**30
"""Positions are clamped to this, which fits a 32-bit integer and lies beyond any lattice."""
_OFF_LATTICE = -1.0
_STRIP = 960
"""Columns that stay in the cache together. Every order divides it."""


class Stencil(NamedTuple):
    """The polynomials of `spline_pieces`, and the stencil's width on each of the three axes."""

    pieces: Array
    planes: Lanes
    rows: Lanes
    columns: Lanes


@cache
def spline_pieces(order: int) -> Array:
    """Column k holds the share of a stencil's k-th node, as a polynomial, highest power first.

    The variable is the fractional part of the point's position. The stencil starts at the node
    that the whole part gives.
    """
    degree = order - 1
    pieces = np.zeros((order, order))
    for node, power in np.ndindex(order, order):
        # Expand the B-spline's formula as an alternating sum of truncated powers.
        interval = degree - node
        total = 0
        for knot in range(interval + 1):
            sign = (-1) ** knot
            total += sign * math.comb(order, knot) * (interval - knot) ** (degree - power)
        coefficient = Fraction(total * math.comb(degree, power), math.factorial(degree))
        pieces[degree - power, node] = coefficient
    return pieces


def stencil_of(order: int, dim: int) -> Stencil:
    full = tuple(range(order))
    single = (0,)
    planes = full if dim >= 3 else single
    rows = full if dim >= 2 else single
    return Stencil(spline_pieces(order), planes, rows, columns=full)


def with_three_axes(lattice: Array) -> Array:
    """A view of the lattice, with leading axes of length 1 in place of absent ones."""
    absent = 3 - lattice.ndim
    return lattice.reshape((1,) * absent + lattice.shape)


@vectorised
def _shares(fraction: float, pieces: Array, lanes: Lanes) -> Vector:
    """The share of each node along one axis, for a point this far into its cell."""
    t = filled(fraction, lanes)
    shares = load(pieces, 0, lanes)
    for row in range(1, len(lanes)):  # Horner's rule
        shares = multiply_add(shares, t, load(pieces, row * len(lanes), lanes))
    return shares


@vectorised
def _locate(
    points: Array,
    origin: Array,
    nodes_per_unit: Array,
    stencil: Stencil,
    corners: Indices,
    shares: Array,
) -> None:
    """Set `corners[a, i]` to point i's first node on axis a, and `shares[a, i]` to its shares."""
    count, dim = points.shape
    absent = 3 - dim
    lanes = stencil.columns
    fractions = np.empty(_BATCH)
    for a in range(dim):
        axis_corners = corners[absent + a]
        axis_shares = shares[absent + a]
        start = origin[a]
        factor = nodes_per_unit[a]
        for i in range(count):
            position = (points[i, a] - start) * factor
            position = min(position, _FARTHEST) if position >= 0 else _OFF_LATTICE
            corner = np.int32(position)
            axis_corners[i] = corner
            fractions[i] = position - corner
        for i in range(count):
            store(axis_shares, i * len(lanes), _shares(fractions[i], stencil.pieces, lanes))


@vectorised
def spread(
    points: Array,
    weights: Array,
    origin: Array,
    nodes_per_unit: Array,
    stencil: Stencil,
    lattice: Array,
    first_plane: int,
) -> None:
    """Add each point's weight to the nodes around it. If there is one weight, all points have it.

    In three dimensions, `lattice` may be a slab of the whole that starts at `first_plane`.
    """
    lanes = stencil.columns
    _, row_count, column_count = lattice.shape
    corners = np.zeros((3, _BATCH), np.intp)
    shares = np.ones((3, _BATCH, len(lanes)))
    column_shares = shares[2]
    weight_stride = 0 if len(weights) == 1 else 1
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        _locate(batch, origin, nodes_per_unit, stencil, corners, shares)
        for i in range(len(batch)):
            plane = corners[0, i] - first_plane
            flat_corner = (plane * row_count + corners[1, i]) * column_count + corners[2, i]
            weight = weights[(start + i) * weight_stride]
            along_row = load(column_shares, i * len(lanes), lanes)
            for a in range(len(stencil.planes)):
                plane_weight = weight * shares[0, i, a]
                for b in range(len(stencil.rows)):
                    row_weight = filled(plane_weight * shares[1, i, b], lanes)
                    first = flat_corner + (a * row_count + b) * column_count
                    nodes = load(lattice, first, lanes)
                    store(lattice, first, multiply_add(row_weight, along_row, nodes))


def spread_on_line(
    points: Array, weights: Array, origin: float, nodes_per_unit: float, order: int, node_count: int
) -> Array:
    """`spread` in one dimension, by way of each cell's moments, which cost less for each point."""
    cell_count = node_count - order + 1
    cells = Cells(float(origin), float(nodes_per_unit), cell_count)
    moments = moments_on_line(points.reshape(-1), weights, cells, order).reshape(cell_count, order)
    values = np.zeros(node_count)
    _add_shares_of_moments(moments, spline_pieces(order), tuple(range(order)), values)
    return values


@vectorised
def _add_shares_of_moments(moments: Array, pieces: Array, lanes: Lanes, values: Array) -> None:
    """Add to each cell's stencil the total shares of its points, which their moments determine."""
    order = len(lanes)
    shares = np.empty(order)
    for cell in range(len(moments)):
        totals = filled(0.0, lanes)
        for power in range(order):
            coefficients = load(pieces, (order - 1 - power) * order, lanes)
            totals = multiply_add(filled(moments[cell, power], lanes), coefficients, totals)
        store(shares, 0, totals)
        for node in range(order):
            values[cell + node] += shares[node]


@compiled
def block_order(
    points: Array, origin: Array, nodes_per_unit: Array, shape: tuple[int, ...]
) -> Indices:
    """The rows sorted by small blocks of nodes, the first axis slowest, to stay in the cache."""
    keys = np.zeros(len(points), np.intp)
    key_count = 1
    for a in range(len(shape)):
        blocks_on_axis = shape[a] // _BLOCK_SIDE + 1
        key_count *= blocks_on_axis
        for i in range(len(points)):
            position = (points[i, a] - origin[a]) * nodes_per_unit[a]
            position = min(max(position, 0.0), shape[a])
            keys[i] = keys[i] * blocks_on_axis + int(position) // _BLOCK_SIDE
    order, _ = counting_sort(keys, key_count)
    return order


@vectorised
def interpolate(
    points: Array,
    origin: Array,
    nodes_per_unit: Array,
    stencil: Stencil,
    lattice: Array,
    values: Array,
) -> None:
    """Set `values` to the spline with these coefficients at the points, or to 0 off the lattice."""
    lanes = stencil.columns
    plane_count, row_count, column_count = lattice.shape
    # These are the last nodes at which a whole stencil can start.
    last_plane = plane_count - len(stencil.planes)
    last_row = row_count - len(stencil.rows)
    last_column = column_count - len(lanes)
    corners = np.zeros((3, _BATCH), np.intp)
    shares = np.ones((3, _BATCH, len(lanes)))
    column_shares = shares[2]
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        batch_values = values[start : start + _BATCH]
        _locate(batch, origin, nodes_per_unit, stencil, corners, shares)
        for i in range(len(batch)):
            plane = corners[0, i]
            row = corners[1, i]
            column = corners[2, i]
            room_before = min(plane, row, column)
            room_after = min(last_plane - plane, last_row - row, last_column - column)
            if min(room_before, room_after) < 0:
                batch_values[i] = 0.0
                continue
            flat_corner = (plane * row_count + row) * column_count + column
            total = filled(0.0, lanes)
            for a in range(len(stencil.planes)):
                plane_total = filled(0.0, lanes)
                for b in range(len(stencil.rows)):
                    first = flat_corner + (a * row_count + b) * column_count
                    row_share = filled(shares[1, i, b], lanes)
                    plane_total = multiply_add(row_share, load(lattice, first, lanes), plane_total)
                total = multiply_add(filled(shares[0, i, a], lanes), plane_total, total)
            along_row = load(column_shares, i * len(lanes), lanes)
            batch_values[i] = dot(total, along_row)


def resample(coefficients: Array, positions: Array, order: int) -> Array:
    """Evaluate the splines along the first axis at these positions, which are in nodes."""
    rows = np.ascontiguousarray(coefficients).reshape(len(coefficients), -1)
    values = np.empty((len(positions), rows.shape[1]))
    _combine_rows(rows, positions, spline_pieces(order), tuple(range(order)), values)
    return values.reshape(len(positions), *coefficients.shape[1:])


def largest(coefficients: Array, positions: list[Array], order: int, least: float) -> float:
    """The spline's largest absolute value on a tensor grid, or `least` if that is larger.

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
    best = least
    for node in np.argsort(-bounds):
        if bounds[node] <= best:
            break
        best = largest(slices[node], positions[1:], order, best)
    return best


@vectorised
def _combine_rows(
    rows: Array, positions: Array, pieces: Array, lanes: Lanes, values: Array
) -> None:
    """Set `values[i]` to the rows in the stencil of `positions[i]`, weighted by their shares."""
    order = len(lanes)
    width = rows.shape[1]
    in_full_vectors = width - width % order
    shares = np.empty(order)
    for start in range(0, width, _STRIP):
        stop = min(start + _STRIP, width)
        for i in range(len(positions)):
            first_row = int(positions[i])
            store(shares, 0, _shares(positions[i] - first_row, pieces, lanes))
            for j in range(start, min(stop, in_full_vectors), order):
                total = filled(0.0, lanes)
                for node in range(order):
                    entries = load(rows, (first_row + node) * width + j, lanes)
                    total = multiply_add(filled(shares[node], lanes), entries, total)
                store(values, i * width + j, total)
            for j in range(in_full_vectors, stop):
                values[i, j] = 0.0
                for node in range(order):
                    values[i, j] += shares[node] * rows[first_row + node, j]
