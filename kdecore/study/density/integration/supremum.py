"""The largest error, by branch and bound on the mesh."""

import numpy as np

from kdecore.study.density.integration.cubature import MOST_NODES, MOST_ROUNDS, Integral, pole_in
from kdecore.study.density.integration.explorer import Explorer
from kdecore.study.density.integration.mesh import lengthened

_NODES_IN_A_ROUND = 2**17
_SMOOTHING = 6


def supremum(explorer: Explorer, rtol: float) -> Integral:
    """Cut each cell that could hold a larger gap than any seen, until none could.

    A cell with a jump always could, so it also ends when several rounds have gained nothing,
    removed little doubt, and met no spike that only a probe sees.
    """
    patience = 1 + 2 * explorer.dim
    most = _NODES_IN_A_ROUND // (explorer.mesh.ways * explorer.rule.size)
    nodes = explorer.leaves()
    peaks = np.zeros(0)
    rises = np.zeros((0, explorer.dim))
    inherited = np.zeros(1)
    records = [0.0]
    doubt = np.inf
    last_progress = 0
    while True:
        gap = nodes.gap
        peaks = lengthened(peaks, len(explorer.mesh))
        peaks[nodes.cells] = np.abs(gap).max(axis=1)
        rises = lengthened(rises, len(peaks))
        rises[nodes.cells] = np.maximum(explorer.rule.overshoots(gap), inherited)
        spikes = np.zeros(len(peaks))
        if (surprises := explorer.surprises()) is not None:
            np.maximum.at(spikes, surprises.cells, np.abs(surprises.gap[:, 0]))
        best = max(records[-1], float(peaks.max()), float(spikes.max()))
        records.append(best)

        # A probe may have caught only the foot of its spike.
        hopes = np.maximum(peaks + rises.sum(axis=1), 30 * spikes)
        cells = np.flatnonzero(hopes > best * (1 + rtol))
        if not len(cells):
            return Integral(best, max(float(hopes.max()) - best, 0.0))
        if hopes.max() - best < doubt / 4 or (spikes[cells] > 1.1 * peaks[cells]).any():
            doubt = hopes.max() - best
            last_progress = len(records)
        gain = best - records[max(len(records) - 1 - patience, 0)]
        if gain < rtol * best / 2 and len(records) >= last_progress + patience:
            return Integral(best, rtol * best)

        promise = np.maximum(peaks + rises.sum(axis=1) / 8, 2 * spikes)
        cells = cells[np.argsort(-promise[cells])[:most]]
        sides = explorer.sides(cells)
        blind = spikes[cells, None] > peaks[cells, None]
        axes = np.where(blind, sides, rises[cells] * np.sqrt(sides)).argmax(axis=1)
        able = explorer.can_cut(cells, axes)
        at_the_end = len(records) > MOST_ROUNDS or not able[peaks[cells].argmax()]
        if at_the_end and gain > best / 100:
            limit = _limit(explorer, int(peaks.argmax()), best)
            return Integral(limit, rtol * limit)
        if at_the_end or explorer.spent >= MOST_NODES:
            return Integral(best, max(gain, rtol * best))
        cells = cells[able]
        nodes = explorer.cut(cells, axes[able])
        # A few nodes may chance to look smooth, so a cell is never trusted much beyond its parent.
        inherited = np.repeat(rises[cells], explorer.mesh.ways, axis=0) / _SMOOTHING
        peaks[cells] = rises[cells] = 0


def _limit(explorer: Explorer, cell: int, best: float) -> float:
    """Where the gap still grows in the least cell, its limit is on a face, as for x^0.05 at 0."""
    low = explorer.mesh.low[cell]
    high = explorer.mesh.high[cell]
    middle = (low + high) / 2
    on_axis = np.eye(explorer.dim, dtype=bool)
    faces = np.concatenate([np.where(on_axis, end, middle) for end in (low, high)])
    estimate = explorer.estimate(explorer.chart.points(middle[None])[0])
    limit = float(np.abs(estimate - explorer.truth(explorer.chart.points(faces)[0])).max())
    if not best < limit < np.inf:
        raise pole_in(explorer, cell)
    return limit
