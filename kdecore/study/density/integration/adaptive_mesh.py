"""A mesh under refinement, with the truth and an estimate on its nodes, and probes between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.study.density.integration.chart import Chart
from kdecore.study.density.integration.mesh import Mesh, lengthened
from kdecore.study.density.integration.rule import INSET, rule_for

Function: TypeAlias = Callable[[Array], Array]

_ROUNDING = 1e-12
# The least side of a cell that may be cut, relative to its coordinate. In the core, a pole may lie
# on a cell's face, so the limit is higher there, to keep the outer nodes from rounding onto it.
_LEAST_SIDE_IN_CORE = 2e-11
_LEAST_SIDE = 2e-14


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
        """The nodes of these cells, with the truth and the estimate set to zero."""
        low = mesh.low[cells]
        sides = mesh.sides(cells)
        rule = rule_for(len(mesh.edges))
        x = low[:, None] + sides[:, None] * rule.nodes
        jacobian = np.ones(x.shape[:2])
        # So far x holds coordinates, which differ from points only outside the core.
        core_low, core_high = chart.core
        outside = ((low < core_low) | (low >= core_high)).any(axis=1)
        if outside.any():
            jacobian[outside] = chart.jacobian(x[outside])
            x[outside] = chart.points(x[outside])
        volume = jacobian * sides.prod(axis=1, keepdims=True)
        zeros = np.zeros(volume.shape)
        return cls(cells, x, volume, truth=zeros, estimate=zeros)

    @property
    def gap(self) -> Array:
        """The estimate minus the truth, or 0 if that is only rounding, which wide cells magnify."""
        gap = self.estimate - self.truth
        gap[np.abs(gap) < _ROUNDING * np.abs(self.truth)] = 0
        return gap

    def values(self, function: Function) -> Array:
        """The function at these nodes, in shape (cells, nodes in a cell)."""
        rows = self.x.reshape(-1, self.x.shape[-1])
        return function(rows).reshape(self.volume.shape)

    def take(self, rows: Any) -> "Nodes":
        return Nodes(*(part[rows] for part in self))


class Probes(NamedTuple):
    """The estimate's `values` at `coords` between the nodes, and the `cells` that hold them."""

    coords: Array
    values: Array
    cells: Indices

    @classmethod
    def empty(cls, dim: int) -> "Probes":
        return cls(np.zeros((0, dim)), np.zeros(0), np.zeros(0, np.intp))

    def take(self, rows: Any) -> "Probes":
        return Probes(*(part[rows] for part in self))


def joined(parts: Sequence[Any]) -> Any:
    """Concatenate several `Nodes`, or several `Probes`."""
    if len(parts) == 1:
        return parts[0]
    kind = type(parts[0])
    fields = zip(*parts, strict=True)
    return kind(*(np.concatenate(field) for field in fields))


