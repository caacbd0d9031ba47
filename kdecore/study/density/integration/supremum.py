"""The largest gap between the estimate and the truth, by branch and bound on the mesh."""

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes
from kdecore.study.density.integration.cubature import MOST_NODES, MOST_ROUNDS, Integral, pole_in
from kdecore.study.density.integration.mesh import lengthened

_NODES_IN_A_ROUND = 2**17
_OVERSHOOT_DECAY = 6
"""A child's overshoot is at least its parent's divided by this, as its nodes may look flat by luck.

A cell's overshoot is how far the gap may rise between its nodes.
"""

# A probe may have caught only the foot of its spike, so the top may be this many times higher.
_SPIKE_FACTOR_AT_MOST = 30
_SPIKE_FACTOR_LIKELY = 2
_LIKELY_SHARE_OF_OVERSHOOT = 1 / 8
_CLEAR_SPIKE = 1.1
"""A spike that is this many times its cell's highest node has not been resolved."""
_HEADROOM_FALL = 4
"""The search has made progress once the headroom has fallen by this factor."""


class _CellGaps:
    """What is known of the gap in each leaf. The rows of cells that have been cut hold zeros."""

    def __init__(self, adaptive: AdaptiveMesh) -> None:
        self._adaptive = adaptive
        self.at_nodes = np.zeros(0)
        """The largest gap at any of the cell's nodes."""
        self.at_spikes = np.zeros(0)
        """The largest gap at any probe that shows a spike in the cell."""
        self.overshoots = np.zeros((0, adaptive.dim))
        """For each axis, how much higher the gap may be between the nodes."""
        self._add(adaptive.leaves(), least_overshoots=np.zeros(1))

    @property
    def largest(self) -> float:
        return max(float(self.at_nodes.max()), float(self.at_spikes.max()))

    def ceilings(self) -> Array:
        """A cautious estimate of the largest gap in each cell."""
        between_nodes = self.at_nodes + self.overshoots.sum(axis=1)
        return np.maximum(between_nodes, _SPIKE_FACTOR_AT_MOST * self.at_spikes)

    def most_promising(self, cells: Indices) -> Indices:
        """As many of the cells as one round can cut, in falling order of their likely gap."""
        between_nodes = self.at_nodes + _LIKELY_SHARE_OF_OVERSHOOT * self.overshoots.sum(axis=1)
        likely = np.maximum(between_nodes, _SPIKE_FACTOR_LIKELY * self.at_spikes)
        nodes_per_cut = self._adaptive.mesh.children_per_cut * self._adaptive.rule.size
        ranked = cells[np.argsort(-likely[cells])]
        return ranked[: _NODES_IN_A_ROUND // nodes_per_cut]

    def axes_to_cut(self, cells: Indices) -> Indices:
        """The axis on which to cut each cell: the longest for a missed spike, else a rough one."""
        sides = self._adaptive.sides_in_space(cells)
        has_spike = self.at_spikes[cells] > self.at_nodes[cells]
        scores = np.where(has_spike[:, None], sides, self.overshoots[cells] * np.sqrt(sides))
        return scores.argmax(axis=1)

    def cut(self, cells: Indices, axes: Indices) -> None:
        children = self._adaptive.cut(cells, axes)
        count = self._adaptive.mesh.children_per_cut
        inherited = np.repeat(self.overshoots[cells], count, axis=0) / _OVERSHOOT_DECAY
        self.at_nodes[cells] = 0
        self.overshoots[cells] = 0
        self._add(children, inherited)

    def _add(self, nodes: Nodes, least_overshoots: Array) -> None:
        count = len(self._adaptive.mesh)
        gap = nodes.gap
        self.at_nodes = lengthened(self.at_nodes, count)
        self.at_nodes[nodes.cells] = np.abs(gap).max(axis=1)
        overshoots = self._adaptive.rule.overshoots(gap)
        self.overshoots = lengthened(self.overshoots, count)
        self.overshoots[nodes.cells] = np.maximum(overshoots, least_overshoots)
        self.at_spikes = np.zeros(count)
        if (spikes := self._adaptive.missed_spikes()) is not None:
            np.maximum.at(self.at_spikes, spikes.cells, np.abs(spikes.gap[:, 0]))


def supremum(adaptive: AdaptiveMesh, rtol: float) -> Integral:
    """The largest absolute gap, found by cutting each cell that could hold a larger one.

    A cell with a jump always could. So the search also ends when several rounds have found no
    larger gap, have hardly lowered the headroom, and have met no unresolved spike. The headroom is
    how far the highest ceiling of any cell is above the largest gap found.
    """
    patience = 1 + 2 * adaptive.dim  # In rounds.
    gaps = _CellGaps(adaptive)
    best_by_round = [0.0]
    headroom_at_progress = np.inf
    round_of_progress = 0
    while True:
        best = max(best_by_round[-1], gaps.largest)
        best_by_round.append(best)
        rounds = len(best_by_round)
        ceilings = gaps.ceilings()
        headroom = float(ceilings.max()) - best
        cells = np.flatnonzero(ceilings > best * (1 + rtol))
        if not len(cells):
            return Integral(best, max(headroom, 0.0))

        has_unresolved_spike = (gaps.at_spikes[cells] > _CLEAR_SPIKE * gaps.at_nodes[cells]).any()
        if headroom < headroom_at_progress / _HEADROOM_FALL or has_unresolved_spike:
            headroom_at_progress = headroom
            round_of_progress = rounds
        recent = best_by_round[-1 - patience :]
        recent_gain = best - recent[0]
        has_lost_patience = rounds >= round_of_progress + patience
        if recent_gain < rtol * best / 2 and has_lost_patience:
            return Integral(best, rtol * best)

        cells = gaps.most_promising(cells)
        axes = gaps.axes_to_cut(cells)
        can_cut = adaptive.can_cut(cells, axes)
        highest = gaps.at_nodes[cells].argmax()
        is_stuck = rounds > MOST_ROUNDS or not can_cut[highest]
        is_still_growing = recent_gain > best / 100
        if is_stuck and is_still_growing:
            limit = _limit_on_face(adaptive, int(gaps.at_nodes.argmax()), best)
            return Integral(limit, rtol * limit)
        if is_stuck or adaptive.nodes_added >= MOST_NODES:
            return Integral(best, max(recent_gain, rtol * best))
        gaps.cut(cells[can_cut], axes[can_cut])


def _limit_on_face(adaptive: AdaptiveMesh, cell: int, best: float) -> float:
    """The gap's limit on a face of a cell that is too small to cut, and in which it still grows.

    A truth such as x^0.05 is still far from its value at 0 at the closest nodes that floats allow.
    """
    low = adaptive.mesh.low[cell]
    high = adaptive.mesh.high[cell]
    middle = (low + high) / 2
    on_axis = np.eye(adaptive.dim, dtype=bool)
    face_centres = np.concatenate([np.where(on_axis, end, middle) for end in (low, high)])
    estimate = adaptive.estimate(adaptive.chart.points(middle[None]))
    truth = adaptive.truth(adaptive.chart.points(face_centres))
    limit = float(np.abs(estimate - truth).max())
    if not best < limit < np.inf:
        raise pole_in(adaptive, cell)
    return limit
