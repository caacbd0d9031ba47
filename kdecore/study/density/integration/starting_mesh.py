"""The mesh from which every loss starts, with the truth on it. It depends on no estimate."""

from collections import deque

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes
from kdecore.study.density.integration.chart import MAX_DEPTH, Chart
from kdecore.study.density.integration.cubature import Goal, Integral, integrate
from kdecore.study.density.integration.cumulative import Cumulative
from kdecore.study.density.integration.mesh import Mesh
from kdecore.study.density.integration.truth import Truth
from kdecore.targets.quadrature import check_mass

MESH_AXES = 3
"""The most axes for which a mesh is used."""

_DRAWS = 4096
_MORE_DRAWS = 2**16
_MOST_MASS_LOST = 2e-3
_POINTS_IN_A_CELL = {1: 32, 2: 16, 3: 40}
"""By dimension, about the most draws that a starting cell may hold."""
_CUTS_PER_FURTHER_AXIS = 12
"""The rounds of cutting crowded cells, for each axis after the first."""
_FIRST_DEPTHS = {
    1: np.r_[0, 0.1, 0.3, 0.6, np.arange(1, 5, 0.5), 5, 6, 7, 9, 12, 16, 22, 30, MAX_DEPTH],
    2: np.r_[0, 0.7, 1.7, 3, 6, MAX_DEPTH],
    3: np.r_[0, 3, MAX_DEPTH],
}
"""By dimension, the depths at which the space outside the chart's core is first cut."""
_EDGES_NEAR_ENDS = (1e-6, 1e-3)
"""On a line, the core is also cut at these shares of its width from each end."""
_FAR = 1e9
"""At this many widths from the core, a function is taken to have reached its limit."""
_QUICK_CHECK_STRIDE = 64

_MASS_GOALS = {
    1: Goal(rtol=1e-4, enough=1e-2, effort=1 / 16),
    2: Goal(rtol=3e-3, enough=1e-2, effort=1 / 4),
    3: Goal(rtol=1e-2, enough=2e-2, effort=1 / 2),
}

_recent: deque["StartingMesh"] = deque(maxlen=4)


