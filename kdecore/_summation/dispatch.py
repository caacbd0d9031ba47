"""Kernel sums at scattered targets, by whichever engine costs less in each part of space."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.fft import Lattice, Plan, Spline, cheapest_plan, plans
from kdecore._summation.profiles import Profile
from kdecore._utils import boxes
from kdecore._utils.validation import Array, Mask

_MARGIN, _NARROW_MARGIN = 10.0, 3.0
"""Of a lattice. The methods stay close to the data, and in three dimensions a margin is dear."""
_BRIEF, _BRIEF_IF_REPEATED = 2e5, 3e4
"""Pair sums of fewer nanoseconds are over before another engine could be chosen."""
_PROBES = 256
_TAIL_SHARES = (0.01, 0.02, 0.04, 0.07, 0.12)
_KEPT_NODES = 2**25


def peak_share(pairs: DirectSum, around: Array) -> float:
    """A lower bound on the peak that |w| would give, as a share of Σ|w|, for sources in `around`.

    The peak is at least the heaviest term, and at least the mean over the sources' box. For the
    flat-top kernel both follow, with these constants, from averaging against a Fejér kernel. In
    three dimensions that is so loose that it pays to take the sum at one dense place.
    """
    n, d = pairs.sources.shape
    with np.errstate(over="ignore"):
        mean = math.prod((1 / (3 + 1.25 * (around[1] - around[0]) / pairs.scale)).tolist())
    share = max((3.0**-d if pairs.profile.signed else 1) / n, mean)
    if d == 3 and n > 4 * _PROBES and (mass := np.abs(pairs.weights).sum()) > 0:
        probes, cutoff = boxes.spaced_rows(pairs.sources, _PROBES), pairs.profile.radius
        heights = DirectSum(pairs.profile, probes, np.ones(_PROBES), pairs.scale).at(probes, cutoff)
        positive = DirectSum(pairs.profile, pairs.sources, np.abs(pairs.weights), pairs.scale)
        share = max(share, positive.at(probes[[heights.argmax()]], cutoff)[0] / mass)
    return share


class KernelSum:
    """Σ_j w_j Π_a p((t_a - s_ja) / scale_a), within `tol` of the peak that |w| would give.

    Tails and outliers are set apart, and space is cut in two, until a lattice fits or pair sums are
    cheap. Lattices and trees are kept for later calls, but the choice of engine depends on the call
    alone, and so does the result. A `reused` sum gives that up: it builds a lattice wherever pair
    sums have come to cost enough, while there is room to keep it. A call may spend `advance`
    nanoseconds on a lattice that up to a hundred such calls would repay. With `of_mass`, `tol` is a
    share of Σ|w|, which for scattered sources is far above the peak.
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
        d = sources.shape[1]
        pairs = DirectSum(profile, sources, weights, np.ones(d) if scale is None else scale, reused)
        margin = _NARROW_MARGIN if reused and d == 3 else _MARGIN
        budget = _Budget(_KEPT_NODES, advance, of_mass)
        self._root = _Region(pairs, tol, boxes.everywhere(d), budget, margin)

    def at(self, targets: Array) -> Array:
        return self._root.at(targets if targets.flags.carray else targets.copy())

    def energy(self) -> float | None:
        """Σ_j w_j × the sum at s_j, if one lattice serves all the sources and so gives it free."""
        root, sources = self._root, self._root.pairs.sources
        plan = root.choice(len(sources), root.pairs.cost(sources, root.cutoff))
        return None if plan is None else root.spline(plan).energy


@dataclass
class _Budget:
    """How many more nodes the kept lattices may hold, and the options of the whole sum."""

    nodes: int
    advance: float
    of_mass: bool


