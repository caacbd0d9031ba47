"""Wasserstein's distance of order 1, on a line or a circle."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.cubature import SIGMAS, Goal, Integral, integrate
from kdecore.study.density.integration.estimate import Empirical
from kdecore.study.density.integration.explorer import Explorer, Nodes
from kdecore.study.density.integration.mesh import Mesh
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.integration.rule import rule_for
from kdecore.study.density.losses.base import FunctionDistance

_ROUNDS = 4


@dataclass(frozen=True)
class Wasserstein(FunctionDistance):
    """∫ |G - F| for the two distribution functions, with the estimate scaled to mass 1."""

    _name: ClassVar[str] = "w1"
    _densities_only: ClassVar[bool] = True
    _most_axes: ClassVar[float] = 1

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        transport = _Transport(residual, Goal.for_root(rtol))
        if isinstance(source := residual.estimate.source, Empirical):
            value, error, diverges = transport.to_points(source)
        else:
            value, error, diverges = residual.explore(transport.to_density)
        if not 0.5 < transport.mass < 2:
            raise ValueError(
                f"the loss 'w1' needs an estimate of mass 1, but its integral is "
                f"{transport.mass:.3g}; rescale it, and return 0 where it has no mass"
            )
        return LossValue(math.inf) if diverges else LossValue(value, error)


class _Area(NamedTuple):
    """The error is that of the last integration, and is mostly in the `worst` cells."""

    value: float
    error: float
    worst: Indices


class _Transport:
    """The distance on a mesh. `mass` is the estimate's, as last found."""

    def __init__(self, residual: Residual, goal: Goal) -> None:
        self.truth = residual.truth
        self.survey = residual.survey
        self.goal = goal
        self.rule = rule_for(1)
        self.mass = 1.0

    def to_density(self, explorer: Explorer) -> Integral:
        """Resolve the two densities, and then the kinks where G and F cross."""
        for rounds in range(_ROUNDS + 1):
            found = integrate(explorer, self._work, self.goal, total=lambda n: self._area(n).value)
            area = self._area(explorer.leaves())
            if area.error <= self.goal.rtol * area.value or found.diverges or rounds == _ROUNDS:
                break
            explorer.cut(area.worst, np.zeros_like(area.worst))
        return found._replace(error=found.error + area.error)

    def to_points(self, law: Empirical) -> Integral:
        """Resolve the target, and then cut the cells at the points, between which G is level."""
        chart = self.survey.chart
        places = chart.places(self.truth.wrapped(law.points[:, None]))[:, 0]
        explorer = self.survey.explorer(self.truth)
        areas = []

        def area(_: Nodes) -> float:
            mesh = explorer.mesh
            edges = np.unique(np.r_[mesh.low[:, 0], mesh.high[:, 0], places])
            grid = Mesh.grid([edges])
            nodes = Nodes.of(chart, grid, grid.leaves)
            cells = np.minimum(np.searchsorted(edges, places), len(grid) - 1)
            atoms = np.bincount(cells, law.masses, len(grid)).astype(float)
            areas.append(self._area(nodes._replace(truth=nodes.values(self.truth)), atoms))
            return areas[-1].value

        found = integrate(explorer, self._work, self.goal, total=area)
        return found._replace(error=found.error + areas[-1].error)

    def _work(self, nodes: Nodes) -> Array:
        """An error in a cell's mass shifts G - F from there to the median."""
        farthest = np.abs(nodes.x[..., 0] - self.survey.median).max(axis=1, keepdims=True)
        return nodes.gap * (farthest + self.survey.spread)

    def _area(self, nodes: Nodes, atoms: Array | float = 0.0) -> _Area:
        """The area between G and F. The estimate may have `atoms` at the cells' left ends."""
        nodes = nodes.take(np.argsort(nodes.x[:, 3, 0], kind="stable"))
        weights = self.rule.weights
        estimate = nodes.estimate * nodes.volume
        truth = nodes.truth * nodes.volume
        self.mass = float(np.sum(estimate @ weights + atoms))
        gaps = estimate / (self.mass or 1) - truth / np.sum(truth @ weights)
        steps = gaps @ weights + atoms
        # Each side is summed from its own end, lest a long tail magnify the other's rounding.
        from_left = np.r_[0, np.cumsum(steps)[:-1]]
        from_right = -np.cumsum(steps[::-1])[::-1]
        starts = np.where(nodes.x[:, 0, 0] < self.survey.median, from_left, from_right) + atoms
        heights = starts[:, None] + gaps @ self.rule.running.T
        if self.truth.periodic:  # Mass may go either way round.
            lengths = nodes.volume * weights
            heights -= np.quantile(heights, 0.5, weights=lengths, method="inverted_cdf")
        terms = np.abs(heights) * nodes.volume
        errors = SIGMAS * np.linalg.norm(self.rule.errors(terms), axis=(1, 2))
        worst = nodes.cells[errors >= errors.max() / 10]
        return _Area(float(np.sum(terms @ weights)), float(np.linalg.norm(errors)), worst)
