"""Kernel sums on a tensor grid in d ≤ 3."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kdecore._summation.fft import Lattice, Spline, cheapest_plan
from kdecore._summation.profiles import Packed, Profile, profile_value
from kdecore._utils import boxes
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array

_SLAB_COST = 2e7


@dataclass(eq=False)
class GridSum:
    """Σ_j w_j Π_a p((x_a - s_ja) / scale_a) at the nodes x of tensor grids."""

    profile: Profile
    sources: Array
    weights: Array
    scale: Array
    _lattice: Lattice | None = field(default=None, init=False)
    _spline: Spline | None = field(default=None, init=False)

    @cached_property
    def box(self) -> Array:
        return boxes.bounding_box(self.sources)

    @cached_property
    def mass(self) -> float:
        return float(np.abs(self.weights).sum())

    def prepare(self, spacing: Array, cutoff: float, accuracy: float) -> None:
        """Let the tiles of a grid with this spacing share one lattice, if that pays.

        Tile by tile, each source would be spread again for every tile within the cutoff radius.
        """
        if self._shares(cutoff, accuracy):
            return
        self._spline, (n, d) = None, self.sources.shape
        lengths = (self.box[1] - self.box[0]) / self.scale + 2 * cutoff
        if d > 1 and (plan := cheapest_plan(self.profile, lengths, n, accuracy)):
            direct = n * _scatter_cost((1 + 2 * cutoff * self.scale / spacing).tolist())
            if plan.cost(n) + plan.cost(0) < direct:
                lattice = Lattice(plan, self.sources, self.weights, self.box, self.scale)
                self._spline = lattice.smoothed(cutoff + 2 * plan.spacing)

    def within(self, box: Array) -> "GridSum | None":
        """A sum over at least the sources inside a box. None means that there are none."""
        # A few sources to spare, such as deep images, cost less than a copy of the rest.
        if self._spline or boxes.contains(boxes.widened(box, (box[1] - box[0]) / 8), self.box):
            return self
        kept = boxes.inside(self.sources, box)
        if not kept.any():
            return None
        return replace(self, sources=self.sources[kept], weights=self.weights[kept])

    def on(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        """The sums, within `accuracy` × Σ|w|, apart from any terms that lie beyond `cutoff`."""
        shape, margin = [len(axis) for axis in axes], cutoff * self.scale
        window = np.array([[axis[0] for axis in axes], [axis[-1] for axis in axes]])
        near = self.within(boxes.widened(window, margin))
        if near is None:
            return np.zeros(shape)
        part, axes = near._reached(axes, cutoff)
        if [len(axis) for axis in axes] == shape:
            return near._on_nearby(axes, cutoff, accuracy)
        values = np.zeros(shape)
        if values[part].size:
            values[part] = near._on_nearby(axes, cutoff, accuracy)
        return values

    def largest(self, axes: list[Array], cutoff: float, accuracy: float, least: float) -> float:
        """The largest of `least` and the absolute values of `on`."""
        if spline := self._shares(cutoff, accuracy):
            _, axes = self._reached(axes, cutoff)
            return spline.largest(axes, least) if all(map(len, axes)) else least
        values = self.on(axes, cutoff, accuracy)
        return float(max(least, values.max(), -values.min()))

    def _shares(self, cutoff: float, accuracy: float) -> Spline | None:
        """The spline that `prepare` made, if it is accurate enough and reaches far enough."""
        spline = self._spline
        if spline is None or spline.plan.accuracy > accuracy:
            return None
        return spline if cutoff <= (spline.extra - 1) * spline.plan.spacing else None

    def _reached(self, axes: list[Array], cutoff: float) -> tuple[tuple[slice, ...], list[Array]]:
        """The part of a grid within the cutoff radius of the sources' box: slices, and axes."""
        ends = zip(axes, *boxes.widened(self.box, cutoff * self.scale), strict=True)
        part = tuple(
            slice(np.searchsorted(axis, low), np.searchsorted(axis, high, side="right"))
            for axis, low, high in ends
        )
        return part, [axis[nodes] for axis, nodes in zip(axes, part, strict=True)]

    def _on_nearby(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        n = len(self.sources)
        if spline := self._shares(cutoff, accuracy):
            return spline.on_grid(axes)
        if self._lattice and self._lattice.plan.accuracy <= accuracy:
            return self._lattice.on_grid(axes)
        touched = [
            min(len(axis), 1 + 2 * cutoff * scale * len(axis) / max(np.ptp(axis), scale))
            for axis, scale in zip(axes, self.scale, strict=True)
        ]
        direct = n * _scatter_cost(touched)
        lengths = (self.box[1] - self.box[0]) / self.scale
        if plan := cheapest_plan(self.profile, lengths, n, accuracy):
            nodes = math.prod(len(axis) for axis in axes)
            if plan.cost(n) + 6 * nodes < direct:
                self._lattice = Lattice(plan, self.sources, self.weights, self.box, self.scale)
                return self._lattice.on_grid(axes)
        return self._scatter(axes, cutoff, slabs=int(np.clip(direct / _SLAB_COST, 1, 4)))

    def _scatter(self, axes: list[Array], cutoff: float, slabs: int) -> Array:
        values, weights = np.zeros([len(axis) for axis in axes]), np.array(self.weights)
        absent = 3 - len(axes)

        def fill(slab: slice) -> None:
            nodes = (*[np.zeros(1)] * absent, axes[0][slab], *axes[1:])
            out = values[slab].reshape((1,) * absent + values[slab].shape)
            _scatter(self.profile.packed, self.sources, weights, self.scale, cutoff, nodes, out)

        thread_map(fill, blocks(len(values), math.ceil(len(values) / slabs)))
        return values


def _scatter_cost(touched: list[float]) -> float:
    """Nanoseconds to add one source to a block of nodes with these sides."""
    return 40 * len(touched) + 6 * sum(touched) + 0.4 * math.prod(touched)


@vectorised
def _scatter(
    packed: Packed,
    sources: Array,
    weights: Array,
    scale: Array,
    cutoff: float,
    nodes: tuple[Array, ...],
    values: Array,
) -> None:
    """Add each source's kernel, an outer product, to the nodes within the cutoff radius."""
    d = sources.shape[1]
    factors = np.ones((3, max(values.shape)))
    first, count = np.zeros(3, np.intp), np.ones(3, np.intp)
    for i in range(len(sources)):
        reached = True
        for a in range(3 - d, 3):
            axis, centre, width = nodes[a], sources[i, a - 3 + d], scale[a - 3 + d]
            low, high = 0, len(axis)
            while low < high:
                middle = (low + high) // 2
                if centre - axis[middle] > cutoff * width:
                    low = middle + 1
                else:
                    high = middle
            while high < len(axis) and axis[high] - centre <= cutoff * width:
                factors[a, high - low] = profile_value(packed, (axis[high] - centre) / width)
                high += 1
            first[a], count[a] = low, high - low
            if high == low:
                reached = False
                break
        for x in range(count[0] if reached else 0):
            for y in range(count[1]):
                part = weights[i] * factors[0, x] * factors[1, y]
                line = values[first[0] + x, first[1] + y, first[2] :]
                for z in range(count[2]):
                    line[z] += part * factors[2, z]
