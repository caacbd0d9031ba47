"""The search for an estimate's mass where the mesh has found none."""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.integration.cubature import SIGMAS, Goal, integrate
from kdecore.study.density.integration.explorer import Explorer, Probes, joined

_LEAST_MISSING = 2e-4
_MASS = Goal(3e-3, enough=1e-2)
_SEARCHES = 5
_CLIMBERS = 32
_STEPS = 40


def scan(box: Array, count: int) -> Array:
    """Places spread evenly over a box, by the Kronecker sequence of a generalised golden ratio."""
    ratio = (1.618033988749895, 1.324717957244746, 1.22074408460576)[box.shape[1] - 1]
    steps = ratio ** -np.arange(1.0, box.shape[1] + 1)
    return box[0] + (box[1] - box[0]) * ((0.5 + np.outer(np.arange(count), steps)) % 1)


def missing_mass(explorer: Explorer) -> float:
    """How far the estimate's integral is below 1, or 0 if quadrature may account for that."""
    leaves = explorer.leaves()
    terms = leaves.estimate * leaves.volume
    missing = min(1 - float(np.sum(terms @ explorer.rule.weights)), 1.0)
    if missing < _LEAST_MISSING:
        return 0.0
    doubt = min(SIGMAS * float(np.linalg.norm(explorer.rule.errors(terms))), _MASS.enough)
    return missing if missing - doubt > _LEAST_MISSING else 0.0


def find_mass(explorer: Explorer, missing: float) -> bool:
    """Refine the mesh around more of the estimate's mass, and say whether that changed it.

    An estimate need not have mass 1, so the effort grows with the share that is missing.
    """
    spent = explorer.spent
    chart = explorer.chart
    count = explorer.dim**2 * max(2**9, round(2**15 * missing))
    reaches = [chart.core + np.outer([-1, 1], depth * chart.fold) for depth in (0, 4, 6, 16)]
    probes = explorer.probes_at(np.concatenate([scan(box, count) for box in reaches]))
    for _ in range(_SEARCHES):
        probes = explorer.unexplained(explorer.relocated(probes))
        explorer.watch(probes)
        if len(probes.cells):
            probes = joined([probes, _around_peaks(explorer, probes, count // 8)])
        integrate(explorer, lambda nodes: np.abs(nodes.estimate), _MASS)
        still = missing_mass(explorer)
        if not 0 < still < 0.99 * missing:
            break
        missing = still
    return explorer.spent > spent or explorer.surprises() is not None


def _around_peaks(explorer: Explorer, clues: Probes, count: int) -> Probes:
    """Climb from the highest clues, and watch the peaks and what lies around them.

    A Gaussian bump is above zero for 38 standard deviations, so a faint value leads to it.
    """
    chart = explorer.chart
    clues = clues.take(np.argsort(-np.abs(clues.values)))
    _, highest_in_cell = np.unique(clues.cells, return_index=True)
    peaks = _climb(explorer, clues.take(np.sort(highest_in_cell)[:_CLIMBERS]))
    offsets = scan(np.outer([-1, 1], chart.widths), count)
    near = (chart.points(peaks[:4])[0][:, None] + offsets).reshape(-1, explorer.dim)
    found = explorer.unexplained(explorer.probes_at(np.concatenate([peaks, chart.places(near)])))
    explorer.watch(found)
    return found


def _climb(explorer: Explorer, starts: Probes) -> Array:
    """A random search around each place, whose radius shrinks when it finds nothing higher."""
    rng = np.random.default_rng(0)
    places = starts.places.copy()
    heights = np.abs(starts.values)
    radii = np.tile(explorer.chart.fold, (len(places), 1))
    each = np.arange(len(places))
    for _ in range(_STEPS):
        steps = rng.uniform(-1, 1, (len(places), 8 * explorer.dim, explorer.dim))
        tries = np.clip(places[:, None] + radii[:, None] * steps, *explorer.box)
        values = explorer.probe(explorer.chart.points(tries.reshape(-1, explorer.dim))[0])
        values = np.where(np.isfinite(values), np.abs(values), 0).reshape(len(places), -1)
        best = values.argmax(axis=1)
        higher = values[each, best] > heights
        places[higher] = tries[each, best][higher]
        heights = np.maximum(heights, values[each, best])
        radii[~higher] /= 2
    return places
