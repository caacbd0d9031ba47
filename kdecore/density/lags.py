"""Sums of a Gaussian's derivatives over all pairs of points on a line, in linear time.

For each octave of scales, the points are spread onto a lattice 8 to 16 times finer than the
scale, and the weight of the pairs at each lag is tabulated. Only occupied nodes are stored, so
outliers and heavy tails cost nothing extra.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermeval

from kdecore.density.spread import Axis
from kdecore.threads import compiled
from kdecore.validation import Array

_NODES_PER_SCALE = 8
_LAGS = 2 * _NODES_PER_SCALE * 9  # nine standard deviations at the top of an octave


class DerivativeSums:
    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._tables: dict[int, Array] = {}

    def __call__(self, order: int, scale: float) -> float:
        """(-1)^r Σ p_i p_j φ^(2r)((x_i - x_j) / g), for order r and scale g.

        Over g^(2r+1), it is the squared norm of the r-th derivative of a KDE of bandwidth g/√2.
        """
        octave = math.floor(math.log2(scale))
        step = 2.0**octave / _NODES_PER_SCALE
        if octave not in self._tables:
            self._tables[octave] = _weight_by_lag(self._axis.values, self._axis.shares, step)
        u = np.arange(_LAGS) * (step / scale)
        derivative = hermeval(u, [0] * (2 * order) + [(-1) ** order]) * np.exp(-u * u / 2)
        return float(self._tables[octave] @ derivative) / math.sqrt(2 * math.pi)


@compiled
def _weight_by_lag(values: Array, shares: Array, step: float) -> Array:
    nodes = np.empty(4 * len(values), np.int64)
    masses = np.empty(4 * len(values))
    count, last_node, position = 0, -1, 0.0
    for i in range(len(values)):
        if i > 0:
            # A gap beyond the last lag may as well be short, which keeps positions exact.
            position += min((values[i] - values[i - 1]) / step, _LAGS + 4.0)
        first = int(position)
        for node in range(max(first, last_node + 1), first + 4):
            nodes[count], masses[count] = node, 0.0
            count += 1
        last_node = first + 3
        # Cubic Lagrange weights keep three moments, where linear binning would add variance.
        t, share = position - first, shares[i]
        masses[count - 4] -= share * t * (t - 1) * (t - 2) / 6
        masses[count - 3] += share * (t + 1) * (t - 1) * (t - 2) / 2
        masses[count - 2] -= share * (t + 1) * t * (t - 2) / 2
        masses[count - 1] += share * (t + 1) * t * (t - 1) / 6

    run = np.ones(count, np.int64)  # how many nodes follow without a gap, this one included
    for a in range(count - 2, -1, -1):
        if nodes[a + 1] == nodes[a] + 1:
            run[a] = run[a + 1] + 1
    table = np.zeros(_LAGS)
    for a in range(count):
        twice, b = 2 * masses[a], a
        while b < count and nodes[b] - nodes[a] < _LAGS:
            lag = nodes[b] - nodes[a]
            length = min(run[b], _LAGS - lag)
            for k in range(length):  # unsigned indices let this loop use SIMD
                table[np.uint64(lag + k)] += twice * masses[np.uint64(b + k)]
            b += run[b]
    table[0] /= 2
    return table
