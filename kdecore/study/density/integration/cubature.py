"""Adaptive cubature: cut the cells with the largest errors until the sum is known well enough."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes
from kdecore.study.density.integration.chart import MAX_DEPTH
from kdecore.study.density.integration.mesh import lengthened
from kdecore.study.density.integration.rule import NULL_RULES

Integrand: TypeAlias = Callable[[Nodes], Array]

SIGMAS = 3.0
"""A stated error is this many times the likely one."""
MOST_NODES = 2**22
MOST_ROUNDS = 120
_NODES_IN_A_ROUND = 2**19
_USUAL_RTOL = 5e-3
_USUAL_NODES = {1: 2**15, 2: 2**16, 3: 2**16}
"""By dimension, the nodes that an integral may add to reach `_USUAL_RTOL`."""
_ENOUGH = 8e-3
"""The relative error to settle for. It is just under the 1% above which a study refuses a loss."""
_HIGHEST_TRUSTED_POWER = 10
"""An integral of loss^p may have p times the loss's relative error, but p is capped at this."""

_DIVERGENT_SHARE = 0.75
"""An integral diverges if its edge rate, times `MAX_DEPTH`, exceeds this share of its value.

The edge rate is the integral per unit of depth, at the chart's outer edge.
"""
_ROUNDS_BEFORE_DIVERGENCE = 4
_DEPTHS_OFF_CHART = 10
"""A tail that falls as a power is taken to keep its rate at the edge for this much more depth."""
_HOPELESS_ERROR_RATIO = 10
"""Refinement stops if the cells that cannot be cut hold this many times the allowed error."""
_COMPARABLE_ERROR_RATIO = 100
"""A cell is not cut in this round if the worst cell's error is more than this times its own."""


class Integral(NamedTuple):
    """An integral and its error. It `diverges` if the integrand does not fall off far away."""

    value: float
    error: float
    diverges: bool = False


class Goal(NamedTuple):
    """How accurate an integral should be."""

    rtol: float
    """The relative error to aim for."""
    enough: float
    """The relative error to settle for, once the budget of nodes is spent."""
    effort: float = 1.0
    """The budget, as a multiple of the usual number of nodes."""
    sigmas: float = SIGMAS
    """The multiple of the rule's error that is counted. With 0, only missed spikes count."""

    @classmethod
    def for_root(cls, rtol: float, power: float = 1) -> "Goal":
        """The goal for an integral that equals loss^power, if the loss is wanted to `rtol`."""
        power = min(power, _HIGHEST_TRUSTED_POWER)
        # The error of a rough integrand falls as about the number of nodes to the power -3/2.
        effort = max(_USUAL_RTOL / rtol, 1) ** (2 / 3)
        return cls(rtol=power * rtol, enough=power * max(rtol, _ENOUGH), effort=effort)


class _CellSums:
    """Each leaf's part of an integral. The rows of cells that have been cut hold zeros."""

    def __init__(self, adaptive: AdaptiveMesh) -> None:
        self._adaptive = adaptive
        self.integrals = np.zeros(0)
        self.errors = np.zeros((0, adaptive.dim, NULL_RULES))
        self.edge_rates = np.zeros(0)

    def add(self, cells: Indices, terms: Array) -> None:
        """Record new leaves, given the integrand times the volume at their nodes."""
        rule = self._adaptive.rule
        count = len(self._adaptive.mesh)
        self.integrals = lengthened(self.integrals, count)
        self.integrals[cells] = terms @ rule.weights
        self.errors = lengthened(self.errors, count)
        self.errors[cells] = rule.errors(terms)
        self.edge_rates = lengthened(self.edge_rates, count)
        self.edge_rates[cells] = _edge_rates(self._adaptive, cells, terms)

    def remove(self, cells: Indices) -> None:
        self.integrals[cells] = 0
        self.errors[cells] = 0
        self.edge_rates[cells] = 0


