"""Comparing estimates with a KDE: by proved bounds where those are affordable, else by draws."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from kdecore._summation.dispatch import peak_share
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils.boxes import spaced_rows
from kdecore._utils.validation import Array
from kdecore.density.certificate.l2 import l2_norm
from kdecore.density.certificate.measure import Bracket, Measure
from kdecore.density.certificate.monte_carlo import L2Error, MonteCarloError
from kdecore.density.certificate.relative import relative_bound
from kdecore.density.certificate.report import ErrorReport
from kdecore.density.certificate.sphere import NARROWEST, SphereNorms
from kdecore.density.certificate.sup import sup_norm
from kdecore.density.estimator import KDE
from kdecore.density.whitening import Whitening

RESOLUTION = 1e-9
"""The allowance for rounding. No relative error up to this can be told from zero."""
_ROUNDING_PER_OPERATION = 2e-16
_LEAST_SLACK = 1.5e-9
"""No bracket on the error is narrowed beyond this share of the full estimate's norm."""
_USUAL_ERROR = {1: 1e-6, 2: 4e-5, 3: 3e-3}
"""A low guess at a coreset's relative error, by dimension."""
_PROBES = 16
"""The number of rows at which `_likely_error` compares the two estimates."""


def measure_error(kde: KDE, other: KDE) -> ErrorReport:
    """The error of `other`, which has the kernel, bandwidth and bounds of `kde`."""
    return Comparison(kde, also=other._flat._support).report(other)


