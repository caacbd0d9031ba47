"""The search for an estimate's mass where the mesh has found none."""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.integration.explorer import Explorer, Probes

_CLIMBERS = 32
_STEPS = 40


def scan(box: Array, count: int) -> Array:
    """Places spread evenly over a box, by the Kronecker sequence of a generalised golden ratio."""
    ratio = (1.618033988749895, 1.324717957244746, 1.22074408460576)[box.shape[1] - 1]
    steps = ratio ** -np.arange(1.0, box.shape[1] + 1)
    return box[0] + (box[1] - box[0]) * ((0.5 + np.outer(np.arange(count), steps)) % 1)


def hidden_peaks(explorer: Explorer, count: int) -> Probes:
    """Scan ever more of space, and climb from wherever the estimate is higher than the mesh knew.

    A Gaussian bump is above zero for 38 standard deviations, so a faint value leads to it.
    """
    chart = explorer.chart
    reaches = [chart.core + np.outer([-1, 1], depth * chart.fold) for depth in (0, 4, 8, 16)]
    places = np.concatenate([scan(box, count // len(reaches)) for box in reaches])
    found = explorer.unexplained(explorer.probes_at(places))
    found = found.take(np.argsort(-np.abs(found.values)))
    _, highest_in_cell = np.unique(found.cells, return_index=True)
    starts = found.take(np.sort(highest_in_cell)[:_CLIMBERS])
    if not len(starts.cells):
        return found
    return explorer.probes_at(np.concatenate([found.places, _climb(explorer, starts)]))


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
