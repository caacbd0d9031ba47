"""Fewer rows with nearly the same KDE: Carathéodory's reduction within small groups of neighbours.

Each group keeps its weighted sums of all low powers, and so the leading terms of the Taylor series
of its kernels. Every step is unbiased, so the errors of different groups are independent with
mean zero. Nothing here is trusted for a bound: `error_budget` measures the result.

A row's features are its monomials. The basis is the rows that a group has kept so far, with one
place for each monomial, and `masses` are their weights.
"""

import math
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kdecore._utils.cells import cell_labels
from kdecore._utils.kdtree import kd_order
from kdecore._utils.threads import blocks, compiled, thread_map, vectorised
from kdecore._utils.validation import Array, Indices

_MOST_MOMENTS = 20
"""The cost of a pivot grows with the square of the number of moments."""
_HIGHEST_DEGREE = 5
_LARGEST_GROUP = 256
"""A cell with more rows is split into groups, so that rounding errors cannot pile up."""
_GROUPS_PER_TASK = 1024
NARROWEST_CELL = {1: 1 / 512, 2: 1 / 8, 3: 1 / 4}
"""The side, in bandwidths, at which the search for a grid starts, by dimension."""
_LEAST_WIDENING = 1.2
"""Each step of that search aims to keep at least this many times fewer rows."""
_OVERSHOOT = 1.25
"""The rows kept fall more slowly than the cells' volume grows, so each step aims further."""
_LEAST_INDEPENDENT = 1e-6
"""A row fills an empty place in the basis only if its coordinate there is larger than this."""
_LEAST_PIVOT = 1e-9
"""A smaller coordinate is not divided by."""
_LEAST_RANGE = 1e-12
"""This stands for a group's range on an axis where its rows coincide."""
_WEIGHT_TOLERANCE = 1e-3
"""If a group's weight changes by a larger share, rounding has ruined the basis."""
_NONE = -1
"""No row, or no place in the basis."""


class Reduction(NamedTuple):
    """New weights, most of them zero, and the groups `order[starts[g]:starts[g + 1]]`."""

    weights: Array
    order: Indices
    starts: Indices


def reduce_locally(
    points: Array, weights: Array, target: int, rng: np.random.Generator
) -> Reduction:
    """Keep at most about `target` of these rows, which are in bandwidth units."""
    n, d = points.shape
    powers = monomials(d)
    if d in NARROWEST_CELL:
        order, starts = _grid_groups(points, len(powers), target)
    else:
        # The leaves of a k-d tree hold between half of the size asked for and all of it.
        least_group = math.ceil(len(powers) * n / target)
        order, starts = kd_order(points, 2 * least_group)
    new_weights = np.zeros(n)
    uniforms = rng.random((n,))

    def reduce(groups: slice) -> None:
        edges = starts[groups.start : groups.stop + 1]
        _reduce_groups(points, weights, order, edges, powers, uniforms, new_weights)

    thread_map(reduce, blocks(len(starts) - 1, _GROUPS_PER_TASK))
    return Reduction(new_weights, order, starts)


def kept_degree(d: int) -> int:
    """The highest degree of the moments that a group keeps in d dimensions."""
    degrees = range(_HIGHEST_DEGREE + 1)
    return max(degree for degree in degrees if math.comb(d + degree, degree) <= _MOST_MOMENTS)


@cache
def monomials(d: int) -> Indices:
    """A recipe for each monomial whose sum is kept, with shape (moments, 2).

    Monomial 0 is the constant. If row k is (j, a), monomial k is monomial j times coordinate a.
    """
    terms: list[tuple[int, ...]] = []
    for degree in range(kept_degree(d) + 1):
        terms += combinations_with_replacement(range(d), degree)
    recipes = [(terms.index(axes[:-1]), axes[-1]) for axes in terms[1:]]
    return np.array([(0, 0), *recipes], dtype=np.intp)


def _grid_groups(points: Array, moments: int, target: int) -> tuple[Indices, Indices]:
    """The order and the starts of groups, from about the finest grid that meets the target."""
    d = points.shape[1]
    side = NARROWEST_CELL[d]
    while True:
        labels, cell_count = cell_labels(points, side)
        cell_sizes = np.bincount(labels, minlength=cell_count)
        full_groups, leftovers = np.divmod(cell_sizes, _LARGEST_GROUP)
        kept = int(full_groups.sum() * moments + np.minimum(leftovers, moments).sum())
        if kept <= target or cell_count == 1:
            break
        side *= max(_LEAST_WIDENING, kept / target) ** (_OVERSHOOT / d)
    cell_starts = np.cumsum(cell_sizes) - cell_sizes
    group_counts = full_groups + (leftovers > 0)
    earlier_groups = np.cumsum(group_counts) - group_counts
    rank_in_cell = np.arange(group_counts.sum()) - np.repeat(earlier_groups, group_counts)
    starts = np.repeat(cell_starts, group_counts) + _LARGEST_GROUP * rank_in_cell
    return _counting_sort(labels, cell_starts), np.append(starts, len(points))


@compiled
def _counting_sort(labels: Indices, cell_starts: Indices) -> Indices:
    order = np.empty(len(labels), np.intp)
    next_places = cell_starts.copy()
    for row in range(len(labels)):
        order[next_places[labels[row]]] = row
        next_places[labels[row]] += 1
    return order


