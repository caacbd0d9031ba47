"""Kernel sums at scattered targets, by whichever engine costs less in each part of space."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdecore.density import boxes
from kdecore.density.fourier import Lattice, Plan, cheapest_plan
from kdecore.density.pairs import PairSum
from kdecore.density.profiles import Profile
from kdecore.validation import Array, Indices

_MARGIN = 10.0
_KEPT_NODES = 2**25
_REUSES = 30


def peak_share(profile: Profile, n: int, lengths: Array) -> float:
    """A lower bound on the peak of a sum with positive weights, as a share of their total.

    The peak is at least the heaviest term, and at least the mean over the sources' box. For the
    flat-top kernel both follow, with these constants, from averaging against a Fejér kernel.
    """
    heaviest = (3.0 ** -len(lengths) if profile.signed else 1) / n
    return max(heaviest, math.prod((1 / (3 + 1.25 * lengths)).tolist()))


def kernel_sum(
    profile: Profile,
    sources: Array,
    weights: Array,
    targets: Array,
    tol: float = 1e-10,
    scale: Array | None = None,
) -> Array:
    """One use of a `KernelSum`."""
    return KernelSum(profile, sources, weights, tol=tol, scale=scale).at(targets)


class KernelSum:
    """Σ_j w_j Π_a p((t_a - s_ja) / scale_a), within `tol` of the peak that |w| would give.

    Space is cut in two until a lattice fits or pair sums are cheap, so that outliers and small
    bandwidths never make a large grid. Lattices and trees are kept for later calls, but the choice
    of engine depends on the call alone, and so does the result. `reused` favours lattices.
    """

    def __init__(
        self,
        profile: Profile,
        sources: Array,
        weights: Array,
        *,
        tol: float,
        scale: Array | None = None,
        reused: bool = False,
    ) -> None:
        d = sources.shape[1]
        scale = np.ones(d) if scale is None else scale
        low, high = boxes.bounding_box(sources)
        reach = profile.reach(tol * peak_share(profile, len(sources), (high - low) / scale) / 2)
        whole = _Whole(profile, sources, weights, scale, tol, reach, _REUSES if reused else 1)
        self._root = _Region(whole, None, boxes.everywhere(d))

    def at(self, targets: Array) -> Array:
        return self._root.at(np.require(targets, np.float64, "CW"))


@dataclass
class _Whole:
    """What the regions of one sum share."""

    profile: Profile
    sources: Array
    weights: Array
    scale: Array
    tol: float
    reach: float
    uses: int
    kept_nodes: int = 0


class _Region:
    """A box of space, and the rows of the sources that reach it (None for all)."""

    def __init__(self, whole: _Whole, rows: Indices | None, space: Array) -> None:
        self.whole, self.rows, self.space = whole, rows, space
        self.lattice: Lattice | None = None

    def at(self, targets: Array) -> Array:
        if len(targets) == 0 or (self.rows is not None and len(self.rows) == 0):
            return np.zeros(len(targets))
        whole, d = self.whole, targets.shape[1]
        direct = self.pairs.cost(targets, whole.reach)
        if whole.profile.spectrum is None or d > 3 or whole.tol == 0 or direct < 2e5:
            return self.pairs.at(targets, whole.reach)
        n, lengths = len(self.pairs.sources), np.diff(self.box, axis=0)[0] / whole.scale
        if plan := self.plan:
            building = (n * plan.point_cost(d) + plan.lattice_cost(lengths)) / whole.uses
            if building + len(targets) * plan.point_cost(d) < direct:
                return self._by_lattice(plan, targets)
        own = np.diff(boxes.intersection(self.box, self.space), axis=0)[0] / whole.scale
        if direct < 2e6 + 2e3 * (n / whole.uses + len(targets)) or not own.max() > 3 * whole.reach:
            return self.pairs.at(targets, whole.reach)
        axis, cut, below, above = self.halves
        low = targets[:, axis] <= cut
        sums = np.empty(len(targets))
        sums[low], sums[~low] = below.at(targets[low]), above.at(targets[~low])
        return sums

    @cached_property
    def pairs(self) -> PairSum:
        whole, rows = self.whole, slice(None) if self.rows is None else self.rows
        return PairSum(whole.profile, whole.sources[rows], whole.weights[rows], whole.scale)

    @cached_property
    def box(self) -> Array:
        """What a lattice covers: the sources, and a margin on the sides where targets may lie."""
        around = boxes.bounding_box(self.pairs.sources)
        margin = min(self.whole.reach, _MARGIN) * self.whole.scale
        near = boxes.intersection(boxes.widened(around, margin), self.space)
        return boxes.bounding_box(np.vstack([around, near]))

    @cached_property
    def plan(self) -> Plan | None:
        whole, n = self.whole, len(self.pairs.sources)
        lengths = np.diff(self.box, axis=0)[0] / whole.scale
        accuracy = whole.tol * peak_share(whole.profile, n, lengths) / 2
        return cheapest_plan(whole.profile, lengths, 2 * n, accuracy)

    @cached_property
    def halves(self) -> tuple[int, float, "_Region", "_Region"]:
        whole, sources = self.whole, self.pairs.sources
        box = boxes.intersection(self.box, self.space)
        axis = int(np.argmax((box[1] - box[0]) / whole.scale))
        column, reach = sources[:, axis], whole.reach * whole.scale[axis]
        # Cutting just outside the bulk sheds far outliers in one step.
        low, high = np.quantile(boxes.spaced_rows(column, 512), [0.02, 0.98])
        slack = high - low + 2 * reach
        cut = float(np.clip(box[0, axis] / 2 + box[1, axis] / 2, low - slack, high + slack))
        rows = np.arange(len(sources)) if self.rows is None else self.rows
        below, above = self.space.copy(), self.space.copy()
        below[1, axis] = above[0, axis] = cut
        return (
            axis,
            cut,
            _Region(whole, rows[column <= cut + reach], below),
            _Region(whole, rows[column >= cut - reach], above),
        )

    def _by_lattice(self, plan: Plan, targets: Array) -> Array:
        whole, lattice = self.whole, self.lattice
        if lattice is None:
            lattice = Lattice(plan, self.pairs.sources, self.pairs.weights, self.box, whole.scale)
            lattice.smooth()
            if whole.kept_nodes + lattice.values.size <= _KEPT_NODES:
                whole.kept_nodes += lattice.values.size
                self.lattice = lattice
        if boxes.contains(self.box, boxes.bounding_box(targets)):
            return lattice.at(targets)
        covered = boxes.inside(targets, self.box)
        sums = np.zeros(len(targets))
        sums[covered] = lattice.at(targets[covered])
        if whole.reach > _MARGIN:
            sums[~covered] = self.pairs.at(targets[~covered], whole.reach)
        return sums
