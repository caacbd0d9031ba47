"""Estimates of ψ_r = ∫ f D^r f in several dimensions, for multi-indices r of order up to six.

The estimate is Σ w_i w_j D^r φ_g(X_i - X_j), for a normal density φ_g whose width g is the pilot.
"""

import math

import numpy as np

from kdecore._summation.profiles import exp_negative
from kdecore._utils.boxes import bounding_box
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices, Mask

MOST_TRANSFORM_DIM = 3
"""FINUFFT transforms at most this many axes. In more, every pair is summed."""

# The costs of the two methods are in units of one functional's term for one pair of points.
COST_PER_PAIR = 30
_COST_PER_FREQUENCY = 500
_COST_PER_POINT = 1000

_CUTOFF = 6.5
"""The Gaussian's derivatives, and their transforms, are negligible beyond this argument."""
_MOST_FREQUENCIES = 2**21
_BASE_FREQUENCIES = 2**15
_FREQUENCIES_PER_POINT = 16
"""A transform may use the base number of frequencies, and this many more for each point.

Points that need more are sparse, and are split in two.
"""
_SHORTEST_TO_SPLIT = 5 * _CUTOFF
_CUT_FRACTIONS = np.linspace(0.25, 0.75, 5)
_BLOCK = 128
_DEGREE_COUNT = 7
"""The derivatives along one axis have orders 0 to 6."""
_MOST_AXES = 4
"""A multi-index has at most this many entries that are not zero."""


def functionals(points: Array, weights: Array, pilot: float, orders: Indices) -> Array:
    """Return the estimate of ψ_r for each row r of `orders`. All rows have the same even sum."""
    d = points.shape[1]
    order = orders[0].sum()
    sums = _pair_sums(points / pilot, weights, orders)
    return sums / ((2 * math.pi) ** (d / 2) * pilot ** (d + order))


def _pair_sums(points: Array, weights: Array, orders: Indices) -> Array:
    """Return Σ w_i w_j D^r exp(-|x_i - x_j|² / 2) for each r, by the cheapest method."""
    n, d = points.shape
    if d > MOST_TRANSFORM_DIM or n <= 2 * _BLOCK:
        return _directly(points, weights, orders)
    low, high = bounding_box(points)
    periods = high - low + _CUTOFF
    frequencies_by_axis = periods * _CUTOFF / math.pi + 2
    frequencies = math.prod(frequencies_by_axis.tolist())
    allowed_frequencies = min(_MOST_FREQUENCIES, _BASE_FREQUENCIES + _FREQUENCIES_PER_POINT * n)
    if frequencies <= allowed_frequencies:
        direct_cost = n * n / 2 * (len(orders) + COST_PER_PAIR)
        transform_cost = _COST_PER_FREQUENCY * frequencies + _COST_PER_POINT * n
        if direct_cost < transform_cost:
            return _directly(points, weights, orders)
    elif periods.max() >= _SHORTEST_TO_SPLIT:
        return _in_two_parts(points, weights, orders, axis=int(np.argmax(periods)))
    return _by_transform(points - (low + high) / 2, weights, orders, periods)


def _in_two_parts(points: Array, weights: Array, orders: Indices, axis: int) -> Array:
    """Cut one axis where few points lie, and add the pairs on each side and those across."""
    x = points[:, axis]

    def sums_over(rows: Mask) -> Array:
        return _pair_sums(points[rows], weights[rows], orders)

    def is_near(cut: float) -> Mask:
        return np.abs(x - cut) < _CUTOFF

    candidates = x.min() + np.ptp(x) * _CUT_FRACTIONS
    cut = min(candidates, key=lambda candidate: np.count_nonzero(is_near(candidate)))
    below = x < cut
    near = is_near(cut)
    # Only points near the cut make pairs across it.
    with_overlap = sums_over(below) + sums_over(~below) + sums_over(near)
    counted_twice = sums_over(near & below) + sums_over(near & ~below)
    return with_overlap - counted_twice


