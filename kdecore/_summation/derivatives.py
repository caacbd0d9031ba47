"""The gradient of a kernel sum: pair by pair, or by differences of the sum where that is quick."""

import math
from collections.abc import Callable

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.fft import cheapest_plan
from kdecore._summation.profiles import (
    GAUSSIAN,
    LAPLACE,
    TABLE,
    TABLE_TERMS,
    TRIANGLE,
    Packed,
    exp_negative,
    profile_value,
)
from kdecore._summation.summation import SERIES_TOL, Summation
from kdecore._summation.tree import Reach, Tree, targets_in_reach
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, TooLargeError

# The central difference of sixth order.
_STENCIL = np.array([-1, 9, -45, 45, -9, 1]) / 60
_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
_SMOOTH_STEP = 2.0**-5
"""In bandwidths. With it, the stencil misses a Gaussian's slope by 1e-10 of its height."""
_KINKED_STEP = 2.0**-20
"""The step, in bandwidths, for a kernel that has kinks."""
_TAIL_TOL = 1e-17
_MOST_IMAGES = 2**23
_BLOCK_NUMBERS = 2**22
_LATTICE_MARGINS = 20
"""Bandwidths that a lattice adds to the length of an axis."""
_EXPECTED_CALLS = 10

_GRADIENT_COST = 3
"""How many times as much a pair's gradient costs as its value."""
_LEAST_COST_FOR_LATTICE = 1e6
"""Pair sums that take fewer nanoseconds than this are not worth replacing with a lattice."""
_MOST_COST_FOR_PAIRS = 2e9
"""If pair sums take more nanoseconds than this, some part of space likely suits a lattice."""


