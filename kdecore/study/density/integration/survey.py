"""The mesh from which every loss starts, with the truth on it. It depends on no estimate."""

from collections import deque

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.chart import DEPTH, Chart
from kdecore.study.density.integration.cubature import Goal, Integral, integrate
from kdecore.study.density.integration.cumulative import Cumulative
from kdecore.study.density.integration.explorer import Explorer, Nodes
from kdecore.study.density.integration.mesh import Mesh
from kdecore.study.density.integration.truth import Truth
from kdecore.targets.quadrature import check_mass

MESH_AXES = 3

_DRAWS = 4096
_MORE_DRAWS = 2**16
_MOST_LOST = 2e-3
_DRAWS_IN_A_CELL = {1: 32, 2: 16, 3: 40}
_DEPTHS = {
    1: np.r_[0, 0.1, 0.3, 0.6, 1:5:0.5, 5, 6, 7, 9, 12, 16, 22, 30, DEPTH],
    2: np.r_[0, 0.7, 1.7, 3, 6, DEPTH],
    3: np.r_[0, 3, DEPTH],
}
"""Where the space beyond the core is first cut, in e-folds."""

_GOALS = {1: Goal(1e-4, 1e-2, 1 / 16), 2: Goal(3e-3, 1e-2, 1 / 4), 3: Goal(1e-2, 2e-2, 1 / 2)}

_recent: deque["Survey"] = deque(maxlen=4)


class Survey:
    """Half of its cells follow the target's mass, and half are spread over the chart's core."""

    def __init__(self, truth: Truth) -> None:
        rng = np.random.default_rng(0)
        draws = truth.draws(_DRAWS, rng)
        draws = draws[boxes.inside(draws, truth.support)]
        if not len(draws):
            raise ValueError("a target's sample must lie in its support; widen the support")
        self._key = _key(truth)
        self._cumulative: list[Cumulative | None] = []
        self.chart = Chart.around(draws, truth.support)
        self.median = np.median(draws, axis=0)
        self.spread = np.median(np.abs(draws - self.median), axis=0)
        places = self.chart.places(draws)
        even = self.chart.core[0] + self.chart.widths * rng.random(places.shape)
        cloud = np.concatenate([places, even])
        explorer = self._on_the_density(truth, self._mesh(truth, cloud, rng), places)
        self.mesh = explorer.mesh
        leaves = explorer.leaves()
        values = leaves.estimate if truth.is_density else leaves.values(truth)
        self.nodes = leaves._replace(truth=values, estimate=np.zeros(values.shape))
        self.far = np.flatnonzero(self.chart.distances(leaves.x).ravel() > 1e9)
        """The nodes, counted across the cells, at which a function has reached its limit."""

    @classmethod
    def of(cls, truth: Truth) -> "Survey":
        survey = next((old for old in tuple(_recent) if old._is_of(truth)), None)
        if survey is None:
            survey = cls(truth)
            _recent.appendleft(survey)
        return survey

    def explorer(self, truth: Truth) -> Explorer:
        """A fresh copy of the mesh, on which the estimate is zero."""
        return Explorer(self.chart, self.mesh, truth, _zero, _zero, self.nodes)

    def cumulative(self, truth: Truth) -> Cumulative | None:
        """The table of a density on the line, which is made on the first call."""
        if not self._cumulative:
            self._cumulative.append(Cumulative.of(self.explorer(truth)))
        return self._cumulative[0]

    def _is_of(self, truth: Truth) -> bool:
        """A target may have been changed in place, or be a copy, so only its values can tell."""
        if _key(truth) != self._key:
            return False
        parts = self.nodes.take(slice(None, None, 64)), self.nodes
        return all(np.array_equal(nodes.values(truth), nodes.truth) for nodes in parts)

    def _mesh(self, truth: Truth, cloud: Array, rng: np.random.Generator) -> Mesh:
        most = _DRAWS_IN_A_CELL[truth.dim]
        steps = np.outer(_DEPTHS[truth.dim], self.chart.fold)
        low, high = self.chart.core
        marks = [low - steps, high + steps, self.chart.places(truth.support)]
        if truth.dim == 1:
            # Estimates often stop short of the support's ends, where the sample does.
            inward = np.outer([1e-6, 1e-3], self.chart.widths)
            marks += [low + inward, high - inward, np.sort(cloud, axis=0)[most::most]]
        every = np.clip(np.concatenate(marks), *self.chart.places(truth.domain))
        every = np.concatenate([every, self.chart.places(truth.domain)])
        mesh = Mesh.grid([np.unique(column) for column in every.T])
        holders = mesh.locate(cloud)
        for _ in range(12 * (truth.dim - 1)):
            crowded = np.flatnonzero(np.bincount(holders) > most)
            sides = (mesh.high[crowded] - mesh.low[crowded]) / self.chart.widths
            mesh = mesh.cut(crowded, sides.argmax(axis=1), rng)
            holders = mesh.locate(cloud, holders)
        return mesh

    def _on_the_density(self, truth: Truth, mesh: Mesh, draws: Array) -> Explorer:
        """Resolve the target's own spikes and poles once, by integrating it."""
        nodes = Nodes.of(self.chart, mesh, mesh.leaves)
        nodes = nodes._replace(estimate=nodes.values(truth.density))
        explorer = Explorer(self.chart, mesh, _zero, truth.density, truth.density, nodes)
        explorer.watch(explorer.probes_at(draws))
        # The losses will not watch the draws, so the nodes must come to see all that those do.
        integrate(explorer, lambda n: n.estimate, Goal(1e-4, 2e-3, sigmas=0))
        mass = integrate(explorer, lambda n: n.estimate, _GOALS[truth.dim])
        if boxes.contains(truth.domain, truth.support):
            doubt = mass.error if np.isfinite(truth.support).all() else 0.0
            if 1 - mass.value > max(doubt, _MOST_LOST):
                mass = self._with_ridges(explorer, truth)
            check_mass(mass.value, "or widen the support")
        return explorer

    def _with_ridges(self, explorer: Explorer, truth: Truth) -> Integral:
        """The mass, once more draws have shown thin ridges, such as a product of Cauchy's has."""
        draws = truth.draws(_MORE_DRAWS, np.random.default_rng(1))
        explorer.watch(explorer.probes_at(self.chart.places(draws)))
        integrate(explorer, lambda n: n.estimate, Goal(1e-4, 5e-4, sigmas=0))
        return integrate(explorer, lambda n: n.estimate, Goal(1e-3, 3e-3))


def _key(truth: Truth) -> tuple[object, ...]:
    kinds = type(truth.function), type(truth.target)
    return *kinds, truth.support.tobytes(), truth.domain.tobytes()


def _zero(x: Array) -> Array:
    return np.zeros(len(x))
