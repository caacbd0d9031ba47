"""Cutting a coreset into compact blocks, so that each dense solve is small.

A block has a few hundred points, or up to 2,048 at very small errors.
"""

from collections.abc import Iterator

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices


def partition(points: Array, most: int, rng: np.random.Generator) -> list[Indices]:
    """Compact blocks of at most `most` rows. The cuts are random, so each call has new borders."""
    columns = points.T.copy()
    pending = [np.arange(len(points))]
    finished = []
    while pending:
        rows = pending.pop()
        if len(rows) <= most:
            finished.append(rows)
            continue
        # Cut one of the wider axes, somewhere near its median.
        coordinates = columns.take(rows, axis=1)
        jittered_spreads = coordinates.std(axis=1) * rng.uniform(0.5, 1, len(columns))
        axis = np.argmax(jittered_spreads)
        cut = int(len(rows) * rng.uniform(0.3, 0.7))
        order = np.argpartition(coordinates[axis], cut)
        pending += [rows[order[:cut]], rows[order[cut:]]]
    return finished


def with_halos(
    points: Array, most: int, radius: float, rng: np.random.Generator
) -> Iterator[tuple[Indices, Indices]]:
    """The rows of each block, and of its halo: the other rows within `radius` of its box."""
    blocks = partition(points, most, rng)
    block_boxes = np.array([boxes.bounding_box(points[rows]) for rows in blocks])
    lows = block_boxes[:, 0]
    highs = block_boxes[:, 1]
    no_rows = np.empty(0, dtype=np.intp)
    for block in rng.permutation(len(blocks)):
        reach = boxes.widened(block_boxes[block], radius)
        in_reach = ((highs >= reach[0]) & (lows <= reach[1])).all(axis=1)
        in_reach[block] = False
        neighbours = [blocks[other] for other in np.flatnonzero(in_reach)]
        nearby_rows = np.concatenate([no_rows, *neighbours])
        in_halo = boxes.inside(points.take(nearby_rows, axis=0), reach)
        yield blocks[block], nearby_rows[in_halo]
