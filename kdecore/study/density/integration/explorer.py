"""A mesh under refinement, with the two functions on it, and probes for what its nodes miss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.study.density.integration.chart import Chart
from kdecore.study.density.integration.mesh import Mesh, lengthened
from kdecore.study.density.integration.rule import INSET, rule_for

Function: TypeAlias = Callable[[Array], Array]

_ROUNDING = 1e-12


class Nodes(NamedTuple):
    """The truth and the estimate at points `x`, with one row for each of some `cells`.

    A function's integral over a cell is the rule's mean of its values times `volume`.
    """

    cells: Indices
    x: Array
    volume: Array
    truth: Array
    estimate: Array

    @classmethod
    def of(cls, chart: Chart, mesh: Mesh, cells: Indices) -> "Nodes":
        """The nodes of these cells, with both functions zero."""
        low = mesh.low[cells]
        sides = mesh.high[cells] - low
        x = low[:, None] + sides[:, None] * rule_for(low.shape[1]).nodes
        jacobian = np.ones(x.shape[:2])
        outer = ((low < chart.core[0]) | (low >= chart.core[1])).any(axis=1)
        if outer.any():
            x[outer], jacobian[outer] = chart.points(x[outer])
        zeros = np.zeros(jacobian.shape)
        return cls(cells, x, jacobian * sides.prod(axis=1, keepdims=True), zeros, zeros)

    @property
    def gap(self) -> Array:
        """The estimate less the truth. Rounding, which far tails would magnify, counts as zero."""
        gap = self.estimate - self.truth
        gap[np.abs(gap) < _ROUNDING * np.abs(self.truth)] = 0
        return gap

    def values(self, function: Function) -> Array:
        return function(self.x.reshape(-1, self.x.shape[-1])).reshape(self.volume.shape)

    def take(self, rows: Any) -> "Nodes":
        return Nodes(*(part[rows] for part in self))


class Probes(NamedTuple):
    """The estimate's `values` at `places` off the nodes, and the `cells` that hold them."""

    places: Array
    values: Array
    cells: Indices

    def take(self, rows: Any) -> "Probes":
        return Probes(*(part[rows] for part in self))


