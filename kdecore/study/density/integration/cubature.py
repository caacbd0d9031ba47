"""Adaptive cubature: cut the cells with the largest errors until the sum is known well enough."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.study.density.integration.chart import DEPTH
from kdecore.study.density.integration.explorer import Explorer, Nodes
from kdecore.study.density.integration.mesh import lengthened

Integrand: TypeAlias = Callable[[Nodes], Array]

SIGMAS = 3.0
MOST_NODES = 2**22
MOST_ROUNDS = 120
_NODES_IN_A_ROUND = 2**19
_ENOUGH = 8e-3  # A study refuses more than 1%.
_ROUGH_RTOL = 5e-3
_USUAL_NODES = {1: 2**15, 2: 2**16, 3: 2**16}
"""What an integral may add for that accuracy. It may add more for a finer one."""


class Integral(NamedTuple):
    """It `diverges` if the integrand does not fall off far from the target."""

    value: float
    error: float
    diverges: bool = False


class Goal(NamedTuple):
    """Aim for the relative error `rtol`, but past the usual `effort`, settle for `enough`."""

    rtol: float
    enough: float
    effort: float = 1.0
    sigmas: float = SIGMAS
    """The weight of the rule's own error. With 0, only what its nodes have missed counts."""

    @classmethod
    def for_root(cls, rtol: float, power: float = 1) -> "Goal":
        """The goal for an integral whose root of this power is the loss."""
        power = min(power, 10)  # Past this, the integral's error would be too rough a guess.
        effort = max(_ROUGH_RTOL / rtol, 1) ** (2 / 3)
        return cls(power * rtol, power * max(rtol, _ENOUGH), effort)


def integrate(
    explorer: Explorer,
    integrand: Integrand,
    goal: Goal,
    *,
    total: Callable[[Nodes], float] | None = None,
) -> Integral:
    """The integral, or else a `total` of the leaves whose errors are those of the integral."""
    rule = explorer.rule
    usual_nodes = min(round(goal.effort * _USUAL_NODES[explorer.dim]), MOST_NODES)
    nodes = explorer.leaves()
    sums = np.zeros(0)
    errors = np.zeros((0, explorer.dim, 2))
    edges = np.zeros(0)
    for rounds in range(MOST_ROUNDS + 1):
        terms = integrand(nodes) * nodes.volume
        sums = lengthened(sums, len(explorer.mesh))
        sums[nodes.cells] = terms @ rule.weights
        misses = _misses(explorer, integrand, sums)
        if np.isinf(terms).any() or np.isinf(misses).any():
            return Integral(math.inf, 0.0)
        errors = lengthened(errors, len(sums))
        errors[nodes.cells] = rule.errors(terms)
        edges = lengthened(edges, len(sums))
        edges[nodes.cells] = _at_the_edge(explorer, nodes.cells, terms)

        value = total(explorer.leaves()) if total else float(sums.sum())
        squares = goal.sigmas**2 * _squared_errors(explorer, errors)
        error = math.sqrt(squares.sum()) + float(misses.sum())
        beyond = float(edges.sum())
        diverges = DEPTH * beyond > 0.75 * abs(value)
        allowed = abs(value) * (goal.rtol if explorer.spent < usual_nodes else goal.enough)
        if error <= allowed or explorer.spent >= MOST_NODES or (diverges and rounds > 4):
            break
        room = max(usual_nodes - explorer.spent, explorer.spent // 2)
        cells, axes = _worst(explorer, squares, misses, allowed, min(room, _NODES_IN_A_ROUND))
        if not len(cells) or rounds == MOST_ROUNDS:
            if error > goal.enough * abs(value):
                raise pole_in(explorer, int(squares.sum(axis=1).argmax()))
            break
        nodes = explorer.cut(cells, axes)
        sums[cells] = errors[cells] = edges[cells] = 0
    # A tail that fell as a power would hold a few more e-folds' worth beyond the chart.
    return Integral(value, error + 10 * beyond, diverges)


def pole_in(explorer: Explorer, cell: int) -> ValueError:
    point = explorer.chart.points(explorer.mesh.low[cell])[0].round(9)
    return ValueError(
        f"the truth or the estimate has a pole near {point.tolist()}, or a spike too narrow for "
        "floats, so this loss may be infinite; a pole affects 'l1' and 'hellinger' less"
    )


def _squared_errors(explorer: Explorer, errors: Array) -> Array:
    """The part of the integral's squared error that is due to each cell and axis.

    The cells of one slab may all err alike, as they do along the edge of a histogram's bin.
    """
    squares = np.square(errors) @ np.ones(2)
    for axis, slab in enumerate(explorer.mesh.slab.T if explorer.dim > 1 else ()):
        apart = np.bincount(slab, squares[:, axis])
        together = sum(np.bincount(slab, part) ** 2 for part in errors[:, axis].T)
        squares[:, axis] *= np.maximum(together / np.where(apart > 0, apart, 1), 1)[slab]
    return squares


def _misses(explorer: Explorer, integrand: Integrand, sums: Array) -> Array:
    """For each cell, what a spike that fits between its nodes could add."""
    misses = np.zeros(len(sums))
    if (surprises := explorer.surprises()) is not None:
        with np.errstate(invalid="ignore"):
            excess = (integrand(surprises) * surprises.volume)[:, 0] - sums[surprises.cells]
        np.fmax.at(misses, surprises.cells, 2 * np.abs(excess) / explorer.rule.size)
    return misses


def _at_the_edge(explorer: Explorer, cells: Indices, terms: Array) -> Array:
    """For each cell at the far edge of the chart, the integral over one e-fold there."""
    mesh = explorer.mesh
    chart = explorer.chart
    found = np.zeros(len(cells))
    reach = (DEPTH - 1e-3) * chart.fold
    ends = {
        -1: mesh.low[cells] < chart.core[0] - reach,
        1: mesh.high[cells] > chart.core[1] + reach,
    }
    for axis, direction, face in explorer.rule.faces:
        if len(rows := np.flatnonzero(ends[direction][:, axis])):
            folds = (mesh.high[cells[rows], axis] - mesh.low[cells[rows], axis]) / chart.fold[axis]
            found[rows] += np.abs(terms[rows][:, face]).mean(axis=1) / folds
    return found


def _worst(
    explorer: Explorer, by_axis: Array, misses: Array, allowed: float, room: int
) -> tuple[Indices, Indices]:
    """The cells without which the error would be half that allowed, and the axes to cut them on."""
    squares = by_axis.sum(axis=1)
    sizes = np.sqrt(squares) + misses
    order = np.argsort(sizes)
    kept = np.sqrt(np.cumsum(squares[order])) + np.cumsum(misses[order])
    cells = order[kept > allowed / 2][::-1]
    axes = by_axis[cells].argmax(axis=1)
    blind = misses[cells] ** 2 > squares[cells]
    axes[blind] = explorer.sides(cells[blind]).argmax(axis=1)
    able = explorer.can_cut(cells, axes)
    if math.sqrt(squares[cells[~able]].sum()) > 10 * allowed:
        able[:] = False  # A pole that floats cannot resolve leaves nothing to gain elsewhere.
    cells = cells[able]
    axes = axes[able]
    # While a few cells dwarf the rest, the value itself is in doubt, and so is what it allows.
    count = int(np.sum(sizes[cells] >= sizes[cells[:1]].sum() / 100))
    count = min(count, 1 + room // (explorer.mesh.ways * explorer.rule.size))
    return cells[:count], axes[:count]