def integrate(
    adaptive: AdaptiveMesh,
    integrand: Integrand,
    goal: Goal,
    *,
    total: Callable[[Nodes], float] | None = None,
) -> Integral:
    """Refine the mesh until the integral meets the goal.

    With `total`, the value is that function of the leaves, and the integrand only gives the error.
    """
    budget = min(round(goal.effort * _USUAL_NODES[adaptive.dim]), MOST_NODES)
    sums = _CellSums(adaptive)
    nodes = adaptive.leaves()
    for rounds in range(MOST_ROUNDS + 1):
        terms = integrand(nodes) * nodes.volume
        if np.isinf(terms).any():
            return Integral(math.inf, 0.0)
        sums.add(nodes.cells, terms)
        spike_errors = _spike_errors(adaptive, integrand, sums.integrals)
        if np.isinf(spike_errors).any():
            return Integral(math.inf, 0.0)

        value = total(adaptive.leaves()) if total else float(sums.integrals.sum())
        squared_errors = goal.sigmas**2 * _squared_errors(adaptive, sums.errors)
        error = math.sqrt(squared_errors.sum()) + float(spike_errors.sum())
        edge_rate = float(sums.edge_rates.sum())
        diverges = MAX_DEPTH * edge_rate > _DIVERGENT_SHARE * abs(value)

        spent = adaptive.nodes_added
        rtol = goal.rtol if spent < budget else goal.enough
        allowed = abs(value) * rtol
        surely_diverges = diverges and rounds > _ROUNDS_BEFORE_DIVERGENCE
        if error <= allowed or spent >= MOST_NODES or surely_diverges:
            break

        # A round may add the larger of the remaining budget and half of what has been spent.
        room = min(max(budget - spent, spent // 2), _NODES_IN_A_ROUND)
        cells, axes = _cells_to_cut(adaptive, squared_errors, spike_errors, allowed, room)
        if not len(cells) or rounds == MOST_ROUNDS:
            if error > goal.enough * abs(value):
                worst_cell = int(squared_errors.sum(axis=1).argmax())
                raise pole_in(adaptive, worst_cell)
            break
        nodes = adaptive.cut(cells, axes)
        sums.remove(cells)
    return Integral(value, error + _DEPTHS_OFF_CHART * edge_rate, diverges)


def pole_in(adaptive: AdaptiveMesh, cell: int) -> ValueError:
    """The error to raise for a cell that no refinement resolves."""
    point = adaptive.chart.points(adaptive.mesh.low[cell]).round(9)
    return ValueError(
        f"the truth or the estimate has a pole near {point.tolist()}, or a spike too narrow for "
        "floats, so this loss may be infinite; a pole affects 'l1' and 'hellinger' less"
    )


def _squared_errors(adaptive: AdaptiveMesh, errors: Array) -> Array:
    """The part of the integral's squared error that is due to each cell and axis.

    A slab is the cells that have the same interval on one axis. They may all err in the same
    direction, as they do along the edge of a histogram's bin. Their parts are then scaled up to the
    square of their summed error.
    """
    squares = np.square(errors) @ np.ones(NULL_RULES)  # This sums over the null rules.
    if adaptive.dim == 1:
        return squares
    for axis, slab in enumerate(adaptive.mesh.slab.T):
        sum_of_squares = np.bincount(slab, squares[:, axis])
        errors_by_rule = errors[:, axis].T
        square_of_sum = sum(np.bincount(slab, by_cell) ** 2 for by_cell in errors_by_rule)
        inflation = square_of_sum / np.where(sum_of_squares > 0, sum_of_squares, 1)
        squares[:, axis] *= np.maximum(inflation, 1)[slab]
    return squares


def _spike_errors(adaptive: AdaptiveMesh, integrand: Integrand, integrals: Array) -> Array:
    """For each cell, what a spike that a probe has found between its nodes could add."""
    errors = np.zeros(len(integrals))
    spikes = adaptive.missed_spikes()
    if spikes is None:
        return errors
    with np.errstate(invalid="ignore"):
        if_whole_cell = (integrand(spikes) * spikes.volume)[:, 0]
        excess = if_whole_cell - integrals[spikes.cells]
    # To go unseen, a spike can fill no more than about two nodes' share of its cell.
    np.fmax.at(errors, spikes.cells, 2 * np.abs(excess) / adaptive.rule.size)
    return errors


def _edge_rates(adaptive: AdaptiveMesh, cells: Indices, terms: Array) -> Array:
    """For each cell that touches the chart's outer edge, the integral per unit of depth there."""
    mesh = adaptive.mesh
    chart = adaptive.chart
    core_low, core_high = chart.core
    almost_to_edge = (MAX_DEPTH - 1e-3) * chart.tail_scale  # The margin allows for rounding.
    touches_edge = {
        -1: mesh.low[cells] < core_low - almost_to_edge,
        1: mesh.high[cells] > core_high + almost_to_edge,
    }
    rates = np.zeros(len(cells))
    for axis, direction, face_nodes in adaptive.rule.faces:
        rows = np.flatnonzero(touches_edge[direction][:, axis])
        if len(rows):
            depths_spanned = mesh.sides(cells[rows])[:, axis] / chart.tail_scale[axis]
            on_face = terms[rows][:, face_nodes]
            rates[rows] += np.abs(on_face).mean(axis=1) / depths_spanned
    return rates


def _cells_to_cut(
    adaptive: AdaptiveMesh, squared_errors: Array, spike_errors: Array, allowed: float, room: int
) -> tuple[Indices, Indices]:
    """The cells with the largest errors, worst first, and the axis on which to cut each.

    The other cells have at most half the `allowed` error, unless that would add over `room` nodes.
    """
    squares = squared_errors.sum(axis=1)
    cell_errors = np.sqrt(squares) + spike_errors
    rising = np.argsort(cell_errors)
    running_error = np.sqrt(np.cumsum(squares[rising])) + np.cumsum(spike_errors[rising])
    must_be_cut = running_error > allowed / 2
    cells = rising[must_be_cut][::-1]

    # The nodes cannot tell which way to cut towards a spike that they miss, so take the long side.
    axes = squared_errors[cells].argmax(axis=1)
    for_spike = spike_errors[cells] ** 2 > squares[cells]
    axes[for_spike] = adaptive.sides_in_space(cells[for_spike]).argmax(axis=1)

    can_cut = adaptive.can_cut(cells, axes)
    irreducible_error = math.sqrt(squares[cells[~can_cut]].sum())
    if irreducible_error > _HOPELESS_ERROR_RATIO * allowed:
        can_cut[:] = False  # A pole that floats cannot resolve leaves nothing to gain elsewhere.
    cells = cells[can_cut]
    axes = axes[can_cut]

    # Cells far below the worst can wait, since cutting that one may change what error is allowed.
    largest_error = cell_errors[cells].max(initial=0)
    comparable = np.count_nonzero(cell_errors[cells] >= largest_error / _COMPARABLE_ERROR_RATIO)
    nodes_per_cut = adaptive.mesh.children_per_cut * adaptive.rule.size
    count = min(int(comparable), 1 + room // nodes_per_cut)
    return cells[:count], axes[:count]