def _by_transform(points: Array, weights: Array, orders: Indices, periods: Array) -> Array:
    """Return the pair sums by Parseval's identity, from the sample's characteristic function."""
    import finufft

    steps = 2 * math.pi / periods
    highest_indices = np.ceil(_CUTOFF / steps).astype(int)
    shape = tuple((2 * highest_indices + 1).tolist())
    angles = (points * steps).T.copy()
    nufft = getattr(finufft, f"nufft{len(periods)}d1")  # Type 1: from points to frequencies.
    coefficients = nufft(*angles, weights.astype(complex), shape, eps=1e-6, nthreads=1)

    # Each pass integrates the power over one axis's frequencies, against ω^k exp(-ω²/2) for each
    # degree k. At the end, the table is indexed by the degree on each axis.
    table = np.abs(coefficients) ** 2
    for highest, step in zip(highest_indices, steps, strict=True):
        omega = step * np.arange(-highest, highest + 1)
        powers = np.vander(omega, _DEGREE_COUNT, increasing=True)
        integrands = powers * np.exp(-(omega[:, None] ** 2) / 2)
        table = np.tensordot(table, integrands * step / math.sqrt(2 * math.pi), axes=(0, 0))
    sign = (-1) ** (orders[0].sum() // 2)  # Each derivative brings a factor of i.
    return table[tuple(orders.T)] * sign


def _directly(points: Array, weights: Array, orders: Indices) -> Array:
    """Return the pair sums term by term. A term is a Gaussian times some Hermite polynomials."""
    # Unused factors point to row 0 of the table of polynomials, which is the constant 1.
    factor_rows = np.zeros((len(orders), _MOST_AXES), np.intp)
    for r, order in enumerate(orders):
        axes = np.flatnonzero(order)
        factor_rows[r, : len(axes)] = _DEGREE_COUNT * axes + order[axes]
    columns = points.T.copy()
    masses = np.array(weights)

    def sum_block(rows: slice) -> Array:
        return _block_sums(columns, masses, rows.start, rows.stop, factor_rows)

    sums = thread_map(sum_block, blocks(len(points), 2 * _BLOCK))
    return sum(sums, np.zeros(len(orders)))


@vectorised
def _block_sums(
    columns: Array, weights: Array, first: int, last: int, factor_rows: Indices
) -> Array:
    """Sum the pairs among rows `first` to `last`, plus twice their pairs with earlier rows."""
    d = len(columns)
    totals = np.zeros(len(factor_rows))
    # Row `_DEGREES * a + k` holds the Hermite polynomial of degree k in the offsets on axis a.
    hermite = np.ones((_DEGREE_COUNT * d, _BLOCK))
    squares = np.empty(_BLOCK)
    gaussians = np.empty(_BLOCK)
    for i in range(first, last):
        for start in range(0, last, _BLOCK):
            count = min(_BLOCK, last - start)
            squares[:] = 0.0
            for a in range(d):
                column = columns[a, start:]
                centre = columns[a, i]
                offsets = hermite[_DEGREE_COUNT * a + 1]  # The polynomial of degree 1 is x itself.
                for j in range(count):
                    offsets[j] = column[j] - centre
                    squares[j] += offsets[j] * offsets[j]
                for k in range(1, _DEGREE_COUNT - 1):
                    row = _DEGREE_COUNT * a + k
                    previous = hermite[row - 1]
                    current = hermite[row]
                    for j in range(count):
                        hermite[row + 1, j] = offsets[j] * current[j] - k * previous[j]
            multiplicity = 2.0 if start < first else 1.0
            own_weight = weights[i] * multiplicity
            other_weights = weights[start:]
            for j in range(count):
                gaussians[j] = own_weight * other_weights[j] * exp_negative(squares[j] / 2)
            for r in range(len(factor_rows)):
                p0 = hermite[factor_rows[r, 0]]
                p1 = hermite[factor_rows[r, 1]]
                p2 = hermite[factor_rows[r, 2]]
                p3 = hermite[factor_rows[r, 3]]
                total = 0.0
                for j in range(count):
                    total += gaussians[j] * p0[j] * p1[j] * p2[j] * p3[j]
                totals[r] += total
    return totals