def joined(parts: Sequence[Any]) -> Any:
    """Several `Nodes`, or several `Probes`, as one."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Explorer:
    """It cuts the cells that it is told to, and reports each probe that its cell cannot explain.

    `estimate` refuses values that are not finite. `probe` is the same function, but returns them.
    """

    chart: Chart
    mesh: Mesh
    truth: Function
    estimate: Function
    probe: Function
    first: Nodes
    spent: int = 0
    """The number of nodes that refinement has added."""
    slack: float = 0.5
    """A probe is a surprise if it lies outside its cell's range by this share of that range."""
    _seen: list[Nodes] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.dim = len(self.mesh.edges)
        self.rule = rule_for(self.dim)
        self.box = np.array([line[[0, -1]] for line in self.mesh.edges]).T
        self._rng = np.random.default_rng(0)
        # The least and the greatest of the estimate in each cell, and the nodes that have them.
        self._range = np.zeros((0, 2))
        self._extremes = np.zeros((0, 2), np.intp)
        self._landmarks = Probes(np.zeros((0, self.dim)), np.zeros(0), np.zeros(0, np.intp))
        self._clues = self._landmarks
        self._record(self.first)

    def leaves(self) -> Nodes:
        """The nodes of every cell that is not cut."""
        if len(self._seen) > 1:
            self._seen = [joined([n.take(self.mesh.child[n.cells] == 0) for n in self._seen])]
        return self._seen[0]

    def probes_at(self, places: Array) -> Probes:
        """An estimate may be 0/0 at a data point and sound all around it, so those are dropped."""
        places = places[boxes.inside(places, self.box)]
        values = self.probe(self.chart.points(places)[0])
        finite = np.isfinite(values)
        return Probes(places[finite], values[finite], self.mesh.locate(places[finite]))

    def watch(self, probes: Probes) -> None:
        self._landmarks = joined([self._landmarks, self.relocated(probes)])

    def unexplained(self, probes: Probes) -> Probes:
        """The probes that are well outside the range of their cells' nodes."""
        least, greatest = self._range[probes.cells].T
        reach = (0.5 + self.slack) * (greatest - least) + _ROUNDING * np.abs(greatest)
        return probes.take(np.abs(probes.values - (least + greatest) / 2) > reach)

    def surprises(self) -> Nodes | None:
        """What the nodes have missed, as one node for each probe that shows it."""
        probes = joined([self.unexplained(self._landmarks), self._clues])
        if not len(probes.cells):
            return None
        x, jacobian = self.chart.points(probes.places[:, None])
        sides = self.mesh.high[probes.cells] - self.mesh.low[probes.cells]
        volume = jacobian * sides.prod(axis=1, keepdims=True)
        truth = self.truth(x[:, 0])[:, None]
        return Nodes(probes.cells, x, volume, truth, probes.values[:, None])

    def sides(self, cells: Indices) -> Array:
        """The cells' sides, in widths of the core. A spike is round in space, not on the chart."""
        low, high = (self.chart.points(ends[cells])[0] for ends in (self.mesh.low, self.mesh.high))
        return (high - low) / self.chart.widths

    def can_cut(self, cells: Indices, axes: Indices) -> Mask:
        """In the core, where a face may be a pole, the outer nodes must not round onto it."""
        low = self.mesh.low[cells, axes]
        within = (self.chart.core[0, axes] <= low) & (low < self.chart.core[1, axes])
        return self.mesh.high[cells, axes] - low > np.where(within, 2e-11, 2e-14) * np.abs(low)

    def cut(self, cells: Indices, axes: Indices) -> Nodes:
        """Cut these leaves, and return the nodes of their children."""
        # The children's nodes may all miss a spike that one of their parent's had hit.
        parents = np.repeat(cells, 2)
        places = self._places(parents, self._extremes[cells].ravel())
        clues = [self._clues, Probes(places, self._range[cells].ravel(), parents)]
        start = len(self.mesh)
        self.mesh = self.mesh.cut(cells, axes, self._rng)
        nodes = Nodes.of(self.chart, self.mesh, np.arange(start, len(self.mesh)))
        nodes = nodes._replace(truth=nodes.values(self.truth), estimate=nodes.values(self.estimate))
        self.spent += nodes.truth.size
        self._record(nodes)
        if self.dim > 1:
            clues.append(self.probes_at(self._across_faces(nodes)))
        self._clues = self.unexplained(self.relocated(joined(clues)))
        self._landmarks = self.relocated(self._landmarks)
        return nodes

    def _record(self, nodes: Nodes) -> None:
        self._seen.append(nodes)
        extremes = np.column_stack([nodes.estimate.argmin(axis=1), nodes.estimate.argmax(axis=1)])
        self._extremes = lengthened(self._extremes, len(self.mesh))
        self._extremes[nodes.cells] = extremes
        self._range = lengthened(self._range, len(self.mesh))
        self._range[nodes.cells] = nodes.estimate[np.arange(len(extremes))[:, None], extremes]

    def relocated(self, probes: Probes) -> Probes:
        return probes._replace(cells=self.mesh.locate(probes.places, probes.cells))

    def _places(self, cells: Indices, nodes: Indices) -> Array:
        low = self.mesh.low[cells]
        return low + (self.mesh.high[cells] - low) * self.rule.nodes[nodes]

    def _across_faces(self, nodes: Nodes) -> Array:
        """A bump may reach into a neighbour too coarse to see it, so look just past each face."""
        sides = self.mesh.high[nodes.cells] - self.mesh.low[nodes.cells]
        steps = []
        for axis, direction, face in self.rule.faces:
            highest = face[np.abs(nodes.estimate[:, face]).argmax(axis=1)]
            places = self._places(nodes.cells, highest)
            places[:, axis] += 2 * INSET * direction * sides[:, axis]
            steps.append(places)
        return np.concatenate(steps)
