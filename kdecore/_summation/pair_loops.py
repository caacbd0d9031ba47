"""The compiled loops of `DirectSum`. Each adds to the sums of one block of targets."""

import numpy as np

from kdecore._summation.exponents import Tiles, fill_exponents, workspace
from kdecore._summation.profiles import (
    BETA,
    GAUSSIAN,
    TABLE,
    UNDERFLOW,
    Packed,
    compact_value,
    exp_negative,
    profile_value,
)
from kdecore._summation.tree import Reach, Tree, leaves_in_reach, targets_in_reach
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array

_SURELY_INSIDE = 1 - 1e-12
"""A share of a compact kernel's radius that no rounding can carry beyond the radius."""


@vectorised
def add_gaussians(
    packed: Packed, tree: Tree, reach: Reach, block_size: int, targets: Array, sums: Array
) -> None:
    """Add Gaussian terms in up to three dimensions, in one pass over each leaf."""
    dim = targets.shape[1]
    # With fewer than three axes, y and z read the last axis there is, and their gaps are set to 0.
    y_axis = min(1, dim - 1)
    z_axis = dim - 1
    x_rate = reach.inverse_scale[0] * packed.rate
    y_rate = reach.inverse_scale[y_axis] * packed.rate
    z_rate = reach.inverse_scale[z_axis] * packed.rate
    scratch = np.empty(block_size, np.intp)
    for first in range(0, len(targets), block_size):
        block = targets[first : first + block_size]
        for leaf in leaves_in_reach(tree.boxes, reach, block):
            low = tree.starts[leaf]
            high = tree.starts[leaf + 1]
            weights = tree.weights[low:high]
            xs = tree.columns[0, low:high]
            ys = tree.columns[y_axis, low:high]
            zs = tree.columns[z_axis, low:high]
            for i in targets_in_reach(tree.boxes, leaf, reach, block, scratch):
                x = block[i, 0]
                y = block[i, y_axis]
                z = block[i, z_axis]
                total = 0.0
                for j in range(len(weights)):
                    u = (xs[j] - x) * x_rate
                    v = (ys[j] - y) * y_rate if dim > 1 else 0.0
                    w = (zs[j] - z) * z_rate if dim > 2 else 0.0
                    square = u * u + v * v + w * w
                    total += weights[j] * exp_negative(square)
                sums[first + i] += total


@vectorised
def add_exponentials(
    tiles: Tiles,
    packed: Packed,
    tree: Tree,
    reach: Reach,
    block_size: int,
    targets: Array,
    sums: Array,
) -> None:
    """Add Gaussian or Laplace terms in any dimension, by way of a matrix of their exponents."""
    columns, weights, starts, boxes = tree
    squared = packed.kind == GAUSSIAN
    rates = reach.inverse_scale * packed.rate
    ceilings = np.full(block_size, min((reach.cutoff * packed.rate) ** 2, UNDERFLOW))
    space = workspace(min(len(targets), block_size), starts, len(rates))
    scratch = np.empty(block_size, np.intp)
    for first in range(0, len(targets), block_size):
        block = targets[first : first + block_size]
        for leaf in leaves_in_reach(boxes, reach, block):
            rows = targets_in_reach(boxes, leaf, reach, block, scratch)
            fill_exponents(
                squared, columns, starts, tiles, leaf, rates, block, rows, ceilings, space
            )
            leaf_weights = weights[starts[leaf] : starts[leaf + 1]]
            for r, i in enumerate(rows):
                sums[first + i] += sum_of_exponentials(leaf_weights, space.exponents[r])


@vectorised
def sum_of_exponentials(weights: Array, exponents: Array) -> float:
    """Σ_j weights[j] exp(-exponents[j])."""
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * exp_negative(exponents[j])
    return total


@vectorised
def add_products(
    packed: Packed, tree: Tree, reach: Reach, block_size: int, targets: Array, sums: Array
) -> None:
    """Add the terms of a compact or tabulated profile, as products over the axes."""
    columns, weights, starts, boxes = tree
    inverse_scale = reach.inverse_scale
    is_box_kernel = packed.kind == BETA and packed.power == 0
    work = np.empty(np.diff(starts).max())
    scratch = np.empty(block_size, np.intp)
    for first in range(0, len(targets), block_size):
        block = targets[first : first + block_size]
        for leaf in leaves_in_reach(boxes, reach, block):
            low = starts[leaf]
            leaf_weights = weights[low : starts[leaf + 1]]
            leaf_box = boxes[len(boxes) // 2 + leaf]  # The second half of the nodes are the leaves.
            leaf_mass = leaf_weights.sum() if is_box_kernel else 0.0
            for i in targets_in_reach(boxes, leaf, reach, block, scratch):
                target = block[i]
                if is_box_kernel and _covers(packed.rate, leaf_box, inverse_scale, target):
                    total = leaf_mass
                elif packed.kind == TABLE:
                    total = _tabulated_sum(
                        packed, columns, low, leaf_weights, inverse_scale, target, work
                    )
                else:
                    total = _compact_sum(
                        packed, columns, low, leaf_weights, inverse_scale, target, work
                    )
                sums[first + i] += total


@vectorised
def _covers(rate: float, box: Array, inverse_scale: Array, target: Array) -> bool:
    """Whether the support of a compact kernel at the target holds the whole box."""
    for a in range(len(target)):
        to_low_side = target[a] - box[0, a]
        to_high_side = box[1, a] - target[a]
        farthest = max(to_low_side, to_high_side)
        if farthest * inverse_scale[a] * rate > _SURELY_INSIDE:
            return False
    return True


@vectorised
def _compact_sum(
    packed: Packed,
    columns: Array,
    low: int,
    weights: Array,
    inverse_scale: Array,
    target: Array,
    products: Array,
) -> float:
    """The sum at one target over the leaf that starts at the source `low`."""
    count = len(weights)
    for j in range(count):
        products[j] = 1.0
    for a in range(len(target)):
        column = columns[a, low:]
        centre = target[a]
        factor = inverse_scale[a]
        for j in range(count):
            t = abs(column[j] - centre) * factor * packed.rate
            products[j] *= compact_value(packed.kind, packed.power, t)
    total = 0.0
    for j in range(count):
        total += weights[j] * products[j]
    return total


@vectorised
def _tabulated_sum(
    packed: Packed,
    columns: Array,
    low: int,
    weights: Array,
    inverse_scale: Array,
    target: Array,
    distances: Array,
) -> float:
    """The sum at one target over the leaf that starts at the source `low`."""
    # A vectorised pass finds the sources that lie beyond the table on the first axis.
    first_column = columns[0, low:]
    centre = target[0]
    factor = inverse_scale[0]
    for j in range(len(weights)):
        distances[j] = abs(first_column[j] - centre) * factor * packed.rate
    total = 0.0
    for j in range(len(weights)):
        if distances[j] > len(packed.table):
            continue
        term = weights[j]
        for a in range(len(target)):
            u = (columns[a, low + j] - target[a]) * inverse_scale[a]
            term *= profile_value(packed, u)
            if term == 0.0:
                break
        total += term
    return total
