"""Exact draws from a spline with non-negative coefficients.

A B-spline of degree p is the density of a sum of p + 1 uniform numbers. So a draw picks a
B-spline, and adds such a sum to its centre. The B-spline is picked by inverting a distribution
function, one axis at a time. So similar splines give similar samples from the same random numbers.

A "term" is one of the B-splines, with its coefficient as its mass. A "guide table" gives a term at
which to start the search of a distribution function.
"""

from typing import Any

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array


class Sampler:
    """Draws points from a spline.

    The distribution functions are accumulated from the point `origin`, so the samples of two
    similar splines agree best near it.
    """

    def __init__(self, spline: Cardinal, origin: Array) -> None:
        self._degree = spline.degree
        origin_in_steps = (origin + 0.5) * spline.counts
        self._first_terms = np.floor(origin_in_steps).astype(int) % spline.counts
        masses = np.roll(spline.coefficients, -self._first_terms, range(spline.dim))
        self._tables = []
        for axis, count in enumerate(masses.shape):
            # Each row is this axis's distribution, given the terms picked on the earlier axes.
            later_axes = tuple(range(axis + 1, spline.dim))
            marginals = masses.sum(axis=later_axes).reshape(-1, count)
            cdfs = marginals.cumsum(axis=1)
            totals = cdfs[:, -1:]
            cdfs /= np.where(totals > 0, totals, 1)
            self._tables.append((cdfs, _guide_table(cdfs)))

    def __call__(self, n: int, rng: np.random.Generator) -> Array:
        points = np.empty((n, len(self._tables)))
        rows = np.zeros(n, np.intp)
        for axis, (cdfs, guide) in enumerate(self._tables):
            uniforms = rng.random((n, self._degree + 1))
            _draw_axis(cdfs, guide, self._first_terms[axis], uniforms, rows, points, axis)
        return points


@compiled
def _guide_table(cdfs: Array) -> Any:
    """Return, for each row and each level k / count, the first term whose CDF exceeds the level."""
    count = cdfs.shape[1]
    guide = np.empty(cdfs.shape, np.int32)
    for row in range(len(cdfs)):
        term = 0
        for k in range(count):
            while term < count - 1 and cdfs[row, term] <= k / count:
                term += 1
            guide[row, k] = term
    return guide


@compiled
def _draw_axis(
    cdfs: Array, guide: Any, first_term: int, uniforms: Array, rows: Any, points: Array, axis: int
) -> None:
    """Fill in one column of `points`.

    `rows` holds each point's row of `cdfs`. It is updated to the point's row for the next axis.
    """
    count = cdfs.shape[1]
    spacing = 1 / count
    summands = uniforms.shape[1]
    for i in range(len(uniforms)):
        row = rows[i]
        level = uniforms[i, 0]
        term = guide[row, int(level * count)]
        # One step is usually enough. Taking it without a branch avoids a misprediction.
        term += cdfs[row, term] <= level
        while cdfs[row, term] <= level:
            term += 1

        # The level's position within its term is uniform too, and serves as the first summand.
        mass_before = cdfs[row, term - 1] if term > 0 else 0.0
        first_summand = (level - mass_before) / (cdfs[row, term] - mass_before)
        offset = first_summand - summands / 2
        for k in range(1, summands):
            offset += uniforms[i, k]

        position = (first_term + term + offset) * spacing
        points[i, axis] = position - np.floor(position) - 0.5  # Wrapped into [-1/2, 1/2).
        rows[i] = row * count + term
