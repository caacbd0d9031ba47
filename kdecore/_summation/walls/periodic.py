"""A kernel sum with periodic axes, by images of the targets, so that no source is copied."""

import math
from functools import cached_property

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._summation.walls import images
from kdecore._summation.walls.reflected import ReflectedSummation
from kdecore._utils import boxes
from kdecore._utils.validation import Array

_MOST_COPIES = 9


class PeriodicSummation(ReflectedSummation):
    """A sum in which every axis with walls is periodic.

    Its value at a target is the total of the sum without walls at the target and its images.
    """

    def _at(self, targets: Array, tol: float) -> Array:
        depth = self._depth(tol)
        target_images = None
        if self._has_few_images(depth):
            target_images = images.images_of(targets, self.box, depth, self.wrapped)
        if target_images is None:
            return super()._at(targets, tol)
        places = np.concatenate([targets, target_images.places])
        values = self._without_walls.at(places, self._tol_per_image(tol, depth))
        sums, at_images = np.split(values, [len(targets)])
        np.add.at(sums, target_images.rows, at_images)
        return sums

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        depth = self._depth(tol)
        if not self._has_few_images(depth):
            return super()._on_grid(axes, tol)
        extended = [self._nodes_and_images(axis, nodes, depth) for axis, nodes in enumerate(axes)]
        extended_axes = [line.places for line in extended]
        values = self._without_walls.on_grid(extended_axes, self._tol_per_image(tol, depth))
        if values is None:
            return None
        for axis in np.flatnonzero(self.wrapped):
            # Put each node next to its images, and add up each such run.
            node_of_place = extended[axis].rows
            order = np.argsort(node_of_place)
            starts = np.searchsorted(node_of_place[order], np.arange(len(axes[axis])))
            values = np.add.reduceat(values.take(order, axis), starts, axis)
        return values

    def _nodes_and_images(self, axis: int, nodes: Array, depth: Array) -> images.Images:
        """One axis's nodes and their images, in increasing order."""
        low, high = self.box[:, axis]
        copies = [nodes]
        for mirror in images.mirrors(low, high, depth[axis], wrapped=True):
            copies.append(nodes + (mirror.shift - low))
        places = np.concatenate(copies)
        rows = np.tile(np.arange(len(nodes)), len(copies))
        lowest, highest = boxes.widened(self.box, depth)[:, axis]
        is_near = (lowest <= places) & (places <= highest)
        order = np.argsort(places[is_near])
        return images.Images(places[is_near][order], rows[is_near][order])

    def _has_few_images(self, depth: Array) -> bool:
        return math.prod(images.copies_per_axis(self.box, depth)) <= _MOST_COPIES

    def _tol_per_image(self, tol: float, depth: Array) -> float:
        """An equal share of half of `tol`. The other half covers the images beyond `depth`."""
        periods = self.box[1] - self.box[0]
        most_copies = np.ceil(1 + 2 * depth / periods)
        return tol / 2 / math.prod(most_copies.tolist())

    @cached_property
    def _without_walls(self) -> Summation:
        space = boxes.everywhere(len(self.scale))
        return Summation(self.kernel, self.points, self.weights, self.scale, self.extent, space)
