"""The largest absolute value of a signed sum of Gaussian or flat-top kernels, in d ≤ 3.

Let a function have no frequency above T on any axis, and let its largest value be M. At a distance
t along an axis from that peak, it is still at least M cos(T t). So the largest value at the nodes
of a fine grid bounds M, once it is multiplied by a gap factor for the gaps between the nodes.

`nodes` defines spans and tiles. A dense span is one that the search leaves to be evaluated whole.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.fft import cheapest_plan
from kdecore._summation.grid import GridSum
from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices
from kdecore.density.certificate.branch_and_bound import NODES_PER_SOURCE, prune
from kdecore.density.certificate.measure import Bracket, Measure, refine
from kdecore.density.certificate.nodes import TILE_NODES, Nodes, node_count

Tile = tuple[GridSum, list[Array]]
"""The sum over the sources near a block of nodes, and the positions on each axis of that block."""

_GAP_FACTORS = {1: 1.02, 2: 1.15, 3: 1.38}
"""The gap factor in each dimension. A ratio of two norms is loose by its square, under 2."""
_FLAT_TOP_BAND = 2.0
"""The flat-top kernel's highest frequency."""
_HEAVY_PROBES = 64
_SPACED_PROBES = 128
_MOST_WASTE = 4
"""Dense spans share a lattice if the box around them has at most this many times their nodes."""


def sup_norm(measure: Measure, guess: float, floor: float) -> Bracket:
    """A bracket on the norm, whose ends differ by about the gap factor, plus a few times `floor`.

    `guess` is a guess at the norm, and affects only the time taken.
    """
    return refine(lambda slack: _bracket(measure, slack), guess, floor)


def _bracket(measure: Measure, slack: float) -> Bracket:
    # Six errors share the slack: light rows, images, cutoff, splines, and high frequencies twice.
    allowance = slack / 6
    sums = measure.with_images(measure.profile, allowance)
    accuracy = allowance / max(sums.mass, slack)
    gap_factor = _GAP_FACTORS[measure.dim]
    nodes = _nodes(measure, gap_factor, accuracy)
    # A grid of up to a quarter of a tile is visited whole, however few the sources are.
    affordable_nodes = TILE_NODES / 4 + NODES_PER_SOURCE * len(sums.sources)
    if sums.has_unlisted_images or nodes.count(sums) <= affordable_nodes:
        sums.prepare(nodes.spacing, nodes.cutoff, accuracy)
        low = _largest(nodes.tiles(sums), nodes, accuracy)
        high = gap_factor * low
    else:
        low, high = _search(measure, nodes, accuracy, allowance)
    return Bracket(max(low - slack, 0), high + gap_factor * slack)


def _nodes(measure: Measure, gap_factor: float, accuracy: float) -> Nodes:
    """Nodes so close together that cos(T × spacing / 2)^d is 1 / `gap_factor`."""
    d = measure.dim
    highest_frequency = _FLAT_TOP_BAND
    if measure.profile.is_gaussian:  # Its frequencies above this one are within the accuracy.
        highest_frequency = math.sqrt(2 * math.log(d * measure.multiplicity / accuracy))
    spacing = 2 * math.acos(gap_factor ** (-1 / d)) / highest_frequency
    return Nodes(spacing, measure.box, measure.profile.cutoff_radius(accuracy))


def _largest(tiles: Iterable[Tile], nodes: Nodes, accuracy: float, least: float = 0.0) -> float:
    """The largest absolute value at any node of these tiles, or `least` if that is larger."""
    largest = least
    for nearby, axes in tiles:
        largest = nearby.largest(axes, nodes.cutoff, accuracy, largest)
    return largest


def _search(measure: Measure, nodes: Nodes, accuracy: float, allowance: float) -> Bracket:
    """A bracket by branch and bound, for sources scattered over too many nodes to visit."""
    gap_factor = _GAP_FACTORS[measure.dim]
    sums = measure.merged.without_lightest(allowance).with_images(measure.profile, allowance)
    order = np.argsort(sums.sources[:, 0])
    sums = GridSum(sums.profile, sums.sources[order], sums.weights[order], sums.scale)

    at_probes = _largest_at_probes(measure, sums, nodes.cutoff)
    pruning = prune(sums, nodes, at_probes, allowance)
    dense_tiles = _dense_tiles(sums, pruning.dense_spans, nodes, accuracy)
    # The peak is at least `at_probes`, so no node below `least` can set the upper bound.
    least = max(pruning.largest_at_node, at_probes / gap_factor)
    largest_at_node = _largest(dense_tiles, nodes, accuracy, least)
    low = max(at_probes, largest_at_node)
    # The node that bounds the peak need not be near it, and so may lie in any span.
    high = gap_factor * max(largest_at_node, pruning.largest_pruned_bound)
    return Bracket(low, max(low, high))


def _largest_at_probes(measure: Measure, sums: GridSum, cutoff: float) -> float:
    """The largest absolute value at the heaviest points, and at some others from all over."""
    merged = measure.merged
    heaviest = merged.points[np.argsort(-np.abs(merged.weights))[:_HEAVY_PROBES]]
    probes = np.vstack([heaviest, boxes.spaced_rows(measure.points, _SPACED_PROBES)])
    values = DirectSum(sums.profile, sums.sources, sums.weights, sums.scale).at(probes, cutoff)
    return float(np.abs(values).max())


def _dense_tiles(sums: GridSum, spans: Indices, nodes: Nodes, accuracy: float) -> Iterator[Tile]:
    """The tiles of these spans, for sources that are sorted along the first axis."""
    shared = _shared_sum(sums, spans, nodes, accuracy)
    for span in spans:
        if shared is not None:
            yield from nodes.tiles(shared, span)
            continue
        reach_on_first_axis = nodes.neighbourhood(span)[:, 0]
        first, stop = np.searchsorted(sums.sources[:, 0], reach_on_first_axis)
        slab = GridSum(sums.profile, sums.sources[first:stop], sums.weights[first:stop], sums.scale)
        yield from nodes.tiles(slab, span)


def _shared_sum(sums: GridSum, spans: Indices, nodes: Nodes, accuracy: float) -> GridSum | None:
    """One prepared sum for all these spans, or None unless they lie close together."""
    if len(spans) == 0:
        return None
    hull = np.array([spans[:, 0].min(axis=0), spans[:, 1].max(axis=0)])
    if node_count(hull) > _MOST_WASTE * sum(map(node_count, spans)):
        return None
    shared = sums.within(nodes.neighbourhood(hull))
    if shared is None:
        return None
    lengths = shared.box[1] - shared.box[0] + 2 * nodes.cutoff
    if cheapest_plan(sums.profile, lengths, len(shared.sources), accuracy) is None:
        return None  # No lattice of that size fits in memory.
    shared.prepare(nodes.spacing, nodes.cutoff, accuracy)
    return shared
