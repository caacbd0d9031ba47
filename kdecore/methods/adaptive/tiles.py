"""Cutting a coreset into tiles, so that each dense solve is small."""

from collections.abc import Iterator

import numpy as np

from kdecore.validation import Array, Indices


def split(points: Array, most: int, rng: np.random.Generator) -> list[Indices]:
    """Compact groups of at most `most` rows. The cuts are random, so no border stays for long."""
    pending, groups = [np.arange(len(points))], []
    while pending:
        rows = pending.pop()
        parts = -(-len(rows) // most)
        if parts <= 1:
            groups.append(rows)
            continue
        spread = points[rows].std(axis=0) * rng.uniform(0.5, 1, points.shape[1])
        cut = int(len(rows) * rng.uniform(0.3, 0.7))
        order = np.argpartition(points[rows, np.argmax(spread)], cut)
        pending += [rows[order[:cut]], rows[order[cut:]]]
    return groups


def tiles(
    points: Array, most: int, reach: float, rng: np.random.Generator
) -> Iterator[tuple[Indices, Indices]]:
    """The rows of each tile, and of its halo: the other rows within `reach` of its box."""
    groups = split(points, most, rng)
    lows = np.array([points[rows].min(axis=0) for rows in groups])
    highs = np.array([points[rows].max(axis=0) for rows in groups])
    for tile in rng.permutation(len(groups)):
        low, high = lows[tile] - reach, highs[tile] + reach
        touching = ((highs >= low) & (lows <= high)).all(axis=1)
        touching[tile] = False
        near = np.concatenate([groups[tile][:0], *(groups[i] for i in np.flatnonzero(touching))])
        yield groups[tile], near[((points[near] >= low) & (points[near] <= high)).all(axis=1)]