class _Region:
    """The sum over some sources, for targets in a box of space. Half of `tol` is truncation's."""

    def __init__(
        self, pairs: DirectSum, tol: float, space: Array, budget: _Budget, margin: float = _MARGIN
    ) -> None:
        self.pairs, self.tol, self.space, self.budget = pairs, tol, space, budget
        self.scale, self.n = pairs.scale, len(pairs.sources)
        self.around = boxes.bounding_box(pairs.sources)
        self.accuracy = tol * (1 if budget.of_mass else peak_share(pairs, self.around)) / 2
        self.cutoff = pairs.profile.cutoff_radius(self.accuracy)
        self.margin = min(self.cutoff, margin)
        self.splines: dict[Plan, Spline] = {}
        self.spent = 0.0  # nanoseconds of pair sums

    def at(self, targets: Array) -> Array:
        m, d = targets.shape
        if m == 0:
            return np.zeros(0)
        direct = self.pairs.cost(targets, self.cutoff)
        brief = direct < (_BRIEF_IF_REPEATED if self.budget.advance else _BRIEF)
        if brief or self.pairs.profile.spectrum is None or d > 3 or self.tol == 0:
            return self.pairs.at(targets, self.cutoff)
        if plan := self.choice(m, direct):
            return self._by_lattice(plan, targets)
        if direct > 2e6 + 2e3 * (m if self.pairs.reused else self.n + m):
            if parts := self.core_and_tails or self.bulk_and_outliers:
                return parts[0].at(targets) + parts[1].at(targets)
            if self._lengths(boxes.intersection(self.box, self.space)).max() > 3 * self.cutoff + 1:
                return self._by_halves(targets)
        self.spent += direct
        return self.pairs.at(targets, self.cutoff)

    def choice(self, m: int, direct: float) -> Plan | None:
        """The best lattice for m targets, if it beats pair sums that take `direct` nanoseconds."""
        if not self.building:
            return None
        costs = {plan: self._charge(plan) + m * plan.point_cost for plan in self.building}
        best = min(costs, key=costs.__getitem__)
        return best if costs[best] < direct / (4 if self.bulk_and_outliers else 1) else None

    def spline(self, plan: Plan) -> Spline:
        """The sum on a lattice, which is kept if there is room."""
        if (spline := self.splines.get(plan)) is None:
            pairs = self.pairs
            spline = Lattice(plan, pairs.sources, pairs.weights, self.box, self.scale).smoothed()
            if spline.coefficients.size <= self.budget.nodes:
                self.budget.nodes -= spline.coefficients.size
                self.splines[plan] = spline
        return spline

    def _charge(self, plan: Plan) -> float:
        """The part of the time to build a lattice that one call must repay."""
        building = self.building[plan]
        if not self.pairs.reused:
            return max(building - self.budget.advance, building / 100)
        if plan in self.splines:
            return 0.0
        kept = plan.nodes <= self.budget.nodes
        return max(building / 2 - self.spent, 0) if kept else building  # As much work may follow.

    @cached_property
    def box(self) -> Array:
        """What a lattice covers: the sources, and a margin on the sides where targets may lie."""
        near = boxes.widened(self.around, self.margin * self.scale)
        return boxes.bounding_box(np.vstack([self.around, boxes.intersection(near, self.space)]))

    @cached_property
    def building(self) -> dict[Plan, float]:
        """The nanoseconds to build each lattice. A reused sum considers only one."""
        found = plans(self.pairs.profile, self._lengths(self.box), self.accuracy)
        costs = {plan: plan.cost(self.n) for plan in found}
        return dict(sorted(costs.items(), key=itemgetter(1))[: 1 if self.pairs.reused else None])

    @cached_property
    def bulk_and_outliers(self) -> "list[_Region] | None":
        """The bulk of the sources and the outliers, if these make the box far larger."""
        ends = np.quantile(boxes.spaced_rows(self.pairs.sources, 512), [0.02, 0.98], axis=0)
        bulk = boxes.widened(ends, (ends[1] - ends[0]) / 2 + _MARGIN * self.scale)
        if not (self._lengths(self.around) > 2 * self._lengths(bulk)).any():
            return None
        return self._split(bulk)

    @cached_property
    def core_and_tails(self) -> "list[_Region] | None":
        """The sources in a small central box and the rest, if a lattice there halves the work.

        Cutting space in two would put a dense core in the halo of both halves, again and again.
        The costs are those of the sums at the sources themselves.
        """
        pairs, n = self.pairs, self.n
        sample = boxes.spaced_rows(pairs.sources, _PROBES)
        volume = math.prod(self._lengths(self.box).tolist())
        best, least = None, pairs.cost(pairs.sources, self.cutoff) / 2
        for core in np.quantile(sample, [[share, 1 - share] for share in _TAIL_SHARES], axis=0):
            lengths = self._lengths(core) + 2 * _MARGIN
            if 8 * math.prod(lengths.tolist()) >= volume:
                continue
            plan = cheapest_plan(pairs.profile, lengths, 2 * n, self.accuracy)
            if plan and len(tails := pairs.sources[~boxes.inside(pairs.sources, core)]):
                cost = plan.cost(2 * n - len(tails))
                cost += replace(pairs, sources=tails).cost(pairs.sources, self.cutoff)
                if cost < least:
                    best, least = core, cost
        return None if best is None else self._split(best)

    @cached_property
    def halves(self) -> "tuple[int, float, list[_Region | None]]":
        box = boxes.intersection(self.box, self.space)
        axis = int(np.argmax(self._lengths(box)))
        cut, halves = float(box[0, axis] / 2 + box[1, axis] / 2), []
        halo = self.pairs.profile.cutoff_radius(self.accuracy / 8) * self.scale  # costs tol / 16
        for end in 1, 0:
            space = self.space.copy()
            space[end, axis] = cut
            near = boxes.inside(self.pairs.sources, boxes.widened(space, halo))
            halves.append(self._part(near, self.tol * 15 / 16, space) if near.any() else None)
        return axis, cut, halves

    def _lengths(self, box: Array) -> Array:
        with np.errstate(over="ignore"):
            return (box[1] - box[0]) / self.scale

    def _split(self, box: Array) -> "list[_Region] | None":
        inside = boxes.inside(self.pairs.sources, box)
        if not inside.any():
            return None
        return [self._part(rows, self.tol / 2, self.space) for rows in (inside, ~inside)]

    def _part(self, rows: Mask, tol: float, space: Array) -> "_Region":
        whole = self.pairs
        pairs = replace(whole, sources=whole.sources[rows], weights=whole.weights[rows])
        return _Region(pairs, tol, space, self.budget)

    def _by_halves(self, targets: Array) -> Array:
        axis, cut, halves = self.halves
        sums, low = np.zeros(len(targets)), targets[:, axis] <= cut
        for half, rows in (halves[0], low), (halves[1], ~low):
            if half is not None:
                sums[rows] = half.at(targets[rows])
        return sums

    def _by_lattice(self, plan: Plan, targets: Array) -> Array:
        sums = self.spline(plan).at(targets)
        if self.cutoff > self.margin and not boxes.contains(self.box, boxes.bounding_box(targets)):
            beyond = ~boxes.inside(targets, self.box)
            sums[beyond] = self.pairs.at(targets[beyond], self.cutoff)
        return sums
