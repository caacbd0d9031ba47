"""A piecewise polynomial that is zero outside its knots, in any arithmetic.

`plain(x)` is x without its record for automatic differentiation. It is used wherever a value only
decides an index or a branch.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._splines import polynomials
from kdecore._splines.arithmetic import Arithmetic, Roots
from kdecore._splines.tape import plain

_JUMP_ALLOWANCE = 64
"""A jump is a sum of many rounded terms, so it is allowed this many times the usual rounding."""


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial on each piece between neighbouring knots.

    `coefficients` has shape (degree + 1, pieces). Column j is a polynomial in t, which runs from 0
    to 1 over piece j.

    `slack` bounds the distance from these polynomials to the true function. It becomes positive in
    exact arithmetic when a knot has to be approximated, as at an irrational root. In floating
    point it is always zero.
    """

    knots: Any
    coefficients: Any
    arithmetic: Arithmetic
    slack: Any = 0

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    @cached_property
    def widths(self) -> Any:
        return self.knots[1:] - self.knots[:-1]

    @property
    def length(self) -> Any:
        return self.knots[-1] - self.knots[0]

    @property
    def bound(self) -> Any:
        """A rough upper bound on the absolute value of the true function."""
        coefficients, radius = self.arithmetic.centred(self.coefficients)
        return _rough_bound(coefficients) + radius + self.slack

    def __call__(self, x: Any) -> Any:
        """Evaluate the function at a flat array. At a jump it takes the value from the right."""
        x = self.arithmetic.made_finite(x, self.knots)
        index, inside = self._nearest_pieces(x)
        # Multiplying by `inside` makes t, and then the value, zero outside the knots.
        t = (x - self.knots[index]) / self.widths[index] * inside
        values = polynomials.values_at(self.coefficients[:, index], t)
        return values * inside + 0  # Adding 0 turns -0.0 into 0.0.

    def _nearest_pieces(self, x: Any) -> tuple[Any, Any]:
        """Return the piece nearest to each x, and an indicator (0 or 1) that x is inside it."""
        index = self.arithmetic.piece_of(self.knots, x)
        nearest = index.clip(0, len(self.widths) - 1)
        return nearest, (index == nearest).astype(int)

    def on(self, knots: Any) -> "Piecewise":
        """Re-express the function on new knots. No new piece may straddle an old knot."""
        if _are_the_same(knots, self.knots):
            return self
        new_knots = plain(knots)
        midpoints = (new_knots[1:] + new_knots[:-1]) / 2
        index, inside = self._nearest_pieces(midpoints)
        old_widths = self.widths[index]
        offsets = (knots[:-1] - self.knots[index]) / old_widths
        scales = (knots[1:] - knots[:-1]) / old_widths
        coefficients = polynomials.composed(self.coefficients[:, index] * inside, offsets, scales)
        return replace(self, knots=knots, coefficients=coefficients)

    def merged_knots(self, others: Any) -> Any:
        """Return the sorted union of this function's knots and `others`."""
        if _are_the_same(others, self.knots):
            return self.knots
        knots = np.concatenate([self.knots, others])
        order = np.argsort(plain(knots), kind="stable")
        knots = knots[order]
        gaps = np.diff(plain(knots))
        is_repeat = self.arithmetic.is_negligible(gaps, knots)
        is_kept = np.append(True, ~is_repeat)
        return knots[np.flatnonzero(is_kept)]

    def between(self, low: Any, high: Any) -> "Piecewise":
        """Restrict the function to an interval, where low < high."""
        knots = plain(self.knots)
        is_inside = (knots > plain(low)) & (knots < plain(high))
        inner = np.flatnonzero(is_inside)
        one = np.ones(1, dtype=int)  # Multiplying by this makes an array in any arithmetic.
        return self.on(np.concatenate([one * low, self.knots[inner], one * high]))

    def repeated(self, low: Any, high: Any) -> "Piecewise":
        """Return the periodic extension from `low` to `high`. The knots must span a length of 1."""
        first_period = math.floor(plain(low - self.knots[0]))
        end_period = math.ceil(plain(high - self.knots[0]))
        shifts = range(int(first_period), int(end_period))
        starts = [self.knots[:-1] + shift for shift in shifts]
        last_knot = self.knots[-1:] + shifts[-1]
        knots = np.concatenate([*starts, last_knot])
        coefficients = np.concatenate([self.coefficients] * len(shifts), axis=1)
        return replace(self, knots=knots, coefficients=coefficients).between(low, high)

    def with_uncertain_argument(self, error: Any) -> "Piecewise":
        """Add the slack that an error in x can cause. The function must be continuous."""
        knots = np.concatenate([self.knots[:1] - error, self.knots, self.knots[-1:] + error])
        return replace(self.on(knots), slack=self.derivative().bound * error)

    def is_one_polynomial_over(self, other: "Piecewise") -> bool:
        """Return whether this function has a single piece, which covers all of `other`."""
        if len(self.widths) > 1:
            return False
        ours = plain(self.knots)
        theirs = plain(other.knots)
        left_overhang = ours[0] - theirs[0]
        right_overhang = theirs[-1] - ours[-1]
        overhangs = np.array([left_overhang, right_overhang])
        is_covered = (overhangs < 0) | self.arithmetic.is_negligible(overhangs, ours)
        return bool(is_covered.all())

    def __add__(self, other: "Piecewise") -> "Piecewise":
        knots = self.merged_knots(other.knots)
        rows = max(self.degree, other.degree) + 1
        ours = polynomials.padded(self.on(knots).coefficients, rows)
        theirs = polynomials.padded(other.on(knots).coefficients, rows)
        return Piecewise(knots, ours + theirs, self.arithmetic, self.slack + other.slack)

    def __mul__(self, other: "Piecewise") -> "Piecewise":
        knots = self.merged_knots(other.knots)
        product = polynomials.products(self.on(knots).coefficients, other.on(knots).coefficients)
        return Piecewise(knots, product, self.arithmetic, self.slack_of_product(other))

    def slack_of_product(self, other: "Piecewise") -> Any:
        """Return a bound on the error of the product, from the slacks of its two factors."""
        if not self.slack and not other.slack:
            return 0
        return self.slack * other.bound + other.slack * (self.bound + self.slack)

    def constant(self, value: Any) -> "Piecewise":
        """Return the constant function with this value, on the same knots."""
        ones = np.ones((1, len(self.widths)))
        return Piecewise(self.knots, self.arithmetic.exactly(ones) * value, self.arithmetic)

    def scaled(self, factor: Any) -> "Piecewise":
        """Multiply the function by a number."""
        # The bound of a constant function is an upper bound on |factor|, even for a ball.
        slack = self.slack * self.constant(factor).bound if self.slack else 0
        return Piecewise(self.knots, self.coefficients * factor, self.arithmetic, slack)

    def __abs__(self) -> "Piecewise":
        split = self.split_at_roots()
        means = self._means(plain(split.coefficients))
        signs = np.where(means < 0, -1, 1)
        return replace(split, coefficients=split.coefficients * signs)

    def split_at_roots(self) -> "Piecewise":
        """Put a knot at each root, so that every piece has one sign, to within the slack."""
        coefficients, radius = self.arithmetic.centred(self.coefficients)
        roots = self.arithmetic.roots(coefficients)
        slack = self.slack + radius
        if roots.error:
            # A knot may miss its root, and then the piece crosses zero by at most `overshoot`. If
            # that gives its mean the wrong sign, Nikolskii's inequality bounds all of the piece.
            steepest_slope = _rough_bound(polynomials.derivatives(coefficients))
            overshoot = 2 * roots.error * steepest_slope
            slack = slack + 8 * (self.degree + 1) ** 2 * overshoot
        return replace(self, coefficients=coefficients, slack=slack)._split_at(roots)

    def split_at_turning_points(self) -> "Piecewise":
        """Put a knot at each root of the derivative."""
        slopes = polynomials.derivatives(plain(self.coefficients))
        return self._split_at(self.arithmetic.roots(slopes))

    def _split_at(self, roots: Roots) -> "Piecewise":
        if len(roots.pieces) == 0:
            return self
        new_knots = self.knots[roots.pieces] + roots.t * self.widths[roots.pieces]
        return self.on(self.merged_knots(new_knots))

    def derivative(self) -> "Piecewise":
        """Differentiate each piece, ignoring any jumps between them."""
        if self.slack:
            raise ArithmeticError("abs has an irrational corner, so its derivative is not enclosed")
        return replace(self, coefficients=polynomials.derivatives(self.coefficients) / self.widths)

    def integral(self) -> Any:
        """Integrate the polynomials. `integral_error` bounds the distance to the true integral."""
        return self._means(self.coefficients) @ self.widths

    @property
    def integral_error(self) -> Any:
        return self.slack * self.length if self.slack else 0

    def _means(self, coefficients: Any) -> Any:
        """Return the mean of each polynomial over [0, 1]."""
        table = polynomials.means_of_powers(len(coefficients))
        [means_of_powers] = self.arithmetic.table(table)
        return means_of_powers @ coefficients

    def times_power(self, order: int) -> "Piecewise":
        """Multiply the function by x^order."""
        starts = self.knots[:-1]
        # On each piece, x = start + width × t.
        x = Piecewise(self.knots, np.stack([starts, self.widths]), self.arithmetic)
        product = self
        for _ in range(order):
            product = product * x
        return product

    def supremum(self) -> tuple[Any, Any]:
        """Return the largest absolute value, and a bound on its error."""
        coefficients, error = self.arithmetic.centred(self.coefficients)
        at_starts = coefficients[0]
        if self.degree == 0:
            return self.arithmetic.largest(at_starts), self.slack + error
        at_ends = coefficients.sum(axis=0)
        values = [at_starts, at_ends]
        if self.degree > 1:
            peaks, peak_error = self._peaks(plain(coefficients))
            values.append(polynomials.values_at(coefficients, peaks))
            error += peak_error
        return self.arithmetic.largest(np.concatenate(values)), self.slack + error

    def _peaks(self, coefficients: Any) -> tuple[Any, Any]:
        """Return the t where each piece is largest in size, and a bound on the error of its value.

        Every piece gives exactly one t. So the p-norm that stands in for the maximum in a search
        does not jump when a turning point appears.
        """
        at_starts = abs(coefficients[0])
        at_ends = abs(coefficients.sum(axis=0))
        higher_end = np.where(at_ends > at_starts, 1, 0)  # As a value of t.
        peaks = higher_end.astype(coefficients.dtype)

        slopes = polynomials.derivatives(coefficients)
        turns = self.arithmetic.roots(slopes)
        at_turns = abs(polynomials.values_at(coefficients[:, turns.pieces], turns.t))
        at_higher_end = np.maximum(at_starts, at_ends)
        higher = np.flatnonzero(at_turns > at_higher_end[turns.pieces])
        # If a piece has several such turning points, the highest is assigned last, and so stays.
        higher = higher[np.argsort(at_turns[higher])]
        peaks[turns.pieces[higher]] = turns.t[higher]

        error = turns.error * _rough_bound(slopes) if turns.error else 0
        return peaks, error

    def smoothness(self) -> int:
        """Return how many bounded weak derivatives the function has on the line."""
        derivative = self
        for order, jumps in enumerate(jumps_of(self.knots, self.coefficients)):
            is_zero = self.arithmetic.is_negligible(
                jumps / _JUMP_ALLOWANCE, derivative.coefficients
            )
            if not is_zero.all():
                return order
            derivative = derivative.derivative()
        return self.degree


def jumps_of(knots: Any, coefficients: Any) -> list[Any]:
    """Return a list whose entry k holds the jump of the k-th derivative at each knot."""
    widths = knots[1:] - knots[:-1]
    zero = np.zeros(1, dtype=int)
    jumps = []
    while True:
        from_the_right = np.concatenate([coefficients[0], zero])
        from_the_left = np.concatenate([zero, coefficients.sum(axis=0)])
        jumps.append(from_the_right - from_the_left)
        if len(coefficients) == 1:
            return jumps
        coefficients = polynomials.derivatives(coefficients) / widths


def _rough_bound(coefficients: Any) -> Any:
    """Bound all the polynomials on [0, 1], by the triangle inequality."""
    return abs(plain(coefficients)).sum(axis=0).max()


def _are_the_same(first: Any, second: Any) -> bool:
    return first is second or np.array_equal(plain(first), plain(second))
