"""Fewer rows with nearly the same KDE: Carathéodory's reduction within small groups of neighbours.

Each group keeps its weighted sums of all low powers, and so the leading terms of the Taylor series
of its kernels. Every step is unbiased, so the errors of different groups are independent with
mean zero. Nothing here is trusted for a bound: `error_budget` measures the result.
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

_MOST_MOMENTS, _HIGHEST_DEGREE = 20, 5
_LARGEST_GROUP = 256
NARROWEST_CELL = {1: 1 / 512, 2: 1 / 8, 3: 1 / 4}
_INDEPENDENT, _SAFE_PIVOT = 1e-6, 1e-9


class Reduction(NamedTuple):
    """New weights, most of them zero, and the groups `order[starts[g]:starts[g + 1]]`."""

    weights: Array
    order: Indices
    starts: Indices


def reduce_locally(
    points: Array, weights: Array, target: int, rng: np.random.Generator
) -> Reduction:
    """Keep at most about `target` of these rows, which are in bandwidth units."""
    (n, d), powers = points.shape, monomials(points.shape[1])
    if d in NARROWEST_CELL:
        order, starts = _cells(points, len(powers), target)
    else:
        # Leaves hold between half of this size and all of it.
        order, starts = kd_order(points, 2 * math.ceil(len(powers) * n / target))
    result, uniforms = np.zeros(n), rng.random((n,))

    def reduce(groups: slice) -> None:
        edges = starts[groups.start : groups.stop + 1]
        _reduce_groups(points, weights, order, edges, powers, uniforms, result)

    thread_map(reduce, blocks(len(starts) - 1, 1024))
    return Reduction(result, order, starts)


def kept_degree(d: int) -> int:
    """The highest degree of the moments that a group keeps in d dimensions."""
    degrees = range(_HIGHEST_DEGREE + 1)
    return max(p for p in degrees if math.comb(d + p, p) <= _MOST_MOMENTS)


@cache
def monomials(d: int) -> Indices:
    """The powers to keep. Row k says which earlier one, times which axis, gives the k-th."""
    degree = kept_degree(d)
    terms = [t for p in range(degree + 1) for t in combinations_with_replacement(range(d), p)]
    return np.array([(terms.index(t[:-1]), t[-1] if t else 0) for t in terms], dtype=np.intp)


def _cells(points: Array, moments: int, target: int) -> tuple[Indices, Indices]:
    """Groups from about the finest grid that meets the target. Lone rows in the tails survive."""
    d = points.shape[1]
    side = NARROWEST_CELL[d]
    while True:
        labels, count = cell_labels(points, side)
        sizes = np.bincount(labels, minlength=count)
        whole, rest = np.divmod(sizes, _LARGEST_GROUP)
        kept = int(whole.sum() * moments + np.minimum(rest, moments).sum())
        if kept <= target or count == 1:
            break
        side *= max(1.2, kept / target) ** (1.25 / d)
    firsts, groups = np.cumsum(sizes) - sizes, whole + (rest > 0)
    within = np.arange(groups.sum()) - np.repeat(np.cumsum(groups) - groups, groups)
    starts = np.repeat(firsts, groups) + _LARGEST_GROUP * within
    return _counting_sort(labels, firsts), np.append(starts, len(points))


@compiled
def _counting_sort(labels: Indices, firsts: Indices) -> Indices:
    order, filled = np.empty(len(labels), np.intp), np.zeros(len(firsts), np.intp)
    for row in range(len(labels)):
        order[firsts[labels[row]] + filled[labels[row]]] = row
        filled[labels[row]] += 1
    return order


@compiled
def _reduce_groups(
    points: Array,
    weights: Array,
    order: Indices,
    starts: Indices,
    powers: Indices,
    uniforms: Array,
    result: Array,
) -> None:
    """Pivot each group's rows, in random order, into a basis with one row for each moment."""
    d, m = points.shape[1], len(powers)
    inverse, basis, masses = np.empty((m, m)), np.empty(m, np.intp), np.empty(m)
    features, direction, low, scale = np.ones(m), np.empty(m), np.empty(d), np.empty(d)
    for group in range(len(starts) - 1):
        first, last = starts[group], starts[group + 1]
        total = kept = 0.0
        if last - first > m:
            for axis in range(d):
                least, most = np.inf, -np.inf
                for i in range(first, last):
                    x = points[order[i], axis]
                    least, most = min(least, x), max(most, x)
                low[axis], scale[axis] = least, 2 / max(most - least, 1e-12)
            for j in range(m):
                basis[j], masses[j] = -1, 0.0
                for k in range(m):
                    inverse[j, k] = j == k
            for i in range(first, last):
                # One uniform serves twice: its whole part shuffles, and the rest picks a sign.
                position = uniforms[i] * (last - i)
                other = min(i + int(position), last - 1)
                order[i], order[other] = order[other], order[i]
                row = order[i]
                total += weights[row]
                for k in range(1, m):
                    axis = powers[k, 1]
                    x = (points[row, axis] - low[axis]) * scale[axis] - 1
                    features[k] = features[powers[k, 0]] * x
                _pivot(
                    inverse,
                    basis,
                    masses,
                    direction,
                    features,
                    row,
                    weights[row],
                    position - int(position),
                )
            for j in range(m):
                kept += masses[j]
        if kept > 0 and abs(kept - total) < 1e-3 * total:
            for j in range(m):
                if basis[j] >= 0:
                    result[basis[j]] = masses[j] * (total / kept)
        else:  # The group is small, or rounding has ruined the inverse.
            for i in range(first, last):
                result[order[i]] = weights[order[i]]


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
    """Move weight between a new row and the basis, keeping the moments, until one has none.

    `inverse` inverts the basis rows' features, with unit vectors in the places still empty.
    """
    m = len(basis)
    for j in range(m):
        value = 0.0
        for k in range(m):
            value += inverse[j, k] * features[k]
        direction[j] = value
    place, largest = -1, _INDEPENDENT
    for j in range(m):
        if basis[j] < 0 and abs(direction[j]) > largest:
            place, largest = j, abs(direction[j])
    if place < 0:
        give, take, donor = weight, np.inf, -1
        for j in range(m):
            if basis[j] < 0:
                continue
            if direction[j] < -_SAFE_PIVOT and masses[j] < -give * direction[j]:
                give, place = masses[j] / -direction[j], j
            elif direction[j] > _SAFE_PIVOT and masses[j] < take * direction[j]:
                take, donor = masses[j] / direction[j], j
        if uniform * (give + take) > take:
            give, place = -take, donor
        for j in range(m):
            if basis[j] >= 0:
                masses[j] = max(masses[j] + give * direction[j], 0.0)
        weight -= give
    if place >= 0:
        basis[place], masses[place] = row, weight
        scale = 1 / direction[place]
        for k in range(m):
            inverse[place, k] *= scale
        for j in range(m):
            if j != place:
                factor = direction[j]
                for k in range(m):
                    inverse[j, k] -= factor * inverse[place, k]
