"""An order of the rows in which consecutive points are close, in any dimension."""

import math

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.threads import blocks, compiled, thread_map
from kdecore._utils.validation import Array, Indices

_WORD_BITS = 62
"""A key is stored in int64 words, each of which holds this many of its bits."""
_FRACTION_BITS = 8
"""The curve resolves at least this many binary places of a bandwidth."""
_FEWEST_BITS = 16
_ROWS_PER_TASK = 4096


def hilbert_order(points: Array) -> Indices:
    """Row numbers along a Hilbert curve; in one dimension, in ascending order.

    `points` are in bandwidth units. The curve visits each cell of the lattices of side 1, 1/2, ...,
    1/256 in one stretch.
    """
    if points.shape[1] == 1:
        return np.argsort(points[:, 0])
    origin = np.floor(points.min(axis=0))
    extent = np.max(points.max(axis=0) - origin)
    whole_bits = math.ceil(math.log2(extent + 1))
    bits = min(max(whole_bits + _FRACTION_BITS, _FEWEST_BITS), _WORD_BITS)

    def keys_of(block: slice) -> NDArray[np.int64]:
        fraction_bits = bits - whole_bits
        nodes = np.ldexp(points[block] - origin, fraction_bits).astype(np.int64)
        return _hilbert_keys(np.ascontiguousarray(nodes.T), bits)

    keys = np.hstack(thread_map(keys_of, blocks(len(points), _ROWS_PER_TASK)))
    if len(keys) == 1:
        return np.argsort(keys[0])
    return np.lexsort(keys[::-1])  # lexsort takes the most significant key last.


def cell_edges(ordered: Array, side: float) -> Indices:
    """The rows at which points in Hilbert order enter a new lattice cell, followed by n."""
    cells = np.floor(ordered / side)
    enters_new_cell = np.any(cells[1:] != cells[:-1], axis=1)
    return np.flatnonzero(np.concatenate([[True], enters_new_cell, [True]]))


@compiled
def _hilbert_keys(nodes: NDArray[np.int64], bits: int) -> NDArray[np.int64]:
    """Each column's distance along the curve, as a column of words with the highest word first.

    This is the transform of Skilling (2004), Programming the Hilbert curve, with masks in place of
    branches so that it vectorises over the points. It overwrites `nodes`.
    """
    dim, n = nodes.shape
    word_count = (dim * bits - 1) // _WORD_BITS + 1
    keys = np.zeros((word_count, n), np.int64)
    parity = np.zeros(n, np.int64)
    first = nodes[0]
    for level in range(bits):
        bit = bits - 1 - level
        lower_bits = (1 << bit) - 1
        # Where an axis has this bit set, the first axis's lower bits are inverted. Where it has
        # not, they are exchanged with that axis's.
        for i in range(n):
            first[i] ^= lower_bits & _ones_if_set(first[i], bit)
        for axis in range(1, dim):
            other = nodes[axis]
            for i in range(n):
                is_set = _ones_if_set(other[i], bit)
                inverted = lower_bits & is_set
                exchanged = (first[i] ^ other[i]) & lower_bits & ~is_set
                first[i] ^= exchanged | inverted
                other[i] ^= exchanged
        # This level's bits are now a Gray code, which a running parity decodes.
        for axis in range(dim):
            coordinates = nodes[axis]
            word = keys[(level * dim + axis) // _WORD_BITS]
            for i in range(n):
                parity[i] ^= (coordinates[i] >> bit) & 1
                word[i] = 2 * word[i] + parity[i]
    return keys


@compiled
def _ones_if_set(value: int, bit: int) -> int:
    """A mask of all ones if this bit of the value is set, and of all zeros if not."""
    return -((value >> bit) & 1)