class Comparison:
    """Measures the error of other estimates from `kde`, and keeps the work that they share.

    Their points must be rows of `kde`, or of the array `also`. Errors are measured in smoothing
    coordinates (logarithms on a positive axis, say), and `also` is given in those coordinates.
    The relative error is measured only if its `floor` is given.
    """

    def __init__(self, kde: KDE, also: Array | None = None, floor: float | None = None) -> None:
        self.kde = kde._flat
        self.also = also
        self.floor = floor
        self.certified = _is_certifiable(kde)
        self._full_norms: dict[str, Bracket] = {}
        self._errors: WeakKeyDictionary[KDE, dict[str, float]] = WeakKeyDictionary()
        self._latest_other: KDE | None = None
        self._latest_difference: Measure | None = None

    def prepare(self) -> None:
        """Do the part of `report` that needs no other estimate, if the errors are `certified`."""
        if self.certified:
            self.full_norm("l2")
            self.full_norm("sup")

    def report(self, other: KDE) -> ErrorReport:
        """The error of `other` in every norm."""
        # L2 comes first, because the lattice that it builds is fine enough for the sup norm too.
        if self.certified:
            l2 = L2Error(self.error(other, "l2"), proved=True)
        else:
            l2 = self._estimates.l2(other._flat)
        return ErrorReport(
            l2.value,
            self.error(other, "sup"),
            self.certified,
            relative=None if self.floor is None else self.error(other, "relative"),
            floor=self.floor,
            l2_certified=l2.proved,
            l2_interval=l2.interval,
        )

    def error(self, other: KDE, norm: str) -> float:
        """The error in one norm: an upper bound if `certified`, and otherwise an estimate."""
        errors = self._errors.setdefault(other, {})
        if norm not in errors:
            measure_in = self._bound if self.certified else self._estimate
            errors[norm] = measure_in(other._flat, norm)
        return errors[norm]

    def sampling_error(self, n: float) -> float:
        """The L2 distance of a KDE of n observations from its mean, as a share of its norm."""
        variance_of_one = max(1 / self._estimates.squared_norm - 1, 0)
        return math.sqrt(variance_of_one / max(n - 1, 1))

    def full_norm(self, norm: str) -> Bracket:
        """A bracket on a norm of `self.measure`. It may be called only if `certified` is true."""
        if norm not in self._full_norms:
            full = self.measure
            least_peak = peak_share(full.pairs, full.sums.box)
            guess = math.sqrt(least_peak) if norm == "l2" else least_peak
            self._full_norms[norm] = self.norms[norm](full, guess, 0.0)
        return self._full_norms[norm]

    @cached_property
    def norms(self) -> dict[str, Callable[[Measure, float, float], Bracket]]:
        """The functions that bracket a measure's "l2" and "sup" norms on this domain."""
        if not self.kde._domain.spherical:
            return {"l2": l2_norm, "sup": sup_norm}
        (centre,) = self._whitening(np.zeros((1, 3)))
        sphere = SphereNorms(centre, radius=1 / self.kde._sums.scale[0])
        return {"l2": sphere.l2, "sup": sphere.sup}

    @cached_property
    def measure(self) -> Measure:
        """`kde` in bandwidth units."""
        sums = self.kde._sums
        domain = self.kde._domain
        box = np.where(np.isfinite(domain.box), self._whitening(self._walls), domain.box)
        return Measure(
            profile=sums.profile,
            autocorrelation=autocorrelation_of(sums.kernel),
            points=self._whitening(sums.points),
            weights=sums.weights,
            box=box,
            wrapped=tuple(domain.wrapped.tolist()),
        )

    def _estimate(self, other: KDE, norm: str) -> float:
        if norm == "l2":
            return self._estimates.l2(other).value
        if norm == "sup":  # This is the relative error with its floor at the peak.
            return self._estimates.largest(other, floor=1.0)
        return self._estimates.largest(other, cast(float, self.floor))

    def _bound(self, other: KDE, norm: str) -> float:
        """A proved upper bound on the error of `other`, with an allowance for rounding."""
        full = self.measure
        difference = self._difference(other)
        extent = float(np.abs(full.sums.box).max())
        rounding = RESOLUTION + _ROUNDING_PER_OPERATION * (len(full.points) + extent)
        if norm == "relative":
            level = cast(float, self.floor) * self.full_norm("sup").low
            bound = relative_bound(difference, full, level)
            rounding *= 10  # This norm divides by values far below the peak.
        else:
            full_norm = self.full_norm(norm).low
            guess = _likely_error(full, difference) * full_norm
            bracket = self.norms[norm](difference, guess, _LEAST_SLACK * full_norm)
            bound = bracket.high / full_norm
        return float(bound * (1 + rounding) + rounding)

    def _difference(self, other: KDE) -> Measure:
        """`other` minus `kde`. The latest is kept, so that its norms share their lattice."""
        if self._latest_difference is None or self._latest_other is not other:
            full = self.measure
            other_points = self._whitening(self.kde._align(other._support))
            self._latest_other = other
            self._latest_difference = replace(
                full,
                points=np.vstack([other_points, full.points]),
                weights=np.concatenate([other._sums.weights, -full.weights]),
            )
        return self._latest_difference

    @cached_property
    def _estimates(self) -> MonteCarloError:
        return MonteCarloError(self.kde)

    @cached_property
    def _walls(self) -> Array:
        """The domain's box, with a data point's coordinate standing in for each infinite end."""
        box = self.kde._domain.box
        return np.where(np.isfinite(box), box, self.kde._sums.points[0])

    @cached_property
    def _whitening(self) -> Whitening:
        """One map to bandwidth units for the rows of `kde`, the rows of `also` and the walls."""
        points = self.kde._sums.points
        if self.also is not None:
            points = np.vstack([points, self.kde._align(self.also)])
        if np.isfinite(self.kde._domain.box).any():
            points = np.vstack([points, self._walls])
        return Whitening(points, self.kde._sums.scale, self.kde.kernel.radius)


def _is_certifiable(kde: KDE) -> bool:
    """Whether the proofs cover this estimate, at a cost that can be met."""
    sums = kde._sums
    domain = kde._domain
    has_one_bandwidth = kde.factors is None
    suits_lattice = sums.profile.spectrum is not None and len(sums.scale) <= 3
    too_narrow = domain.spherical and sums.scale[0] < NARROWEST
    return domain.certifiable and has_one_bandwidth and suits_lattice and not too_narrow


def _likely_error(full: Measure, difference: Measure) -> float:
    """A guess at the relative error. One that is too low makes a bracket needlessly precise."""
    usual = _USUAL_ERROR[full.dim]
    low, high = full.sums.box
    volume = np.prod(high - low + 1)  # Each side counts as at least one bandwidth.
    if len(full.points) > 4 * volume:  # Among dense points, probes cost more than they save.
        return usual
    probes = spaced_rows(full.points, _PROBES)
    gap = np.abs(difference.pairs.at(probes, full.profile.radius)).max()
    height = np.abs(full.pairs.at(probes, full.profile.radius)).max()
    if height == 0:
        return usual
    return max(usual, gap / height / 4)  # Dividing by 4 keeps the guess on the low side.
