"""An unending grid of nodes, visited tile by tile where there are sources within the cutoff."""

import math
from collections.abc import Iterator

import numpy as np

from kdecore._summation.grid import GridSum
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels
from kdecore._utils.validation import Array, Indices

TILE_NODES = 2**22
_TILE_OVERHEAD = 2**15
_LONGEST_SIDE = 2**17
"""A sum holds several numbers for each node of each axis, so a tile must not be one long line."""


class Nodes:
    """The nodes offset + j × spacing. Each wall of `box` lies midway between two of them."""

    def __init__(self, spacing: float, box: Array, cutoff: float) -> None:
        widths, self.cutoff = box[1] - box[0], cutoff
        closed = np.isfinite(widths)
        self.spacing = np.full(len(widths), spacing)
        self.spacing[closed] = widths[closed] / np.ceil(widths[closed] / spacing)
        walls = np.where(np.isfinite(box[0]), box[0], np.where(np.isfinite(box[1]), box[1], 0))
        self.offset, self.box = walls + self.spacing / 2, box

    @property
    def cell_volume(self) -> float:
        return float(self.spacing.prod())

    def around(self, sums: GridSum) -> Indices:
        """The first and the one-past-last index, on each axis, of the nodes near a source."""
        near = boxes.intersection(boxes.widened(sums.box, self.cutoff + self.spacing), self.box)
        return np.ceil((near - self.offset) / self.spacing).astype(np.intp)

    def count(self, sums: GridSum) -> float:
        """About how many nodes `tiles` would visit, with an allowance for each tile."""
        whole = _volume(self.around(sums))
        if whole <= TILE_NODES:
            return whole
        cells = cell_labels(sums.sources, 2 * self.cutoff + 1)[1]
        return min(whole, cells * (1.5 ** len(self.spacing) * self._footprint + _TILE_OVERHEAD))

    def tiles(
        self, sums: GridSum, span: Indices | None = None
    ) -> Iterator[tuple[GridSum, list[Array]]]:
        """Disjoint tiles, as their sources and axes, that hold every reached node of `span`."""
        span = self.around(sums) if span is None else span
        near = sums.within(self.neighbourhood(span))
        if near is None:
            return
        span = boxes.intersection(span, self.around(near))  # type: ignore[assignment,arg-type]
        if (span[1] <= span[0]).any():
            return
        most = min(TILE_NODES, len(near.sources) * self._footprint + _TILE_OVERHEAD)
        if _volume(span) <= most and (span[1] - span[0]).max() <= _LONGEST_SIDE:
            steps = zip(self.offset, self.spacing, *span, strict=True)
            yield near, [start + step * np.arange(low, high) for start, step, low, high in steps]
            return
        axis = np.argmax(span[1] - span[0])
        for end in 1, 0:
            half = span.copy()
            half[end, axis] = span[:, axis].sum() // 2
            yield from self.tiles(near, half)

    def neighbourhood(self, span: Indices) -> Array:
        """The box of the sources within the cutoff of these nodes."""
        return boxes.widened(self.offset + span * self.spacing, self.cutoff + self.spacing)

    @property
    def _footprint(self) -> float:
        sides = np.minimum(2 * self.cutoff + 4 * self.spacing, self.box[1] - self.box[0])
        return float((sides / self.spacing).prod())


def _volume(span: Indices) -> float:
    return math.prod(np.maximum(span[1] - span[0], 0).astype(float).tolist())
