"""An estimate beside the truth, with the values that all of its losses share."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices
from kdecore.study.core.loss import Comparison
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes, Probes
from kdecore.study.density.integration.cubature import Goal, Integral, Integrand, integrate
from kdecore.study.density.integration.estimate import Estimate, MeanEstimate, malformed
from kdecore.study.density.integration.sampling import Sampler
from kdecore.study.density.integration.search import find_mass, missing_mass, scan
from kdecore.study.density.integration.starting_mesh import MESH_AXES, StartingMesh
from kdecore.study.density.integration.truth import Truth

# How many of the data points are probed for spikes: at first, and if some mass is then missing.
# A KDE's spikes are all at its points, so it needs fewer probes at first, and no other search.
_DATA_PROBES = 2**12
_MOST_DATA_PROBES = 2**15
_KDE_PROBES = 2**10
_MOST_KDE_PROBES = 2**22

_FAINT = 1e-3
"""A gap far away is negligible if it is below this share of the estimate's peak."""
_NAN_ALLOWED_FROM = 0.5
"""This many widths from the chart's core, NaN counts as zero: a formula may be ∞ times 0 there."""


class InfiniteEstimateError(ValueError):
    """The estimate is infinite somewhere, and so is its loss."""


class Residual:
    """An estimate and the truth, whose difference a loss integrates or maximises."""

    def __init__(self, estimate: Estimate, shared: dict[Any, Any]) -> None:
        self.estimate = estimate
        self.truth = estimate.truth
        self.shared = shared
        """Work that all estimates of this truth may use."""
        self.cache: dict[Any, Any] = {}
        """Work that all losses of this estimate may use."""
        self._true_limits: dict[float, float] = {}
        """For each tiny constant at which the estimate levels off far away, the truth's limit."""
        self._probes_by_count: dict[int, Probes] = {}

    @classmethod
    def of(cls, comparison: Comparison) -> "Residual":
        """The comparison's residual, which is made once for all of its losses."""
        if cls not in comparison.cache:
            if Truth not in comparison.shared:
                comparison.shared[Truth] = Truth(comparison.truth, comparison.target)
            truth = comparison.shared[Truth]
            estimate = Estimate.of(comparison.estimate, truth, comparison.points)
            comparison.cache[cls] = cls(estimate, comparison.shared)
        return comparison.cache[cls]

    @property
    def on_mesh(self) -> bool:
        """Whether integrals use a mesh. In more dimensions they use importance sampling."""
        return self.truth.dim <= MESH_AXES

    @property
    def starting_mesh(self) -> StartingMesh:
        if StartingMesh not in self.shared:
            self.shared[StartingMesh] = StartingMesh.of(self.truth)
        return self.shared[StartingMesh]

    @cached_property
    def first_nodes(self) -> Nodes:
        """The truth and the estimate at the nodes that every integral starts from."""
        if not self.on_mesh:
            return self._sampler.first_nodes
        nodes = self.starting_mesh.nodes
        nodes = nodes._replace(estimate=nodes.values(self.values))
        self._true_limits = _faint_limits(nodes, self.starting_mesh.far_nodes)
        if self._true_limits:  # These change what `values` returns.
            nodes = nodes._replace(estimate=nodes.values(self.values))
        return nodes

    def integral(self, integrand: Integrand, goal: Goal) -> Integral:
        """The integral, over all of space, of a function of the truth and the estimate."""
        if not self.on_mesh:
            return self._sampler.integrate(integrand, goal)
        return self.on_fresh_mesh(lambda adaptive: integrate(adaptive, integrand, goal))

    def on_fresh_mesh(
        self, task: Callable[[AdaptiveMesh], Integral], probes: int = _DATA_PROBES
    ) -> Integral:
        """Run a task on a copy of the starting mesh, and again if a search finds more mass.

        Narrow spikes tend to lie at the data, so about `probes` of the data points are probed.
        """
        start = self.starting_mesh
        adaptive = AdaptiveMesh(
            start.chart, start.mesh, self.truth, self.values, self._raw_values, self.first_nodes
        )
        if self.estimate.around_points:
            probes = _KDE_PROBES
        if probes not in self._probes_by_count:
            self._probes_by_count[probes] = adaptive.probes_at(self._probe_coordinates(probes))
        adaptive.watch(self._probes_by_count[probes])
        result = task(adaptive)
        is_infinite = result.value == math.inf or result.diverges
        if self.truth.is_density and not is_infinite and self._finds_more_mass(adaptive, probes):
            return task(adaptive)
        return result

    def mean_with(self, other: "Residual") -> "Residual":
        """The residual of the mean of two estimates."""
        pair = self.estimate, other.estimate
        known_points = [one.points for one in pair if one.points is not None]
        points = np.concatenate(known_points) if known_points else None
        estimate = MeanEstimate((self._raw_values, other._raw_values), self.truth, points)
        estimate.around_points = all(one.around_points for one in pair)
        mean = Residual(estimate, self.shared)
        if self.on_mesh:
            at_nodes = (self.first_nodes.estimate + other.first_nodes.estimate) / 2
            mean.first_nodes = self.first_nodes._replace(estimate=at_nodes)
        return mean

    def values(self, x: Array) -> Array:
        """The estimate at the rows of x. It raises if one is infinite, or NaN near the target."""
        values = self._raw_values(x)
        if np.isfinite(values).all():
            return values
        if np.isinf(values).any():
            raise InfiniteEstimateError("the estimate is infinite")
        if not self.on_mesh:
            raise malformed()
        is_nan = np.isnan(values)
        if self.starting_mesh.chart.distances(x[is_nan]).min() < _NAN_ALLOWED_FROM:
            raise malformed()
        return np.where(is_nan, 0, values)

    def _raw_values(self, x: Array) -> Array:
        """The estimate, finite or not, with any faint constant tail set to the truth's limit."""
        values = self.estimate(x)
        for constant, limit in self._true_limits.items():
            outside_core = self.starting_mesh.chart.distances(x) > 0
            values[outside_core & (values == constant)] = limit
        return values

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.estimate, self.values)

    def _probe_coordinates(self, count: int) -> Array:
        """The coordinates of some of the data, or with no data, of points all over the core."""
        chart = self.starting_mesh.chart
        points = self.estimate.points
        if points is None:
            return scan(chart.core, count)
        if len(points) > count:
            outliers = points[~boxes.inside(points, chart.core)]
            sampled_points = boxes.spaced_rows(points, count)
            sampled_outliers = boxes.spaced_rows(outliers, count)
            points = np.concatenate([sampled_points, sampled_outliers])
        return chart.coordinates(self.truth.wrapped(points))

    def _finds_more_mass(self, adaptive: AdaptiveMesh, probes_so_far: int) -> bool:
        """If the estimate's mass on the mesh is short of 1, search, and say if more was found."""
        missing = missing_mass(adaptive)
        if not missing:
            return False
        points = self.estimate.points
        most = _MOST_KDE_PROBES if self.estimate.around_points else _MOST_DATA_PROBES
        if points is not None and probes_so_far < min(len(points), most):
            adaptive.watch(adaptive.probes_at(self._probe_coordinates(most)))
        if self.estimate.around_points:
            return adaptive.missed_spikes() is not None
        return find_mass(adaptive, missing)


def _faint_limits(nodes: Nodes, far_nodes: Indices) -> dict[float, float]:
    """Map each constant at which the estimate levels off to the truth's limit, if they are close.

    Such a constant is a floor like 1e-12, or the last value of `numpy.interp`. It is meant as the
    limit, but taken literally it would have an infinite integral.
    """
    estimate = nodes.estimate.ravel()[far_nodes]
    truth = nodes.truth.ravel()[far_nodes]
    gaps = np.abs(estimate - truth)
    if not gaps.any():
        return {}
    peak = np.abs(nodes.estimate).max()
    is_faint = (gaps > 0) & (gaps < _FAINT * peak) & (estimate != 0)
    values, first_seen, counts = np.unique(
        estimate[is_faint], return_index=True, return_counts=True
    )
    limits = truth[is_faint][first_seen]
    is_constant = counts > len(far_nodes) / 4  # One whole tail of a line has half of these nodes.
    return dict(zip(values[is_constant].tolist(), limits[is_constant].tolist(), strict=True))
