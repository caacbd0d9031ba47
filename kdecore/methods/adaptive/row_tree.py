"""A search tree over all the rows of the data, for the rows nearest to a point."""

from typing import NamedTuple

import numpy as np

from kdecore._utils.kdtree import leaf_starts, node_boxes
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.sources import GridCells
from kdecore.methods.problem import MMDProblem

_LEAF_SIZE = 64
_WIDEST_CELL = 0.5
_ROWS_PER_CELL = 64
"""The cells narrow until they hold at most this many rows on average."""
_DEEPEST = 64
"""No tree has more levels than this."""


class RowTree(NamedTuple):
    """Rows in the leaves of a binary tree, whose node i has the children 2i and 2i + 1.

    The rows are sorted by grid cell, which takes a fraction of the time of a k-d ordering.
    """

    rows: Indices
    """For each of the `points`, its row number in the data. An index into `points` is a place."""
    points: Array
    leaf_starts: Indices
    boxes: Array
    """The bounding box of each node. Node 1 is the root."""


def row_tree(problem: MMDProblem) -> RowTree:
    n = len(problem.points)
    labels, cell_count = GridCells(problem, _WIDEST_CELL).labels(1 + n // _ROWS_PER_CELL)
    rows = _counting_sort(labels, cell_count)
    points = problem.points.take(rows, axis=0)
    starts = leaf_starts(n, _LEAF_SIZE)
    return RowTree(rows, points, starts, node_boxes(points, starts))


@compiled
def _counting_sort(labels: Indices, label_count: int) -> Indices:
    """The order that sorts the labels."""
    next_places = np.zeros(label_count + 1, np.intp)
    for label in labels:
        next_places[label + 1] += 1
    for label in range(label_count):
        next_places[label + 1] += next_places[label]
    order = np.empty(len(labels), np.intp)
    for row, label in enumerate(labels):
        order[next_places[label]] = row
        next_places[label] += 1
    return order


@compiled
def neighbour_distances(tree: RowTree, targets: Array, count: int) -> Array:
    """For each target, the mean of its `count` smallest distinct distances to a row."""
    distances = np.zeros(len(targets))
    for i in range(len(targets)):
        _, squared_distances = nearest_rows(tree, targets[i], count)
        for squared_distance in squared_distances:
            distances[i] += np.sqrt(squared_distance) / len(squared_distances)
    return distances


@compiled
def nearest_rows(tree: RowTree, target: Array, count: int) -> tuple[Indices, Array]:
    """The places in `tree.points` of up to `count` nearest rows, and their squared distances.

    Of rows at the same distance only one is given, so that ties cannot crowd out other positions.
    """
    _, points, starts, boxes = tree
    leaf_count = len(starts) - 1
    places = np.zeros(count, np.intp)
    squared_distances = np.full(count, np.inf)
    stack = np.empty(_DEEPEST, np.intp)
    stack[0] = 1
    depth = 1
    while depth > 0:
        depth -= 1
        node = stack[depth]
        if _squared_gap(boxes, node, target) >= squared_distances[-1]:
            continue
        if node < leaf_count:
            nearer = 2 * node
            farther = 2 * node + 1
            if _squared_gap(boxes, nearer, target) > _squared_gap(boxes, farther, target):
                nearer, farther = farther, nearer
            stack[depth] = farther
            stack[depth + 1] = nearer
            depth += 2
            continue
        leaf = node - leaf_count
        for place in range(starts[leaf], starts[leaf + 1]):
            squared_distance = 0.0
            for axis in range(len(target)):
                squared_distance += (points[place, axis] - target[axis]) ** 2
            if squared_distance < squared_distances[-1]:
                _insert(places, squared_distances, place, squared_distance)
    # Entries that were never filled are still infinite, and are left out.
    found = count
    while squared_distances[found - 1] == np.inf and found > 1:
        found -= 1
    return places[:found], squared_distances[:found]


@compiled
def _insert(places: Indices, keys: Array, place: int, key: float) -> None:
    """Insert a new key and its place into sorted arrays, dropping their last entries.

    Nothing is inserted if the key is there already.
    """
    position = 0
    while keys[position] < key:
        position += 1
    if keys[position] == key:
        return
    for later in range(len(keys) - 1, position, -1):
        places[later] = places[later - 1]
        keys[later] = keys[later - 1]
    places[position] = place
    keys[position] = key


@compiled
def _squared_gap(boxes: Array, node: int, target: Array) -> float:
    """The squared distance from the target to a node's box."""
    total = 0.0
    for axis in range(len(target)):
        gap = max(boxes[node, 0, axis] - target[axis], target[axis] - boxes[node, 1, axis], 0.0)
        total += gap * gap
    return total
