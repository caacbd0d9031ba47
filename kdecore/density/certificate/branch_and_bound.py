"""Ruling out the spans of nodes in which a sum of kernels cannot be above a known value.

A span is a box of nodes, as in `nodes`. A node's cell is the space that is nearer to it than to any
other node. A span is dense if evaluating all its nodes is likely to be quicker than splitting it.
"""

from typing import NamedTuple

import numpy as np

from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import ENVELOPE_STEP, Packed, profile_value
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.density.certificate.nodes import TILE_NODES, Nodes

NODES_PER_SOURCE = 500
"""Up to this many nodes for each source, evaluating them all is quicker than a search."""
_DEEPEST = 256
"""No span can be halved more often than this."""
_HOPELESS_RATIO = 16
"""A span whose bound is this many times too high will hardly be ruled out by splitting it."""
_FEW_SOURCES = 16
"""A hopeless span is dense only if it has at least this many sources."""
_MANY_SOURCES = 128
"""Any other span is dense only if it has at least this many sources, and is small."""
_SMALL_SPAN = TILE_NODES // 16
_SMALL_SPAN_PER_SOURCE = 64
"""A span that may yet be ruled out is split until it has at most this many nodes per source."""


class Pruning(NamedTuple):
    """What the search found. Every node was evaluated, ruled out, or left in a dense span."""

    largest_at_node: float
    largest_pruned_bound: float
    dense_spans: Indices
    """The spans that are better evaluated as tiles, in an array of shape (spans, 2, d)."""


class _Terms(NamedTuple):
    """The sum and the nodes, in a form that compiled code takes."""

    packed: Packed
    envelope: Array
    signed: bool
    sources: Array
    weights: Array
    offset: Array
    spacing: Array
    cutoff: float


def prune(sums: GridSum, nodes: Nodes, known_value: float, allowance: float) -> Pruning:
    """Halve spans until each is ruled out, is one node, or is dense.

    A span is ruled out if its bound is at most the largest value seen, plus `allowance`. The first
    value seen is `known_value`.
    """
    profile = sums.profile
    terms = _Terms(
        profile.packed,
        profile.envelope,
        profile.signed,
        sums.sources,
        sums.weights,
        nodes.offset,
        nodes.spacing,
        nodes.cutoff,
    )
    root = nodes.around(sums)
    at_node, pruned_bound, dense = _prune(terms, root, known_value, allowance)
    dense_spans = np.array(dense, dtype=np.intp).reshape(-1, *root.shape)
    return Pruning(at_node, pruned_bound, dense_spans)


@compiled
def _prune(
    terms: _Terms, root: Indices, known_value: float, allowance: float
) -> tuple[float, float, list[int]]:
    """The fields of a `Pruning`, with the dense spans flattened into one list."""
    n, d = terms.sources.shape
    largest_at_node = 0.0
    largest_pruned_bound = 0.0
    dense = [root[0, 0] for _ in range(0)]  # An empty list, of a type that Numba can infer.

    # `spans` is a stack. The sources near spans[i] are among rows[: source_counts[i]].
    rows = np.arange(n)
    spans = np.empty((_DEEPEST, 2, d), np.intp)
    source_counts = np.empty(_DEEPEST, np.intp)
    _copy_span(root, spans[0])
    source_counts[0] = n
    depth = 1
    while depth:
        depth -= 1
        span = spans[depth]
        bound, source_count = _bound(terms, span, rows[: source_counts[depth]])
        threshold = max(known_value, largest_at_node) + allowance
        if bound <= threshold:
            largest_pruned_bound = max(largest_pruned_bound, bound)
            continue
        node_count, longest = _size_and_longest_axis(span)
        if node_count == 1:
            value = _value_at_node(terms, span[0], rows[:source_count])
            largest_at_node = max(largest_at_node, abs(value))
        elif _is_dense(node_count, source_count, bound > _HOPELESS_RATIO * threshold):
            for end in range(2):
                for axis in range(d):
                    dense.append(span[end, axis])
        else:
            # The lower half takes the span's place on the stack, and the upper half goes above it.
            upper_half = spans[depth + 1]
            _copy_span(span, upper_half)
            middle = (span[0, longest] + span[1, longest]) // 2
            span[1, longest] = middle
            upper_half[0, longest] = middle
            source_counts[depth] = source_count
            source_counts[depth + 1] = source_count
            depth += 2
    return largest_at_node, largest_pruned_bound, dense


@compiled
def _bound(terms: _Terms, span: Indices, rows: Indices) -> tuple[float, int]:
    """A bound on the absolute sum over a span's cells, and the number of sources near the span.

    Those sources are swapped to the front of `rows`, which keeps the others for a sibling span.
    """
    sources = terms.sources
    weights = terms.weights
    offset = terms.offset
    spacing = terms.spacing
    envelope = terms.envelope
    near_count = 0
    positive_part = 0.0
    negative_part = 0.0
    for j in range(len(rows)):
        row = rows[j]
        height = 1.0
        for axis in range(sources.shape[1]):
            # In these units, the cell around node i runs from i to i + 1.
            x = (sources[row, axis] - offset[axis]) / spacing[axis] + 0.5
            gap = max(span[0, axis] - x, x - span[1, axis], 0.0) * spacing[axis]
            height *= envelope[int(gap / ENVELOPE_STEP)] if gap <= terms.cutoff else 0.0
        if height > 0:
            rows[j], rows[near_count] = rows[near_count], row
            near_count += 1
            positive_part += max(weights[row], 0.0) * height
            negative_part -= min(weights[row], 0.0) * height
    # Unless the kernel changes sign, the two parts can only cancel each other.
    if terms.signed:
        return positive_part + negative_part, near_count
    return max(positive_part, negative_part), near_count


@compiled
def _is_dense(node_count: float, source_count: int, is_hopeless: bool) -> bool:
    """Whether evaluating every node of a span is likely to be quicker than splitting it."""
    if node_count > min(TILE_NODES, NODES_PER_SOURCE * source_count):
        return False
    if is_hopeless:
        return source_count >= _FEW_SOURCES
    small_span = min(_SMALL_SPAN, _SMALL_SPAN_PER_SOURCE * source_count)
    return source_count >= _MANY_SOURCES and node_count <= small_span


@compiled
def _value_at_node(terms: _Terms, node: Indices, rows: Indices) -> float:
    value = 0.0
    for row in rows:
        term = terms.weights[row]
        for axis in range(len(node)):
            position = terms.offset[axis] + node[axis] * terms.spacing[axis]
            term *= profile_value(terms.packed, position - terms.sources[row, axis])
        value += term
    return value


@compiled
def _size_and_longest_axis(span: Indices) -> tuple[float, int]:
    node_count = 1.0
    longest = 0
    for axis in range(span.shape[1]):
        side = span[1, axis] - span[0, axis]
        node_count *= side
        if side > span[1, longest] - span[0, longest]:
            longest = axis
    return node_count, longest


@compiled
def _copy_span(source: Indices, destination: Indices) -> None:
    """`destination[:] = source`, which Numba would take seconds to compile."""
    for end in range(2):
        for axis in range(source.shape[1]):
            destination[end, axis] = source[end, axis]
