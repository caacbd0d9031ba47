"""The distribution function of a KDE in one dimension, and its inverse.

Proxy points are a few weighted points that replace many, as `_summation.proxy_points` describes.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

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
"""Below this probability, proxy points lose their relative accuracy."""
_FEW_POINTS = 2**12
"""This many points are summed directly, with no proxies."""
_GROUP_RADIUS = 2000.0
"""In bandwidths. Proxy points are accurate for a group that lies this close to its middle."""
_LEAST_GROUP_SHARE = 0.1
_FEWEST_BRACKETS = 8
_MOST_BRACKETS = 512
_TAIL_BRACKETS = (0, 1, 2, 4, 8)
"""In bandwidths beyond the first and the last point."""
_INVALID_BRACKET = -1
"""A status of SciPy's `find_root`."""
_PAIRS_AT_ONCE = 2**16


class Distribution:
    """The distribution function Σ w_i K((t - t_i) / h_i), where K is that of the kernel.

    Here t is on the smoothing scale, and x is in the data's units. The sum includes the points'
    reflected or wrapped copies, so any mass that it has below the lower wall is subtracted.
    """

    def __init__(self, kde: Any) -> None:
        self.kde = kde
        self.coordinates = Coordinates(kde)
        self.sums = kde._sums
        self.low, self.high = self.sums.box[:, 0]
        self._groups = []
        for height, part in self.sums.parts:
            kernel_mass = height * part.scale[0] / self.sums.scale[0]
            self._groups += [(kernel_mass, group) for group in _groups_of(part)]
        self._below_wall = 0.0
        if np.isfinite(self.low):
            self._below_wall = self._mass_below(np.array([self.low]))[0]

    def cdf(self, x: Array) -> Array:
        if self.kde._domain.wrapped[0]:
            return self._cdf(x)  # The period is counted from its start, so x must not wrap.
        t = self.kde._align(x[:, None])[:, 0]
        return np.where(x > self._least_x, self._cdf(t), 0.0)

    def ppf(self, p: Array) -> Array:
        nodes = self._bracketing_nodes(len(p))
        t = np.where(p == 0, nodes[0], nodes[-1])
        is_inner = (p > 0) & (p < 1)
        t[is_inner] = self._inner_quantiles(p[is_inner], nodes)

        # A kernel of unbounded support is negligible well before the radius where it is cut off.
        profile = self.sums.profile
        has_unbounded_support = profile.cutoff_radius(_NEGLIGIBLE) < profile.cutoff_radius(0) - 1
        if has_unbounded_support:
            t[p == 0] = self.low
            t[p == 1] = self.high
        return self.coordinates.to_data(t[:, None])[:, 0]

    def _inner_quantiles(self, p: Array, nodes: Array) -> Array:
        """Solve cdf(t) = p for 0 < p < 1, each between two of the `nodes`."""
        from scipy.optimize.elementwise import find_root

        def relative_excess(t: Array, p: Array) -> Array:
            below = self._cdf(t.ravel()).reshape(t.shape)
            below = np.where(t >= nodes[-1], 1, below)
            return (below - p) / np.minimum(p, 1 - p)

        node_levels = np.concatenate([[0], self._cdf(nodes[1:-1]), [1]])
        node_levels = np.maximum.accumulate(node_levels)  # Rounding could make them fall.
        above = np.searchsorted(node_levels, p)
        lefts = nodes[above - 1]
        rights = nodes[above]
        tolerances = {"xatol": 1e-14 * self.coordinates.narrowest[0], "fatol": 1e-13}
        found = find_root(relative_excess, (lefts, rights), args=(p,), tolerances=tolerances)

        # Rounding can put a level that is met at a node just outside its bracket.
        left_misses, right_misses = np.abs(found.f_bracket)
        nearer_ends = np.where(left_misses < right_misses, lefts, rights)
        return np.where(found.status == _INVALID_BRACKET, nearer_ends, found.x)

    @cached_property
    def _least_x(self) -> float:
        """The lower end of the domain."""
        return self.kde._domain.inverse(self.sums.box)[0, 0]

    def _bracketing_nodes(self, quantile_count: int) -> Array:
        """Return sorted values of t from one end of the support to the other."""
        radius = self.sums.kernel.radius
        extents = [boxes.widened(part.extent, radius * part.scale) for _, part in self.sums.parts]
        first = np.min(extents)
        last = np.max(extents)
        crosses_a_wall = first < self.low or last > self.high
        if crosses_a_wall and self.kde._domain.wrapped[0]:
            first = self.low
            last = self.high
        first = max(first, self.low)
        last = min(last, self.high)

        widest = max(part.scale[0] for _, part in self.sums.parts)
        in_tails = self.sums.extent + np.outer([-widest, widest], _TAIL_BRACKETS)
        count = min(_FEWEST_BRACKETS + quantile_count, _MOST_BRACKETS)
        in_bulk = boxes.spaced_rows(self.sums.points, count)
        nodes = np.concatenate([[first, last], in_tails.ravel(), in_bulk.ravel()])
        return np.unique(np.clip(nodes, first, last))

    def _cdf(self, t: Array) -> Array:
        t = np.clip(t, self.low, self.high)
        levels = np.clip(self._mass_below(t) - self._below_wall, 0, 1)
        levels[t == self.low] = 0.0
        levels[t == self.high] = 1.0
        return levels

    def _mass_below(self, t: Array) -> Array:
        """Return the mass of all the kernels and their copies below t, as if there were no wall."""
        masses = np.zeros(len(t))
        for kernel_mass, group in self._groups:
            masses += kernel_mass * group.mass_below(t)
        is_faint = masses < _FAR_TAIL
        if self.sums.profile.is_gaussian and is_faint.any():
            masses[is_faint] = 0
            for kernel_mass, group in self._groups:
                masses[is_faint] += kernel_mass * group.mass_in_left_tail(t[is_faint])
        return masses


