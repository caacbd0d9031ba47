"""Which answers of a coreset's estimate g also hold for the full estimate f.

The errors are small beside the peak, so they say nothing of a density or a tail that is lower
than they are. Heights here are those of the kernel sums, on the smoothing scale.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils.validation import Array
from kdecore.density.functionals import level_sets
from kdecore.density.functionals.coordinates import Coordinates

LOG_GAP = 0.25
"""A log-density is refused if it may be off by more than this."""
_TAIL_FACTOR = 1.5
"""A quantile is refused if the probability beyond it may be off by more than this factor."""
_UNSEEN_LENGTH = 3
"""A tail below the floor is taken to be this many times the distance from median to quantile."""
_ANCHORS = 256
_SUM_TOLERANCE = 1e-10
_LEAST_PEAK_RATIO = 1e-9


class Errors(NamedTuple):
    """A coreset's relative errors, as `ErrorReport` defines them."""

    l2: float
    sup: float
    relative: float | None
    floor: float | None


class Reliability:
    """Refuses the answers that a coreset's errors cannot support. Its kernels add up to `sums`."""

    def __init__(self, sums: Summation, errors: Errors) -> None:
        self.sums = sums
        self.errors = errors

    def least_height(self, share: float) -> float:
        """Return the height of g above which |g - f| is at most this share of g."""
        _, sup, relative, floor = self.errors
        if sup >= 1:
            return math.inf
        error_over_peak = sup
        # |g - f| ≤ relative × f implies |g - f| ≤ g × relative / (1 - relative).
        if relative is not None and floor is not None and relative <= share * (1 - relative):
            # The relative error is small enough wherever f is above the floor.
            error_over_peak = min(sup, relative * floor)
        return error_over_peak * self._peak / share

    def least_log(self, gap: float) -> float:
        """Return the logarithm of the height above which log g is within `gap` of log f."""
        least = self._least_height_for_log(gap)
        return math.log(least) if least else -math.inf

    def _least_height_for_log(self, gap: float) -> float:
        return self.least_height(share=-math.expm1(-gap))

    def check_logs(self, logs: Array, queries: Array) -> None:
        """Refuse logarithms of kernel sums that may be off, at queries inside the domain."""
        is_faint = logs < self.least_log(LOG_GAP)
        if is_faint.any():
            first = ", ".join(f"{x:.4g}" for x in queries[is_faint.argmax()])
            raise self._refusal(
                f"its log-density at {is_faint.sum():,} of the queries, the first of which is "
                f"{first}"
            )

    def check_levels(self, kde: Any, masses: Array, levels: Array) -> None:
        """Refuse the levels of highest-density regions that are lower than the error."""
        if Coordinates(kde).stretched:  # The errors are those of the smoothing scale.
            levels = level_sets.levels(kde._flat, masses)
        is_faint = levels / kde._height < self.least_height(share=1)
        if is_faint.any():
            raise self._refusal(f"the edge of a region that holds {masses[is_faint].min():g}")

    def supported_modes(self, kde: Any, modes: Array) -> Array:
        """Return the modes that are higher than the error, and refuse if there are none."""
        heights = self.sums.at(kde._align(modes), _SUM_TOLERANCE)
        is_supported = heights >= self.least_height(share=1)
        if not is_supported.any():
            raise self._refusal("any of its modes")
        return modes[is_supported]

    def check_quantiles(self, kde: Any, p: Array, quantiles: Array) -> None:
        """Refuse quantiles of g beyond which f may have a very different probability."""
        # An end of the domain is a quantile of any density.
        is_inner = ~np.isin(quantiles, kde._domain.inverse(self.sums.box))
        p = p[is_inner]
        points = kde._domain.transform(quantiles[is_inner, None])[:, 0]
        least_below, most_below = self._cdf_bounds(kde._flat, p, points)
        tails = np.minimum(p, 1 - p)
        least_tails = np.where(p <= 0.5, least_below, 1 - most_below)
        most_tails = np.where(p <= 0.5, most_below, 1 - least_below)
        is_unsure = (least_tails * _TAIL_FACTOR < tails) | (most_tails > tails * _TAIL_FACTOR)
        if is_unsure.any():
            most_central = tails[is_unsure].argmax()
            raise self._refusal(f"its quantile at {p[is_unsure][most_central]:.10g}")

    def of_slice(self, height: float) -> Errors:
        """Estimate the errors of a conditional, along whose slice the peak of g has this height."""
        if height < self._least_height_for_log(LOG_GAP):
            raise self._refusal("a conditional where its density is so low")
        l2, sup, relative, floor = self.errors
        # The errors and the floor are relative to the peak, which is lower on the slice.
        gain = max(self._peak / height, 1)
        if relative is None or floor is None:
            return Errors(gain * l2, gain * sup, None, None)
        from_relative = relative * max(gain * floor, 1)
        return Errors(
            l2=min(gain * l2, from_relative),
            sup=min(gain * sup, from_relative),
            relative=relative,
            floor=gain * floor,
        )

    def _cdf_bounds(self, flat: Any, p: Array, points: Array) -> tuple[Array, Array]:
        """Return the least and the most mass that f can have below points where g has mass p.

        `flat` is the estimate g on the smoothing scale.
        """
        surely_below, surely_above = self._sure_masses(flat, p, points)
        to_nearest_wall = np.abs(flat._domain.box - points).min(axis=0)
        error = self._mass_error(flat, to_nearest_wall)
        _, _, relative, floor = self.errors
        if relative is not None and floor is not None and relative < 1:
            # No bound limits the length of a tail below the floor, so this is an estimate.
            median = flat._distribution.ppf(np.array([0.5]))
            lengths = _UNSEEN_LENGTH * np.abs(points - median)
            mass_below_floor = floor * self._peak * flat._height * lengths
            tails = np.minimum(p, 1 - p)
            error = np.minimum(error, (tails + mass_below_floor) * relative / (1 - relative))
        return np.maximum(surely_below, p - error), np.minimum(1 - surely_above, p + error)

    def _sure_masses(self, flat: Any, p: Array, points: Array) -> tuple[Array, Array]:
        """Return the mass that f must have below each point, and the mass that it must have above.

        Anchors are places spread over the support. Between a point and any anchor, f has at least
        the mass of g less the error.
        """
        spaced = np.quantile(flat._support, np.linspace(0, 1, _ANCHORS))
        offsets = flat.bandwidth * np.array([-3, 0, 3])
        low, high = flat._domain.box[:, 0]
        anchors = np.clip(np.add.outer(spaced, offsets).ravel(), low, high)
        signed_masses = flat._distribution.cdf(anchors) - p[:, None]
        errors = self._mass_error(flat, np.abs(anchors - points[:, None]))
        sure_masses = np.abs(signed_masses) - errors
        below = np.max(sure_masses, axis=1, where=signed_masses < 0, initial=0)
        above = np.max(sure_masses, axis=1, where=signed_masses > 0, initial=0)
        return below, above

    def _mass_error(self, flat: Any, lengths: Array) -> Array:
        """Bound the difference between the masses of g and f in intervals of these lengths."""
        l2, sup, _, _ = self.errors
        if max(l2, sup) >= 1:
            return np.full(lengths.shape, np.inf)
        coreset_norm = math.sqrt(self.sums.weights @ np.abs(self._heights) * flat._height)
        full_norm = coreset_norm / (1 - l2)
        by_sup_error = sup * self._peak * flat._height * lengths
        by_cauchy_schwarz = l2 * full_norm * np.sqrt(lengths)
        return np.minimum(by_sup_error, by_cauchy_schwarz)

    @cached_property
    def _heights(self) -> Array:
        """The height of g at each of its own points."""
        return self.sums.at(self.sums.points, _SUM_TOLERANCE)

    @property
    def _peak(self) -> float:
        """The peak of f, taking that of g to be its greatest height at its own points."""
        return float(self._heights.max()) / max(1 - self.errors.sup, _LEAST_PEAK_RATIO)

    def _refusal(self, what: str) -> ValueError:
        if self.errors.floor is None:
            cure = 'compress with norm="relative" (--norm relative)'
        else:
            cure = 'give norm="relative" a lower floor, a smaller tol or more points'
        return ValueError(
            f"this coreset's error is too large to support {what}; {cure}, or ask the estimate on "
            "all the rows"
        )
