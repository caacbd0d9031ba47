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
"""A narrower kernel would need over ten million nodes."""
_FINEST_TOL, _PROBE_TOL = 1e-13, 1e-9
_BLOCK_NODES, _PROBES = 2**20, 4096


@dataclass(frozen=True)
class SphereNorms:
    """For measures in bandwidth units that lie on the sphere with this centre and radius."""

    centre: Array
    radius: float

    def l2(self, measure: Measure, guess: float, floor: float) -> Bracket:
        """A bracket that is narrow beside the norm, or beside `floor`."""
        return refine(lambda slack: self._by_quadrature(measure, slack), guess, floor)

    def sup(self, measure: Measure, guess: float, floor: float) -> Bracket:
        """The supremum is at most that over all of space, and at least the value at any source."""
        sums = KernelSum(measure.profile, measure.points, measure.weights, _PROBE_TOL)
        seen = float(np.abs(sums.at(boxes.spaced_rows(measure.points, _PROBES))).max())
        low = max(seen - _PROBE_TOL * measure.sums.mass, 0)
        return Bracket(low, sup_norm(measure, guess, floor).high)

    def _by_quadrature(self, measure: Measure, slack: float) -> Bracket:
        # The remainder counts in the rule and in the integral, and the sums' own error once.
        spread = measure.sums.mass * math.sqrt(4 * math.pi) * self.radius
        tol = max(slack / 3 / max(spread, slack), _FINEST_TOL)
        degree = least_degree(self.radius**2, tol)
        heights, weights = roots_legendre(degree + 1)
        longitudes = np.linspace(0, 2 * math.pi, 2 * degree + 1, endpoint=False)
        circle = self.radius * np.column_stack([np.cos(longitudes), np.sin(longitudes)])
        sums = KernelSum(measure.profile, measure.points, measure.weights, tol, reused=True)
        reached = boxes.widened(measure.sums.box, measure.profile.cutoff_radius(tol))
        squares = 0.0
        for rings in blocks(len(heights), 1 + _BLOCK_NODES // len(circle)):
            z = heights[rings, None, None]
            parts = np.sqrt(1 - z * z) * circle, np.tile(self.radius * z, (1, len(circle), 1))
            nodes = np.concatenate(parts, axis=2).reshape(-1, 3) + self.centre
            near = np.flatnonzero(boxes.inside(nodes, reached))
            squares += float(weights[rings][near // len(circle)] @ sums.at(nodes[near]) ** 2)
        norm = self.radius * math.sqrt(squares * 2 * math.pi / len(circle))
        return Bracket(max(norm - 3 * tol * spread, 0), norm + 3 * tol * spread)


def least_degree(concentration: float, tol: float) -> int:
    """The degree beyond which the Legendre series of exp(κ(cos θ - 1)) adds at most `tol`."""
    orders = np.arange(math.ceil(10 * math.sqrt(concentration)) + 40) + 0.5  # The rest is < 1e-20.
    terms = 2 * orders * math.sqrt(math.pi / (2 * concentration)) * ive(orders, concentration)
    return int(np.count_nonzero(np.cumsum(terms[::-1]) > tol))
