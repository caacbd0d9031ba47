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
from kdecore.density.certificate.monte_carlo import MonteCarloError
from kdecore.density.certificate.relative import relative_bound
from kdecore.density.certificate.report import ErrorReport
from kdecore.density.certificate.sphere import NARROWEST, SphereNorms
from kdecore.density.certificate.sup import sup_norm
from kdecore.density.estimator import KDE
from kdecore.density.whitening import Whitening

RESOLUTION = 1e-9
"""The allowance for rounding. No relative error up to this can be told from zero."""
_FLOOR = 1.5e-9
_USUAL_ERROR = {1: 1e-6, 2: 1e-4, 3: 3e-3}
_PROBES = 16


def measure_error(kde: KDE, other: KDE) -> ErrorReport:
    """The error of `other`, which has the kernel, bandwidth and bounds of `kde`."""
    return Comparison(kde, also=other._flat._support).report(other)


class Comparison:
    """Measures estimates on rows of `kde`, or of `also`, and keeps the work that they share.

    Errors are those of the estimates in smoothing coordinates, and `also` is in those.
    """

    def __init__(self, kde: KDE, also: Array | None = None, floor: float | None = None) -> None:
        self.kde, self.also, self.floor = kde._flat, also, floor
        sums, domain = kde._sums, kde._domain
        self.certified = (
            domain.certifiable
            and kde.factors is None
            and sums.profile.spectrum is not None
            and len(sums.scale) <= 3
            and not (domain.spherical and sums.scale[0] < NARROWEST)
        )
        self._full_norms: dict[str, Bracket] = {}
        self._latest: tuple[KDE, Measure] | None = None
        self._errors: WeakKeyDictionary[KDE, dict[str, float]] = WeakKeyDictionary()

    def report(self, other: KDE) -> ErrorReport:
        relative = None if self.floor is None else self.error(other, "relative")
        known = ErrorReport(0.0, self.error(other, "sup"), self.certified)
        known = replace(known, relative=relative, floor=self.floor)
        if self.certified:
            return replace(known, l2=self.error(other, "l2"))
        l2, proved, interval = self._estimates.l2(other._flat)
        return replace(known, l2=l2, l2_certified=proved, l2_interval=interval)

    def error(self, other: KDE, norm: str) -> float:
        """The error in one norm: an upper bound, if `certified`."""
        if norm not in (errors := self._errors.setdefault(other, {})):
            errors[norm] = (self._bound if self.certified else self._estimate)(other._flat, norm)
        return errors[norm]

    def sampling_error(self, n: float) -> float:
        """The L2 distance of a KDE of n observations from its mean, as a share of its norm."""
        return math.sqrt(max(1 / self._estimates.squared_norm - 1, 0) / max(n - 1, 1))

    def full_norm(self, norm: str) -> Bracket:
        """The norm of `kde` in bandwidth units, with a kernel of height 1. Needs `certified`."""
        if norm not in self._full_norms:
            full = self.measure
            share = peak_share(full.pairs, full.sums.box)
            guess = math.sqrt(share) if norm == "l2" else share
            self._full_norms[norm] = self.norms[norm](full, guess, 0.0)
        return self._full_norms[norm]

    def _estimate(self, other: KDE, norm: str) -> float:
        if norm == "l2":
            return self._estimates.l2(other).value
        return self._estimates.largest(other, 1.0 if norm == "sup" else cast(float, self.floor))

    def _bound(self, other: KDE, norm: str) -> float:
        full = self.measure
        if self._latest is None or self._latest[0] is not other:
            points = np.vstack([self._whitening(self.kde._align(other._support)), full.points])
            weights = np.concatenate([other._sums.weights, -full.weights])
            self._latest = other, replace(full, points=points, weights=weights)
        difference = self._latest[1]
        rounding = RESOLUTION + 2e-16 * (len(full.points) + float(np.abs(full.sums.box).max()))
        if norm == "relative":
            level = cast(float, self.floor) * self.full_norm("sup").low
            bound, rounding = relative_bound(difference, full, level), 10 * rounding
        else:
            scale = self.full_norm(norm).low
            guess = _likely_error(full, difference) * scale
            bound = self.norms[norm](difference, guess, _FLOOR * scale).high / scale
        return float(bound * (1 + rounding) + rounding)

    @cached_property
    def norms(self) -> dict[str, Callable[[Measure, float, float], Bracket]]:
        """How the domain's "l2" and "sup" norms of a measure are bracketed."""
        if not self.kde._domain.spherical:
            return {"l2": l2_norm, "sup": sup_norm}
        sphere = SphereNorms(self._whitening(np.zeros((1, 3)))[0], 1 / self.kde._sums.scale[0])
        return {"l2": sphere.l2, "sup": sphere.sup}

    @cached_property
    def _estimates(self) -> MonteCarloError:
        return MonteCarloError(self.kde)

    @cached_property
    def _walls(self) -> Array:
        """The domain's box, with a data point standing in at each open end."""
        box = self.kde._domain.box
        return np.where(np.isfinite(box), box, self.kde._sums.points[0])

    @cached_property
    def _whitening(self) -> Whitening:
        points = self.kde._sums.points
        if self.also is not None:
            points = np.vstack([points, self.kde._align(self.also)])
        if np.isfinite(self.kde._domain.box).any():
            points = np.vstack([points, self._walls])
        return Whitening(points, self.kde._sums.scale, self.kde.kernel.radius)

    @cached_property
    def measure(self) -> Measure:
        """`kde` in bandwidth units."""
        sums, box = self.kde._sums, self.kde._domain.box
        box = np.where(np.isfinite(box), self._whitening(self._walls), box)
        points, wrapped = self._whitening(sums.points), tuple(self.kde._domain.wrapped.tolist())
        return Measure(
            sums.profile, autocorrelation_of(sums.kernel), points, sums.weights, box, wrapped
        )


def _likely_error(full: Measure, difference: Measure) -> float:
    """A guess at the relative error. One that is too low makes a bracket needlessly precise."""
    low, high = full.sums.box
    usual = _USUAL_ERROR[full.dim]
    if 4 * np.prod(high - low + 1) < len(full.points):  # Probes cost more than they save.
        return usual
    probes = spaced_rows(full.points, _PROBES)
    sums = [measure.pairs.at(probes, full.profile.radius) for measure in (difference, full)]
    gap, height = np.abs(sums).max(axis=1)
    return max(usual, gap / height / 4) if height > 0 else usual
