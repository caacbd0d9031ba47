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
_LEADING_DIRECTIONS = 3
_RANDOM_DIRECTIONS = 12
_DEEP_VALLEY = 1.2
"""Across a valley this deep in log-density, the score cannot tell the shares of the two modes."""
_MOST_DISAGREEMENT = 0.7
"""How far the score and the rows may differ on the log-ratio of two peaks in an unbiased sample."""
_CLIPPED_QUANTILE = 0.9
"""Scores are clipped at this quantile of their size, so that a few cannot make a valley."""
_TRUSTED_SHARE = 0.2
"""A burn-in may be most of a mode's rows, so only this share, nearest the peak, is trusted."""
_BURN_IN_SPREADS = 8.0
"""A row is a burn-in if its log-density is this many spreads below that of the trusted rows."""
_LEAST_SPREAD = 2
"""A floor on the spread, which is the gap between two low quantiles of the fall in log-density."""


class _Valley(NamedTuple):
    depth: float
    position: float


def find_modes(sample: ScoredSample) -> Indices:
    """Number each row's mode from 0, by cutting at the deepest valley until none is left."""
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
    """Say for each row whether it is near enough to its mode not to be part of a burn-in."""
    is_settled = np.empty(len(labels), dtype=bool)
    for mode in range(labels.max() + 1):
        in_mode = labels == mode
        is_settled[in_mode] = _is_near_peak(sample.take(in_mode), weights[in_mode])
    return is_settled


def _is_near_peak(mode: ScoredSample, weights: Array) -> Mask:
    quantile = partial(np.quantile, weights=weights, method="inverted_cdf")
    steepness = np.linalg.norm(mode.score * mode.points.std(axis=0), axis=1)
    is_trusted = steepness <= quantile(steepness, _TRUSTED_SHARE)
    peak = np.median(mode.points[is_trusted], axis=0)
    # For a normal mode, this is twice the fall of the log-density from its peak.
    falls = -np.einsum("ij,ij->i", mode.points - peak, mode.score)
    low, high = quantile(falls, [0.02, _TRUSTED_SHARE])
    spread = max(high - low, _LEAST_SPREAD)
    return falls <= high + _BURN_IN_SPREADS * spread


def _beyond_valley(sample: ScoredSample) -> Indices:
    """Return the rows on the far side of the deepest valley. With no valley, there are none."""
    n = len(sample.points)
    beyond = np.empty(0, dtype=np.intp)
    if n < _FEWEST_ROWS:
        return beyond
    rows = few_rows(n)
    greatest_depth = 0.0
    for projection in _projections(sample):
        for valley in _valleys(projection.take(rows).ordered()):
            if valley.depth > greatest_depth:
                greatest_depth = valley.depth
                beyond = np.flatnonzero(projection.values > valley.position)
    return beyond


def _projections(sample: ScoredSample) -> Iterator[Projection]:
    """Project on the axes, the radius, and the directions in which the score is least normal."""
    whitened = sample.whitened()
    n, d = whitened.points.shape
    yield from sample.axes()
    if d < 2:
        return
    yield whitened.radial()

    # A normal density's score is linear, so modes show in the residuals of a linear regression.
    score = whitened.score - whitened.score.mean(axis=0)
    slopes = whitened.points.T @ score / n
    residuals = score - whitened.points @ slopes
    noise = np.random.default_rng(0).normal(size=(_RANDOM_DIRECTIONS, d))
    random_directions = noise @ (residuals.T @ residuals)  # These favour large residuals.
    directions = [
        *leading_vectors(score, _LEADING_DIRECTIONS),
        *leading_vectors(residuals, _LEADING_DIRECTIONS),
        *random_directions,
    ]
    for direction in directions:
        if direction.any():
            yield whitened.along(direction)


def _valleys(ordered: Projection) -> Iterator[_Valley]:
    """Find the valleys that both the score and the rows show.

    The running sum of the scores rises and falls as the target's density does, so the search starts
    from the troughs of that sum.
    """
    from scipy.signal import find_peaks

    limit = np.quantile(np.abs(ordered.scores), _CLIPPED_QUANTILE)
    clipped = ordered.scores.clip(-limit, limit)
    sums = np.append(0, np.cumsum(clipped))
    sums_of_squares = np.append(0, np.cumsum(clipped**2))
    troughs, properties = find_peaks(-sums, prominence=0)
    left_peaks = properties["left_bases"]
    right_peaks = properties["right_bases"]

    # More rows make more troughs by chance, so the threshold grows with their number.
    least_z_score = 0.2 + math.sqrt(math.log(len(clipped)))
    rows_on_shorter_side = np.minimum(troughs - left_peaks, right_peaks - troughs)
    is_significant = rows_on_shorter_side > least_z_score**2
    for peaks in left_peaks, right_peaks:
        standard_errors = np.sqrt(np.abs(sums_of_squares[peaks] - sums_of_squares[troughs]))
        is_significant &= sums[peaks] - sums[troughs] > least_z_score * standard_errors

    for i in np.flatnonzero(is_significant):
        valley = _confirmed(ordered, left_peaks[i], troughs[i], right_peaks[i])
        if valley is not None:
            yield valley


def _confirmed(ordered: Projection, left: int, trough: int, right: int) -> _Valley | None:
    """Return the valley that the score shows between two peaks, if the rows thin out there too."""
    values = ordered.values
    half_window = min(trough - left, right - trough) // 3

    def window(middle: int) -> Array:
        start = np.clip(middle - half_window, 0, len(values) - 2 * half_window)
        return values[start : start + 2 * half_window]

    # The windows hold equally many rows, so the density in each is inverse to its width.
    widths = np.array([np.ptp(window(middle)) for middle in (left, trough, right)])
    if not widths.all():
        return None
    left_height, trough_height, right_height = -np.log(widths)
    depth = min(left_height, right_height) - trough_height
    standard_error = 1 / math.sqrt(half_window)
    if depth < 2 * standard_error:
        return None

    between = ordered.take(slice(left, right))
    rise_by_score = np.trapezoid(between.scores, between.values)
    rise_by_rows = right_height - left_height
    if depth < _DEEP_VALLEY and abs(rise_by_score - rise_by_rows) > _MOST_DISAGREEMENT:
        return None  # The sample is biased, and the score can correct it.

    near_trough = window(trough)
    widest_gap = np.diff(near_trough).argmax()
    return _Valley(depth, position=near_trough[widest_gap : widest_gap + 2].mean())
