"""Kernel sums on a tensor grid in up to three dimensions."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kdecore._summation.fft import Lattice, Spline, cheapest_plan
from kdecore._summation.profiles import Packed, Profile, profile_value
from kdecore._utils import boxes
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices, Mask

# Costs are in nanoseconds.
_SLAB_COST = 2e7
"""The least work that is worth a task of its own."""
_RESAMPLING_COST = 6
"""For each node of a grid that is read from a lattice."""
_MOST_SLABS = 4


@dataclass(eq=False)
class GridSum:
    """Σ_j w_j Π_a p((x_a - s_ja) / scale_a) at the nodes x of tensor grids.

    A `cutoff` is in bandwidths, and an `accuracy` is a share of Σ|w|.
    """

    profile: Profile
    sources: Array
    weights: Array
    scale: Array
    _lattice: Lattice | None = field(default=None, init=False)
    _spline: Spline | None = field(default=None, init=False)

    has_unlisted_images = False
    """Whether the sum includes images of its sources in walls, which `sources` does not hold."""

    @cached_property
    def box(self) -> Array:
        return boxes.bounding_box(self.sources)

    @cached_property
    def mass(self) -> float:
        return float(np.abs(self.weights).sum())

    def prepare(self, spacing: Array, cutoff: float, accuracy: float) -> None:
        """Build one spline for all the tiles of a grid with this spacing, if that pays.

        Tile by tile, each source would be spread again for every tile within the cutoff radius.
        """
        if self._prepared_spline(cutoff, accuracy):
            return
        self._spline = None
        n, dim = self.sources.shape
        if dim == 1:
            return
        plan = cheapest_plan(self.profile, self._lengths + 2 * cutoff, n, accuracy)
        if plan is None:
            return
        nodes_in_reach = 1 + 2 * cutoff * self.scale / spacing
        building_cost = plan.cost(n)
        # Reading all the tiles is taken to cost as much as smoothing the lattice once more.
        reading_cost = plan.cost(points=0)
        if building_cost + reading_cost < n * scatter_cost(nodes_in_reach.tolist()):
            lattice = Lattice(plan, self.sources, self.weights, self.box, self.scale)
            # Two spare nodes let the margin pass the test in `_prepared_spline`, despite rounding.
            self._spline = lattice.smoothed(margin=cutoff + 2 * plan.spacing)

    def within(self, box: Array) -> "GridSum | None":
        """A sum over at least the sources inside a box. None means that there are none."""
        # Keeping a few sources just outside the box costs less than copying all the others.
        slightly_wider = boxes.widened(box, (box[1] - box[0]) / 8)
        if self._spline or boxes.contains(slightly_wider, self.box):
            return self
        inside = boxes.inside(self.sources, box)
        return self.of_rows(inside) if inside.any() else None

    def of_rows(self, rows: Mask | Indices) -> "GridSum":
        """The sum over some of the sources."""
        return replace(self, sources=self.sources[rows], weights=self.weights[rows])

    def on(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        """The sums, within `accuracy`, apart from any terms that lie beyond `cutoff`."""
        shape = [len(axis) for axis in axes]
        grid_box = np.array([axis[[0, -1]] for axis in axes]).T
        nearby = self.within(boxes.widened(grid_box, cutoff * self.scale))
        if nearby is None:
            return np.zeros(shape)
        slices, reached_axes = nearby._reached(axes, cutoff)
        if [len(axis) for axis in reached_axes] == shape:
            return nearby._on_reached(reached_axes, cutoff, accuracy)
        values = np.zeros(shape)
        if values[slices].size:
            values[slices] = nearby._on_reached(reached_axes, cutoff, accuracy)
        return values

    def largest(self, axes: list[Array], cutoff: float, accuracy: float, least: float) -> float:
        """The largest absolute sum on the grid, or `least` if that is larger."""
        spline = self._prepared_spline(cutoff, accuracy)
        if spline is None:
            values = self.on(axes, cutoff, accuracy)
            return float(max(least, values.max(), -values.min()))
        _, reached_axes = self._reached(axes, cutoff)
        if any(len(axis) == 0 for axis in reached_axes):
            return least
        return spline.largest(reached_axes, least)

    @property
    def _lengths(self) -> Array:
        """The sides of the sources' box, in bandwidths."""
        return (self.box[1] - self.box[0]) / self.scale

    def _prepared_spline(self, cutoff: float, accuracy: float) -> Spline | None:
        """The spline that `prepare` made, if it is accurate enough and reaches far enough."""
        spline = self._spline
        if spline is None or spline.plan.accuracy > accuracy:
            return None
        usable_nodes = spline.margin_nodes - 1  # One is spare, in case a position is rounded.
        margin = usable_nodes * spline.plan.spacing
        return spline if cutoff <= margin else None

    def _reached(self, axes: list[Array], cutoff: float) -> tuple[tuple[slice, ...], list[Array]]:
        """The slices and the nodes of each axis that lie within `cutoff` of the sources' box."""
        lows, highs = boxes.widened(self.box, cutoff * self.scale)
        slices = []
        reached_axes = []
        for axis, low, high in zip(axes, lows, highs, strict=True):
            first = np.searchsorted(axis, low)
            stop = np.searchsorted(axis, high, side="right")
            slices.append(slice(first, stop))
            reached_axes.append(axis[first:stop])
        return tuple(slices), reached_axes

    def _on_reached(self, axes: list[Array], cutoff: float, accuracy: float) -> Array:
        """The sums on a grid that is near the sources, by a lattice or by scattering each term."""
        if spline := self._prepared_spline(cutoff, accuracy):
            return spline.on_grid(axes)
        if self._lattice and self._lattice.plan.accuracy <= accuracy:
            return self._lattice.on_grid(axes)
        n = len(self.sources)
        block_sides = []
        for axis, scale in zip(axes, self.scale, strict=True):
            length_in_bandwidths = np.ptp(axis) / scale
            nodes_per_bandwidth = len(axis) / max(length_in_bandwidths, 1)
            nodes_in_reach = 1 + 2 * cutoff * nodes_per_bandwidth
            block_sides.append(min(len(axis), nodes_in_reach))
        direct_cost = n * scatter_cost(block_sides)
        if plan := cheapest_plan(self.profile, self._lengths, n, accuracy):
            node_count = math.prod(len(axis) for axis in axes)
            if plan.cost(n) + _RESAMPLING_COST * node_count < direct_cost:
                self._lattice = Lattice(plan, self.sources, self.weights, self.box, self.scale)
                return self._lattice.on_grid(axes)
        slabs = int(np.clip(direct_cost / _SLAB_COST, 1, _MOST_SLABS))
        return self._scatter(axes, cutoff, slabs)

    def _scatter(self, axes: list[Array], cutoff: float, slabs: int) -> Array:
        """The sums term by term, with one task for each slab of the first axis."""
        values = np.zeros([len(axis) for axis in axes])
        weights = np.array(self.weights)
        # The compiled loop takes three axes, so absent ones are put in front with one node each.
        absent_axes = [np.zeros(1)] * (3 - len(axes))

        def fill(slab: slice) -> None:
            nodes = (*absent_axes, axes[0][slab], *axes[1:])
            out = values[slab].reshape([len(axis) for axis in nodes])
            _scatter(self.profile.packed, self.sources, weights, self.scale, cutoff, nodes, out)

        thread_map(fill, blocks(len(values), math.ceil(len(values) / slabs)))
        return values


