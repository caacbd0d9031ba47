"""Logarithms of Gaussian or Laplace sums, which do not underflow however far the target is.

A term is exp(-penalty - distance). Its penalty is -log(weight), and its distance is in scaled
coordinates: squared for a Gaussian, and summed over the axes for a Laplace profile. A sum is held
as total × exp(-offset), where the offset is close to the least exponent so far.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.exponents import MANY_AXES, Tiles, Workspace, fill_exponents, workspace
from kdecore._summation.profiles import exp_negative
from kdecore._summation.tree import MOST_LEVELS, Tree
from kdecore._utils.kdtree import node_boxes
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array, Indices

_NEGLIGIBLE = 50.0
"""A term whose exponent is this far above the offset is left out."""
_LARGEST_TOTAL = math.exp(_NEGLIGIBLE)
_LEAST_EXCESS = -2 * _NEGLIGIBLE
"""Clamping here avoids overflow, and a clamped term still exceeds `_LARGEST_TOTAL`."""
_FIRST_OFFSET = 1e308
"""The offset of an empty sum, which the first term replaces."""
_NO_NODE = 0


class LogTree(NamedTuple):
    """A `Tree` with penalties in place of weights, and the way to measure distances from it."""

    columns: Array
    starts: Indices
    boxes: Array
    penalties: Array
    least_penalties: Array
    """For each node, the least penalty of the sources under it."""
    tiles: Tiles
    rates: Array
    squared: bool


class _Sums(NamedTuple):
    """The running sums of a block of targets, and working arrays."""

    totals: Array
    offsets: Array
    ceilings: Array
    space: Workspace


def log_tree_of(tree: Tree, tiles: Tiles, rates: Array, squared: bool) -> LogTree:
    penalties = -np.log(tree.weights)
    ranges = node_boxes(penalties[:, None], tree.starts)
    least = ranges[:, 0, 0].copy()  # A box in one dimension starts at the least value.
    return LogTree(tree.columns, tree.starts, tree.boxes, penalties, least, tiles, rates, squared)


@vectorised
def log_sums(tree: LogTree, block_size: int, targets: Array, logs: Array) -> None:
    """Set `logs` to the logarithms of the sums at the targets."""
    space = workspace(min(len(targets), block_size), tree.starts, len(tree.rates))
    sums = _Sums(np.empty(block_size), np.empty(block_size), np.empty(block_size), space)
    all_rows = np.arange(block_size)
    first_nodes = np.full(block_size, _NO_NODE)
    is_tiled = len(tree.tiles.spreads) > 0
    for first in range(0, len(targets), block_size):
        block = targets[first : first + block_size]
        sums.totals[:] = 0.0
        sums.offsets[:] = _FIRST_OFFSET
        # Starting from a leaf near each target lets the walk skip more, unless axes are many.
        if len(tree.rates) < MANY_AXES or not is_tiled:
            for i in range(len(block)):
                first_nodes[i] = _near_leaf_node(tree.squared, tree.boxes, tree.rates, block[i])
                _add_leaf(tree, first_nodes[i], block, all_rows[i : i + 1], sums)
        _add_other_leaves(tree, block, first_nodes, sums)
        for i in range(len(block)):
            logs[first + i] = np.log(sums.totals[i]) - sums.offsets[i]


@vectorised
def _add_other_leaves(tree: LogTree, block: Array, first_nodes: Indices, sums: _Sums) -> None:
    """Walk the tree depth first, taking to each node only the targets for which it can matter."""
    leaf_count = len(tree.starts) - 1
    # Row k lists the targets that reached level k on the way to the present node.
    reached = np.empty((MOST_LEVELS, len(block)), np.intp)
    counts = np.empty(MOST_LEVELS, np.intp)
    reached[0] = np.arange(len(block))
    counts[0] = len(block)
    node = 1
    level = 1
    while level:
        count = 0
        for i in reached[level - 1, : counts[level - 1]]:
            distance = _box_distance(tree.squared, tree.boxes, node, tree.rates, block[i])
            matters = tree.least_penalties[node] + distance <= sums.offsets[i] + _NEGLIGIBLE
            # Every target is written, and kept only if the count then rises. This avoids a branch.
            reached[level, count] = i
            count += matters and node != first_nodes[i]
        counts[level] = count
        if count and node < leaf_count:
            node *= 2
            level += 1
            continue
        if count:
            _add_leaf(tree, node, block, reached[level, :count], sums)
        while node % 2 == 1:  # A right child ends its parent's subtree.
            node //= 2
            level -= 1
        node += 1


@vectorised
def _add_leaf(tree: LogTree, node: int, block: Array, rows: Indices, sums: _Sums) -> None:
    """Add the terms of the leaf at `node` to the sums of some rows of the block."""
    totals, offsets, ceilings, space = sums
    starts = tree.starts
    leaf = node - (len(starts) - 1)
    for i in rows:
        ceilings[i] = offsets[i] + _NEGLIGIBLE - tree.least_penalties[node]
    fill_exponents(
        tree.squared,
        tree.columns,
        starts,
        tree.tiles,
        leaf,
        tree.rates,
        block,
        rows,
        ceilings,
        space,
    )
    penalties = tree.penalties[starts[leaf] : starts[leaf + 1]]
    for r, i in enumerate(rows):
        offsets[i], totals[i] = _with_terms(penalties, space.exponents[r], offsets[i], totals[i])


@vectorised
def _box_distance(squared: bool, boxes: Array, node: int, rates: Array, target: Array) -> float:
    """The distance from the target to a node's box."""
    total = 0.0
    for a in range(len(target)):
        below = boxes[node, 0, a] - target[a]
        above = target[a] - boxes[node, 1, a]
        gap = max(below, above, 0.0) * rates[a]
        total += gap * gap if squared else gap
    return total


@vectorised
def _near_leaf_node(squared: bool, boxes: Array, rates: Array, target: Array) -> int:
    """The node of the leaf that is reached by always taking the nearer child."""
    node = 1
    while 2 * node < len(boxes):
        left = _box_distance(squared, boxes, 2 * node, rates, target)
        right = _box_distance(squared, boxes, 2 * node + 1, rates, target)
        node = 2 * node + 1 if right < left else 2 * node
    return node


@vectorised
def _with_terms(
    penalties: Array, exponents: Array, offset: float, total: float
) -> tuple[float, float]:
    """A sum's new offset and total after a leaf. `exponents` holds the distances on entry."""
    # If the first term is not negligible, the leaf cannot be skipped. Try to sum it in one pass,
    # which succeeds unless the total is so large that the offset must move.
    if exponents[0] + penalties[0] <= offset + _NEGLIGIBLE:
        leaf_total = 0.0
        for j in range(len(penalties)):
            excess = exponents[j] + penalties[j] - offset
            leaf_total += exp_negative(max(excess, _LEAST_EXCESS))
        if leaf_total <= _LARGEST_TOTAL:
            return offset, total + leaf_total

    # A count vectorises and a minimum does not. So the least exponent is sought only if a count
    # shows that the offset is far too high.
    significant = 0
    far_below_offset = 0
    for j in range(len(penalties)):
        exponents[j] += penalties[j]
        significant += exponents[j] <= offset + _NEGLIGIBLE
        far_below_offset += exponents[j] < offset - _NEGLIGIBLE
    if significant == 0:
        return offset, total
    if far_below_offset:
        old_offset = offset
        for j in range(len(penalties)):
            offset = min(offset, exponents[j])
        total *= exp_negative(old_offset - offset)
    for j in range(len(penalties)):
        total += exp_negative(exponents[j] - offset)
    return offset, total
