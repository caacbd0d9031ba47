"""Norms on the sphere of a signed sum of von Mises-Fisher kernels, which are Gaussians in space.

The sum is a spherical polynomial plus a small remainder, which its Legendre series bounds. Gauss's
rule in latitude and the trapezoid rule in longitude integrate that polynomial's square exactly.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ive, roots_legendre

from kdecore._summation.dispatch import KernelSum
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.density.certificate.measure import Bracket, Measure, refine
from kdecore.density.certificate.sup import sup_norm

NARROWEST = math.radians(0.2)
"""The least bandwidth. A narrower kernel would need over ten million nodes."""
_FINEST_TOL = 1e-13
_PROBE_TOL = 1e-9
_BLOCK_NODES = 2**20
_PROBES = 4096


@dataclass(frozen=True)
class SphereNorms:
    """Brackets on the norms of measures that lie on this sphere. Lengths are in bandwidths."""

    centre: Array
    radius: float

    def l2(self, measure: Measure, guess: float, floor: float) -> Bracket:
        """A bracket on the L2 norm over the sphere. The arguments are those of `l2_norm`."""
        return refine(lambda slack: self._by_quadrature(measure, slack), guess, floor)

    def sup(self, measure: Measure, guess: float, floor: float) -> Bracket:
        """A bracket whose low end is a value at a source, and whose high end holds in all space."""
        sums = KernelSum(measure.profile, measure.points, measure.weights, _PROBE_TOL)
        probes = boxes.spaced_rows(measure.points, _PROBES)
        largest_seen = float(np.abs(sums.at(probes)).max())
        low = max(largest_seen - _PROBE_TOL * measure.sums.mass, 0)
        return Bracket(low, sup_norm(measure, guess, floor).high)

    def _by_quadrature(self, measure: Measure, slack: float) -> Bracket:
        # An error of `tol` in each kernel moves the norm by at most tol × norm_per_tol.
        norm_per_tol = measure.sums.mass * math.sqrt(4 * math.pi) * self.radius
        # Three such errors add up: the series' remainder in the rule and in the integral, and the
        # error of the sums.
        tol = max(slack / 3 / max(norm_per_tol, slack), _FINEST_TOL)
        margin = 3 * tol * norm_per_tol

        degree = least_degree(self.radius**2, tol)
        ring_heights, ring_weights = roots_legendre(degree + 1)
        longitudes = np.linspace(0, 2 * math.pi, 2 * degree + 1, endpoint=False)
        ring_size = len(longitudes)
        sums = KernelSum(measure.profile, measure.points, measure.weights, tol, reused=True)
        reach = boxes.widened(measure.sums.box, measure.profile.cutoff_radius(tol))
        squares = 0.0
        for rings in blocks(len(ring_heights), 1 + _BLOCK_NODES // ring_size):
            nodes = self._nodes(ring_heights[rings], longitudes)
            reached = np.flatnonzero(boxes.inside(nodes, reach))
            ring_of_node = reached // ring_size
            weights = ring_weights[rings][ring_of_node]
            squares += float(weights @ sums.at(nodes[reached]) ** 2)
        norm = self.radius * math.sqrt(squares * 2 * math.pi / ring_size)
        return Bracket(max(norm - margin, 0), norm + margin)

    def _nodes(self, heights: Array, longitudes: Array) -> Array:
        """The points at these longitudes, ring after ring. A height is the sine of a latitude."""
        equator = self.radius * np.column_stack([np.cos(longitudes), np.sin(longitudes)])
        z = heights[:, None, None]
        nodes = np.empty((len(heights), len(longitudes), 3))
        nodes[:, :, :2] = np.sqrt(1 - z * z) * equator
        nodes[:, :, 2:] = self.radius * z
        return nodes.reshape(-1, 3) + self.centre


def least_degree(concentration: float, tol: float) -> int:
    """The degree beyond which the Legendre series of exp(κ(cos θ - 1)) adds at most `tol`."""
    term_count = math.ceil(10 * math.sqrt(concentration)) + 40  # Later terms add under 1e-20.
    # The term of degree l is (2l + 1) times a scaled spherical Bessel function, of order l + 1/2.
    orders = np.arange(term_count) + 0.5
    terms = 2 * orders * math.sqrt(math.pi / (2 * concentration)) * ive(orders, concentration)
    tail_sums = np.cumsum(terms[::-1])
    # The number of terms that are needed is one more than the last one's degree, which is safe.
    return int(np.count_nonzero(tail_sums > tol))