def scatter_cost(block_sides: list[float]) -> float:
    """Nanoseconds to add one source to a block of nodes with these sides."""
    search_cost = 40 * len(block_sides)
    kernel_cost = 6 * sum(block_sides)
    addition_cost = 0.4 * math.prod(block_sides)
    return search_cost + kernel_cost + addition_cost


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
    absent = 3 - sources.shape[1]
    factors = np.ones((3, max(values.shape)))
    first = np.zeros(3, np.intp)
    count = np.ones(3, np.intp)
    for i in range(len(sources)):
        reaches_grid = True
        for a in range(absent, 3):
            axis = nodes[a]
            centre = sources[i, a - absent]
            width = scale[a - absent]
            reach = cutoff * width
            start = _first_in_reach(axis, centre, reach)
            stop = start
            while stop < len(axis) and axis[stop] - centre <= reach:
                factors[a, stop - start] = profile_value(packed, (axis[stop] - centre) / width)
                stop += 1
            first[a] = start
            count[a] = stop - start
            if stop == start:
                reaches_grid = False
                break
        if not reaches_grid:
            continue
        for x in range(count[0]):
            for y in range(count[1]):
                partial_product = weights[i] * factors[0, x] * factors[1, y]
                line = values[first[0] + x, first[1] + y, first[2] :]
                for z in range(count[2]):
                    line[z] += partial_product * factors[2, z]


@vectorised
def _first_in_reach(axis: Array, centre: float, reach: float) -> int:
    """The index of the first node that is at most `reach` below `centre`, by bisection."""
    low = 0
    high = len(axis)
    while low < high:
        middle = (low + high) // 2
        if centre - axis[middle] > reach:
            low = middle + 1
        else:
            high = middle
    return low