@compiled
def _reduce_groups(
    points: Array,
    weights: Array,
    order: Indices,
    starts: Indices,
    powers: Indices,
    uniforms: Array,
    new_weights: Array,
) -> None:
    """Write each group's reduced weights into `new_weights`."""
    for group in range(len(starts) - 1):
        rows = order[starts[group] : starts[group + 1]]
        if len(rows) > len(powers):
            own_uniforms = uniforms[starts[group] : starts[group + 1]]
            if _reduce_group(points, weights, rows, powers, own_uniforms, new_weights):
                continue
        for row in rows:
            new_weights[row] = weights[row]


@compiled
def _reduce_group(
    points: Array,
    weights: Array,
    rows: Indices,
    powers: Indices,
    uniforms: Array,
    new_weights: Array,
) -> bool:
    """Pivot the rows, in random order, into a basis with one row for each moment.

    This writes the basis's weights and returns True, unless rounding has ruined them.
    """
    moments = len(powers)
    low, scale = _unit_box(points, rows)
    inverse = np.eye(moments)
    basis = np.full(moments, _NONE)
    masses = np.zeros(moments)
    features = np.ones(moments)
    direction = np.empty(moments)
    total = 0.0
    for i in range(len(rows)):
        # One uniform serves twice: its whole part shuffles, and its fraction picks a sign.
        position = uniforms[i] * (len(rows) - i)
        other = min(i + int(position), len(rows) - 1)
        fraction = position - int(position)
        rows[i], rows[other] = rows[other], rows[i]
        row = rows[i]
        total += weights[row]
        for k in range(1, moments):
            axis = powers[k, 1]
            x = (points[row, axis] - low[axis]) * scale[axis] - 1
            features[k] = features[powers[k, 0]] * x
        _pivot(inverse, basis, masses, direction, features, row, weights[row], fraction)
    kept = masses.sum()
    if not abs(kept - total) < _WEIGHT_TOLERANCE * total:
        return False
    for place in range(moments):
        if basis[place] != _NONE:
            new_weights[basis[place]] = masses[place] * (total / kept)
    return True


@compiled
def _unit_box(points: Array, rows: Indices) -> tuple[Array, Array]:
    """For each axis, the `low` and `scale` with which (x - low) scale - 1 lies in [-1, 1]."""
    low = np.empty(points.shape[1])
    scale = np.empty(points.shape[1])
    for axis in range(points.shape[1]):
        least = np.inf
        most = -np.inf
        for row in rows:
            least = min(least, points[row, axis])
            most = max(most, points[row, axis])
        low[axis] = least
        scale[axis] = 2 / max(most - least, _LEAST_RANGE)
    return low, scale


@vectorised
def _pivot(
    inverse: Array,
    basis: Indices,
    masses: Array,
    direction: Array,
    features: Array,
    row: int,
    weight: float,
    uniform: float,
) -> None:
    """Bring a new row into the basis, or spread its weight over the basis. The moments are kept.

    `inverse` inverts the basis rows' features, with unit vectors in the places still empty.
    `direction` is room for the new row's coordinates in that basis.
    """
    size = len(basis)
    for j in range(size):
        coordinate = 0.0
        for k in range(size):
            coordinate += inverse[j, k] * features[k]
        direction[j] = coordinate
    place = _NONE
    largest = _LEAST_INDEPENDENT
    for j in range(size):
        if basis[j] == _NONE and abs(direction[j]) > largest:
            place = j
            largest = abs(direction[j])
    if place == _NONE:
        place, weight = _move_weight(basis, masses, direction, weight, uniform)
    if place == _NONE:
        return
    basis[place] = row
    masses[place] = weight
    # One step of Gauss-Jordan elimination updates the inverse.
    scale = 1 / direction[place]
    for k in range(size):
        inverse[place, k] *= scale
    for j in range(size):
        if j != place:
            factor = direction[j]
            for k in range(size):
                inverse[j, k] -= factor * inverse[place, k]


@vectorised
def _move_weight(
    basis: Indices, masses: Array, direction: Array, weight: float, uniform: float
) -> tuple[int, float]:
    """Move weight from a new row to the basis, or the other way, until some row has none.

    This returns the place that was emptied, or _NONE if the new row was, and the new row's weight.
    """
    most_given = weight
    emptied_by_giving = _NONE
    most_taken = np.inf
    emptied_by_taking = _NONE
    for j in range(len(basis)):
        if basis[j] == _NONE:
            continue
        if direction[j] < -_LEAST_PIVOT and masses[j] < -most_given * direction[j]:
            most_given = masses[j] / -direction[j]
            emptied_by_giving = j
        elif direction[j] > _LEAST_PIVOT and masses[j] < most_taken * direction[j]:
            most_taken = masses[j] / direction[j]
            emptied_by_taking = j
    # With these odds the expected move is zero, so the weights are unbiased.
    takes = uniform * (most_given + most_taken) > most_taken
    moved = -most_taken if takes else most_given
    for j in range(len(basis)):
        if basis[j] != _NONE:
            masses[j] = max(masses[j] + moved * direction[j], 0.0)
    emptied = emptied_by_taking if takes else emptied_by_giving
    return emptied, weight - moved
