"""Compiled loops that move values between points and a lattice, with cardinal B-splines.

Every loop works in three dimensions. An axis that the data lack has a stencil of one node, and
since stencils are tuples, whose lengths are part of their type, the compiler removes it.
"""

import math
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array

Stencil: TypeAlias = tuple[int, ...]
_BATCH = 128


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


def stencils(order: int, d: int) -> tuple[Stencil, ...]:
    return ((0,),) * (3 - d) + (tuple(range(order)),) * d


@vectorised
def _locate(
    points: Array,
    origin: Array,
    inverse: Array,
    pieces: Array,
    stencil: Stencil,
    cells: NDArray[np.uint64],
    shares: Array,
) -> None:
    """Each point's first node and its shares of the stencil, on the last d of three axes."""
    count, d = points.shape
    offsets = np.empty(_BATCH)
    for a in range(d):
        cell, start, factor = cells[3 - d + a], origin[a], inverse[a]
        for i in range(count):
            x = (points[i, a] - start) * factor
            whole = np.int32(x)
            cell[i], offsets[i] = whole, x - whole
        for node in range(len(stencil)):
            share = shares[3 - d + a, node]
            for i in range(count):
                value = 0.0
                for power in range(len(stencil)):
                    value = value * offsets[i] + pieces[power, node]
                share[i] = value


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
) -> None:
    """Add each point's weight to the nodes around it. A single weight stands for equal ones."""
    cells, shares = np.zeros((3, _BATCH), np.uint64), np.ones((3, len(third), _BATCH))
    stride = 0 if len(weights) == 1 else 1
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        _locate(batch, origin, inverse, pieces, third, cells, shares)
        for i in range(len(batch)):
            weight, x, y, z = weights[(start + i) * stride], cells[0, i], cells[1, i], cells[2, i]
            for a in range(len(first)):
                for b in range(len(second)):
                    part = weight * shares[0, a, i] * shares[1, b, i]
                    for c in range(len(third)):
                        node = x + np.uint64(a), y + np.uint64(b), z + np.uint64(c)
                        lattice[node] += part * shares[2, c, i]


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
    """Set `values` to the spline with these coefficients, at the points."""
    cells, shares = np.zeros((3, _BATCH), np.uint64), np.ones((3, len(third), _BATCH))
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        _locate(batch, origin, inverse, pieces, third, cells, shares)
        for i in range(len(batch)):
            total, x, y, z = 0.0, cells[0, i], cells[1, i], cells[2, i]
            for a in range(len(first)):
                for b in range(len(second)):
                    line = 0.0
                    for c in range(len(third)):
                        node = x + np.uint64(a), y + np.uint64(b), z + np.uint64(c)
                        line += lattice[node] * shares[2, c, i]
                    total += line * shares[0, a, i] * shares[1, b, i]
            values[start + i] = total


def resample(lines: Array, x: Array, order: int) -> Array:
    """Each row of `lines` as a spline, at the positions x; the result's first axis runs over x."""
    values = np.zeros((len(x), len(lines)))
    _combine_rows(np.ascontiguousarray(lines.T), x, spline_pieces(order), values)
    return values


@vectorised
def _combine_rows(rows: Array, x: Array, pieces: Array, values: Array) -> None:
    width, shares = rows.shape[1], np.empty(len(pieces))
    for start in range(0, width, 1024):
        for i in range(len(x)):
            cell, value = int(x[i]), values[i, start : start + 1024]
            shares[:] = 0.0
            for power in range(len(pieces)):
                for node in range(len(pieces)):
                    shares[node] = shares[node] * (x[i] - cell) + pieces[power, node]
            for node in range(len(pieces)):
                row, share = rows[cell + node, start : start + 1024], shares[node]
                for j in range(len(value)):
                    value[j] += share * row[j]
