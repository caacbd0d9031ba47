"""Cutting a coreset into compact blocks, so that each dense solve is small.

A block has a few hundred points, or up to 2,048 at very small errors.
"""

from collections.abc import Iterator

import numpy as np

from kdecore._utils.boxes import inside
from kdecore._utils.validation import Array, Indices


def partition(points: Array, most: int, rng: np.random.Generator) -> list[Indices]:
    """Compact groups of at most `most` rows. The cuts are random, so no border stays for long."""
    columns, pending, groups = points.T.copy(), [np.arange(len(points))], []
    while pending:
        rows = pending.pop()
        if len(rows) <= most:
            groups.append(rows)
            continue
        group = columns.take(rows, axis=1)
        spread = group.std(axis=1) * rng.uniform(0.5, 1, len(columns))
        cut = int(len(rows) * rng.uniform(0.3, 0.7))
        order = np.argpartition(group[np.argmax(spread)], cut)
        pending += [rows[order[:cut]], rows[order[cut:]]]
    return groups


def with_halos(
    points: Array, most: int, radius: float, rng: np.random.Generator
) -> Iterator[tuple[Indices, Indices]]:
    """The rows of each block, and of its halo: the other rows within `radius` of its box."""
    groups = partition(points, most, rng)
    ordered, starts = points[np.concatenate(groups)], np.cumsum([0, *map(len, groups[:-1])])
    lows, highs = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
    for block in rng.permutation(len(groups)):
        low, high = lows[block] - radius, highs[block] + radius
        touching = ((highs >= low) & (lows <= high)).all(axis=1)
        touching[block] = False
        near = np.concatenate([groups[block][:0], *(groups[i] for i in np.flatnonzero(touching))])
        yield groups[block], near[inside(points.take(near, axis=0), np.array([low, high]))]
