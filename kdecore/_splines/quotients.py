"""The Hölder seminorm of the function that joins equally spaced values by straight lines.

Along a piece, |g(x) - g(y)| - L |x - y|^α is convex in x. So its largest value, and with it the
seminorm, is found at a pair of knots. The lag of a pair is the number of steps between them.
"""

from functools import lru_cache

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array

_SAMPLES_PER_LAG = 8
"""The first, rough pass tries about this many pairs in each stretch as long as the lag."""


def largest_quotient(values: Array, alpha: float, axis: int, *, periodic: bool) -> float:
    """Return the largest |g(x) - g(y)| / |x - y|^α along one axis, whose length is 1."""
    count = values.shape[axis]
    lines = np.ascontiguousarray(np.moveaxis(values, axis, -1)).reshape(-1, count)
    if alpha == 1:
        # The steepest chord joins two neighbours.
        beyond_the_end = lines[:, :1] if periodic else lines[:, -1:]
        rises = np.diff(lines, append=beyond_the_end)
        return float(np.abs(rises).max() * count)
    return float(_search_pairs(lines, _lag_weights(count, alpha), periodic))


@lru_cache(maxsize=4)
def _lag_weights(count: int, alpha: float) -> Array:
    """Return 1 / distance^α for each lag. Lag 0, of a block with itself, counts as lag 1."""
    lags = np.maximum(np.arange(count + 1), 1)
    distances = lags / count
    return distances**-alpha


@compiled
def _search_pairs(lines: Array, lag_weights: Array, periodic: bool) -> float:
    """Return the largest quotient over all pairs of knots within each line."""
    best = 0.0
    count = lines.shape[1]
    # A rough pass over the lags 1, 2, 4, ... gives a lower bound that prunes most of the search.
    for line in lines:
        lag = 1
        while lag < count:
            stride = max(lag // _SAMPLES_PER_LAG, 1)
            for i in range(0, count - lag, stride):
                rise = abs(line[i + lag] - line[i])
                best = max(best, rise * lag_weights[lag])
            lag *= 2
    for line in lines:
        best = _branch_and_bound(line, lag_weights, periodic, best)
    return best


@compiled
def _branch_and_bound(line: Array, lag_weights: Array, periodic: bool, best: float) -> float:
    """Return the line's largest quotient, or `best` if that is larger.

    The knots are grouped into blocks, which form a binary tree. A pair of blocks is dropped if
    their ranges of values and their distance cannot beat `best`. Otherwise both are halved.
    """
    count = len(line)
    leaves = 1
    while leaves < count:  # Round up to a power of two.
        leaves *= 2
    least, greatest = _ranges(line, leaves)
    root = 1
    stack = [(root, root, leaves)]
    while stack:
        left, right, width = stack.pop()  # Two blocks of one level, and the knots in each.
        fall = greatest[left] - least[right]
        rise = greatest[right] - least[left]
        change = max(fall, rise)
        if change <= 0:
            continue
        knots_between = (right - left - 1) * width
        if periodic:  # The way round the other side of the circle may be shorter.
            knots_spanned = (right - left + 1) * width
            knots_between = min(knots_between, count - knots_spanned)
        least_lag = max(knots_between + 1, 0)
        bound = change * lag_weights[least_lag]
        if bound <= best:
            continue
        if width == 1:  # The blocks are single knots, so the bound is their quotient.
            best = bound
            continue
        for left_half in range(2 * left, 2 * left + 2):
            for right_half in range(2 * right, 2 * right + 2):
                if left_half <= right_half:
                    stack.append((left_half, right_half, width // 2))
    return best


@compiled
def _ranges(line: Array, leaves: int) -> tuple[Array, Array]:
    """Return each block's least and greatest value. Block i has the halves 2i and 2i + 1."""
    least = np.full(2 * leaves, np.inf)
    greatest = np.full(2 * leaves, -np.inf)
    for i in range(len(line)):
        least[leaves + i] = line[i]
        greatest[leaves + i] = line[i]
    for block in range(leaves - 1, 0, -1):
        least[block] = min(least[2 * block], least[2 * block + 1])
        greatest[block] = max(greatest[2 * block], greatest[2 * block + 1])
    return least, greatest
