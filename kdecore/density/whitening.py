"""Coordinates in which the bandwidth is 1, for the methods and the certificate."""

from typing import NamedTuple

import numpy as np

from kdecore._utils.boxes import bounding_box, spaced_rows
from kdecore._utils.validation import Array

_LONGEST_AXIS = 1e5
"""In bandwidths. The gaps along a longer axis are shortened."""
_CENTRE_SAMPLE = 255


def centre_of(points: Array) -> Array:
    """A point in the bulk of the data: the median on each axis of a sample of the rows."""
    rows = np.sort(spaced_rows(points, _CENTRE_SAMPLE), axis=0)
    return rows[len(rows) // 2]


class _Clusters(NamedTuple):
    """The runs of values that wide gaps separate along one axis."""

    firsts: Array
    """The lowest value of each run, in the data's units."""
    whitened_firsts: Array


class Whitening:
    """Maps the given points, and any selection of them, to bandwidth units.

    Along a very long axis, each gap that is wider than two kernels' radii is shortened to just over
    that width. No norm of a weighted sum of kernels changes, and coordinates keep their precision.
    """

    def __init__(self, points: Array, scale: Array, radius: float) -> None:
        self.scale = scale
        self.centre = centre_of(points)
        self.pieces: dict[int, _Clusters] = {}
        low, high = bounding_box(points)
        with np.errstate(over="ignore"):
            is_long = (high - low) / scale > _LONGEST_AXIS
            for axis in np.flatnonzero(is_long).tolist():
                self.pieces[axis] = self._clusters(points[:, axis], axis, gap=2 * radius + 1)

    def __call__(self, points: Array) -> Array:
        result = np.empty(points.shape)
        for axis, column in enumerate(points.T):
            if axis not in self.pieces:
                np.divide(column - self.centre[axis], self.scale[axis], out=result[:, axis])
                continue
            firsts, whitened_firsts = self.pieces[axis]
            clusters = np.maximum(np.searchsorted(firsts, column, side="right") - 1, 0)
            offsets = (column - firsts[clusters]) / self.scale[axis]
            result[:, axis] = offsets + whitened_firsts[clusters]
        return result

    def _clusters(self, column: Array, axis: int, gap: float) -> _Clusters:
        """Split a column at gaps of over `gap` bandwidths, and put the runs `gap` apart."""
        x = np.sort(column)
        before_gaps = np.flatnonzero(np.diff(x) / self.scale[axis] > gap)
        firsts = x[np.append(0, before_gaps + 1)]
        lasts = x[np.append(before_gaps, -1)]
        strides = (lasts - firsts) / self.scale[axis] + gap
        starts = np.append(0, np.cumsum(strides[:-1]))
        central = np.searchsorted(firsts, self.centre[axis], side="right") - 1
        return _Clusters(firsts, starts - starts[central])
