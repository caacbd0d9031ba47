"""Sources in a balanced binary tree, and searches for the leaves that are near some targets.

Node 1 is the root, and node i has the children 2i and 2i + 1. With L leaves, leaf k is node L + k.
"""

from typing import NamedTuple

import numpy as np

from kdecore._utils.kdtree import node_boxes
from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices

MOST_LEVELS = 64
_STRIP = 32
"""Rows that are transposed together, so that both reading and writing stay in the cache."""


class Tree(NamedTuple):
    """Leaf k holds the sources `starts[k] : starts[k + 1]`."""

    columns: Array
    """The sources, with shape (d, n), so that a loop over a leaf is vectorised."""
    weights: Array
    starts: Indices
    boxes: Array
    """Each node's bounding box, with shape (nodes, 2, d)."""


class Reach(NamedTuple):
    """The neighbourhood of a target in which sources count."""

    inverse_scale: Array
    cutoff: float
    is_ball: bool
    """Whether it is a ball of radius `cutoff` in scaled coordinates. Otherwise it is a cube."""


def tree_of(sources: Array, weights: Array, order: Indices, starts: Indices) -> Tree:
    """The tree whose leaves hold the rows `order[starts[k] : starts[k + 1]]`."""
    columns = np.empty(sources.shape[::-1])
    _gather_columns(np.require(sources, np.float64, ["C", "W"]), order, columns)
    return Tree(columns, weights[order], starts, node_boxes(columns.T, starts))


@compiled
def _gather_columns(sources: Array, order: Indices, columns: Array) -> None:
    for first in range(0, len(order), _STRIP):
        rows = order[first : first + _STRIP]
        for axis in range(len(columns)):
            column = columns[axis, first:]
            for i, row in enumerate(rows):
                column[i] = sources[row, axis]


@vectorised
def leaves_in_reach(boxes: Array, reach: Reach, targets: Array) -> Indices:
    """The leaves that are within reach of the targets' bounding box."""
    lows = targets[0].copy()
    highs = targets[0].copy()
    for i in range(len(targets)):
        for a in range(len(lows)):
            lows[a] = min(lows[a], targets[i, a])
            highs[a] = max(highs[a], targets[i, a])
    leaf_count = len(boxes) // 2
    found = np.empty(leaf_count, np.intp)
    count = 0
    stack = np.empty(MOST_LEVELS, np.intp)
    stack[0] = 1
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        squared_distance = 0.0
        for a in range(len(lows)):
            below = boxes[node, 0, a] - highs[a]
            above = lows[a] - boxes[node, 1, a]
            gap = max(below, above)
            squared_distance = _with_gap(
                reach.is_ball, squared_distance, gap * reach.inverse_scale[a]
            )
        if squared_distance > reach.cutoff**2:
            continue
        if node < leaf_count:
            stack[stack_size] = 2 * node
            stack[stack_size + 1] = 2 * node + 1
            stack_size += 2
        else:
            found[count] = node - leaf_count
            count += 1
    return found[:count]


@vectorised
def targets_in_reach(
    boxes: Array, leaf: int, reach: Reach, targets: Array, out: Indices
) -> Indices:
    """The rows of the targets that are within reach of a leaf, as the first part of `out`."""
    node = len(boxes) // 2 + leaf
    count = 0
    for i in range(len(targets)):
        squared_distance = 0.0
        for a in range(targets.shape[1]):
            below = boxes[node, 0, a] - targets[i, a]
            above = targets[i, a] - boxes[node, 1, a]
            gap = max(below, above)
            squared_distance = _with_gap(
                reach.is_ball, squared_distance, gap * reach.inverse_scale[a]
            )
        # Every row is written, and only those in reach are kept. This avoids a branch.
        out[count] = i
        count += squared_distance <= reach.cutoff**2
    return out[:count]


@vectorised
def _with_gap(is_euclidean: bool, squared_distance: float, gap: float) -> float:
    """Update a squared distance, Euclidean or in the maximum norm, with one more axis's gap."""
    gap = max(gap, 0.0)
    if is_euclidean:
        return squared_distance + gap * gap
    return max(squared_distance, gap * gap)
