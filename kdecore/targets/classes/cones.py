"""A chart of Hölder's class for β ≤ 1, in which a function is the lower envelope of some cones.

A cone is a + L |x - y|^β, with its apex at the height a over the point y. For β ≤ 1, the minimum
of any cones has a radius of at most L (McShane's extension). That stays true if it is negated,
shifted, or clipped between zero and a ceiling that brings it down at the edges. One such shift
gives it mass 1.

The coordinates are the heights of the apexes, one at each knot. So a cusp takes one coordinate,
whereas a penalty on the radius would give the search a corner for every pair of knots.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.cardinal import centres
from kdecore._splines.charts import MOST_PIECES, random_outline, smoothing
from kdecore._splines.tape import plain
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array
from kdecore.targets.classes.charts import ClassChart

_START_SCALES = (0.03, 0.3)
"""A random start has apexes that vary by one of these fractions of L."""

_STEP_SCALE = 0.1
"""A search's step of length 1 moves the apexes by about this fraction of L."""


class ConeChart(ClassChart):
    """An envelope of cones, whose cusps point down if `kind` is "valleys", and up if "peaks"."""

    @property
    def has_members(self) -> bool:
        return self._ceiling.mean() > 1  # A mass of 1 must fit under the ceiling.

    @property
    def can_refine(self) -> bool:
        return self.pieces < MOST_PIECES

    @cached_property
    def _cone(self) -> Array:
        """The height of a cone above its apex, at each distance from 0 to `pieces` knots."""
        lags = np.arange(self.pieces + 1)
        if self.over.periodic:
            lags = np.minimum(lags, self.pieces - lags)
        radius = self._safe_radius(height=1 + self.over.L, allowances=2)
        return radius * (lags / self.pieces) ** self.beta

    @cached_property
    def _ceiling(self) -> Array:
        """The greatest value that a member can have at each knot."""
        if self.over.periodic:
            return np.full(self.pieces, 2.0 * self.pieces)  # Too high for any density to reach.
        from_nearer_edge = np.minimum(self._cone, self._cone[::-1])
        return from_nearer_edge[:-1]  # The last knot is the first one again.

    def _coefficients(self, coordinates: Any, arithmetic: Arithmetic) -> Any:
        # `plain` takes the values without their gradients.
        apexes = coordinates * self.over.L
        plain_apexes = plain(apexes)
        lowest_cone = _lowest_cones(plain_apexes, np.argsort(plain_apexes), self._cone)
        distances = np.abs(np.arange(self.pieces) - lowest_cone)
        # Measuring from the lowest apex keeps a large common offset from costing digits.
        envelope = apexes[lowest_cone] - plain_apexes.min()
        envelope = envelope + self._cone[distances]
        if self.kind == "peaks":
            envelope = -envelope
        return self._shifted_to_mass_one(envelope)

    def _shifted_to_mass_one(self, values: Any) -> Any:
        """Shift the values so that their mean is 1, once clipped between zero and the ceiling."""
        from scipy.optimize import brentq

        ceiling = self._ceiling
        plain_values = plain(values)

        def excess_mass(shift: float) -> float:
            return np.clip(plain_values + shift, 0, ceiling).mean() - 1

        # Root finding shows which values get clipped.
        largest_shift = 2 * (self.over.L + 1)
        shifted = plain_values + brentq(excess_mass, -largest_shift, largest_shift)
        at_ceiling = shifted >= ceiling
        is_unclipped = (shifted > 0) & ~at_ceiling

        # Given that, the shift solves a linear equation, through which gradients can pass.
        sum_left_for_unclipped = self.pieces - ceiling @ at_ceiling
        shortfall = sum_left_for_unclipped - (values * is_unclipped).sum()
        shift = shortfall / max(is_unclipped.sum(), 1)
        unclipped_part = np.maximum((values + shift) * is_unclipped, 0)
        return np.minimum(unclipped_part + ceiling * at_ceiling, ceiling)

    def start(self, rng: np.random.Generator) -> Array:
        scale = rng.choice(_START_SCALES)
        return scale * random_outline(centres(self.pieces) + 0.5, rng)

    def _from_coarser(self, coarser: Any, coordinates: Array) -> Array:
        return np.interp(centres(self.pieces), centres(coarser.pieces), coordinates, period=1)

    def metric(self, coordinates: Array, order: int) -> Callable[[Array], Array]:
        return smoothing(np.full(self.pieces, _STEP_SCALE), order, periodic=True)


@compiled
def _lowest_cones(apexes: Array, order: Any, cone: Array) -> Any:
    """Return the index of the cone that is lowest at each knot. `order` sorts the apexes."""
    heights = np.full(len(apexes), np.inf)
    lowest = np.arange(len(apexes))
    for j in order:
        # By the triangle inequality, a cone that is not lowest at its own apex is lowest nowhere.
        if apexes[j] < heights[j]:
            for i in range(len(apexes)):
                height = apexes[j] + cone[abs(i - j)]
                if height < heights[i]:
                    heights[i] = height
                    lowest[i] = j
    return lowest
