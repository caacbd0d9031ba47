"""A tree of boxes: a grid of root cells, any of which may be cut along an axis again and again."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.targets.quadrature import mesh as combinations

_JITTER = 0.25
"""A cut is moved at random from its even position, by up to this share of a child's side."""


@dataclass(frozen=True)
class Mesh:
    """Cells, both cut and uncut. Each array has one row for each cell."""

    edges: list[Array]
    """The edges of the root cells along each axis."""
    low: Array
    high: Array
    child: Indices
    """The first of the cell's children, which are consecutive. It is 0 for a leaf."""
    axis: Indices
    """The axis along which the cell was cut."""
    slab: Indices
    """An id for the cell's interval on each axis. Cells with the same id have the same interval."""

    @classmethod
    def grid(cls, edges: list[Array]) -> "Mesh":
        """The mesh of uncut cells between these edges."""
        low = combinations([line[:-1] for line in edges])
        high = combinations([line[1:] for line in edges])
        interval_numbers = [np.arange(len(line) - 1.0) for line in edges]
        slab = combinations(interval_numbers).astype(np.intp)
        zeros = np.zeros(len(low), np.intp)
        return cls(edges, low, high, child=zeros, axis=zeros, slab=slab)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def children_per_cut(self) -> int:
        return 4 if len(self.edges) == 1 else 3

    @property
    def leaves(self) -> Indices:
        return np.flatnonzero(self.child == 0)

    def sides(self, cells: Indices) -> Array:
        """The sides of these cells, in shape (cells, d)."""
        return self.high[cells] - self.low[cells]

    def cut(self, cells: Indices, axes: Indices, rng: np.random.Generator) -> "Mesh":
        """A new mesh in which each of these leaves is cut along the matching axis.

        The cuts are uneven, so that no wave or row of bins is in step with the cells. The errors of
        different slabs are then independent, and add in squares.
        """
        count = self.children_per_cut
        # Each row holds one cell's breaks, as shares of its side from 0 to 1.
        shares = np.tile(np.arange(count + 1.0), (len(cells), 1))
        shares[:, 1:-1] += rng.uniform(-_JITTER, _JITTER, (len(cells), count - 1))
        shares /= count
        starts = self.low[cells, axes, None]
        ends = self.high[cells, axes, None]
        breaks = (1 - shares) * starts + shares * ends

        # A child is a copy of its parent, except on the axis that was cut.
        parents = np.repeat(cells, count)
        total = len(self) + len(parents)
        on_cut_axis = np.arange(len(parents)), np.repeat(axes, count)
        low = self.low[parents]
        low[on_cut_axis] = breaks[:, :-1].ravel()
        high = self.high[parents]
        high[on_cut_axis] = breaks[:, 1:].ravel()
        slab = self.slab[parents]
        slab[on_cut_axis] = np.arange(len(self), total)  # Each child's number is its interval's id.

        child = lengthened(self.child, total)
        child[cells] = len(self) + count * np.arange(len(cells))
        axis = lengthened(self.axis, total)
        axis[cells] = axes
        return Mesh(
            edges=self.edges,
            low=np.concatenate([self.low, low]),
            high=np.concatenate([self.high, high]),
            child=child,
            axis=axis,
            slab=np.concatenate([self.slab, slab]),
        )

    def locate(self, coords: Array, within: Indices | None = None) -> Indices:
        """The leaf that holds each row. `within` gives a cell that is known to hold each."""
        cells = self._roots(coords) if within is None else within.copy()
        descending = np.flatnonzero(self.child[cells])  # The rows that are not yet at a leaf.
        while len(descending):
            parents = cells[descending]
            first_child = self.child[parents]
            axes = self.axis[parents]
            position = coords[descending, axes]
            children_below = sum(
                position >= self.high[first_child + k, axes]
                for k in range(self.children_per_cut - 1)
            )
            cells[descending] = first_child + children_below
            is_cut = self.child[cells[descending]] > 0
            descending = descending[is_cut]
        return cells

    def _roots(self, coords: Array) -> Indices:
        """The root cell that holds each row. Roots are numbered with the last axis fastest."""
        cells = np.zeros(len(coords), np.intp)
        for line, column in zip(self.edges, coords.T, strict=True):
            intervals = len(line) - 1
            cells = cells * intervals + np.searchsorted(line[1:-1], column)
        return cells


def lengthened(rows: np.ndarray, count: int) -> np.ndarray:
    """A copy of the array, padded with rows of zeros until it has `count` rows."""
    longer = np.zeros((count, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer
