"""An infinite grid of nodes, visited tile by tile where there are sources within the cutoff.

A span is a box of nodes: an array of shape (2, d), with each axis's first and one-past-last index.
A tile is a span that is small enough to evaluate at once. Sources are the kernels' centres, and the
cutoff is the distance along an axis beyond which a kernel is ignored.
"""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from kdecore._summation.grid import GridSum
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels
from kdecore._utils.validation import Array, Indices

TILE_NODES = 2**22
"""The most nodes in one tile, which bounds the memory."""
_TILE_OVERHEAD = 2**15
"""Setting up a tile takes as long as this many nodes."""
_LONGEST_SIDE = 2**17
"""A sum holds several numbers for each node of each axis, so a tile must not be one long line."""


class Nodes:
    """The nodes offset + j × spacing. Each wall of `box` lies midway between two of them."""

    def __init__(self, spacing: float, box: Array, cutoff: float) -> None:
        self.box = box
        self.cutoff = cutoff
        lows, highs = box
        widths = highs - lows
        has_two_walls = np.isfinite(widths)
        node_counts = np.ceil(widths[has_two_walls] / spacing)
        self.spacing = np.full(len(widths), spacing)
        self.spacing[has_two_walls] = widths[has_two_walls] / node_counts
        # Each axis is aligned with its lower wall, or else its upper wall, or else zero.
        walls = np.select([np.isfinite(lows), np.isfinite(highs)], [lows, highs], default=0)
        self.offset = walls + self.spacing / 2

    @property
    def cell_volume(self) -> float:
        return float(self.spacing.prod())

    def around(self, sums: GridSum) -> Indices:
        """The span of the nodes that are inside the walls, and within the cutoff of the sources."""
        reach = boxes.widened(sums.box, self.cutoff + self.spacing)
        inside_walls = boxes.intersection(reach, self.box)
        return np.ceil((inside_walls - self.offset) / self.spacing).astype(np.intp)

    def count(self, sums: GridSum) -> float:
        """About how many nodes `tiles` would visit, with an allowance for each tile."""
        all_nodes = node_count(self.around(sums))
        if all_nodes <= TILE_NODES:
            return all_nodes
        # Sources in a cell as wide as one kernel's reach need a tile about 1.5 times as wide.
        _, occupied_cells = cell_labels(sums.sources, 2 * self.cutoff + 1)
        nodes_per_cell = 1.5 ** len(self.spacing) * self._nodes_per_source + _TILE_OVERHEAD
        return min(all_nodes, occupied_cells * nodes_per_cell)

    def tiles(
        self, sums: GridSum, span: Indices | None = None
    ) -> Iterator[tuple[GridSum, list[Array]]]:
        """Disjoint tiles that hold every node of `span` within the cutoff of a source.

        Each is given as the sum over its nearby sources, and the positions on each of its axes.
        """
        if span is None:
            span = self.around(sums)
        nearby = sums.within(self.neighbourhood(span))
        if nearby is None:
            return
        span = _overlap(span, self.around(nearby))
        sides = span[1] - span[0]
        if (sides <= 0).any():
            return
        reached_nodes = len(nearby.sources) * self._nodes_per_source + _TILE_OVERHEAD
        # A span with more nodes than its sources can reach is partly empty, so it is halved.
        most_nodes = min(TILE_NODES, reached_nodes)
        if node_count(span) <= most_nodes and sides.max() <= _LONGEST_SIDE:
            yield nearby, self._axes(span)
            return
        longest = np.argmax(sides)
        middle = span[:, longest].sum() // 2
        lower_half = span.copy()
        lower_half[1, longest] = middle
        upper_half = span.copy()
        upper_half[0, longest] = middle
        yield from self.tiles(nearby, lower_half)
        yield from self.tiles(nearby, upper_half)

    def neighbourhood(self, span: Indices) -> Array:
        """The box that holds every source within the cutoff of these nodes."""
        return boxes.widened(self.offset + span * self.spacing, self.cutoff + self.spacing)

    def _axes(self, span: Indices) -> list[Array]:
        axes = []
        for axis, (first, stop) in enumerate(span.T):
            axes.append(self.offset[axis] + self.spacing[axis] * np.arange(first, stop))
        return axes

    @property
    def _nodes_per_source(self) -> float:
        """How many nodes one source can reach, with two to spare at each end of each axis."""
        sides = np.minimum(2 * self.cutoff + 4 * self.spacing, self.box[1] - self.box[0])
        return float((sides / self.spacing).prod())


def node_count(span: Indices) -> float:
    """The number of nodes in a span, as a float, since an integer could overflow."""
    sides = np.maximum(span[1] - span[0], 0)
    return math.prod(sides.astype(float).tolist())


def _overlap(a: Indices, b: Indices) -> Indices:
    return cast(Indices, boxes.intersection(cast(Array, a), cast(Array, b)))