@dataclass
class AdaptiveMesh:
    """Cuts cells on request, and reports the probes that show a spike which the nodes miss."""

    chart: Chart
    mesh: Mesh
    truth: Function
    estimate: Function
    """The estimate, which raises an error for a value that is not finite."""
    raw_estimate: Function
    """The estimate, which returns any value that is not finite as it is."""
    first_nodes: Nodes
    nodes_added: int = 0
    slack: float = 0.5
    """A probe shows a spike if it lies beyond its cell's values by this share of their range."""

    def __post_init__(self) -> None:
        self.dim = len(self.mesh.edges)
        self.rule = rule_for(self.dim)
        self.box = np.array([(line[0], line[-1]) for line in self.mesh.edges]).T
        self._rng = np.random.default_rng(0)
        self._node_batches: list[Nodes] = []
        # The estimate's least and greatest value in each cell, and the nodes that have them.
        self._range = np.zeros((0, 2))
        self._extreme_nodes = np.zeros((0, 2), np.intp)
        # Watched probes are kept for good. Those that a cut adds are kept while they show a spike.
        self._watched = Probes.empty(self.dim)
        self._from_cuts = Probes.empty(self.dim)
        self._record(self.first_nodes)

    def leaves(self) -> Nodes:
        """The nodes of every cell that is not cut."""
        if len(self._node_batches) > 1:
            is_leaf = self.mesh.child == 0
            leaf_batches = [nodes.take(is_leaf[nodes.cells]) for nodes in self._node_batches]
            self._node_batches = [joined(leaf_batches)]
        return self._node_batches[0]

    def probes_at(self, coords: Array) -> Probes:
        """Probes at those coordinates that are on the mesh, and where the estimate is finite.

        An estimate may be 0/0 at a data point, and yet be sound all around it.
        """
        coords = coords[boxes.inside(coords, self.box)]
        values = self.raw_estimate(self.chart.points(coords))
        finite = np.isfinite(values)
        return Probes(coords[finite], values[finite], self.mesh.locate(coords[finite]))

    def watch(self, probes: Probes) -> None:
        """Check these probes against the nodes from now on."""
        self._watched = joined([self._watched, self.relocated(probes)])

    def relocated(self, probes: Probes) -> Probes:
        """The same probes, each with the leaf that now holds it."""
        return probes._replace(cells=self.mesh.locate(probes.coords, within=probes.cells))

    def unexplained(self, probes: Probes) -> Probes:
        """The probes whose values are well outside the range of their cells' nodes."""
        least, greatest = self._range[probes.cells].T
        middle = (least + greatest) / 2
        # The range itself reaches half its length from the middle, and the slack goes beyond that.
        allowed = (0.5 + self.slack) * (greatest - least) + _ROUNDING * np.abs(greatest)
        return probes.take(np.abs(probes.values - middle) > allowed)

    def missed_spikes(self) -> Nodes | None:
        """The probes that show a spike, each as the one node of its cell, or None if none does."""
        probes = joined([self.unexplained(self._watched), self._from_cuts])
        if not len(probes.cells):
            return None
        coords = probes.coords[:, None]
        x = self.chart.points(coords)
        cell_volume = self.mesh.sides(probes.cells).prod(axis=1, keepdims=True)
        volume = self.chart.jacobian(coords) * cell_volume
        truth = self.truth(x[:, 0])
        return Nodes(probes.cells, x, volume, truth[:, None], probes.values[:, None])

    def sides_in_space(self, cells: Indices) -> Array:
        """The cells' sides as distances between points, in widths of the chart's core."""
        low = self.chart.points(self.mesh.low[cells])
        high = self.chart.points(self.mesh.high[cells])
        return (high - low) / self.chart.widths

    def can_cut(self, cells: Indices, axes: Indices) -> Mask:
        """Whether each cell is long enough, along its axis, for floats to resolve its children."""
        low = self.mesh.low[cells, axes]
        side = self.mesh.high[cells, axes] - low
        core_low, core_high = self.chart.core[:, axes]
        in_core = (core_low <= low) & (low < core_high)
        least_side = np.where(in_core, _LEAST_SIDE_IN_CORE, _LEAST_SIDE) * np.abs(low)
        return side > least_side

    def cut(self, cells: Indices, axes: Indices) -> Nodes:
        """Cut these leaves, and return the nodes of their children."""
        # The children's nodes may all miss a spike that one of their parent's had hit.
        probes = [self._from_cuts, self._extremes_as_probes(cells)]
        first_child = len(self.mesh)
        self.mesh = self.mesh.cut(cells, axes, self._rng)
        nodes = Nodes.of(self.chart, self.mesh, np.arange(first_child, len(self.mesh)))
        nodes = nodes._replace(truth=nodes.values(self.truth), estimate=nodes.values(self.estimate))
        self.nodes_added += nodes.truth.size
        self._record(nodes)
        if self.dim > 1:  # A bump may reach into a neighbour that is too coarse to see it.
            probes.append(self.probes_at(self._just_past_faces(nodes)))
        self._from_cuts = self.unexplained(self.relocated(joined(probes)))
        self._watched = self.relocated(self._watched)
        return nodes

    def _record(self, nodes: Nodes) -> None:
        """Keep the nodes of new cells, and note the estimate's extremes in each."""
        self._node_batches.append(nodes)
        extremes = np.column_stack([nodes.estimate.argmin(axis=1), nodes.estimate.argmax(axis=1)])
        self._extreme_nodes = lengthened(self._extreme_nodes, len(self.mesh))
        self._extreme_nodes[nodes.cells] = extremes
        self._range = lengthened(self._range, len(self.mesh))
        self._range[nodes.cells] = np.take_along_axis(nodes.estimate, extremes, axis=1)

    def _extremes_as_probes(self, cells: Indices) -> Probes:
        """The lowest and the highest node of each cell."""
        each_twice = np.repeat(cells, 2)
        coords = self._coordinates(each_twice, self._extreme_nodes[cells].ravel())
        return Probes(coords, self._range[cells].ravel(), each_twice)

    def _coordinates(self, cells: Indices, node_numbers: Indices) -> Array:
        """The coordinates of one node in each of these cells."""
        return self.mesh.low[cells] + self.mesh.sides(cells) * self.rule.nodes[node_numbers]

    def _just_past_faces(self, nodes: Nodes) -> Array:
        """For each face of each cell, the highest node beside that face, mirrored across it."""
        sides = self.mesh.sides(nodes.cells)
        by_face = []
        for face in self.rule.faces:
            heights = np.abs(nodes.estimate[:, face.nodes])
            highest = face.nodes[heights.argmax(axis=1)]
            coords = self._coordinates(nodes.cells, highest)
            coords[:, face.axis] += 2 * INSET * face.direction * sides[:, face.axis]
            by_face.append(coords)
        return np.concatenate(by_face)
