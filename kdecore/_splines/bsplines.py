"""Sums of B-splines at any knots. Each B-spline is zero outside the first knot and the last."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.piecewise import Piecewise
from kdecore._splines.polynomials import padded


@dataclass(frozen=True, eq=False)
class BSplines:
    """A sum of B-splines whose knots are low + shares × (high - low).

    There are `degree` fewer coefficients than pieces. The sum always has `degree` bounded
    derivatives, and it is non-negative if the coefficients are.
    """

    low: float
    high: float
    shares: Any
    """The knots, as fractions of the way from `low` to `high`."""
    coefficients: Any
    degree: int

    def pieces(self, arithmetic: Arithmetic) -> Piecewise:
        """Return the polynomial on each piece, by running de Boor's recurrence on polynomials."""
        low, high = arithmetic.ends(self.low, self.high)
        knots = arithmetic.exactly(self.shares) * (high - low) + low
        count = len(knots) - 1
        coefficients = self._with_zeros_at_ends(arithmetic.exactly(self.coefficients))
        # terms[j] starts as a constant polynomial on each piece: the coefficient of the j-th
        # B-spline that is not zero there.
        terms = [coefficients[None, j : j + count] for j in range(self.degree + 1)]
        starts = knots[:-1]
        widths = knots[1:] - starts
        for level in range(self.degree):
            rows = level + 2  # Each level raises the degree by one.
            spans = self._spans(knots, np.arange(count), level)
            for j, (left, right) in enumerate(spans):
                # Interpolate linearly from terms[j] to terms[j + 1], at x = start + width × t.
                slope = (terms[j + 1] - terms[j]) / (right - left)
                at_start = padded(terms[j] + slope * (starts - left), rows)
                terms[j] = at_start + padded(slope * widths, rows, shift=1)
        return Piecewise(knots, terms[0], arithmetic)

    def halved(self) -> "BSplines":
        """Return the same function with a knot in the middle of each piece (the Oslo algorithm)."""
        count = len(self.shares) - 1
        half_indices = np.arange(2 * count + 1) / 2
        new_shares = np.interp(half_indices, np.arange(count + 1), self.shares)
        new_splines = np.arange(2 * count - self.degree)
        old_pieces = new_splines // 2  # The piece in which each new B-spline starts.
        coefficients = self._with_zeros_at_ends(self.coefficients)
        terms = [coefficients[old_pieces + j] for j in range(self.degree + 1)]
        for level in range(self.degree):
            x = new_shares[new_splines + self.degree - level]
            spans = self._spans(self.shares, old_pieces, level)
            for j, (left, right) in enumerate(spans):
                rise = terms[j + 1] - terms[j]
                terms[j] = terms[j] + rise * (x - left) / (right - left)
        return replace(self, shares=new_shares, coefficients=terms[0])

    def _with_zeros_at_ends(self, coefficients: Any) -> Any:
        """Add zero coefficients for the B-splines that would reach beyond the knots."""
        if self.degree == 0:
            return coefficients
        zeros = np.zeros(self.degree, dtype=int)
        return np.concatenate([zeros, coefficients, zeros])

    def _spans(self, knots: Any, pieces: Any, level: int) -> list[tuple[Any, Any]]:
        """Return, for each j, the knots between which this level blends the terms j and j + 1."""
        last_knot = len(knots) - 1
        blends = self.degree - level
        spans = []
        for j in range(blends):
            right = pieces + j + 1
            left = right - blends
            spans.append((knots[left.clip(min=0)], knots[right.clip(max=last_knot)]))
        return spans