def _groups_of(sums: Summation) -> Iterator["_Group"]:
    """Split the points and their copies into groups that are compact enough for proxy points."""
    h = float(sums.scale[0])
    sources = sums.with_images(np.array([h * sums.profile.cutoff_radius(_NEGLIGIBLE)]))
    if sources is None:
        raise TooLargeError(
            "cdf would need too many reflected or wrapped copies of the points; compress the "
            "estimate first, or use a bandwidth well below the width of the bounds"
        )
    points, weights = sources
    is_spread_out = np.ptp(sums.extent) > 2 * _GROUP_RADIUS * h
    while is_spread_out and len(points) > _FEW_POINTS:
        is_central = np.abs(points[:, 0] - centre_of(points)) < _GROUP_RADIUS * h
        if is_central.all() or is_central.mean() <= _LEAST_GROUP_SHARE:
            break
        yield _Group(sums, points[is_central], weights[is_central])
        points = points[~is_central]
        weights = weights[~is_central]
    yield _Group(sums, points, weights)


class _Sorted(NamedTuple):
    """Weighted points in ascending order."""

    centres: Array
    weights: Array
    weight_before: Array


def _sorted(points: Array, weights: Array) -> _Sorted:
    order = np.argsort(points[:, 0])
    return _Sorted(points[order, 0], weights[order], np.append(0, np.cumsum(weights[order])))


class _Proxies(NamedTuple):
    """Proxy points, and the targets for which they were made, both in bandwidths."""

    sources: _Sorted
    targets: Array


class _Group:
    """Points of one bandwidth. If they are many, a few proxies with the same moments stand in."""

    def __init__(self, sums: Summation, points: Array, weights: Array) -> None:
        self.profile = sums.profile
        self.points = points
        self.weights = weights
        self.h = float(sums.scale[0])
        self.kernel_cdf = kernels.cdf_of(sums.kernel)
        self.cutoff = self.profile.cutoff_radius(_NEGLIGIBLE)

    def mass_below(self, t: Array) -> Array:
        proxies = self._gaussian_proxies(t) if self.profile.is_gaussian else self._new_proxies(t)
        if proxies is None:
            return self._sum_cdfs(self._sorted_points, t, self.h)
        return self._sum_cdfs(proxies.sources, proxies.targets, h=1.0)

    def mass_in_left_tail(self, t: Array) -> Array:
        """Return the mass below t without proxies, sorting only the few points that matter."""
        last_that_matters = max(t.max(), self.points.min()) + self.cutoff * self.h
        matters = self.points[:, 0] <= last_that_matters
        return self._sum_cdfs(_sorted(self.points[matters], self.weights[matters]), t, self.h)

    @cached_property
    def _sorted_points(self) -> _Sorted:
        return _sorted(self.points, self.weights)

    def _gaussian_proxies(self, t: Array) -> _Proxies | None:
        """Reuse one set of proxies. The Gaussian has no kinks, so that set suits all targets."""
        kept = self._proxies_at_first_point
        if kept is None:
            return None
        from_first_point = (t - self.points[0]) / self.h
        first_point_position = kept.targets  # This is in the proxies' coordinates.
        return _Proxies(kept.sources, from_first_point + first_point_position)

    @cached_property
    def _proxies_at_first_point(self) -> _Proxies | None:
        return self._new_proxies(self.points[0])

    def _new_proxies(self, t: Array) -> _Proxies | None:
        """Return proxies for these targets, or None if they would save no time."""
        if len(self.points) <= _FEW_POINTS:
            return None
        found = proxy_points(
            self.profile, self.points, self.weights, t[:, None], self.h, integrated=True
        )
        if found is None:
            return None
        has_weight = found.weights != 0
        sources = _sorted(found.points[has_weight], found.weights[has_weight])
        return _Proxies(sources, found.targets[:, 0])

    def _sum_cdfs(self, sources: _Sorted, t: Array, h: float) -> Array:
        """Sum the kernels' distribution functions. Those far to a target's left count in full."""
        centres = sources.centres
        first_near = np.searchsorted(centres, t - self.cutoff * h)
        # Left of all the data, the nearest points count however far they are.
        right_edges = np.maximum(t, centres[0]) + self.cutoff * h
        near_counts = np.searchsorted(centres, right_edges, "right") - first_near
        masses = sources.weight_before[first_near]

        targets_at_once = 1 + _PAIRS_AT_ONCE // int(near_counts.max(initial=1))
        for block in blocks(len(t), targets_at_once):
            targets = block.start + np.flatnonzero(near_counts[block])
            counts = near_counts[targets]
            # The pairs of each target with its near sources are laid end to end.
            first_pairs = np.cumsum(counts) - counts
            source_of_pair = np.repeat(first_near[targets] - first_pairs, counts)
            source_of_pair += np.arange(len(source_of_pair))
            gaps = np.repeat(t[targets], counts) - centres[source_of_pair]
            terms = self.kernel_cdf(gaps / h) * sources.weights[source_of_pair]
            masses[targets] += np.add.reduceat(terms, first_pairs)
        return masses
