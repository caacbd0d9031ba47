"""Choosing several points at once, far enough apart that they hardly interact."""

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices

_DROPS_APART = 2.2
"""Points this far apart hardly stand in for each other, so the costs of dropping them add up."""


def spaced_best(points: Array, scores: Array, count: int, apart: float) -> Indices:
    """Up to `count` rows in falling order of score, skipping those near a row already taken."""
    widest_axis = int(np.argmax(points.std(axis=0)))
    order = np.argsort(points[:, widest_axis])
    ranking = np.argsort(-scores[order])
    return order[_take_spaced(points[order], widest_axis, ranking, count, apart)]


def spaced_cheapest(points: Array, costs: Array, count: int) -> Indices:
    """From 1 to `count` rows that cost little to drop, no two of them close together."""
    # Half as many rows again are listed, since some will be skipped for being too close.
    shortlist = np.argsort(costs)[: count + count // 2]
    return shortlist[spaced_best(points[shortlist], -costs[shortlist], count, _DROPS_APART)]


@compiled
def _take_spaced(points: Array, axis: int, ranking: Indices, count: int, apart: float) -> Indices:
    """`spaced_best` for points sorted along `axis`, so that only a slab of them is searched."""
    is_blocked = np.zeros(len(points), np.bool_)
    taken = np.zeros(count, np.intp)
    taken_count = 0
    for row in ranking:
        if taken_count == count:
            break
        if is_blocked[row]:
            continue
        taken[taken_count] = row
        taken_count += 1
        for direction in (-1, 1):
            other = row + direction
            while 0 <= other < len(points):
                if abs(points[other, axis] - points[row, axis]) >= apart:
                    break
                squared_distance = 0.0
                for a in range(points.shape[1]):
                    squared_distance += (points[other, a] - points[row, a]) ** 2
                is_blocked[other] |= squared_distance < apart**2
                other += direction
    return taken[:taken_count]
