"""The operations that a piecewise polynomial needs from its numbers, beyond +, -, * and /."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kdecore._splines.polynomials import Table, to_bernstein
from kdecore._splines.tape import plain
from kdecore._utils.validation import Mask


class Roots(NamedTuple):
    """The roots in (0, 1) of several polynomials. Both arrays have an entry for each root."""

    pieces: Any
    """The index of the polynomial that has the root."""
    t: Any
    """The root itself, as a position from 0 to 1 within that polynomial's piece."""
    error: Any
    """One bound on the error of every t."""


class Arithmetic(ABC):
    """A kind of number: floats, or exact fractions and balls (intervals that enclose a value)."""

    rank: int
    """An operation on two functions uses the arithmetic that has the higher rank."""
    sharpness = math.inf
    """A maximum is replaced by the p-norm with this p."""

    @abstractmethod
    def read(self, numbers: Any) -> Any:
        """Convert a caller's number or numbers to an array in this arithmetic."""

    @abstractmethod
    def places(self, numbers: Any) -> Any:
        """Convert a caller's knots to an array whose entries can be compared with certainty."""

    @abstractmethod
    def exactly(self, floats: Any) -> Any:
        """Convert floats to an array in this arithmetic, taking their binary values as exact."""

    @abstractmethod
    def adopt(self, function: Any) -> Any:
        """Convert a `Piecewise` to this arithmetic, from one of the same or a lower rank."""

    @abstractmethod
    def ends(self, low: float, high: float) -> Any:
        """Convert an interval's ends, moving them inward if the floats may have been rounded."""

    @abstractmethod
    def written(self, numbers: Any, slack: Any = 0) -> Any:
        """Convert a result, whose error is at most `slack`, to the caller's kind of number."""

    @abstractmethod
    def table(self, fractions: Table) -> Any:
        """Convert a matrix of fractions to an array in this arithmetic."""

    @abstractmethod
    def exponent(self, number: Any) -> Any:
        """Convert a number to an int if it is whole, and to `math.inf` if it is infinite."""

    @abstractmethod
    def piece_of(self, knots: Any, x: Any) -> Any:
        """Return the index of the last knot at or below each x, or -1 where there is none."""

    @abstractmethod
    def on_the_circle(self, x: Any) -> Any:
        """Move each x into [-1/2, 1/2) by adding a whole number."""

    @abstractmethod
    def is_negligible(self, differences: Any, terms: Any) -> Mask:
        """Return which differences are zero, to within the rounding of numbers like `terms`."""

    @abstractmethod
    def convolve(self, first: Any, second: Any) -> Any:
        """Return the convolution of two sequences."""

    @abstractmethod
    def convolve_guarded(self, formula: Callable[..., Any], first: Any, second: Any) -> Any:
        """Apply a formula for the convolution of two `Piecewise`, guarding against cancellation.

        The formula takes the knots and the coefficients of `first`, and then those of `second`. It
        returns coefficients with an extra last column, which is zero unless digits were lost.
        """

    @abstractmethod
    def centred(self, coefficients: Any) -> tuple[Any, Any]:
        """Return the midpoints of the coefficients, and a bound on the error of using them."""

    @abstractmethod
    def roots(self, coefficients: Any) -> Roots:
        """Find where the polynomials may change sign in (0, 1)."""

    @abstractmethod
    def largest(self, values: Any) -> Any:
        """Return the largest absolute value."""

    @abstractmethod
    def norm(self, function: Any, p: Any) -> Any:
        """Return the Lp norm of a `Piecewise` for a finite p, in the caller's kind of number."""

    @abstractmethod
    def absolute_moment(self, function: Any, order: Any) -> Any:
        """Return ∫ |x|^order f(x) dx in the caller's kind of number. No piece may straddle 0."""

    def made_finite(self, x: Any, knots: Any) -> Any:
        """Replace each infinite x by a finite one beyond the knots. Only floats need to."""
        return x

    def place_near(self, number: Any) -> tuple[Any, Any]:
        """Return the midpoint and the radius of one number. The midpoint can serve as a knot."""
        constant_polynomial = number.reshape(1, 1)
        centre, radius = self.centred(constant_polynomial)
        return centre[0, 0], radius

    def may_change_sign(self, coefficients: Any) -> Any:
        """Return the indices of the polynomials that may take both signs on [0, 1]."""
        # A polynomial lies between the least and the greatest of its Bernstein coefficients.
        degree = len(coefficients) - 1
        bernstein = self.table(to_bernstein(degree)) @ plain(coefficients)
        has_positive = (bernstein > 0).any(axis=0)
        has_negative = (bernstein < 0).any(axis=0)
        return np.flatnonzero(has_positive & has_negative)
