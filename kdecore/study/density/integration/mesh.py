"""A tree of boxes: a grid of roots, any of which may be cut along an axis again and again."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.targets.quadrature import mesh as combinations


@dataclass(frozen=True)
class Mesh:
    """Cell i spans `low[i]` to `high[i]`. Its children, if any, start at `child[i]`.

    Cells that have the same `slab` on an axis have the same two ends there.
    """

    edges: list[Array]
    low: Array
    high: Array
    child: Indices
    axis: Indices
    slab: Indices

    @classmethod
    def grid(cls, edges: list[Array]) -> "Mesh":
        low = combinations([line[:-1] for line in edges])
        high = combinations([line[1:] for line in edges])
        none = np.zeros(len(low), np.intp)
        slab = combinations([np.arange(len(line) - 1.0) for line in edges]).astype(np.intp)
        return cls(edges, low, high, none, none, slab)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def ways(self) -> int:
        """The number of children of a cell that is cut."""
        return 4 if len(self.edges) == 1 else 3

    @property
    def leaves(self) -> Indices:
        return np.flatnonzero(self.child == 0)

    def cut(self, cells: Indices, axes: Indices, rng: np.random.Generator) -> "Mesh":
        """Cut unevenly, so that no wave or row of bins is in step with the cells.

        The errors of different slabs are then independent, and add in squares.
        """
        shares = np.tile(np.arange(self.ways + 1.0), (len(cells), 1))
        shares[:, 1:-1] += rng.uniform(-0.25, 0.25, (len(cells), self.ways - 1))
        shares /= self.ways
        marks = (1 - shares) * self.low[cells, axes, None] + shares * self.high[cells, axes, None]
        parents = np.repeat(cells, self.ways)
        along = np.arange(len(parents)), np.repeat(axes, self.ways)
        low = self.low[parents]
        low[along] = marks[:, :-1].ravel()
        high = self.high[parents]
        high[along] = marks[:, 1:].ravel()
        child = lengthened(self.child, len(self) + len(parents))
        child[cells] = len(self) + self.ways * np.arange(len(cells))
        axis = lengthened(self.axis, len(child))
        axis[cells] = axes
        slab = self.slab[parents]
        slab[along] = np.arange(len(self), len(child))
        low = np.concatenate([self.low, low])
        high = np.concatenate([self.high, high])
        return Mesh(self.edges, low, high, child, axis, np.concatenate([self.slab, slab]))

    def locate(self, places: Array, within: Indices | None = None) -> Indices:
        """The leaf that holds each place. It is sought `within` these cells, if they are known."""
        cells = self._roots(places) if within is None else within.copy()
        rows = np.flatnonzero(self.child[cells])
        while len(rows):
            first = self.child[cells[rows]]
            axes = self.axis[cells[rows]]
            along = places[rows, axes]
            passed = sum(along >= self.high[first + k, axes] for k in range(self.ways - 1))
            cells[rows] = first + passed
            rows = rows[self.child[cells[rows]] > 0]
        return cells

    def _roots(self, places: Array) -> Indices:
        cells = np.zeros(len(places), np.intp)
        for line, column in zip(self.edges, places.T, strict=True):
            cells = cells * (len(line) - 1) + np.searchsorted(line[1:-1], column)
        return cells


def lengthened(rows: np.ndarray, count: int) -> np.ndarray:
    """A copy with rows of zeros added, to make `count`."""
    longer = np.zeros((count, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer
