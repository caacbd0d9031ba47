"""Finding the target's separate modes, whose shares a Stein discrepancy hardly sees.

Two modes are separate where some projection has a valley: the rows thin out, and on both sides the
score points away. A burn-in is no mode, since its score points towards the other rows.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.compression.thinning.stein.projections import (
    Projection,
    ScoredSample,
    few_rows,
    leading_vectors,
)

_FEWEST_ROWS = 32
_LEADING = 3
_MIXED_DIRECTIONS = 12
_DEEP = 1.2
"""Of a valley, in log-density. The score can weigh modes across a shallower one."""
_DISAGREEMENT = 0.7
_OUTLYING = 8.0


class _Valley(NamedTuple):
    depth: float
    place: float


def find_modes(sample: ScoredSample) -> Indices:
    """Number each row's mode from 0, by cutting at the deepest valley until there is none."""
    labels = np.zeros(len(sample.points), dtype=np.intp)
    mode = 0
    while mode <= labels.max():
        rows = np.flatnonzero(labels == mode)
        beyond = _beyond_valley(sample.take(rows))
        if len(beyond):
            labels[rows[beyond]] = labels.max() + 1
        else:
            mode += 1
    return labels


def settled_rows(sample: ScoredSample, weights: Array, labels: Indices) -> Mask:
    """All but the rows that are as far from their mode as a burn-in is."""
    settled = np.empty(len(labels), dtype=bool)
    for mode in range(labels.max() + 1):
        part = sample.take(labels == mode)
        quantile = partial(np.quantile, weights=weights[labels == mode], method="inverted_cdf")
        # A burn-in may be most of a mode's rows, so only the fifth nearest its peak are trusted.
        steepness = np.linalg.norm(part.score * part.points.std(axis=0), axis=1)
        peak = np.median(part.points[steepness <= quantile(steepness, 0.2)], axis=0)
        # For a normal mode, this is twice the fall of the log-density from its peak.
        falls = -np.einsum("ij,ij->i", part.points - peak, part.score)
        low, high = quantile(falls, [0.02, 0.2])
        settled[labels == mode] = falls <= high + _OUTLYING * max(high - low, 2)
    return settled


def _beyond_valley(sample: ScoredSample) -> Indices:
    """The rows on the far side of the deepest valley, or none."""
    n = len(sample.points)
    deepest, beyond = 0.0, np.empty(0, dtype=np.intp)
    if n < _FEWEST_ROWS:
        return beyond
    few = few_rows(n)
    for projection in _projections(sample):
        for valley in _valleys(projection.take(few).ordered()):
            if valley.depth > deepest:
                deepest = valley.depth
                beyond = np.flatnonzero(projection.values > valley.place)
    return beyond


def _projections(sample: ScoredSample) -> Iterator[Projection]:
    """The axes, the radius, and the directions in which the score is unlike a normal density's."""
    white = sample.whitened()
    n, d = white.points.shape
    yield from sample.axes()
    if d < 2:
        return
    yield white.radial()
    score = white.score - white.score.mean(axis=0)
    nonlinear = score - white.points @ (white.points.T @ score / n)
    mixed = np.random.default_rng(0).normal(size=(_MIXED_DIRECTIONS, d)) @ (nonlinear.T @ nonlinear)
    directions = [*leading_vectors(score, _LEADING), *leading_vectors(nonlinear, _LEADING), *mixed]
    yield from map(white.along, filter(np.any, directions))


def _valleys(ordered: Projection) -> Iterator[_Valley]:
    """The running sum of the scores rises and falls as the target's density does."""
    from scipy.signal import find_peaks

    limit = np.quantile(np.abs(ordered.scores), 0.9)
    clipped = ordered.scores.clip(-limit, limit)
    sums = np.append(0, np.cumsum(clipped))
    squares = np.append(0, np.cumsum(clipped**2))
    troughs, found = find_peaks(-sums, prominence=0)
    lefts, rights = found["left_bases"], found["right_bases"]
    standard_errors = 0.2 + math.sqrt(math.log(len(clipped)))  # More rows make more false troughs.
    clear = np.minimum(troughs - lefts, rights - troughs) > standard_errors**2
    for peaks in lefts, rights:
        noise = np.sqrt(np.abs(squares[peaks] - squares[troughs]))
        clear &= sums[peaks] - sums[troughs] > standard_errors * noise
    for left, trough, right in zip(lefts[clear], troughs[clear], rights[clear], strict=True):
        if valley := _confirmed(ordered, left, trough, right):
            yield valley


def _confirmed(ordered: Projection, left: int, trough: int, right: int) -> _Valley | None:
    """The valley between two peaks of the score's density, if the rows have one there too."""
    values = ordered.values
    reach = min(trough - left, right - trough) // 3

    def window(middle: int) -> Array:
        start = np.clip(middle - reach, 0, len(values) - 2 * reach)
        return values[start : start + 2 * reach]

    widths = np.array([np.ptp(window(middle)) for middle in (left, trough, right)])
    if not widths.all():
        return None
    left_height, floor, right_height = -np.log(widths)
    depth = min(left_height, right_height) - floor
    if depth < 2 / math.sqrt(reach):
        return None
    between = ordered.take(slice(left, right))
    rise = np.trapezoid(between.scores, between.values)
    if depth < _DEEP and abs(rise - (right_height - left_height)) > _DISAGREEMENT:
        return None  # The sample is biased, and the score can tell.
    around = window(trough)
    widest = np.diff(around).argmax()
    return _Valley(depth, around[widest : widest + 2].mean())
