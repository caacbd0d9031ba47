"""Wasserstein's distance of order 1, on a line or a circle."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes
from kdecore.study.density.integration.cubature import SIGMAS, Goal, Integral, integrate
from kdecore.study.density.integration.estimate import Empirical
from kdecore.study.density.integration.mesh import Mesh
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.integration.rule import rule_for
from kdecore.study.density.losses.base import FunctionDistance

_ROUNDS = 4
"""The most times that the mesh is cut further for the error of the area itself."""
_LEAST_MASS = 0.5
_MOST_MASS = 2
"""An estimate whose integral is outside these limits is refused, and not rescaled."""
_COMPARABLE_ERROR_RATIO = 10
"""A cell is cut if its error is within this factor of the worst cell's."""


@dataclass(frozen=True)
class Wasserstein(FunctionDistance):
    """∫ |G - F|, where F is the target's cdf, and G that of the estimate scaled to mass 1."""

    _name: ClassVar[str] = "w1"
    _densities_only: ClassVar[bool] = True
    _most_axes: ClassVar[float] = 1

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        transport = _Transport(residual, Goal.for_root(rtol))
        atoms = residual.estimate.atoms
        if atoms is not None:
            value, error, diverges = transport.to_points(atoms)
        else:
            value, error, diverges = residual.on_fresh_mesh(transport.to_density)
        if not _LEAST_MASS < transport.mass < _MOST_MASS:
            raise ValueError(
                f"the loss 'w1' needs an estimate of mass 1, but its integral is "
                f"{transport.mass:.3g}; rescale it, and return 0 where it has no mass"
            )
        return LossValue(math.inf) if diverges else LossValue(value, error)


class _Area(NamedTuple):
    """The area between G and F, its quadrature error, and the cells with most of that error."""

    value: float
    error: float
    worst_cells: Indices


class _Transport:
    """Computes the area between G and F on a mesh."""

    def __init__(self, residual: Residual, goal: Goal) -> None:
        self.truth = residual.truth
        self.starting_mesh = residual.starting_mesh
        self.goal = goal
        self.rule = rule_for(1)
        self.mass = 1.0
        """The estimate's integral, on the latest mesh."""

    def to_density(self, adaptive: AdaptiveMesh) -> Integral:
        """The distance to a density. The mesh resolves both densities, and where G crosses F."""

        def area_on(nodes: Nodes) -> float:
            return self._area(nodes).value

        for rounds in range(_ROUNDS + 1):
            found = integrate(adaptive, self._error_weighting, self.goal, total=area_on)
            area = self._area(adaptive.leaves())
            if area.error <= self.goal.rtol * area.value or found.diverges or rounds == _ROUNDS:
                break
            adaptive.cut(area.worst_cells, axes=np.zeros_like(area.worst_cells))
        return found._replace(error=found.error + area.error)

    def to_points(self, law: Empirical) -> Integral:
        """The distance to a discrete law. Cells are split at its points, so G is flat in each."""
        chart = self.starting_mesh.chart
        points = self.truth.wrapped(law.points[:, None])
        coords = chart.coordinates(points)[:, 0]
        adaptive = self.starting_mesh.for_truth_alone(self.truth)
        areas = []  # Each call of the function below adds one, and the last is the final area.

        def area_on_split_mesh(_: Nodes) -> float:
            mesh = adaptive.mesh
            edges = np.unique(np.r_[mesh.low[:, 0], mesh.high[:, 0], coords])
            grid = Mesh.grid([edges])
            nodes = Nodes.of(chart, grid, grid.leaves)
            nodes = nodes._replace(truth=nodes.values(self.truth))
            cells = np.minimum(np.searchsorted(edges, coords), len(grid) - 1)
            atoms = np.bincount(cells, weights=law.masses, minlength=len(grid)).astype(float)
            areas.append(self._area(nodes, atoms))
            return areas[-1].value

        found = integrate(adaptive, self._error_weighting, self.goal, total=area_on_split_mesh)
        return found._replace(error=found.error + areas[-1].error)

    def _error_weighting(self, nodes: Nodes) -> Array:
        """An integrand whose quadrature error is about that of the area.

        An error in one cell's mass shifts G - F all the way from that cell to the median.
        """
        from_median = np.abs(nodes.x[..., 0] - self.starting_mesh.median)
        farthest = from_median.max(axis=1, keepdims=True)
        return nodes.gap * (farthest + self.starting_mesh.spread)

    def _area(self, nodes: Nodes, atoms: Array | float = 0.0) -> _Area:
        """The area between G and F. The estimate may have `atoms` at the cells' left ends."""
        middles = nodes.x[:, self.rule.size // 2, 0]
        nodes = nodes.take(np.argsort(middles, kind="stable"))
        weights = self.rule.weights
        terms = np.abs(self._cdf_gaps(nodes, atoms)) * nodes.volume
        value = float(np.sum(terms @ weights))
        errors = SIGMAS * np.linalg.norm(self.rule.errors(terms), axis=(1, 2))
        worst_cells = nodes.cells[errors >= errors.max() / _COMPARABLE_ERROR_RATIO]
        return _Area(value, float(np.linalg.norm(errors)), worst_cells)

    def _cdf_gaps(self, nodes: Nodes, atoms: Array | float) -> Array:
        """G - F at each node, for cells in order from left to right. This also sets `mass`."""
        weights = self.rule.weights
        estimate = nodes.estimate * nodes.volume
        truth = nodes.truth * nodes.volume
        self.mass = float(np.sum(estimate @ weights + atoms))
        if self.mass != 0:
            estimate = estimate / self.mass
        gaps = estimate - truth / np.sum(truth @ weights)
        by_cell = gaps @ weights + atoms

        # Each half is summed from its own end, so that a long tail does not magnify rounding.
        from_left = np.r_[0, np.cumsum(by_cell)[:-1]]
        from_right = -np.cumsum(by_cell[::-1])[::-1]
        in_left_half = nodes.x[:, 0, 0] < self.starting_mesh.median
        at_left_ends = np.where(in_left_half, from_left, from_right) + atoms
        cdf_gaps = at_left_ends[:, None] + gaps @ self.rule.cumulative_weights.T
        if self.truth.periodic:
            # On a circle G - F may be shifted by any constant, and its median is the best one.
            lengths = nodes.volume * weights
            cdf_gaps -= np.quantile(cdf_gaps, 0.5, weights=lengths, method="inverted_cdf")
        return cdf_gaps
