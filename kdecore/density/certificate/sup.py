"""The largest absolute value of a signed sum of Gaussian or flat-top kernels, in d ≤ 3.

A function with no frequency above T on any axis is, at distance t along an axis from its largest
value M, still at least M cos(T t). So the largest value at the nodes of a fine grid bounds M.
"""

import math
from collections.abc import Iterable

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import ENVELOPE_STEP, Packed, profile_value
from kdecore._summation.walls.cosine_series import CosineSeriesSum
from kdecore._utils.boxes import spaced_rows
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.density.certificate.measure import Bracket, Measure, refine
from kdecore.density.certificate.nodes import TILE_NODES, Nodes

# How far M may exceed the nodes' maximum. A ratio of two norms is loose by its square, under 2.
_GAP_FACTORS = {1: 1.02, 2: 1.15, 3: 1.38}
_FLAT_TOP_BAND = 2.0
_NODES_PER_SOURCE = 500


def sup_norm(measure: Measure, guess: float, floor: float) -> Bracket:
    """A bracket whose ends differ by a factor under 1.4, plus `floor`. `guess` only saves time."""
    return refine(lambda slack: _bracket(measure, slack), guess, floor)


def _bracket(measure: Measure, slack: float) -> Bracket:
    # Six errors share the slack: light rows, images, cutoff, splines, and high frequencies twice.
    share, factor, d = slack / 6, _GAP_FACTORS[measure.dim], measure.dim
    sums = measure.with_images(measure.profile, share)
    accuracy = share / max(sums.mass, slack)
    band = _FLAT_TOP_BAND
    if measure.profile.is_gaussian:
        band = math.sqrt(2 * math.log(d * measure.multiplicity / accuracy))
    spacing = 2 * math.acos(factor ** (-1 / d)) / band
    nodes = Nodes(spacing, measure.box, measure.profile.cutoff_radius(accuracy))
    affordable = TILE_NODES / 4 + _NODES_PER_SOURCE * len(sums.sources)
    if isinstance(sums, CosineSeriesSum) or nodes.count(sums) <= affordable:
        sums.prepare(nodes.spacing, nodes.cutoff, accuracy)
        largest = _largest(nodes.tiles(sums), nodes, accuracy)
        low, high = largest, factor * largest
    else:
        sums = measure.merged.without_lightest(share).with_images(measure.profile, share)
        low, high = _search(sums, measure, nodes, factor, accuracy, share)
    return Bracket(max(low - slack, 0), high + factor * slack)


def _largest(tiles: Iterable[tuple[GridSum, list[Array]]], nodes: Nodes, accuracy: float) -> float:
    largest = 0.0
    for near, axes in tiles:
        largest = near.largest(axes, nodes.cutoff, accuracy, largest)
    return largest


def _search(
    sums: GridSum, measure: Measure, nodes: Nodes, factor: float, accuracy: float, floor: float
) -> tuple[float, float]:
    """Branch and bound, for sources scattered over far more nodes than can be visited."""
    profile, order = sums.profile, np.argsort(sums.sources[:, 0])
    sources, weights = sums.sources[order], sums.weights[order]
    heaviest = measure.merged.points[np.argsort(-np.abs(measure.merged.weights))[:64]]
    probes = np.vstack([heaviest, spaced_rows(measure.points, 128)])
    start = np.abs(DirectSum(profile, sources, weights, sums.scale).at(probes, nodes.cutoff)).max()
    state = np.array([start, 0.0, 0.0])
    kernel = profile.packed, profile.envelope, profile.signed
    grid = nodes.offset, nodes.spacing, nodes.cutoff
    dense = _prune(*kernel, sources, weights, *grid, nodes.around(sums), factor, floor, state)
    best, at_nodes, pruned = state.tolist()
    for span in np.array(dense, dtype=np.intp).reshape(-1, 2, measure.dim):
        first, last = np.searchsorted(sources[:, 0], nodes.neighbourhood(span)[:, 0])
        near = GridSum(profile, sources[first:last], weights[first:last], sums.scale)
        at_nodes = max(at_nodes, _largest(nodes.tiles(near, span), nodes, accuracy))
    return max(best, at_nodes), max(best, pruned, factor * at_nodes)


@compiled
def _prune(
    packed: Packed,
    envelope: Array,
    signed: bool,
    sources: Array,
    weights: Array,
    offset: Array,
    spacing: Array,
    cutoff: float,
    root: Indices,
    factor: float,
    floor: float,
    state: Array,
) -> list[int]:
    """Split spans of nodes until each is ruled out, is one node, or is dense enough for a tile.

    `state` holds the largest value seen, the largest at a node, and the largest bound of a span
    that was ruled out. Returns the dense spans, flattened.
    """
    n, d = sources.shape
    rows, dense = np.arange(n), [root[0, 0] for _ in range(0)]
    spans, counts, depth = np.empty((256, 2, d), np.intp), np.empty(256, np.intp), 1
    counts[0] = n
    for a in range(d):
        spans[0, 0, a], spans[0, 1, a] = root[0, a], root[1, a]
    while depth:
        depth -= 1
        span, count, above, below = spans[depth], 0, 0.0, 0.0
        # Moving the nearby sources to the front leaves the parent's set whole for the sibling.
        for j in range(counts[depth]):
            row, term = rows[j], 1.0
            for a in range(d):
                x = (sources[row, a] - offset[a]) / spacing[a] + 0.5
                gap = max(span[0, a] - x, x - span[1, a], 0.0) * spacing[a]
                term *= envelope[int(gap / ENVELOPE_STEP)] if gap <= cutoff else 0.0
            if term > 0:
                rows[j], rows[count] = rows[count], row
                count += 1
                above += max(weights[row], 0.0) * term
                below -= min(weights[row], 0.0) * term
        bound, enough = above + below if signed else max(above, below), factor * state[0] + floor
        if bound <= enough:
            state[2] = max(state[2], bound)
            continue
        size, longest = 1.0, 0
        for a in range(d):
            size *= span[1, a] - span[0, a]
            if span[1, a] - span[0, a] > span[1, longest] - span[0, longest]:
                longest = a
        hopeless = count >= 2048 or (count >= 16 and bound > 16 * enough)
        if size == 1:
            value = 0.0
            for j in range(count):
                term = weights[rows[j]]
                for a in range(d):
                    u = offset[a] + span[0, a] * spacing[a] - sources[rows[j], a]
                    term *= profile_value(packed, u)
                value += term
            state[0], state[1] = max(state[0], abs(value)), max(state[1], abs(value))
        elif hopeless and size <= min(TILE_NODES, _NODES_PER_SOURCE * count):
            for end in range(2):
                for a in range(d):
                    dense.append(span[end, a])
        else:
            for a in range(d):
                spans[depth + 1, 0, a], spans[depth + 1, 1, a] = span[0, a], span[1, a]
            middle = (span[0, longest] + span[1, longest]) // 2
            span[1, longest] = spans[depth + 1, 0, longest] = middle
            counts[depth] = counts[depth + 1] = count
            depth += 2
    return dense