class StartingMesh:
    """A mesh that resolves the target's density, and the truth's values at its `nodes`.

    Half of its cells follow the target's mass, and half are spread evenly over the chart's core.
    """

    def __init__(self, truth: Truth) -> None:
        rng = np.random.default_rng(0)
        draws = truth.draws(_DRAWS, rng)
        draws = draws[boxes.inside(draws, truth.support)]
        if not len(draws):
            raise ValueError("a target's sample must lie in its support; widen the support")
        self._key = _key(truth)
        self._is_tabulated = False
        self._cumulative: Cumulative | None = None
        self.chart = Chart.around(draws, truth.support)
        self.median = np.median(draws, axis=0)
        self.spread = np.median(np.abs(draws - self.median), axis=0)

        draw_coords = self.chart.coordinates(draws)
        uniform = self.chart.core[0] + self.chart.widths * rng.random(draw_coords.shape)
        mesh = self._mesh_around(truth, np.concatenate([draw_coords, uniform]), rng)
        adaptive = self._refined_for_density(truth, mesh, draw_coords)
        self.mesh = adaptive.mesh
        leaves = adaptive.leaves()  # Their `estimate` holds the target's density.
        values = leaves.estimate if truth.is_density else leaves.values(truth)
        self.nodes = leaves._replace(truth=values, estimate=np.zeros(values.shape))
        self.far_nodes = np.flatnonzero(self.chart.distances(leaves.x) > _FAR)
        """The flat indices of the nodes that are so far out that a function is at its limit."""

    @classmethod
    def of(cls, truth: Truth) -> "StartingMesh":
        """The mesh for this truth, which is reused if it is among the last few that were made."""
        for earlier in tuple(_recent):
            if earlier._is_of(truth):
                return earlier
        new = cls(truth)
        _recent.appendleft(new)
        return new

    def for_truth_alone(self, truth: Truth) -> AdaptiveMesh:
        """A fresh copy to refine, on which the estimate is zero."""
        return AdaptiveMesh(self.chart, self.mesh, truth, _zero, _zero, self.nodes)

    def cumulative(self, truth: Truth) -> Cumulative | None:
        """The distribution function of a density on the line, tabulated on the first call."""
        if not self._is_tabulated:
            self._cumulative = Cumulative.of(self.for_truth_alone(truth))
            self._is_tabulated = True
        return self._cumulative

    def _is_of(self, truth: Truth) -> bool:
        """Whether this mesh is for that truth, judged by values, since an object may be mutated."""
        if _key(truth) != self._key:
            return False
        # A few nodes are compared first, to reject most other truths quickly.
        a_few = self.nodes.take(slice(None, None, _QUICK_CHECK_STRIDE))
        return all(np.array_equal(part.values(truth), part.truth) for part in (a_few, self.nodes))

    def _mesh_around(self, truth: Truth, coords: Array, rng: np.random.Generator) -> Mesh:
        """A mesh of the truth's domain, in which each cell holds only a few of these rows."""
        most = _POINTS_IN_A_CELL[truth.dim]
        low, high = self.chart.core
        outward = np.outer(_FIRST_DEPTHS[truth.dim], self.chart.tail_scale)
        corners = [low - outward, high + outward, self.chart.coordinates(truth.support)]
        if truth.dim == 1:
            # An estimate often jumps to zero where its sample ends, just inside the support.
            inward = np.outer(_EDGES_NEAR_ENDS, self.chart.widths)
            quantiles = np.sort(coords, axis=0)[most::most]
            corners += [low + inward, high - inward, quantiles]
        domain = self.chart.coordinates(truth.domain)
        within_domain = np.clip(np.concatenate(corners), domain[0], domain[1])
        edges_by_axis = np.concatenate([within_domain, domain]).T
        mesh = Mesh.grid([np.unique(edges) for edges in edges_by_axis])

        # Cut the crowded cells. On a line there are none, since the quantiles are edges.
        cells = mesh.locate(coords)
        for _ in range(_CUTS_PER_FURTHER_AXIS * (truth.dim - 1)):
            crowded = np.flatnonzero(np.bincount(cells) > most)
            longest_axes = (mesh.sides(crowded) / self.chart.widths).argmax(axis=1)
            mesh = mesh.cut(crowded, longest_axes, rng)
            cells = mesh.locate(coords, within=cells)
        return mesh

    def _refined_for_density(self, truth: Truth, mesh: Mesh, draw_coords: Array) -> AdaptiveMesh:
        """Resolve the target's spikes and poles, by integrating its density, and check its mass.

        The density is put in the estimate's role, because only an estimate is probed.
        """
        nodes = Nodes.of(self.chart, mesh, mesh.leaves)
        nodes = nodes._replace(estimate=nodes.values(truth.density))
        adaptive = AdaptiveMesh(self.chart, mesh, _zero, truth.density, truth.density, nodes)
        # The losses will not probe at the draws, so cut now until no draw shows a missed spike.
        adaptive.watch(adaptive.probes_at(draw_coords))
        integrate(adaptive, _estimate, Goal(rtol=1e-4, enough=2e-3, sigmas=0))
        mass = integrate(adaptive, _estimate, _MASS_GOALS[truth.dim])
        if boxes.contains(truth.domain, truth.support):
            is_bounded = np.isfinite(truth.support).all()
            tolerance = max(mass.error, _MOST_MASS_LOST) if is_bounded else _MOST_MASS_LOST
            if 1 - mass.value > tolerance:
                mass = self._mass_with_more_draws(adaptive, truth)
            check_mass(mass.value, "or widen the support")
        return adaptive

    def _mass_with_more_draws(self, adaptive: AdaptiveMesh, truth: Truth) -> Integral:
        """Integrate again with more probes, to find thin ridges as in a product of Cauchy laws."""
        draws = truth.draws(_MORE_DRAWS, np.random.default_rng(1))
        adaptive.watch(adaptive.probes_at(self.chart.coordinates(draws)))
        integrate(adaptive, _estimate, Goal(rtol=1e-4, enough=5e-4, sigmas=0))
        return integrate(adaptive, _estimate, Goal(rtol=1e-3, enough=3e-3))


def _key(truth: Truth) -> tuple[object, ...]:
    """What two truths must share, before their values are worth comparing."""
    kinds = type(truth.function), type(truth.target)
    return kinds, truth.support.tobytes(), truth.domain.tobytes()


def _estimate(nodes: Nodes) -> Array:
    return nodes.estimate


def _zero(x: Array) -> Array:
    return np.zeros(len(x))
