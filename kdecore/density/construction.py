"""The steps from a `KDE`'s arguments to its domain, its bandwidth and its sum of kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils import boxes, validation
from kdecore._utils.validation import Array, Mask
from kdecore.density import arguments
from kdecore.density.bandwidth import Bandwidth, Variable
from kdecore.density.bandwidth.variable import (
    DEFAULT_WIDENING,
    PILOT_WIDENING,
    abramson_factors,
    as_factors,
    as_variable,
)
from kdecore.density.domains import Domain, variable_start
from kdecore.kernels import Kernel


def positive_rows(weights: Array | None) -> Mask | slice:
    """An index that leaves out rows of weight zero, and copies nothing if there are none."""
    if weights is None or weights.min() > 0:
        return slice(None)
    return weights > 0


class Rows:
    """The rows of an estimate, with checked weights. Those of positive weight must be finite."""

    def __init__(self, points: Array, weights: Any, counts: bool) -> None:
        n = len(points)
        self.points = points
        self.counts = counts
        self.given_weights = None
        self.given_shares = None
        if weights is not None:
            self.given_weights = validation.as_weights(weights, n)
            self.given_shares = arguments.normalised(self.given_weights)
        self.positive = positive_rows(self.given_shares)
        self.support = points[self.positive]
        self.extent = boxes.bounding_box(self.support)
        # NaN and infinity both show in the extent, which saves a pass over the points.
        if not np.isfinite(self.extent).all():
            validation.check_finite(points, "points", self.given_shares)

    @cached_property
    def support_weights(self) -> Array | None:
        """The weights of `support` as they were given, or None if there were none."""
        return None if self.given_weights is None else self.given_weights[self.positive]

    @property
    def shares(self) -> Array:
        """Weights that sum to 1. Equal ones are broadcast from one number."""
        if self.given_shares is not None:
            return self.given_shares
        n = len(self.points)
        return np.broadcast_to(1 / n, n)

    @property
    def total_count(self) -> float | None:
        """The sum of the weights, if they are counts."""
        if self.counts and self.given_weights is not None:
            return float(self.given_weights.sum())
        return None


class Smoothing(NamedTuple):
    """A bandwidth, and the sum of kernels that it gives."""

    bandwidth: Bandwidth
    whiten: Callable[[Array], Array]
    """The map from smoothing coordinates to those of `sums`."""
    sums: Summation
    extent: Array
    """The box around the points, in smoothing coordinates."""


@dataclass(frozen=True)
class Smoother:
    """Chooses the bandwidth for some rows in a fitted domain, and sets up their sum of kernels."""

    rows: Rows
    domain: Domain
    kernel: Kernel
    names: tuple[str, ...] | None

    def smooth(self, bandwidth: Any, covariance: Any, domain_argument: Any) -> Smoothing:
        """Apply the arguments `bandwidth`, `covariance` and `domain` of `KDE`."""
        rows = self.rows
        points = self.domain.transform(rows.support)
        choose_bandwidth = partial(
            self.domain.bandwidth,
            covariance=covariance,
            kernel=self.kernel,
            points=points,
            weights=rows.support_weights,
            counts=rows.counts,
            names=self.names,
        )
        variable = as_variable(bandwidth)
        if variable is None:
            chosen = choose_bandwidth(bandwidth)
        elif variable.bandwidth is not None:
            chosen = choose_bandwidth(variable.bandwidth)
        else:
            start = choose_bandwidth(variable_start(domain_argument))
            chosen = choose_bandwidth(DEFAULT_WIDENING * start.widths)

        # `transform` and `whiten` return their input if they change nothing. Its box is then known.
        extent = rows.extent if points is rows.support else boxes.bounding_box(points)
        whiten = chosen.alignment(points)
        aligned = whiten(points)
        aligned_extent = extent if aligned is points else boxes.bounding_box(aligned)
        shares = rows.shares[rows.positive]
        sums = self.domain.summation(self.kernel, aligned, shares, chosen.scale, aligned_extent)

        if variable is not None:
            chosen = chosen.with_factors(self._factors(variable, sums))
        if chosen.factors is not None:
            sums = self.domain.widened(sums, chosen.factors[rows.positive], chosen)
        return Smoothing(chosen, whiten, sums, extent)

    def _factors(self, variable: Variable, fixed: Summation) -> Array:
        """Each row's factor: the given one, or Abramson's from the sum with a fixed bandwidth."""
        n = len(self.rows.points)
        if variable.factors is not None:
            return as_factors(variable.factors, n)
        pilot = replace(fixed, scale=PILOT_WIDENING * fixed.scale)
        factors = np.ones(n)
        factors[self.rows.positive] = abramson_factors(pilot)
        return factors
