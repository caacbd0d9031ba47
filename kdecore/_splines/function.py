"""`Function`, the argument of a claim about functions."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from kdecore._splines import calculus
from kdecore._splines.arguments import as_number, as_piecewise, as_whole
from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.convolution import convolution, periodic_convolution
from kdecore._splines.floats import FLOATS
from kdecore._splines.history import Step, recorded, step_of_sum
from kdecore._splines.piecewise import Piecewise
from kdecore._splines.tape import plain


class Function:
    """A piecewise polynomial on the line, which is zero outside its knots.

    A claim over a space of functions receives a `Function`. Make one yourself for a fixed kernel.
    Functions support `+`, `-`, `*`, `abs` and whole powers, and can be multiplied or divided by a
    number. Nothing is sampled on a grid: each result is right to within rounding, and has a proved
    error bound when a claim runs in ball (interval) arithmetic.

    Parameters
    ----------
    knots : sequence of float
        The ends of the pieces, in rising order. At a jump the function takes its value from the
        right.
    pieces : sequence of sequences of float
        For each piece, the coefficients of 1, x, x² and so on.

    Notes
    -----
    A member of a periodic class repeats with period 1. Its integrals and norms are over
    [-1/2, 1/2], and a number may be added to it.

    Examples
    --------
    >>> from kdecore.testing import Function
    >>> epanechnikov = Function([-1, 1], [[0.75, 0, -0.75]])
    >>> print(epanechnikov(0.5), epanechnikov.integral(), round(epanechnikov.moment(2), 9))
    0.5625 1.0 0.2
    """

    __array_ufunc__ = None  # This makes NumPy leave `scalar * function` to `__rmul__`.

    _pieces: Piecewise
    _smoothness: int
    """How many bounded weak derivatives the function has."""
    _periodic: bool
    _origin: Any
    """The `Step` that made the function, or a spline with the method `pieces(arithmetic)`."""

    def __init__(self, knots: Any, pieces: Any) -> None:
        self._define(FLOATS, knots, pieces)

    def _define(self, arithmetic: Arithmetic, knots: Any, pieces: Any) -> None:
        """Initialise the function in any arithmetic."""
        self._pieces = as_piecewise(arithmetic, knots, pieces)
        self._smoothness = self._pieces.smoothness()
        self._periodic = False
        copied_pieces = [list(piece) for piece in pieces]
        self._origin = Step("_define", (list(knots), copied_pieces), {})

    @property
    def knots(self) -> Any:
        """The ends of the pieces."""
        return self._arithmetic.written(self._pieces.knots.copy())

    def __repr__(self) -> str:
        knots = plain(self._pieces.knots)
        interval = f"[{float(knots[0]):.6g}, {float(knots[-1]):.6g}]"
        count = len(self._pieces.widths)
        noun = "piece" if count == 1 else "pieces"
        periodic = ", periodic" if self._periodic else ""
        return f"Function({count} {noun} of degree {self._pieces.degree} on {interval}{periodic})"

    def __call__(self, x: Any) -> Any:
        """Evaluate the function at a number, or at an array of numbers."""
        points = self._arithmetic.read(x)
        flat = points.reshape(-1)
        if self._periodic:
            flat = self._arithmetic.on_the_circle(flat)
        values = self._pieces(flat).reshape(points.shape)
        return self._arithmetic.written(values, self._pieces.slack)

    def integral(self, low: Any = None, high: Any = None) -> Any:
        """Integrate the function.

        Parameters
        ----------
        low, high : float, optional
            The limits. The default is the whole line, or one period.

        Returns
        -------
        float
            The integral.

        Examples
        --------
        >>> from kdecore.testing import Function
        >>> ramp = Function([0, 2], [[0, 1]])
        >>> print(ramp.integral(), ramp.integral(1, 5))
        2.0 1.5
        """
        if low is None and high is None:
            return calculus.whole_integral(self._pieces)
        return calculus.definite_integral(self._pieces, low, high, periodic=self._periodic)

    def moment(self, k: Any, *, absolute: bool = False) -> Any:
        """Integrate the function against a power of x.

        Parameters
        ----------
        k : float
            The power, which is not negative. A fractional power needs `absolute`, unless the
            function is zero below 0.
        absolute : bool
            Whether to use ``|x|`` in place of x.

        Returns
        -------
        float
            The integral of ``x**k * f(x)``.

        Examples
        --------
        >>> from kdecore.testing import Function
        >>> box = Function([-1, 1], [[0.5]])
        >>> print(box.moment(1), round(box.moment(1, absolute=True), 6))
        0.0 0.5
        """
        return calculus.moment(self._pieces, k, absolute=absolute)

    def norm(self, p: Any = 2) -> Any:
        """Find the function's Lp norm.

        Parameters
        ----------
        p : float
            At least 1, or `numpy.inf`.

        Returns
        -------
        float
            The norm.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.testing import Function
        >>> wave = Function([-1, 1], [[0, 1, 0, -1]])
        >>> print(round(wave.norm(1), 6), round(wave.norm(np.inf), 6))
        0.5 0.3849
        """
        exponent = self._arithmetic.exponent(p)
        if exponent is math.inf:
            supremum, error = self._pieces.supremum()
            return self._arithmetic.written(supremum, error)
        if not plain(exponent) >= 1:
            raise ValueError(f"p must be at least 1, or numpy.inf, not {p}")
        return self._arithmetic.norm(self._pieces, exponent)

    @recorded
    def derivative(self, order: int = 1) -> "Function":
        """Differentiate the function.

        Parameters
        ----------
        order : int
            How many times.

        Returns
        -------
        Function
            The weak derivative.

        Raises
        ------
        ValueError
            If the weak derivative is not a function, because a lower derivative jumps.

        Examples
        --------
        >>> from kdecore.testing import Function
        >>> tent = Function([-1, 0, 1], [[1, 1], [1, -1]])
        >>> tent.derivative()([-0.5, 0.5, 2])
        array([ 1., -1.,  0.])
        """
        count = as_whole(self._arithmetic, order, "order")
        if count > self._smoothness:
            raise ValueError(
                f"the derivative of order {count} is not a function, since that of order "
                f"{self._smoothness} may jump; "
                f"use a smoother space, as with smoothness={count} or a larger beta"
            )
        pieces = self._pieces
        for _ in range(count):
            pieces = pieces.derivative()
        return from_piecewise(pieces, self._smoothness - count, self._periodic)

    @recorded
    def convolve(self, other: "Function") -> "Function":
        """Convolve the function with another.

        Parameters
        ----------
        other : Function
            The other function. If both are periodic, the integral is over one period.

        Returns
        -------
        Function
            The convolution, which is periodic if either function is.

        Examples
        --------
        >>> from kdecore.testing import Function
        >>> box = Function([0, 1], [[1]])
        >>> box.convolve(box)([0.5, 1, 2])
        array([0.5, 1. , 0. ])
        """
        if not isinstance(other, Function):
            raise TypeError(f"convolve needs a kdecore.testing.Function, not {other!r}")
        if other._periodic and not self._periodic:
            return other.convolve(self)
        first, second = self._in_one_arithmetic(other)
        if self._periodic:
            pieces = periodic_convolution(first, second)
        else:
            pieces = convolution(first, second)
        smoothness = self._smoothness + other._smoothness + 1
        return from_piecewise(pieces, smoothness, self._periodic)

    @recorded
    def rescale(self, h: Any, centre: Any = 0) -> "Function":
        """Give a kernel a bandwidth and a centre.

        Parameters
        ----------
        h : float
            The bandwidth, which is above zero.
        centre : float
            Where 0 is moved to.

        Returns
        -------
        Function
            The function ``K((x - centre) / h) / h``, which has the same integral.

        Examples
        --------
        >>> from kdecore.testing import Function
        >>> print(Function([-1, 1], [[0.5]]).rescale(0.25, centre=3)(3.2))
        2.0
        """
        if self._periodic:
            raise ValueError("a periodic function cannot be rescaled; rescale the kernel")
        is_continuous = self._smoothness > 0
        pieces = calculus.rescaled(self._pieces, h, centre, is_continuous=is_continuous)
        return self._with_pieces(pieces)

    def __add__(self, other: Any) -> "Function":
        if not isinstance(other, Function):
            return self._plus_number(other)
        if self._periodic != other._periodic:
            raise ValueError("a periodic function can be added only to another, or to a number")
        first, second = self._in_one_arithmetic(other)
        smoothness = min(self._smoothness, other._smoothness)
        return from_piecewise(first + second, smoothness, self._periodic, step_of_sum(self, other))

    def _sum(self, *others: "Function") -> "Function":
        """Add many functions by summing each half, so that most additions have few knots."""
        if not others:
            return self
        middle = len(others) // 2
        first_half = Function._sum(self, *others[:middle])
        second_half = Function._sum(*others[middle:])
        return first_half + second_half

    @recorded
    def _plus_number(self, number: Any) -> "Function":
        value = as_number(self._arithmetic, number)
        if self._periodic:
            return self._with_pieces(self._pieces + self._pieces.constant(value))
        if plain(value) == 0:
            return self._with_pieces(self._pieces)
        raise ValueError(
            f"adding {number} leaves a function that is not zero far away; "
            "add a Function, such as Function([low, high], [[c]])"
        )

    @recorded
    def __mul__(self, other: Any) -> "Function":
        if not isinstance(other, Function):
            factor = as_number(self._arithmetic, other)
            return self._with_pieces(self._pieces.scaled(factor))
        if self._periodic and not other._periodic:
            return other * self
        first, second = self._in_one_arithmetic(other)
        if other._periodic and not self._periodic:
            second = second.repeated(first.knots[0], first.knots[-1])

        smoothness = min(self._smoothness, other._smoothness)
        # A factor of one piece jumps only at its two ends. If it covers the other factor, that one
        # is zero beyond those ends, so the product is as smooth as the other factor.
        if not self._periodic and second.is_one_polynomial_over(first):
            smoothness = max(smoothness, self._smoothness)
        if not other._periodic and first.is_one_polynomial_over(second):
            smoothness = max(smoothness, other._smoothness)
        return from_piecewise(first * second, smoothness, self._periodic)

    @recorded
    def __truediv__(self, number: Any) -> "Function":
        divisor = as_number(self._arithmetic, number)
        return self._with_pieces(self._pieces.scaled(1 / divisor))

    @recorded
    def __pow__(self, power: int) -> "Function":
        factors = as_whole(self._arithmetic, power, "a function's power", least=1)
        pieces = self._pieces
        for _ in range(factors - 1):
            pieces = pieces * self._pieces
        return self._with_pieces(pieces)

    @recorded
    def __abs__(self) -> "Function":
        smoothness = min(self._smoothness, 1)  # There is a corner at each root.
        return from_piecewise(abs(self._pieces), smoothness, self._periodic)

    def __neg__(self) -> "Function":
        return self * -1

    def __sub__(self, other: Any) -> "Function":
        return self + -other

    def __rsub__(self, other: Any) -> "Function":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def _arithmetic(self) -> Arithmetic:
        return self._pieces.arithmetic

    def _with_pieces(self, pieces: Piecewise) -> "Function":
        """Return a function with other pieces, and this one's smoothness and periodicity."""
        return from_piecewise(pieces, self._smoothness, self._periodic)

    def _in_one_arithmetic(self, other: "Function") -> tuple[Piecewise, Piecewise]:
        """Return the pieces of both functions, in the arithmetic of higher rank."""
        arithmetic = max(self._arithmetic, other._arithmetic, key=lambda each: each.rank)
        return arithmetic.adopt(self._pieces), arithmetic.adopt(other._pieces)


