"""An order of the rows in which consecutive points are close, in any dimension."""

import math

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.threads import blocks, compiled, thread_map
from kdecore._utils.validation import Array, Indices

_WORD_BITS = 62


def hilbert_order(points: Array) -> Indices:
    """Row numbers along a Hilbert curve; in one dimension, in ascending order.

    `points` are in bandwidth units. The curve visits each cell of the lattices of side 1, 1/2, ...,
    1/256 in one stretch.
    """
    if points.shape[1] == 1:
        return np.argsort(points[:, 0])
    origin = np.floor(points.min(axis=0))
    whole_bits = math.ceil(math.log2(np.max(points.max(axis=0) - origin) + 1))
    bits = min(max(whole_bits + 8, 16), _WORD_BITS)

    def keys_of(block: slice) -> NDArray[np.int64]:
        nodes = np.ldexp(points[block] - origin, bits - whole_bits).astype(np.int64)
        return _hilbert_keys(np.ascontiguousarray(nodes.T), bits)

    keys = np.hstack(thread_map(keys_of, blocks(len(points), 4096)))
    return np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])


def cell_edges(ordered: Array, side: float) -> Indices:
    """Where points in Hilbert order enter a new lattice cell, with 0 first and n last."""
    cells = np.floor(ordered / side)
    return np.flatnonzero(np.r_[True, np.any(cells[1:] != cells[:-1], axis=1), True])


@compiled
def _hilbert_keys(nodes: NDArray[np.int64], bits: int) -> NDArray[np.int64]:
    """Distances along the curve of the columns of `nodes`, as words with the highest first.

    This is the transform of Skilling (2004), Programming the Hilbert curve, with masks in place of
    branches so that it vectorises over the points. It overwrites `nodes`.
    """
    dim, n = nodes.shape
    keys = np.zeros(((dim * bits - 1) // _WORD_BITS + 1, n), np.int64)
    parity = np.zeros(n, np.int64)
    first = nodes[0]
    for level in range(bits):
        bit = bits - 1 - level
        lower = (1 << bit) - 1
        for i in range(n):
            first[i] ^= lower & -((first[i] >> bit) & 1)
        for axis in range(1, dim):
            other = nodes[axis]
            for i in range(n):
                is_set = -((other[i] >> bit) & 1)
                exchanged = (first[i] ^ other[i]) & lower & ~is_set
                first[i] ^= exchanged | (lower & is_set)
                other[i] ^= exchanged
        for axis in range(dim):  # The bits are now a Gray code: a running parity decodes it.
            other, word = nodes[axis], keys[(level * dim + axis) // _WORD_BITS]
            for i in range(n):
                parity[i] ^= (other[i] >> bit) & 1
                word[i] = 2 * word[i] + parity[i]
    return keys
