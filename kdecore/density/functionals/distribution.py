"""The distribution function of a KDE in one dimension, and its inverse."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._summation.proxy_points import proxy_points
from kdecore._summation.summation import Summation
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, TooLargeError
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.whitening import centre_of

_NEGLIGIBLE = 1e-17
_FAR_TAIL = 1e-14
"""Below this, proxy points lose their relative accuracy."""
_FEW_POINTS = 2**12
_RUN = 2000.0
"""Bandwidths on either side of the middle of a run of points that is given proxies."""
_BRACKETS = 512


class Distribution:
    """Σ w_i K((x - x_i) / h_i) on the smoothing scale, from the lower wall if there is one."""

    def __init__(self, kde: Any) -> None:
        self.kde, self.coordinates, self.sums = kde, Coordinates(kde), kde._sums
        self.low, self.high = self.sums.box[:, 0]
        self.runs = [
            (gain * part.scale[0] / self.sums.scale[0], run)
            for gain, part in self.sums.parts
            for run in _runs(part)
        ]
        self.start = self._totals(np.array([self.low]))[0] if np.isfinite(self.low) else 0.0

    def cdf(self, x: Array) -> Array:
        if self.kde._domain.wrapped[0]:
            return self._cdf(x)  # The period is counted from its start, so x must not wrap.
        shares = self._cdf(self.kde._align(x[:, None])[:, 0])
        return np.where(x > self._ends[0], shares, 0.0)

    def ppf(self, p: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        def excess(t: Array, p: Array) -> Array:
            shares = np.where(t >= nodes[-1], 1, self._cdf(t.ravel()).reshape(t.shape))
            return (shares - p) / np.minimum(p, 1 - p)

        inner, nodes = (p > 0) & (p < 1), self._nodes(len(p))
        table = np.maximum.accumulate(np.r_[0, self._cdf(nodes[1:-1]), 1])
        above = np.searchsorted(table, p[inner])
        tolerances = {"xatol": 1e-14 * self.coordinates.narrowest[0], "fatol": 1e-13}
        bracket = nodes[above - 1], nodes[above]
        found = find_root(excess, bracket, args=(p[inner],), tolerances=tolerances)
        # Rounding can put a level that is met at a node just outside its bracket.
        nearer = np.where(np.less(*np.abs(found.f_bracket)), *bracket)
        t = np.where(p == 0, nodes[0], nodes[-1])
        t[inner] = np.where(found.status == -1, nearer, found.x)
        profile = self.sums.profile
        if profile.cutoff_radius(_NEGLIGIBLE) < profile.cutoff_radius(0) - 1:  # It never ends.
            t[p == 0], t[p == 1] = self.low, self.high
        return self.coordinates.to_data(t[:, None])[:, 0]

    @cached_property
    def _ends(self) -> Array:
        return self.kde._domain.inverse(self.sums.box)[:, 0]

    def _nodes(self, count: int) -> Array:
        """Places from one end of the support to the other, which bracket the quantiles."""
        h = max(part.scale[0] for _, part in self.sums.parts)
        radius = self.sums.kernel.radius
        ends = [boxes.widened(part.extent, radius * part.scale) for _, part in self.sums.parts]
        first, last = max(self.low, np.min(ends)), min(self.high, np.max(ends))
        if self.kde._domain.wrapped[0] and (np.min(ends) < self.low or np.max(ends) > self.high):
            first, last = self.low, self.high
        tails = self.sums.extent + np.outer([-h, h], [0, 1, 2, 4, 8])
        some = boxes.spaced_rows(self.sums.points, min(_BRACKETS, 8 + count))
        return np.unique(np.clip(np.r_[first, last, tails.ravel(), some.ravel()], first, last))

    def _cdf(self, t: Array) -> Array:
        t = np.clip(t, self.low, self.high)
        shares = np.clip(self._totals(t) - self.start, 0, 1)
        return np.where(t == self.high, 1.0, np.where(t == self.low, 0.0, shares))

    def _totals(self, t: Array) -> Array:
        totals = sum((mass * run.below(t) for mass, run in self.runs), np.zeros(len(t)))
        if self.sums.profile.is_gaussian and (faint := totals < _FAR_TAIL).any():
            totals[faint] = sum(mass * run.in_left_tail(t[faint]) for mass, run in self.runs)
        return totals


def _runs(sums: Summation) -> Iterator["_Run"]:
    """The points with their images, in runs that are short enough for proxy points."""
    h = float(sums.scale[0])
    sources = sums.with_images(np.array([h * sums.profile.cutoff_radius(_NEGLIGIBLE)]))
    if sources is None:
        raise TooLargeError(
            "cdf would need too many reflected or wrapped copies of the points; compress the "
            "estimate first, or use a bandwidth well below the width of the bounds"
        )
    points, weights = sources
    while len(points) > _FEW_POINTS and np.ptp(sums.extent) > 2 * _RUN * h:
        bulk = np.abs(points[:, 0] - centre_of(points)) < _RUN * h
        if not 0.1 < bulk.mean() < 1:
            break
        yield _Run(sums, points[bulk], weights[bulk])
        points, weights = points[~bulk], weights[~bulk]
    yield _Run(sums, points, weights)


class _Run:
    """Points of one bandwidth. Many are replaced by a few that have the same local moments."""

    def __init__(self, sums: Summation, points: Array, weights: Array) -> None:
        self.profile, self.points, self.weights = sums.profile, points, weights
        self.h, self.kernel_cdf = float(sums.scale[0]), kernels.cdf_of(sums.kernel)
        self.cutoff = self.profile.cutoff_radius(_NEGLIGIBLE)

    def below(self, t: Array) -> Array:
        if self.profile.is_gaussian and self._gaussian_proxies is not None:
            sources, place = self._gaussian_proxies
            return self._direct(sources, (t - self.points[0]) / self.h + place, 1.0)
        if not self.profile.is_gaussian and (proxies := self._proxies(t)) is not None:
            return self._direct(proxies[0], proxies[1], 1.0)
        return self._direct(self._sorted, t, self.h)

    def in_left_tail(self, t: Array) -> Array:
        """As `below`, from the points themselves. Few are needed, so only those are sorted."""
        near = self.points[:, 0] <= max(t.max(), self.points.min()) + self.cutoff * self.h
        return self._direct(_in_order(self.points[near], self.weights[near]), t, self.h)

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        return _in_order(self.points, self.weights)

    @cached_property
    def _gaussian_proxies(self) -> Any:
        """Without kinks, one set serves for all targets."""
        return self._proxies(self.points[0])

    def _proxies(self, t: Array) -> Any:
        if len(self.points) <= _FEW_POINTS:
            return None
        rows = self.points, self.weights, t[:, None]
        found = proxy_points(self.profile, *rows, self.h, integrated=True)
        if found is None:
            return None
        points, weights, places = found
        return _in_order(points[weights != 0], weights[weights != 0]), places[:, 0]

    def _direct(self, sources: tuple[Array, Array, Array], t: Array, h: float) -> Array:
        """Only the centres near each target need the kernel's own distribution function."""
        centres, weights, below = sources
        first = np.searchsorted(centres, t - self.cutoff * h)
        # Left of all the data, the nearest points count however far they are.
        last = np.searchsorted(centres, np.maximum(t, centres[0]) + self.cutoff * h, "right")
        counts, totals = last - first, below[first]
        for block in blocks(len(t), 1 + 2**16 // int(counts.max(initial=1))):
            near = np.flatnonzero(counts[block]) + block.start
            starts = np.cumsum(counts[near]) - counts[near]
            rows = np.repeat(first[near] - starts, counts[near])
            rows += np.arange(len(rows))
            shares = self.kernel_cdf((np.repeat(t[near], counts[near]) - centres[rows]) / h)
            totals[near] += np.add.reduceat(shares * weights[rows], starts)
        return totals


def _in_order(points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The sorted points, their weights, and the weight before each."""
    order = np.argsort(points[:, 0])
    return points[order, 0], weights[order], np.append(0, np.cumsum(weights[order]))
