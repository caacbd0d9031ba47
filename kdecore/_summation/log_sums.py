"""Logarithms of Gaussian or Laplace sums, which do not underflow however far the target is."""

import numpy as np

from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array, Indices

_NEGLIGIBLE_LOG = 50.0
_TARGET_BLOCK = 32
_MOST_LEVELS = 64


@vectorised
def add_exponents(
    squared: bool,
    columns: Array,
    low: int,
    high: int,
    inverse: Array,
    rate: float,
    target: Array,
    work: Array,
) -> None:
    """Add each source's scaled distance from the target to `work`: squared, or along the axes."""
    grouped = len(target) // 4 * 4 if squared else 0
    # Four axes share one load and one store of `work`.
    for a in range(0, grouped, 4):
        ws, xs = columns[a, low:high], columns[a + 1, low:high]
        ys, zs = columns[a + 2, low:high], columns[a + 3, low:high]
        w, x, y, z = target[a], target[a + 1], target[a + 2], target[a + 3]
        by_w, by_x = inverse[a] * rate, inverse[a + 1] * rate
        by_y, by_z = inverse[a + 2] * rate, inverse[a + 3] * rate
        for j in range(high - low):
            p, q = (ws[j] - w) * by_w, (xs[j] - x) * by_x
            r, s = (ys[j] - y) * by_y, (zs[j] - z) * by_z
            work[j] += p * p + q * q + r * r + s * s
    for a in range(grouped, len(target)):
        column, centre, factor = columns[a, low:high], target[a], inverse[a] * rate
        for j in range(high - low):
            u = abs(column[j] - centre) * factor
            work[j] += u * u if squared else u


@vectorised
def log_sums(
    squared: bool,
    columns: Array,
    costs: Array,
    least_costs: Array,
    starts: Indices,
    boxes: Array,
    inverse: Array,
    targets: Array,
    logs: Array,
) -> None:
    """log Σ exp(-cost_j - distance_j), visiting only the nodes that can rival the largest term.

    Each target starts at a leaf near it. A block of them then walks the tree together, so that a
    leaf is fetched once for all. A sum is held as `totals` × exp(-`least`).
    """
    leaves = len(starts) - 1
    work = np.empty(np.diff(starts).max())
    homes = np.empty(_TARGET_BLOCK, np.intp)
    least = np.empty(_TARGET_BLOCK)
    totals = np.empty(_TARGET_BLOCK)
    # The targets that reached each level on the way to the present node.
    reached = np.empty((_MOST_LEVELS, _TARGET_BLOCK), np.intp)
    counts = np.empty(_MOST_LEVELS, np.intp)
    for first in range(0, len(targets), _TARGET_BLOCK):
        block = targets[first : first + _TARGET_BLOCK]
        for i in range(len(block)):
            homes[i] = _near_leaf(squared, boxes, inverse, block[i])
            low, high = starts[homes[i] - leaves], starts[homes[i] - leaves + 1]
            least[i], totals[i] = _with_leaf(
                squared, columns, costs, low, high, inverse, block[i], work, 1e308, 0.0
            )
            reached[0, i] = i
        counts[0] = len(block)
        node, level = 1, 1
        while level:
            count = 0
            for i in reached[level - 1, : counts[level - 1]]:
                floor = least_costs[node] + _box_exponent(squared, boxes, node, inverse, block[i])
                reached[level, count] = i
                count += floor <= least[i] + _NEGLIGIBLE_LOG and node != homes[i]
            counts[level] = count
            if count and node < leaves:
                node, level = 2 * node, level + 1
                continue
            for i in reached[level, :count]:
                low, high = starts[node - leaves], starts[node - leaves + 1]
                least[i], totals[i] = _with_leaf(
                    squared, columns, costs, low, high, inverse, block[i], work, least[i], totals[i]
                )
            while node & 1:  # Climb out of the subtrees that are done.
                node, level = node // 2, level - 1
            node += 1
        for i in range(len(block)):
            logs[first + i] = np.log(totals[i]) - least[i]


@vectorised
def _box_exponent(squared: bool, boxes: Array, node: int, inverse: Array, target: Array) -> float:
    """The least distance of any source in this node's box."""
    total = 0.0
    for a in range(len(target)):
        gap = max(boxes[node, 0, a] - target[a], target[a] - boxes[node, 1, a], 0.0) * inverse[a]
        total += gap * gap if squared else gap
    return total


@vectorised
def _near_leaf(squared: bool, boxes: Array, inverse: Array, target: Array) -> int:
    node = 1
    while 2 * node < len(boxes):
        left = _box_exponent(squared, boxes, 2 * node, inverse, target)
        right = _box_exponent(squared, boxes, 2 * node + 1, inverse, target)
        node = 2 * node + (right < left)
    return node


@vectorised
def _with_leaf(
    squared: bool,
    columns: Array,
    costs: Array,
    low: int,
    high: int,
    inverse: Array,
    target: Array,
    work: Array,
    least: float,
    total: float,
) -> tuple[float, float]:
    """`least` and `total`, once the sources from `low` to `high` are in the sum."""
    own = costs[low:high]
    for j in range(len(own)):
        work[j] = own[j]
    add_exponents(squared, columns, low, high, inverse, 1.0, target, work)
    # Counting vectorises, and a minimum does not. So `least` moves only when it is far too high.
    rivals = 0
    leaders = 0
    for j in range(len(own)):
        rivals += work[j] <= least + _NEGLIGIBLE_LOG
        leaders += work[j] < least - _NEGLIGIBLE_LOG
    if rivals == 0:
        return least, total
    if leaders:
        before = least
        for j in range(len(own)):
            least = min(least, work[j])
        total *= exp_negative(before - least)
    for j in range(len(own)):
        total += exp_negative(work[j] - least)
    return least, total
