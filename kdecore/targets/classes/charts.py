"""Charts of a class on a line: maps from unconstrained coordinates to splines in the class.

A search for a counterexample to a claim moves in these coordinates, so every function that it
tries is a member. `cones` and `shrinking` hold the two kinds of chart, and `spaces` chooses one.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.bsplines import BSplines
from kdecore._splines.cardinal import Cardinal
from kdecore._splines.charts import Chart
from kdecore._splines.floats import FLOATS
from kdecore._splines.function import Function, from_piecewise, provenance_of
from kdecore._splines.piecewise import Piecewise
from kdecore._utils.validation import Array
from kdecore.targets.spline import Spline

_MARGIN = 1e-9
"""The share of the radius that is left unused, beyond an allowance for its rounding."""
_COEFFICIENT_ROUNDING = 1e-15
"""The relative rounding error that is allowed for in a spline's coefficients."""


@dataclass(frozen=True, eq=False)
class Member:
    """A member of a class, as the coefficients and the degree of a `Spline`."""

    coefficients: Any
    degree: int

    def pieces(self, arithmetic: Arithmetic) -> Piecewise:
        """Return the member as a piecewise polynomial, scaled to mass 1 in this arithmetic."""
        count = len(self.coefficients)
        # The coefficients are continued periodically, for the B-splines that overlap the ends.
        padding = (self.degree + 1) // 2 + 1
        indices = np.arange(-padding, count + padding + 1)
        padded = self.coefficients[indices % count]
        # A B-spline's knots start (degree + 1)/2 steps before its centre.
        first_knot = -padding - (self.degree + 1) / 2
        knot_steps = first_knot + np.arange(len(indices) + self.degree + 1)
        splines = BSplines(-0.5, 0.5, knot_steps / count, padded, self.degree)
        mass = arithmetic.exactly(self.coefficients).sum() / count
        # At an even degree the knots are half a step from the ends. Halving every piece makes them
        # all equally long again.
        piece_count = 2 * count if self.degree % 2 == 0 else count
        breaks = np.linspace(-0.5, 0.5, piece_count + 1)
        pieces = splines.pieces(arithmetic).on(arithmetic.exactly(breaks))
        return pieces.scaled(1 / mass)


def as_spline(function: Function) -> Spline:
    """Convert a function that was drawn from a class to a `Spline`."""
    member, periodic = provenance_of(function)
    if not isinstance(member, Member):
        raise ValueError(
            "only a function that was drawn from a class can be tested; give this one as a "
            "kdecore.targets.Spline"
        )
    return Spline(member.coefficients, member.degree, periodic)


@dataclass(frozen=True, eq=False)
class ClassChart(Chart):
    """A chart of the splines with `pieces` coefficients in the class `over`."""

    over: Any
    pieces: int
    kind: str = "even"

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.pieces

    @property
    def smoothness(self) -> int:  # type: ignore[override]
        """The degree of the splines, which is how many derivatives a claim can take."""
        return self.over._degree

    @property
    def beta(self) -> float:
        """The smoothness of the class."""
        return self.over._smoothness[0]

    @property
    @abstractmethod
    def has_members(self) -> bool:
        """Whether any spline with so few pieces is in the class."""

    @property
    @abstractmethod
    def can_refine(self) -> bool:
        """Whether twice the pieces are allowed."""

    @abstractmethod
    def _coefficients(self, coordinates: Any, arithmetic: Arithmetic) -> Any:
        """Return the coefficients of the member at these coordinates."""

    @abstractmethod
    def _from_coarser(self, coarser: Any, coordinates: Array) -> Array:
        """Convert coordinates in the coarser chart to those of nearly the same member here."""

    def function(self, coordinates: Any, arithmetic: Arithmetic = FLOATS) -> Function:
        coefficients = self._coefficients(coordinates, arithmetic)
        if arithmetic is FLOATS:  # A search's softened arithmetic need not give a member.
            self._check_membership(coefficients / coefficients.mean())
        member = Member(coefficients, self.smoothness)
        return from_piecewise(
            member.pieces(arithmetic), self.smoothness, self.over.periodic, member
        )

    def finer(self, coordinates: Array) -> tuple[Chart, Array] | None:
        if not self.can_refine:
            return None
        chart = replace(self, pieces=2 * self.pieces)
        if not chart.has_members:
            return None
        return chart, chart._from_coarser(self, coordinates)

    def _check_membership(self, coefficients: Array) -> None:
        is_member = self._radius(coefficients) <= self._safe_radius(coefficients.max())
        if not is_member:
            raise FloatingPointError("rounding took a function out of its class")

    def _radius(self, coefficients: Array) -> float:
        return self.over._radius(Cardinal(coefficients, self.smoothness))

    def _safe_radius(self, height: float, allowances: float = 1) -> float:
        """Return L less `allowances` times the rounding error in the radius, at this height.

        One allowance is enough to prove membership. A chart aims at two or more, so that what it
        builds still passes that test after its own rounding.
        """
        # Differences amplify the rounding of the coefficients, by a power of the resolution.
        amplification = (4 * self.pieces) ** (self.beta + 0.5)
        rounding = _COEFFICIENT_ROUNDING * height * amplification
        allowance = _MARGIN * self.over.L + rounding
        return self.over.L - allowances * allowance
