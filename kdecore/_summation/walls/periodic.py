"""A kernel sum with periodic axes, by images of the targets, so that no source is copied."""

import math
from functools import cached_property

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._summation.walls import images
from kdecore._summation.walls.reflected import ReflectedSummation
from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices

_MOST_COPIES = 9


class PeriodicSummation(ReflectedSummation):
    """Every wall is joined to its opposite. The sum at t is that of free space at t's images."""

    def _at(self, targets: Array, tol: float) -> Array:
        few = self._has_few_images(depth := self._depth(tol))
        found = images.images_of(targets, self.box, depth, self.wrapped) if few else None
        if found is None:
            return super()._at(targets, tol)
        sums = self._free.at(targets, share := self._share_of(tol, depth))
        np.add.at(sums, found[1], self._free.at(found[0], share))
        return sums

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        if not self._has_few_images(depth := self._depth(tol)):
            return super()._on_grid(axes, tol)
        lines = [self._with_images(axis, nodes, depth) for axis, nodes in enumerate(axes)]
        values = self._free.on_grid([nodes for nodes, _ in lines], self._share_of(tol, depth))
        if values is None:
            return None
        for axis in np.flatnonzero(self.wrapped):
            order = np.argsort(owners := lines[axis][1])
            starts = np.searchsorted(owners[order], np.arange(len(axes[axis])))
            values = np.add.reduceat(values.take(order, axis), starts, axis)
        return values

    def _with_images(self, axis: int, nodes: Array, depth: Array) -> tuple[Array, Indices]:
        """One axis's nodes and their images in order, and the node that each belongs to."""
        (low, high), places = self.box[:, axis], [nodes]
        places += [
            nodes + (shift - low) for shift, *_ in images.mirrors(low, high, depth[axis], True)
        ]
        every, owners = (
            np.concatenate(places),
            np.tile(np.arange(len(nodes)), len(places)),
        )
        near = np.flatnonzero((low - depth[axis] <= every) & (every <= high + depth[axis]))
        near = near[np.argsort(every[near])]
        return every[near], owners[near]

    def _has_few_images(self, depth: Array) -> bool:
        return math.prod(images.copies_per_axis(self.box, depth)) <= _MOST_COPIES

    def _share_of(self, tol: float, depth: Array) -> float:
        """Half of the tolerance is left for the images beyond `depth`, which take a third."""
        return tol / 2 / math.prod(np.ceil(1 + 2 * depth / (self.box[1] - self.box[0])).tolist())

    @cached_property
    def _free(self) -> Summation:
        space = boxes.everywhere(len(self.scale))
        return Summation(self.kernel, self.points, self.weights, self.scale, self.extent, space)
