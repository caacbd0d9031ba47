"""Sums of a Gaussian's derivatives over all pairs of points on a line or a circle, in linear time.

For each octave of scales, the points are spread onto a lattice 8 to 16 times finer than the
scale, and the weight of the pairs at each lag is tabulated. Only occupied nodes are stored, so
outliers and heavy tails cost nothing extra. Around a circle, a Fourier series takes over.
"""

import math

import numpy as np

from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.sample import Axis

_NODES_PER_SCALE = 8
_REACH = 9
"""The standard deviations beyond which the Gaussian and its derivatives are negligible."""
_LAGS = 2 * _NODES_PER_SCALE * _REACH
"""A scale at the top of its octave spans twice as many nodes as one at the bottom."""
_STENCIL = 4
"""The nodes that share each point's weight."""
_STRETCH = 2048
"""The number of nodes that are copied into a dense array at a time, to stay in the cache."""
_HIGHEST_FREQUENCY = 12
"""In units of one over the scale. The Gaussian's transform is negligible beyond it."""
_MOST_FREQUENCIES = 2**18
"""A kernel that needs more is so narrow that hardly a pair meets across the period's end."""


class DerivativeSums:
    """The sums for one axis. It keeps a table of pair weights by lag for each octave of scales."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._tables: dict[int, Array] = {}
        self._power = np.empty(0)
        self._nodes = np.empty(_STENCIL * len(axis.values), np.intp)
        self._masses = np.empty(_STENCIL * len(axis.values))

    def __call__(self, order: int, scale: float) -> float:
        """(-1)^r Σ p_i p_j φ^(2r)((x_i - x_j) / g), for order r and scale g.

        Divided by g^(2r+1), it is ‖D^r f‖² for the KDE f of bandwidth g/√2.
        """
        values = self._axis.values
        period = self._axis.period
        frequencies = _HIGHEST_FREQUENCY / scale * period / (2 * math.pi)
        gap_at_cut = period - (values[-1] - values[0])
        if gap_at_cut < _REACH * scale and frequencies < _MOST_FREQUENCIES:
            return self._around_the_circle(order, scale, math.ceil(frequencies) + 1)
        octave = math.floor(math.log2(scale))
        step = 2.0**octave / _NODES_PER_SCALE
        if octave not in self._tables:
            count = _spread(self._axis.values, self._axis.shares, step, self._nodes, self._masses)
            self._tables[octave] = _weight_by_lag(self._nodes[:count], self._masses[:count])
        total = _dot_with_gaussian_derivative(self._tables[octave], 2 * order, step / scale)
        return (-1) ** order * total / math.sqrt(2 * math.pi)

    def _around_the_circle(self, order: int, scale: float, count: int) -> float:
        """The same sum by Parseval's identity, from `count` Fourier coefficients."""
        axis = self._axis
        radians_per_unit = 2 * math.pi / axis.period
        if count > len(self._power):
            import finufft

            angles = radians_per_unit * axis.values
            shares = axis.shares.astype(complex)
            eps = 1e-12 + 1e-14 * count  # Rounding grows with the frequency.
            # The search goes on to narrower scales, so compute more than this one needs.
            kept = 4 * count
            coefficients = finufft.nufft1d1(angles, shares, 2 * kept, eps=eps, nthreads=1)
            self._power = np.abs(coefficients[kept:]) ** 2
        u = scale * radians_per_unit * np.arange(count)
        terms = u ** (2 * order) * np.exp(-u * u / 2) * self._power[:count]
        over_all_frequencies = float(2 * terms.sum() - terms[0])
        # Callers divide by the sum, which is zero for an even spread around the circle.
        return max(over_all_frequencies * scale / axis.period, 1e-100)


@compiled
def _dot_with_gaussian_derivative(table: Array, order: int, step: float) -> float:
    """Σ_k table[k] He(u) exp(-u²/2) at u = k · step, for the Hermite polynomial of this order."""
    total = 0.0
    for lag in range(len(table)):
        u = lag * step
        previous = 0.0
        hermite = 1.0
        for degree in range(order):
            following = u * hermite - degree * previous
            previous = hermite
            hermite = following
        total += table[lag] * hermite * math.exp(-u * u / 2)
    return total


@compiled
def _spread(values: Array, shares: Array, step: float, nodes: Indices, masses: Array) -> int:
    """Spread sorted values onto a lattice. Write its occupied nodes and masses, and count them.

    Cubic Lagrange weights keep three moments, where linear binning would add variance.
    """
    count = 0
    next_new_node = 0
    # Positions are measured from an anchor, which is a value that lies on a node.
    anchor = values[0]
    anchor_node = 0
    cell = 0
    per_step = 1 / step
    i = 0
    while i < len(values):
        position = (values[i] - anchor) * per_step
        if position > cell + _LAGS + 2 * _STENCIL:
            # No pair within `_LAGS` spans this gap, so shorten it, to keep the positions exact.
            anchor = values[i]
            anchor_node += cell + _LAGS + 2 * _STENCIL
            position = 0.0
        cell = int(position)

        # The moments of the offsets within this cell.
        m0 = m1 = m2 = m3 = 0.0
        offset = position - cell
        while offset < 1:
            share = shares[i]
            m0 += share
            m1 += share * offset
            m2 += share * offset**2
            m3 += share * offset**3
            i += 1
            if i == len(values):
                break
            offset = (values[i] - anchor) * per_step - cell

        first_node = anchor_node + cell
        for node in range(max(first_node, next_new_node), first_node + _STENCIL):
            nodes[count] = node
            masses[count] = 0.0
            count += 1
        next_new_node = first_node + _STENCIL
        # The Lagrange polynomials for the nodes at -1, 0, 1 and 2, summed over the cell.
        masses[count - 4] -= (m3 - 3 * m2 + 2 * m1) / 6
        masses[count - 3] += (m3 - 2 * m2 - m1 + 2 * m0) / 2
        masses[count - 2] -= (m3 - m2 - 2 * m1) / 2
        masses[count - 1] += (m3 - m1) / 6
    return count


@vectorised
def _weight_by_lag(nodes: Indices, masses: Array) -> Array:
    """The total weight of the ordered pairs of nodes at each lag.

    Each stretch of the lattice is copied into the dense array `line`, with its empty nodes. Four
    consecutive nodes at a time are then multiplied by the nodes at every lag after them.
    """
    table = np.zeros(_LAGS)
    line = np.zeros(_STRETCH + _LAGS + 4)
    current = 0
    while current < len(nodes):
        first = current
        origin = nodes[first]
        end = first
        while end < len(nodes) and nodes[end] - origin < len(line):
            line[nodes[end] - origin] = masses[end]
            end += 1
        while current < end and nodes[current] - origin < _STRETCH:
            start = nodes[current]
            x = line[start - origin :]
            m0 = x[0]
            m1 = x[1]
            m2 = x[2]
            m3 = x[3]
            for lag in range(_LAGS):
                table[lag] += m0 * x[lag] + m1 * x[lag + 1] + m2 * x[lag + 2] + m3 * x[lag + 3]
            while current < end and nodes[current] < start + 4:
                current += 1
        for laid_out in range(first, end):
            line[nodes[laid_out] - origin] = 0.0
    # Two different nodes make a pair in either order.
    table[1:] *= 2
    return table
