"""Coordinates in which the bandwidth is 1, for the methods and the certificate."""

import numpy as np

from kdecore._utils.boxes import bounding_box, spaced_rows
from kdecore._utils.validation import Array

_LONGEST = 1e5


def centre_of(points: Array) -> Array:
    """A point in the bulk of the data, which outliers do not move."""
    rows = np.sort(spaced_rows(points, 255), axis=0)
    return rows[len(rows) // 2]


class Whitening:
    """Maps the given points, and any selection of them, to bandwidth units.

    Along a very long axis, each gap that no two kernels span is shortened to the least such
    length. No norm of any weighted sum of kernels changes, and coordinates keep their precision.
    """

    def __init__(self, points: Array, scale: Array, radius: float) -> None:
        self.scale, self.centre = scale, centre_of(points)
        self.pieces: dict[int, tuple[Array, Array]] = {}
        low, high = bounding_box(points)
        gap = 2 * radius + 1
        with np.errstate(over="ignore"):
            for axis in np.flatnonzero((high - low) / scale > _LONGEST).tolist():
                x = np.sort(points[:, axis])
                breaks = np.flatnonzero(np.diff(x) / scale[axis] > gap)
                firsts, lasts = x[np.append(0, breaks + 1)], x[np.append(breaks, -1)]
                steps = (lasts - firsts) / scale[axis] + gap
                starts = np.append(0, np.cumsum(steps[:-1]))
                bulk = np.searchsorted(firsts, self.centre[axis], side="right") - 1
                self.pieces[axis] = firsts, starts - starts[bulk]

    def __call__(self, points: Array) -> Array:
        result = np.empty(points.shape)
        for axis, column in enumerate(points.T):
            origin, start = self.centre[axis], None
            if axis in self.pieces:
                firsts, starts = self.pieces[axis]
                piece = np.maximum(np.searchsorted(firsts, column, side="right") - 1, 0)
                origin, start = firsts[piece], starts[piece]
            np.divide(column - origin, self.scale[axis], out=result[:, axis])
            if start is not None:
                result[:, axis] += start
        return result
