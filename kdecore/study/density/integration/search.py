"""The search for an estimate's mass where the mesh has found none."""

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Probes, joined
from kdecore.study.density.integration.cubature import SIGMAS, Goal, integrate

_LEAST_MISSING = 2e-4
"""A smaller shortfall in the estimate's mass is not searched for."""
_MASS_GOAL = Goal(rtol=3e-3, enough=1e-2)
_SEARCHES = 5
_SCAN_DEPTHS = (0, 4, 6, 16)
"""The chart's core is scanned, and then boxes that reach these depths beyond it."""
_FEWEST_PROBES = 2**9
_MOST_PROBES = 2**15
_STALLED_SHARE = 0.99
"""The search ends if a round leaves more than this share of the missing mass still missing."""
_CLIMBERS = 32
"""The most probes from which to climb towards a peak."""
_CLIMBING_STEPS = 40
_TRIES_PER_AXIS = 8
_PEAKS_TO_SCAN_AROUND = 4
_GOLDEN_RATIOS = {1: 1.618033988749895, 2: 1.324717957244746, 3: 1.22074408460576}
"""For each dimension d, the positive root of x^(d + 1) = x + 1."""


def scan(box: Array, count: int) -> Array:
    """Rows spread evenly over a box, by the Kronecker sequence of a generalised golden ratio."""
    low, high = box
    dim = len(low)
    steps = _GOLDEN_RATIOS[dim] ** -np.arange(1.0, dim + 1)
    shares = (0.5 + np.outer(np.arange(count), steps)) % 1
    return low + (high - low) * shares


def missing_mass(adaptive: AdaptiveMesh) -> float:
    """How far the estimate's integral is below 1, or 0 if quadrature may account for that."""
    leaves = adaptive.leaves()
    terms = leaves.estimate * leaves.volume
    mass = float(np.sum(terms @ adaptive.rule.weights))
    missing = min(1 - mass, 1.0)
    if missing < _LEAST_MISSING:
        return 0.0
    likely_error = float(np.linalg.norm(adaptive.rule.errors(terms)))
    error = min(SIGMAS * likely_error, _MASS_GOAL.enough)
    return missing if missing - error > _LEAST_MISSING else 0.0


def find_mass(adaptive: AdaptiveMesh, missing: float) -> bool:
    """Probe widely for the estimate's missing mass, and return whether anything new was found.

    An estimate need not have mass 1, so the number of probes grows with the share that is missing.
    """
    nodes_before = adaptive.nodes_added
    chart = adaptive.chart
    count = adaptive.dim**2 * max(_FEWEST_PROBES, round(_MOST_PROBES * missing))
    regions = [boxes.widened(chart.core, depth * chart.tail_scale) for depth in _SCAN_DEPTHS]
    probes = adaptive.probes_at(np.concatenate([scan(region, count) for region in regions]))
    for _ in range(_SEARCHES):
        probes = adaptive.unexplained(adaptive.relocated(probes))
        adaptive.watch(probes)
        if len(probes.cells):
            around_peaks = _probe_around_peaks(adaptive, probes, count // 8)
            probes = joined([probes, around_peaks])
        # Integrating refines the mesh around the probes that are watched.
        integrate(adaptive, lambda nodes: np.abs(nodes.estimate), _MASS_GOAL)
        still_missing = missing_mass(adaptive)
        has_stalled = not still_missing < _STALLED_SHARE * missing
        if still_missing == 0 or has_stalled:
            break
        missing = still_missing
    return adaptive.nodes_added > nodes_before or adaptive.missed_spikes() is not None


def _probe_around_peaks(adaptive: AdaptiveMesh, probes: Probes, count: int) -> Probes:
    """Climb from the highest probes to peaks, and watch new probes at and around those peaks.

    A Gaussian bump underflows only beyond 38 standard deviations, so even a far probe leads to it.
    """
    chart = adaptive.chart
    highest_first = probes.take(np.argsort(-np.abs(probes.values)))
    # Only the highest probe of each cell is a start.
    _, first_in_cell = np.unique(highest_first.cells, return_index=True)
    starts = highest_first.take(np.sort(first_in_cell)[:_CLIMBERS])
    peaks = _climb(adaptive, starts)

    centres = chart.points(peaks[:_PEAKS_TO_SCAN_AROUND])
    offsets = scan(np.array([-chart.widths, chart.widths]), count)
    nearby = (centres[:, None] + offsets).reshape(-1, adaptive.dim)
    coords = np.concatenate([peaks, chart.coordinates(nearby)])
    found = adaptive.unexplained(adaptive.probes_at(coords))
    adaptive.watch(found)
    return found


def _climb(adaptive: AdaptiveMesh, starts: Probes) -> Array:
    """The coordinates that a random search for higher values reaches from each start."""
    rng = np.random.default_rng(0)
    dim = adaptive.dim
    coords = starts.coords.copy()
    heights = np.abs(starts.values)
    count = len(coords)
    climbers = np.arange(count)
    radii = np.tile(adaptive.chart.tail_scale, (count, 1))
    low, high = adaptive.box
    for _ in range(_CLIMBING_STEPS):
        steps = rng.uniform(-1, 1, (count, _TRIES_PER_AXIS * dim, dim))
        tries = np.clip(coords[:, None] + radii[:, None] * steps, low, high)
        values = adaptive.raw_estimate(adaptive.chart.points(tries.reshape(-1, dim)))
        tried_heights = np.where(np.isfinite(values), np.abs(values), 0).reshape(count, -1)
        best = tried_heights.argmax(axis=1)
        best_heights = tried_heights[climbers, best]
        has_risen = best_heights > heights
        coords[has_risen] = tries[climbers, best][has_risen]
        heights = np.maximum(heights, best_heights)
        radii[~has_risen] /= 2
    return coords
