"""Sums of a Gaussian's derivatives over all pairs of points on a line or a circle, in linear time.

For each octave of scales, the points are spread onto a lattice 8 to 16 times finer than the
scale, and the weight of the pairs at each lag is tabulated. Only occupied nodes are stored, so
outliers and heavy tails cost nothing extra. Around a circle, a Fourier series takes over.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermeval

from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.sample import Axis

_NODES_PER_SCALE = 8
_LAGS = 2 * _NODES_PER_SCALE * 9  # nine standard deviations at the top of an octave
_STRETCH = 2048
_MOST_FREQUENCIES = 2**18
"""A kernel that needs more is so narrow that hardly a pair meets across the cut."""


class DerivativeSums:
    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._tables: dict[int, Array] = {}
        self._power = np.empty(0)
        self._nodes = np.empty(4 * len(axis.values), np.intp)
        self._masses = np.empty(4 * len(axis.values))

    def __call__(self, order: int, scale: float) -> float:
        """(-1)^r Σ p_i p_j φ^(2r)((x_i - x_j) / g), for order r and scale g.

        Over g^(2r+1), it is the squared norm of the r-th derivative of a KDE of bandwidth g/√2.
        """
        values, period = self._axis.values, self._axis.period
        frequencies = 12 / scale * period / (2 * math.pi)
        if period - (values[-1] - values[0]) < 9 * scale and frequencies < _MOST_FREQUENCIES:
            return self._around_the_circle(order, scale, math.ceil(frequencies) + 1)
        octave = math.floor(math.log2(scale))
        step = 2.0**octave / _NODES_PER_SCALE
        if octave not in self._tables:
            count = _spread(self._axis.values, self._axis.shares, step, self._nodes, self._masses)
            self._tables[octave] = _weight_by_lag(self._nodes[:count], self._masses[:count])
        u = np.arange(_LAGS) * (step / scale)
        derivative = hermeval(u, [0] * (2 * order) + [(-1) ** order]) * np.exp(-u * u / 2)
        return float(self._tables[octave] @ derivative) / math.sqrt(2 * math.pi)

    def _around_the_circle(self, order: int, scale: float, count: int) -> float:
        axis, turn = self._axis, 2 * math.pi / self._axis.period
        if count > len(self._power):
            import finufft

            data = turn * axis.values, axis.shares.astype(complex)
            eps = 1e-12 + 1e-14 * count  # Rounding grows with the frequency.
            coefficients = finufft.nufft1d1(*data, 8 * count, eps=eps, nthreads=1)
            self._power = np.abs(coefficients[4 * count :]) ** 2
        u = scale * turn * np.arange(count)
        terms = u ** (2 * order) * np.exp(-u * u / 2) * self._power[:count]
        return max(float(2 * terms.sum() - terms[0]) * scale / axis.period, 1e-100)


@compiled
def _spread(values: Array, shares: Array, step: float, nodes: Indices, masses: Array) -> int:
    """Write the occupied nodes and their masses, and return how many there are."""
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
    return count


@vectorised
def _weight_by_lag(nodes: Indices, masses: Array) -> Array:
    """Lay one stretch of the lattice out in full, and correlate four nodes at a time with it."""
    table, line, a = np.zeros(_LAGS), np.zeros(_STRETCH + _LAGS + 4), 0
    while a < len(nodes):
        first, end, origin = a, a, nodes[a]
        while end < len(nodes) and nodes[end] - origin < len(line):
            line[nodes[end] - origin] = masses[end]
            end += 1
        while a < end and nodes[a] - origin < _STRETCH:
            start = nodes[a]
            x = line[start - origin :]
            m0, m1, m2, m3 = 2 * x[0], 2 * x[1], 2 * x[2], 2 * x[3]
            for lag in range(_LAGS):
                table[lag] += m0 * x[lag] + m1 * x[lag + 1] + m2 * x[lag + 2] + m3 * x[lag + 3]
            while a < end and nodes[a] < start + 4:
                a += 1
        for b in range(first, end):
            line[nodes[b] - origin] = 0.0
    table[0] /= 2
    return table
