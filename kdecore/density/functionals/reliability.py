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
"""The most by which a log-density that is given may be off."""
_TAIL_FACTOR = 1.5
"""The most by which the probability beyond a quantile that is given may be off."""
_UNSEEN_LENGTH = 3
"""Of a tail below the relative norm's floor, in distances from the median to the quantile."""
_ANCHORS = 256


class Errors(NamedTuple):
    """As in `ErrorReport`."""

    l2: float
    sup: float
    relative: float | None
    floor: float | None


class Reliability:
    """What the errors of a coreset, whose kernels add up to `sums`, allow it to answer."""

    def __init__(self, sums: Summation, errors: Errors) -> None:
        self.sums, self.errors = sums, errors

    def least_height(self, share: float) -> float:
        """The height of g above which |g - f| is at most this share of it."""
        _, sup, relative, floor = self.errors
        if sup >= 1:
            return math.inf
        allowed = sup
        if relative is not None and floor is not None and relative <= share * (1 - relative):
            allowed = min(sup, relative * floor)
        return allowed * self._peak / share

    def least_log(self, gap: float) -> float:
        """The logarithm of the height above which log g is within `gap` of log f."""
        least = self.least_height(-math.expm1(-gap))
        return math.log(least) if least else -math.inf

    def check_logs(self, logs: Array, queries: Array) -> None:
        """Refuse the logarithms of sums that may be off, at queries inside the domain."""
        if (faint := logs < self.least_log(LOG_GAP)).any():
            place = ", ".join(f"{x:.4g}" for x in queries[faint.argmax()])
            raise self._refusal(
                f"its log-density at {faint.sum():,} of the queries, the first of which is {place}"
            )

    def check_levels(self, kde: Any, masses: Array, levels: Array) -> None:
        if Coordinates(kde).stretched:  # The errors are those of the smoothing scale.
            levels = level_sets.levels(kde._flat, masses)
        if (faint := levels / kde._height < self.least_height(1)).any():
            raise self._refusal(f"the edge of a region that holds {masses[faint].min():g}")

    def supported_modes(self, kde: Any, modes: Array) -> Array:
        supported = self.sums.at(kde._align(modes), 1e-10) >= self.least_height(1)
        if not supported.any():
            raise self._refusal("any of its modes")
        return modes[supported]

    def check_quantiles(self, kde: Any, p: Array, quantiles: Array) -> None:
        # An end of the domain is a quantile of any density.
        inner = ~np.isin(quantiles, kde._domain.inverse(self.sums.box))
        p, places = p[inner], kde._domain.transform(quantiles[inner, None])[:, 0]
        low, high = self._probabilities(kde._flat, p, places)
        least = np.where(p <= 0.5, low, 1 - high)
        most = np.where(p <= 0.5, high, 1 - low)
        tails = np.minimum(p, 1 - p)
        if (unsure := (least * _TAIL_FACTOR < tails) | (most > tails * _TAIL_FACTOR)).any():
            raise self._refusal(f"its quantile at {p[unsure][tails[unsure].argmax()]:.10g}")

    def of_slice(self, height: float) -> Errors:
        """Estimates of the errors of a conditional, along which g rises to this height."""
        if height < self.least_height(-math.expm1(-LOG_GAP)):
            raise self._refusal("a conditional where its density is so low")
        l2, sup, relative, floor = self.errors
        gain = max(self._peak / height, 1)
        if relative is None or floor is None:
            return Errors(gain * l2, gain * sup, None, None)
        overall = relative * max(gain * floor, 1)
        return Errors(min(gain * l2, overall), min(gain * sup, overall), relative, gain * floor)

    def _probabilities(self, flat: Any, p: Array, places: Array) -> tuple[Array, Array]:
        """The least and the most that f can have below each place, on the smoothing scale.

        Both densities have mass 1, so what f must have above a place limits what it has below.
        """
        spaced = np.quantile(flat._support, np.linspace(0, 1, _ANCHORS))
        anchors = np.add.outer(spaced, flat.bandwidth * [-3, 0, 3]).ravel()
        anchors = np.clip(anchors, *flat._domain.box[:, 0])
        masses = flat._distribution.cdf(anchors) - p[:, None]
        sure = np.abs(masses) - self._mass_error(flat, np.abs(anchors - places[:, None]))
        low = np.max(sure, axis=1, where=masses < 0, initial=0)
        high = 1 - np.max(sure, axis=1, where=masses > 0, initial=0)
        to_walls = np.abs(flat._domain.box - places)
        error = self._mass_error(flat, to_walls.min(axis=0))
        _, _, relative, floor = self.errors
        if relative is not None and floor is not None and relative < 1:
            # No bound limits the length of a faint tail, so this is an estimate.
            lengths = _UNSEEN_LENGTH * np.abs(places - flat._distribution.ppf(np.array([0.5])))
            faint = floor * self._peak * flat._height * lengths
            error = np.minimum(error, (np.minimum(p, 1 - p) + faint) * relative / (1 - relative))
        return np.maximum(low, p - error), np.minimum(high, p + error)

    def _mass_error(self, flat: Any, lengths: Array) -> Array:
        """In intervals of these lengths, by the sup error, and by Cauchy and Schwarz."""
        l2, sup, _, _ = self.errors
        if max(l2, sup) >= 1:
            return np.full(lengths.shape, np.inf)
        norm = math.sqrt(self.sums.weights @ np.abs(self._heights) * flat._height) / (1 - l2)
        return np.minimum(sup * self._peak * flat._height * lengths, l2 * norm * np.sqrt(lengths))

    @cached_property
    def _heights(self) -> Array:
        return self.sums.at(self.sums.points, 1e-10)

    @property
    def _peak(self) -> float:
        """Of f. That of g is at or near the highest of its points."""
        return float(self._heights.max()) / max(1 - self.errors.sup, 1e-9)

    def _refusal(self, what: str) -> ValueError:
        cure = 'compress with norm="relative" (--norm relative)'
        if self.errors.floor is not None:
            cure = 'give norm="relative" a lower floor, a smaller tol or more points'
        return ValueError(
            f"this coreset's error is too large to support {what}; {cure}, or ask the estimate on "
            "all the rows"
        )
