"""Whether the low end of a projection is a bound of the target.

The sample shows a bound in two ways: its rows stop abruptly, and the score does not say that the
density has died away there. A burn-in fails the second test, and a biased sample the first.
"""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.compression.thinning.stein.projections import Projection

FEWEST_ROWS = 32
"""Fewer rows than this cannot show a bound."""
_OUTER_ROWS = 128
_FEWEST_VISITS = 6
_ENOUGH_VISITS = 48
_ABRUPT_DEPTH = 0.65
"""An end is abrupt if the outer rows' mean depth, as a share of their greatest, is below this.

That share is 1/2 if the density ends in a step, and 2/3 if it ends in a ramp.
"""
_SURELY_ABRUPT_DEPTH = 0.6
_DEPTH_NOISE = 0.7
"""The margin that is left for chance in the mean depth is this number divided by √visits."""
_WIDE_GAP = 1 / 5
"""A gap between outer rows is wide if it exceeds this share of their greatest depth."""
_TAIL_RISE = 1.5
"""Across the outermost rows of a tail, the log-density rises by at least this much."""
_NEGLIGIBLE_RISE = 3.0
"""If the log-density rises by more than this from a bound, the target has little mass there."""
_STRAY_SHARE = 0.01


class Edge:
    """The low end of a projection, whose rows are in the order in which they were drawn.

    The outer rows are the lowest eighth or so. They show whether the sample stops abruptly. The
    outermost rows are fewer, and show whether the density has died away. A row's depth is its
    distance from the end, and a visit is a run of consecutive draws among the outer rows.
    """

    def __init__(self, projection: Projection) -> None:
        n = len(projection.values)
        order = np.argsort(projection.values)
        self._values, self._scores = projection.take(order)
        outer_count = max(n // 8, min(_OUTER_ROWS, n // 3))

        depths = self._values[:outer_count] - self._values[0]
        greatest_depth = depths[-1]
        self._mean_depth = depths[1:-1].mean() / greatest_depth if greatest_depth else 0.0
        # Without this test, a small mode far from the others would pass for a step.
        self._has_gap = np.diff(depths).max() > _WIDE_GAP * greatest_depth

        # A slow chain ends abruptly wherever it turned back, so visits are counted, not rows.
        # If the rows were sorted, the order of the draws is lost, and each row counts as a visit.
        steps = np.diff(projection.values)
        is_sorted = steps.min() >= 0 or steps.max() <= 0
        if is_sorted:
            self._visits = outer_count
        else:
            times = np.sort(order[:outer_count])
            self._visits = 1 + int(np.count_nonzero(np.diff(times) > 1))

        # The outermost rows span about `FEWEST_ROWS` visits, but are 1/64 to 1/4 of all the rows.
        rows_in_enough_visits = FEWEST_ROWS * outer_count // self._visits
        outermost_count = max(n // 64, rows_in_enough_visits)
        self._outermost_count = min(outermost_count, n // 4)

    def is_bound(self) -> bool:
        """Say whether the rows stop abruptly, at a place where the density has not died away."""
        is_constant = self._values[0] == self._values[-1]
        if is_constant or self._visits < _FEWEST_VISITS:
            return False
        # After few visits a sample is expected to stop short of the tail, so less rise is needed.
        tail_rise = _TAIL_RISE * np.clip(self._visits / _ENOUGH_VISITS, 1 / 3, 1)
        return bool(self._mean_depth < _ABRUPT_DEPTH and self._outermost_rise() < tail_rise)

    def is_surely_bound(self) -> bool:
        """Apply a stricter test, for a search among many projections that must not err by chance.

        It also asks that the target have enough mass at the bound for it to matter.
        """
        margin = _DEPTH_NOISE / math.sqrt(self._visits)
        is_abrupt = self._mean_depth < min(_SURELY_ABRUPT_DEPTH, _ABRUPT_DEPTH - margin)
        if not is_abrupt or self._has_gap or not self.is_bound():
            return False
        has_mass = self._log_density().max() < _NEGLIGIBLE_RISE
        return bool(has_mass and self._outermost_rise() < _TAIL_RISE / 2)

    def is_crossed_by(self, other: Projection) -> bool:
        """Say whether more than a few stray rows of another sample lie well beyond this edge."""
        # This is as far outside the edge as the outermost rows reach inside it.
        well_beyond = 2 * self._values[0] - self._values[self._outermost_count]
        return bool(np.mean(other.values < well_beyond) > _STRAY_SHARE)

    def _outermost_rise(self) -> float:
        """Return the greatest rise of the log-density from the end, over the outermost rows."""
        return float(self._log_density()[: self._outermost_count + 1].max())

    def _log_density(self) -> Array:
        """Integrate the score, to give the log-density at each sorted row less that at the end."""
        from scipy.integrate import cumulative_trapezoid

        # The score may have a pole at the end, so the second row's stands in for the first's.
        scores = np.append(self._scores[1], self._scores[1:])
        return cumulative_trapezoid(scores, self._values, initial=0)
