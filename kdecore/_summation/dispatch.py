"""Kernel sums at scattered targets, by whichever engine costs less in each part of space."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.fft import Lattice, Plan, Spline, cheapest_plan, plans
from kdecore._summation.profiles import Profile
from kdecore._utils import boxes
from kdecore._utils.validation import Array, Mask

_MARGIN = 10.0
"""The most bandwidths by which a lattice extends beyond its sources."""
_NARROW_MARGIN = 3.0
"""The margin of a reused sum in three dimensions: nodes are costly, and targets near the data."""
_PROBES = 256
_TAIL_SHARES = (0.01, 0.02, 0.04, 0.07, 0.12)
"""The shares of the sources, at each end of each axis, that a central box may leave out."""
_KEPT_NODES = 2**25
"""The most nodes that the kept lattices of one sum may hold together."""
_MOST_REPAYING_CALLS = 100
_GAIN_BEFORE_OUTLIERS = 4
"""A lattice that spans outliers must be this many times quicker than pair sums."""

# Costs are in nanoseconds.
_BRIEF_COST = 2e5
"""Pair sums that cost less are over before another engine could be chosen."""
_BRIEF_COST_IF_REPEATED = 3e4
_SPLIT_COST = 2e6
"""The fixed cost of dividing a region in two."""
_SPLIT_COST_PER_ROW = 2e3


def peak_share(pairs: DirectSum, around: Array) -> float:
    """A lower bound on the sum's peak with weights |w|, over Σ|w|. `around` is the sources' box.

    The peak is at least the heaviest term, and at least the mean over the sources' box. For the
    flat-top kernel both follow, with these constants, from averaging against a Fejér kernel.
    """
    n, dim = pairs.sources.shape
    with np.errstate(over="ignore"):
        lengths = (around[1] - around[0]) / pairs.scale
        mean_by_axis = 1 / (3 + 1.25 * lengths)
    heaviest_term = 3.0**-dim / n if pairs.profile.signed else 1 / n
    share = max(heaviest_term, math.prod(mean_by_axis.tolist()))
    # In three dimensions that is so loose that it pays to take the sum at one dense place.
    if dim == 3 and n > 4 * _PROBES:
        share = max(share, _share_at_dense_place(pairs))
    return share


def _share_at_dense_place(pairs: DirectSum) -> float:
    """The sum with weights |w|, over Σ|w|, at the most crowded of a sample of the sources."""
    magnitudes = np.abs(pairs.weights)
    mass = magnitudes.sum()
    if mass == 0:
        return 0.0
    cutoff = pairs.profile.radius
    probes = boxes.spaced_rows(pairs.sources, _PROBES)
    crowding = DirectSum(pairs.profile, probes, np.ones(_PROBES), pairs.scale).at(probes, cutoff)
    place = probes[[crowding.argmax()]]
    (height,) = DirectSum(pairs.profile, pairs.sources, magnitudes, pairs.scale).at(place, cutoff)
    return height / mass


class KernelSum:
    """Σ_j w_j Π_a p((t_a - s_ja) / scale_a), within `tol` × its peak with weights |w|.

    Tails and outliers are set apart, and space is cut in two, until a lattice fits or pair sums are
    cheap. Lattices and trees are kept for later calls. By default the choice of engine depends on
    the call alone, and so does the result.

    - A `reused` sum counts the time that it has spent on pair sums, and builds a lattice once that
      time would have paid for one. So its results may depend on earlier calls.
    - A call may lose up to `advance` nanoseconds by building a lattice, provided that a hundred
      calls like it would win that time back.
    - With `of_mass`, `tol` is a share of Σ|w|, which for scattered sources is far above the peak.
    """

    def __init__(
        self,
        profile: Profile,
        sources: Array,
        weights: Array,
        tol: float,
        scale: Array | None = None,
        reused: bool = False,
        advance: float = 0.0,
        of_mass: bool = False,
    ) -> None:
        dim = sources.shape[1]
        if scale is None:
            scale = np.ones(dim)
        margin = _MARGIN
        if reused and dim == 3:
            margin = _NARROW_MARGIN
        pairs = DirectSum(profile, sources, weights, scale, reused)
        shared = _Shared(_KEPT_NODES, advance, of_mass)
        self._root = _Region(pairs, tol, boxes.everywhere(dim), shared, margin)

    def at(self, targets: Array) -> Array:
        if not targets.flags.carray:
            targets = targets.copy()
        return self._root.at(targets)

    def energy(self) -> float | None:
        """Σ_j w_j f(s_j), where f is this sum. It is None unless one lattice serves all sources."""
        root = self._root
        direct_cost = root.pairs.cost(root.pairs.sources, root.cutoff)
        plan = root.best_plan(root.n, direct_cost)
        return None if plan is None else root.spline(plan).energy


@dataclass
class _Shared:
    """What all the regions of one `KernelSum` have in common."""

    spare_nodes: int
    """How many more nodes the kept lattices may hold."""
    advance: float
    of_mass: bool


class _Halves(NamedTuple):
    """The regions on either side of a cut across one axis. One with no sources is None."""

    axis: int
    cut: float
    lower: "_Region | None"
    upper: "_Region | None"


class _Region:
    """The sum over some sources, for targets in the box `space`.

    Half of `tol` goes to the terms beyond the cutoff, and half to a lattice's error.
    """

    def __init__(
        self, pairs: DirectSum, tol: float, space: Array, shared: _Shared, margin: float = _MARGIN
    ) -> None:
        self.pairs = pairs
        self.tol = tol
        self.space = space
        self.shared = shared
        self.scale = pairs.scale
        self.n = len(pairs.sources)
        self.source_box = boxes.bounding_box(pairs.sources)
        tol_unit = 1 if shared.of_mass else peak_share(pairs, self.source_box)
        self.accuracy = tol * tol_unit / 2
        self.cutoff = pairs.profile.cutoff_radius(self.accuracy)
        self.margin = min(self.cutoff, margin)
        self.splines: dict[Plan, Spline] = {}
        self.spent_on_pairs = 0.0

    def at(self, targets: Array) -> Array:
        m, dim = targets.shape
        if m == 0:
            return np.zeros(0)
        if self.pairs.profile.spectrum is None or dim > 3 or self.tol == 0:
            return self.pairs.at(targets, self.cutoff)
        if self.pairs.reused and self.splines:  # A reused sum considers only one plan.
            (kept_plan,) = self.splines
            return self._by_lattice(kept_plan, targets)
        direct_cost = self.pairs.cost(targets, self.cutoff)
        brief_cost = _BRIEF_COST_IF_REPEATED if self.shared.advance else _BRIEF_COST
        if direct_cost < brief_cost:
            return self.pairs.at(targets, self.cutoff)
        if plan := self.best_plan(m, direct_cost):
            return self._by_lattice(plan, targets)
        moved_rows = m if self.pairs.reused else self.n + m
        if direct_cost > _SPLIT_COST + _SPLIT_COST_PER_ROW * moved_rows:
            parts = self._core_and_tails
            if parts is None:
                parts = self._bulk_and_outliers
            if parts is not None:
                inner, outer = parts
                return inner.at(targets) + outer.at(targets)
            if self._is_worth_halving:
                return self._by_halves(targets)
        self.spent_on_pairs += direct_cost
        return self.pairs.at(targets, self.cutoff)

    def best_plan(self, m: int, direct_cost: float) -> Plan | None:
        """The best lattice for m targets, if it beats pair sums that have this cost."""
        if not self._building_costs:
            return None
        costs = {plan: self._charge(plan) + m * plan.point_cost for plan in self._building_costs}
        best = min(costs, key=lambda plan: costs[plan])
        needed_gain = _GAIN_BEFORE_OUTLIERS if self._bulk_and_outliers else 1
        return best if costs[best] < direct_cost / needed_gain else None

    def spline(self, plan: Plan) -> Spline:
        """The sum on a lattice, which is kept if there is room."""
        if plan in self.splines:
            return self.splines[plan]
        pairs = self.pairs
        lattice = Lattice(plan, pairs.sources, pairs.weights, self._lattice_box, self.scale)
        spline = lattice.smoothed()
        if spline.coefficients.size <= self.shared.spare_nodes:
            self.shared.spare_nodes -= spline.coefficients.size
            self.splines[plan] = spline
        return spline

    def _charge(self, plan: Plan) -> float:
        """The part of the time to build a lattice that one call must repay."""
        building_cost = self._building_costs[plan]
        if not self.pairs.reused:
            return max(building_cost - self.shared.advance, building_cost / _MOST_REPAYING_CALLS)
        if plan in self.splines:
            return 0.0
        if plan.nodes > self.shared.spare_nodes:
            return building_cost
        # Later calls are expected to repay half of a lattice that is kept.
        return max(building_cost / 2 - self.spent_on_pairs, 0)

    @cached_property
    def _lattice_box(self) -> Array:
        """The box around the sources, with a margin on the sides where targets may lie."""
        with_margin = boxes.widened(self.source_box, self.margin * self.scale)
        target_box = boxes.intersection(with_margin, self.space)
        return boxes.bounding_box(np.vstack([self.source_box, target_box]))

    @cached_property
    def _building_costs(self) -> dict[Plan, float]:
        """The nanoseconds to build each lattice. A reused sum considers only the cheapest."""
        found = plans(self.pairs.profile, self._lengths(self._lattice_box), self.accuracy)
        found.sort(key=lambda plan: plan.cost(self.n))
        if self.pairs.reused:
            found = found[:1]
        return {plan: plan.cost(self.n) for plan in found}

    @cached_property
    def _bulk_and_outliers(self) -> "tuple[_Region, _Region] | None":
        """The bulk of the sources and the outliers, if these make the box far larger."""
        sample = boxes.spaced_rows(self.pairs.sources, 2 * _PROBES)
        ends = np.quantile(sample, [0.02, 0.98], axis=0)
        half_lengths = (ends[1] - ends[0]) / 2
        bulk = boxes.widened(ends, half_lengths + _MARGIN * self.scale)
        is_far_longer = self._lengths(self.source_box) > 2 * self._lengths(bulk)
        return self._split(bulk) if is_far_longer.any() else None

    @cached_property
    def _core_and_tails(self) -> "tuple[_Region, _Region] | None":
        """The sums over a small central box and outside it, if a lattice on it halves the work.

        Cutting space in two would copy a dense core into both halves, again and again. The costs
        are those of the sums at the sources themselves.
        """
        pairs = self.pairs
        sample = boxes.spaced_rows(pairs.sources, _PROBES)
        volume = math.prod(self._lengths(self._lattice_box).tolist())
        best_core = None
        least_cost = pairs.cost(pairs.sources, self.cutoff) / 2
        for share in _TAIL_SHARES:
            core = np.quantile(sample, [share, 1 - share], axis=0)
            lengths = self._lengths(core) + 2 * _MARGIN
            is_small = math.prod(lengths.tolist()) < volume / 8
            if not is_small:
                continue
            plan = cheapest_plan(pairs.profile, lengths, 2 * self.n, self.accuracy)
            if plan is None:
                continue
            tails = pairs.sources[~boxes.inside(pairs.sources, core)]
            if len(tails) == 0:
                continue
            core_count = self.n - len(tails)
            cost = plan.cost(core_count + self.n)
            cost += replace(pairs, sources=tails).cost(pairs.sources, self.cutoff)
            if cost < least_cost:
                best_core = core
                least_cost = cost
        return None if best_core is None else self._split(best_core)

    @property
    def _is_worth_halving(self) -> bool:
        """Whether the longest axis would be clearly shorter if halved and widened by the cutoff."""
        box = boxes.intersection(self._lattice_box, self.space)
        return bool(self._lengths(box).max() > 3 * self.cutoff + 1)

    @cached_property
    def _halves(self) -> _Halves:
        box = boxes.intersection(self._lattice_box, self.space)
        axis = int(np.argmax(self._lengths(box)))
        cut = float(box[0, axis] / 2 + box[1, axis] / 2)
        lower_space = self.space.copy()
        lower_space[1, axis] = cut
        upper_space = self.space.copy()
        upper_space[0, axis] = cut
        return _Halves(axis, cut, self._restricted(lower_space), self._restricted(upper_space))

    def _restricted(self, space: Array) -> "_Region | None":
        """The sum over the sources in reach of a smaller space, or None if there are none."""
        # The sources that are left out take a sixteenth of the tolerance.
        reach = self.pairs.profile.cutoff_radius(self.accuracy / 8) * self.scale
        near = boxes.inside(self.pairs.sources, boxes.widened(space, reach))
        return self._part(near, self.tol * 15 / 16, space) if near.any() else None

    def _lengths(self, box: Array) -> Array:
        """The sides of a box, in bandwidths."""
        with np.errstate(over="ignore"):
            return (box[1] - box[0]) / self.scale

    def _split(self, box: Array) -> "tuple[_Region, _Region] | None":
        """The sums over the sources inside and outside a box, or None if none is inside."""
        inside = boxes.inside(self.pairs.sources, box)
        if not inside.any():
            return None
        inner = self._part(inside, self.tol / 2, self.space)
        outer = self._part(~inside, self.tol / 2, self.space)
        return inner, outer

    def _part(self, rows: Mask, tol: float, space: Array) -> "_Region":
        whole = self.pairs
        pairs = replace(whole, sources=whole.sources[rows], weights=whole.weights[rows])
        return _Region(pairs, tol, space, self.shared)

    def _by_halves(self, targets: Array) -> Array:
        axis, cut, lower, upper = self._halves
        is_lower = targets[:, axis] <= cut
        sums = np.zeros(len(targets))
        if lower is not None:
            sums[is_lower] = lower.at(targets[is_lower])
        if upper is not None:
            sums[~is_lower] = upper.at(targets[~is_lower])
        return sums

    def _by_lattice(self, plan: Plan, targets: Array) -> Array:
        sums = self.spline(plan).at(targets)
        box = self._lattice_box
        if self.cutoff > self.margin and not boxes.contains(box, boxes.bounding_box(targets)):
            beyond = ~boxes.inside(targets, box)
            sums[beyond] = self.pairs.at(targets[beyond], self.cutoff)
        return sums
