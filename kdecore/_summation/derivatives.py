"""The gradient of a kernel sum: pair by pair, or by differences of the sum where that is quick."""

import math
from collections.abc import Callable

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.fft import cheapest_plan
from kdecore._summation.profiles import (
    BETA,
    GAUSSIAN,
    LAPLACE,
    TABLE,
    TABLE_TERMS,
    Packed,
    exp_negative,
    profile_value,
)
from kdecore._summation.summation import SERIES_TOL, Summation
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices, TooLargeError

_STENCIL = np.array([-1, 9, -45, 45, -9, 1]) / 60
_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
_SMOOTH_STEP, _KINKED_STEP = 2.0**-5, 2.0**-20
"""In bandwidths. With the first, the stencil misses a Gaussian's slope by 1e-10 of its height."""
_NEGLIGIBLE = 1e-17
_DEARER = 3
"""How many times as much a pair's gradient costs as its value."""
_SLOW = 2e9
"""Nanoseconds of pair sums beyond which some part of space is likely to suit a lattice."""
_MOST_IMAGES = 2**23


class GradientSum:
    """A `Summation` of one bandwidth with its gradient, at targets inside its box.

    `fold` takes a place beyond a wall to the one inside where the sum of all images is the same.
    A sum that is `reused` will be called about ten times.
    """

    def __init__(self, sums: Summation, fold: Callable[[Array], Array], reused: bool) -> None:
        self.sums, self.fold, self.reused, self.profile = sums, fold, reused, sums.profile
        self.cutoff = self.profile.cutoff_radius(_NEGLIGIBLE)
        depth, self.pairs = self.cutoff * sums.scale, None
        self.lengths = np.ptp(sums.extent, axis=0) / sums.scale
        # Near a corner, a point's images multiply from axis to axis.
        walls = np.isfinite(sums.box).sum(axis=0) * np.ceil(depth / np.ptp(sums.box, axis=0) + 1e-9)
        few = len(depth) <= 3 or len(sums.points) * math.prod(1 + walls) <= _MOST_IMAGES
        if self.profile.accurate and few:
            try:
                sources = sums.with_images(depth)
            except TooLargeError:
                sources = None
            self.pairs = sources and DirectSum(self.profile, *sources, sums.scale, reused)

    def at(self, targets: Array) -> tuple[Array, Array]:
        """The sums, and their gradients with shape (m, d)."""
        if not self.pairs or self._differences_pay(self.pairs, targets):
            return self._by_differences(targets)
        pairs, targets = self.pairs, np.ascontiguousarray(targets)
        leaves = pairs._sorted if pairs._sorts(len(targets)) else pairs._unsorted
        sums, slopes = np.zeros(len(targets)), np.zeros(targets.shape)

        def add(block: slice) -> None:
            tree = self.profile.packed, *leaves, 1 / pairs.scale, self.cutoff
            _add_gradients(*tree, targets[block], sums[block], slopes[block])

        thread_map(add, blocks(len(targets), 1 + 2**22 // len(pairs.sources)))
        return sums, slopes / pairs.scale

    def _differences_pay(self, pairs: DirectSum, targets: Array) -> bool:
        m, d = targets.shape
        if self.profile.spectrum is None or d > 3 or m == 0:
            return False
        if (np.spacing(np.abs(targets).max(axis=0)) > _SMOOTH_STEP / 2 * pairs.scale).any():
            return False
        direct, n = _DEARER * pairs.cost(targets, self.cutoff), len(pairs.sources)
        if direct < 1e6 or direct > _SLOW:
            return direct > _SLOW
        plan = cheapest_plan(self.profile, self.lengths + 20, n, SERIES_TOL / n)
        if plan is None:
            return False
        return plan.cost(n) / (10 if self.reused else 1) + 6 * d * m * plan.point_cost < direct

    def _by_differences(self, targets: Array) -> tuple[Array, Array]:
        (m, d), smooth = targets.shape, self.profile.spectrum is not None
        # Powers of two, so that a target's neighbours are exact.
        steps = np.exp2(np.floor(np.log2(self.sums.scale)))
        steps *= _SMOOTH_STEP if smooth else _KINKED_STEP
        moves = np.vstack([np.zeros(d), np.kron(np.diag(steps), _OFFSETS[:, None])])
        values = np.empty((m, len(moves)))
        for block in blocks(m, 1 + 2**22 // moves.size):
            places = self.fold((targets[block, None] + moves).reshape(-1, d))
            values[block] = self.sums.at(places, SERIES_TOL * smooth).reshape(-1, len(moves))
        return values[:, 0], values[:, 1:].reshape(m, d, len(_STENCIL)) @ _STENCIL / steps


@vectorised
def _profile_slope(packed: Packed, u: float) -> float:
    """The derivative of `profile_value`. At a kink in the middle it is 0."""
    kind, rate, power, table = packed
    t, slope = abs(u) * rate, 0.0
    if kind == TABLE:
        if t < table.shape[0]:
            piece = np.uint64(t)
            local = 2.0 * (t - piece) - 1.0
            for term in range(TABLE_TERMS - 1):
                slope = slope * local + 2.0 * (TABLE_TERMS - 1 - term) * table[piece, term]
    elif kind == LAPLACE:
        slope = -exp_negative(t)
    elif t < 1.0:
        slope = -2.0 * power * t * (1.0 - t * t) ** max(power - 1, 0) if kind == BETA else -1.0
    return slope * rate * np.sign(u)


@vectorised
def _add_gradients(
    packed: Packed,
    columns: Array,
    weights: Array,
    starts: Indices,
    boxes: Array,
    inverse: Array,
    cutoff: float,
    targets: Array,
    sums: Array,
    slopes: Array,
) -> None:
    d, leaves, widest = len(inverse), len(starts) - 1, np.diff(starts).max()
    gaps, factors, work = np.empty((d, widest)), np.empty((d, widest)), np.empty(widest)
    for i in range(len(targets)):
        target = targets[i]
        for leaf in range(leaves):
            box, distance = leaves + leaf, 0.0
            for a in range(d):
                gap = max(boxes[box, 0, a] - target[a], target[a] - boxes[box, 1, a])
                distance = max(distance, gap * inverse[a])
            if distance > cutoff:
                continue
            low, count = starts[leaf], starts[leaf + 1] - starts[leaf]
            masses = weights[low:]
            for a in range(d):
                column, u, centre, scale = columns[a, low:], gaps[a], target[a], inverse[a]
                for j in range(count):
                    u[j] = (centre - column[j]) * scale
            if packed[0] == GAUSSIAN:
                sums[i] += _gaussian_leaf(gaps, masses, count, work, slopes[i])
            else:
                sums[i] += _product_leaf(packed, gaps, masses, count, factors, slopes[i])


@vectorised
def _gaussian_leaf(gaps: Array, masses: Array, count: int, work: Array, slope: Array) -> float:
    work[:count], total = 0.0, 0.0
    for a in range(len(gaps)):
        for j in range(count):
            work[j] += gaps[a, j] * gaps[a, j]
    for j in range(count):
        work[j] = masses[j] * exp_negative(work[j] / 2)
        total += work[j]
    for a in range(len(gaps)):
        moment = 0.0
        for j in range(count):
            moment += work[j] * gaps[a, j]
        slope[a] -= moment
    return total


@vectorised
def _product_leaf(
    packed: Packed, gaps: Array, masses: Array, count: int, factors: Array, slope: Array
) -> float:
    d, total = len(gaps), 0.0
    for a in range(d):
        for j in range(count):
            factors[a, j] = profile_value(packed, gaps[a, j])
    for j in range(count):
        term = masses[j]
        for a in range(d):
            term *= factors[a, j]
        if term != 0.0:
            total += term
            for a in range(d):
                slope[a] += term / factors[a, j] * _profile_slope(packed, gaps[a, j])
    return total