class GradientSum:
    """A `Summation` of one bandwidth with its gradient, at targets inside its box.

    `fold` reflects or wraps places that lie beyond a wall back into the box.
    A sum that is `reused` will be called about ten times.
    """

    def __init__(self, sums: Summation, fold: Callable[[Array], Array], reused: bool) -> None:
        self.sums = sums
        self.fold = fold
        self.reused = reused
        self.profile = sums.profile
        self.cutoff = self.profile.cutoff_radius(_TAIL_TOL)
        self.pairs = self._pairs_with_images()

    def at(self, targets: Array) -> tuple[Array, Array]:
        """The sums, and their gradients with shape (m, d)."""
        if self.pairs is None or self._differences_pay(self.pairs, targets):
            return self._by_differences(targets)
        return self._by_pairs(self.pairs, np.ascontiguousarray(targets))

    def _pairs_with_images(self) -> DirectSum | None:
        """The direct sum, or None if it has too many images or a kernel that no table matches."""
        if not self.profile.accurate:
            return None
        sums = self.sums
        depth = self.cutoff * sums.scale
        if len(depth) > 3:
            # Near a corner, a point's images multiply from axis to axis.
            walls = np.isfinite(sums.box).sum(axis=0)
            images_per_wall = np.floor(depth / np.ptp(sums.box, axis=0)) + 1
            if len(sums.points) * math.prod(1 + walls * images_per_wall) > _MOST_IMAGES:
                return None
        try:
            sources = sums.with_images(depth)
        except TooLargeError:
            return None
        if sources is None:
            return None
        return DirectSum(self.profile, *sources, sums.scale, self.reused)

    def _differences_pay(self, pairs: DirectSum, targets: Array) -> bool:
        """Whether differences of sums from a lattice would be accurate, and quicker than pairs."""
        m, dim = targets.shape
        if self.profile.spectrum is None or dim > 3 or m == 0:
            return False
        float_spacing = np.spacing(np.abs(targets).max(axis=0))
        if (float_spacing > _SMOOTH_STEP / 2 * pairs.scale).any():
            return False
        direct_cost = _GRADIENT_COST * pairs.cost(targets, self.cutoff)
        if direct_cost < _LEAST_COST_FOR_LATTICE:
            return False
        if direct_cost > _MOST_COST_FOR_PAIRS:
            return True
        n = len(pairs.sources)
        lengths = np.ptp(self.sums.extent, axis=0) / self.sums.scale + _LATTICE_MARGINS
        plan = cheapest_plan(self.profile, lengths, n, SERIES_TOL / n)
        if plan is None:
            return False
        calls = _EXPECTED_CALLS if self.reused else 1
        stencil_points = len(_STENCIL) * dim * m
        return plan.cost(n) / calls + stencil_points * plan.point_cost < direct_cost

    def _by_pairs(self, pairs: DirectSum, targets: Array) -> tuple[Array, Array]:
        packed = self.profile.packed
        tree = pairs.tree_for(len(targets))
        reach = Reach(1 / pairs.scale, self.cutoff, is_ball=False)
        sums = np.zeros(len(targets))
        slopes = np.zeros(targets.shape)

        def add(block: slice) -> None:
            _add_gradients(packed, tree, reach, targets[block], sums[block], slopes[block])

        thread_map(add, blocks(len(targets), 1 + _BLOCK_NUMBERS // len(pairs.sources)))
        return sums, slopes / pairs.scale

    def _by_differences(self, targets: Array) -> tuple[Array, Array]:
        m, dim = targets.shape
        is_smooth = self.profile.spectrum is not None
        tol = SERIES_TOL if is_smooth else 0.0
        # Steps are powers of two, so that a target's neighbours are exact.
        steps = np.exp2(np.floor(np.log2(self.sums.scale)))
        steps *= _SMOOTH_STEP if is_smooth else _KINKED_STEP
        # The first move stays in place. The others are the stencil's, axis by axis.
        stencil_moves = np.kron(np.diag(steps), _OFFSETS[:, None])
        moves = np.vstack([np.zeros(dim), stencil_moves])
        values = np.empty((m, len(moves)))
        for block in blocks(m, 1 + _BLOCK_NUMBERS // moves.size):
            places = (targets[block, None] + moves).reshape(-1, dim)
            values[block] = self.sums.at(self.fold(places), tol).reshape(-1, len(moves))
        on_stencils = values[:, 1:].reshape(m, dim, len(_STENCIL))
        return values[:, 0], on_stencils @ _STENCIL / steps


@vectorised
def _profile_slope(packed: Packed, u: float) -> float:
    """The derivative of `profile_value`, for any profile but the Gaussian. At u = 0 it is 0."""
    kind, rate, power, table = packed
    t = abs(u) * rate
    slope = 0.0
    if kind == TABLE:
        if t < table.shape[0]:
            piece = np.uint64(t)
            local = 2.0 * (t - piece) - 1.0
            for term in range(TABLE_TERMS - 1):
                exponent = TABLE_TERMS - 1 - term
                slope = slope * local + 2.0 * exponent * table[piece, term]
    elif kind == LAPLACE:
        slope = -exp_negative(t)
    elif t < 1.0 and kind == TRIANGLE:
        slope = -1.0
    elif t < 1.0 and power > 0:
        base = 1.0 - t * t
        slope = -2.0 * power * t * base ** (power - 1)
    return slope * rate * np.sign(u)


@vectorised
def _add_gradients(
    packed: Packed, tree: Tree, reach: Reach, targets: Array, sums: Array, slopes: Array
) -> None:
    """Add to the sums at the targets, and to their gradients in scaled coordinates."""
    dim = targets.shape[1]
    largest_leaf = np.diff(tree.starts).max()
    gaps = np.empty((dim, largest_leaf))
    factors = np.empty((dim, largest_leaf))
    terms = np.empty(largest_leaf)
    scratch = np.empty(len(targets), np.intp)
    for leaf in range(len(tree.starts) - 1):
        low = tree.starts[leaf]
        weights = tree.weights[low : tree.starts[leaf + 1]]
        for i in targets_in_reach(tree.boxes, leaf, reach, targets, scratch):
            for a in range(dim):
                column = tree.columns[a, low:]
                axis_gaps = gaps[a]
                centre = targets[i, a]
                factor = reach.inverse_scale[a]
                for j in range(len(weights)):
                    axis_gaps[j] = (centre - column[j]) * factor
            if packed.kind == GAUSSIAN:
                sums[i] += _gaussian_leaf(gaps, weights, terms, slopes[i])
            else:
                sums[i] += _product_leaf(packed, gaps, weights, factors, slopes[i])


@vectorised
def _gaussian_leaf(gaps: Array, weights: Array, terms: Array, slope: Array) -> float:
    """Return a leaf's sum, and add its gradient to `slope`. `terms` is a working array."""
    count = len(weights)
    terms[:count] = 0.0
    for a in range(len(gaps)):
        for j in range(count):
            terms[j] += gaps[a, j] * gaps[a, j]
    total = 0.0
    for j in range(count):
        terms[j] = weights[j] * exp_negative(terms[j] / 2)
        total += terms[j]
    for a in range(len(gaps)):
        moment = 0.0
        for j in range(count):
            moment += terms[j] * gaps[a, j]
        slope[a] -= moment
    return total


@vectorised
def _product_leaf(
    packed: Packed, gaps: Array, weights: Array, factors: Array, slope: Array
) -> float:
    """Return a leaf's sum, and add its gradient to `slope`. `factors` is a working array."""
    dim = len(gaps)
    for a in range(dim):
        for j in range(len(weights)):
            factors[a, j] = profile_value(packed, gaps[a, j])
    total = 0.0
    for j in range(len(weights)):
        term = weights[j]
        for a in range(dim):
            term *= factors[a, j]
        if term == 0.0:
            continue
        total += term
        for a in range(dim):
            other_factors = term / factors[a, j]
            slope[a] += other_factors * _profile_slope(packed, gaps[a, j])
    return total