def from_knots(arithmetic: Arithmetic, knots: Any, pieces: Any) -> Function:
    """Make `Function(knots, pieces)` in any arithmetic."""
    function = Function.__new__(Function)
    function._define(arithmetic, knots, pieces)
    return function


def from_piecewise(
    pieces: Piecewise, smoothness: int, periodic: bool, origin: Any = None
) -> Function:
    """Wrap a `Piecewise` whose smoothness is already known."""
    function = Function.__new__(Function)
    function._pieces = pieces
    function._smoothness = smoothness
    function._periodic = periodic
    function._origin = origin
    return function


def remade(function: Function, arithmetic: Arithmetic, convert: Callable[[Any], Any]) -> Function:
    """Make a function again in another arithmetic, by repeating the call that made it.

    `convert` takes that call's arguments to the new arithmetic.
    """
    if function._arithmetic is arithmetic:
        return function
    origin = function._origin
    if not isinstance(origin, Step):  # It is a spline that a chart made.
        pieces = origin.pieces(arithmetic)
        return from_piecewise(pieces, function._smoothness, function._periodic, origin)
    arguments = convert(origin.arguments)
    if origin.method == "_define":  # The constructor made it, from knots and coefficients.
        return from_knots(arithmetic, *arguments)
    method = getattr(Function, origin.method)
    return method(*arguments, **convert(origin.options))


class Provenance(NamedTuple):
    """The `origin` and `periodic` with which a function was made, as by `from_piecewise`."""

    origin: Any
    periodic: bool


def provenance_of(function: Function) -> Provenance:
    return Provenance(function._origin, function._periodic)
