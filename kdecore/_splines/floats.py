"""The arithmetic of floats, which may be taped for automatic differentiation."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic, Roots
from kdecore._splines.polynomials import Table
from kdecore._splines.quadrature import gauss, tanh_sinh
from kdecore._splines.tape import is_taped, plain, taped
from kdecore._utils.validation import Array, Mask, as_floats

_ROUNDING = 1e-14
"""A difference this small, relative to its terms, is put down to rounding."""
_NEARLY_REAL = 1e-7
"""Rounding can give a double root an imaginary part as large as this."""
_LONGEST_DIRECT = 200
"""Two sequences that are both longer than this are convolved by FFT."""
_LARGE_POWER = 16
"""For a larger p, |f|^p has narrow peaks, and a norm needs a finer rule."""
_CANCELLATION = 1e-12
"""A convolution with a larger relative error is computed again in fractions."""
_CANCELLATION_IN_A_SEARCH = 1e-6
"""A search skips a point at which a convolution has a larger relative error."""
_MOST_KNOTS_SEARCHED = 20
"""A convolution at uneven knots has a piece for each pair, so one function must have few knots."""
_LOG_OF_LEAST_POWER = -80
"""A softened maximum keeps its terms above exp(-80), because subnormal numbers are slow."""


class Floats(Arithmetic):
    """Floating point, with results that are right to within rounding."""

    rank = 0
    _tanh_sinh_step = 1 / 8  # This makes the rule good to about 1e-14.

    def read(self, numbers: Any) -> Any:
        if is_taped(numbers):
            return numbers
        return as_floats(numbers, "a function's argument")

    def places(self, numbers: Any) -> Any:
        return self.read(numbers)

    def exactly(self, floats: Any) -> Any:
        return floats

    def adopt(self, function: Any) -> Any:
        return function if function.arithmetic is self else replace(function, arithmetic=self)

    def ends(self, low: float, high: float) -> Any:
        return low, high

    def written(self, numbers: Any, slack: Any = 0) -> Any:
        if isinstance(numbers, np.ndarray):
            return numbers[()]  # An array with no axes becomes a scalar.
        return numbers

    def table(self, fractions: Table) -> Array:
        return _as_floats(fractions)

    def exponent(self, number: Any) -> Any:
        if plain(number) == math.inf:
            return math.inf
        is_whole = not is_taped(number) and number % 1 == 0
        return int(number) if is_whole else number

    def made_finite(self, x: Any, knots: Any) -> Any:
        if not np.isinf(plain(x)).any():
            return x
        reach = 2 * np.abs(plain(knots)).max()
        return np.minimum(np.maximum(x, -reach), reach)

    def piece_of(self, knots: Any, x: Any) -> Any:
        return np.searchsorted(plain(knots), plain(x), side="right") - 1

    def on_the_circle(self, x: Any) -> Any:
        wrapped = x - np.round(plain(x))
        is_at_right_end = plain(wrapped) == 0.5
        return wrapped - np.where(is_at_right_end, 1, 0)

    def is_negligible(self, differences: Any, terms: Any) -> Mask:
        largest_term = np.abs(plain(terms)).max()
        return np.abs(plain(differences)) <= _ROUNDING * largest_term

    def convolve(self, first: Any, second: Any) -> Any:
        first_values = plain(first)
        second_values = plain(second)
        # The gradient in each sequence is the result's gradient, correlated with the other.
        return taped(
            _convolved(first_values, second_values, "full"),
            (first, lambda gradient: _convolved(gradient, second_values[::-1], "valid")),
            (second, lambda gradient: _convolved(gradient, first_values[::-1], "valid")),
        )

    def convolve_guarded(self, formula: Callable[..., Any], first: Any, second: Any) -> Any:
        arrays = first.knots, first.coefficients, second.knots, second.coefficients
        coefficients = formula(*arrays)
        if _has_lost_digits(coefficients, _CANCELLATION) and np.isfinite(coefficients).all():
            as_fractions = np.frompyfunc(Fraction, 1, 1)
            exact_arrays = [as_fractions(array) for array in arrays]
            return formula(*exact_arrays).astype(float)
        return coefficients

    def centred(self, coefficients: Any) -> tuple[Any, Any]:
        return coefficients, 0

    def roots(self, coefficients: Any) -> Roots:
        # The roots need no gradient: to first order, moving one changes no integral or maximum.
        pieces = self.may_change_sign(coefficients)
        if len(pieces) == 0:
            return Roots(pieces, np.empty(0), error=0)
        roots = _complex_roots(plain(coefficients)[:, pieces])
        is_real = abs(roots.imag) < _NEARLY_REAL
        is_inside = (roots.real > 0) & (roots.real < 1)
        rows, columns = np.nonzero(is_real & is_inside)
        return Roots(pieces[rows], roots.real[rows, columns], error=0)

    def largest(self, values: Any) -> Any:
        return abs(values).max()

    def norm(self, function: Any, p: Any) -> Any:
        if function.degree == 0:
            rule = gauss(1)
        elif isinstance(p, int) and p <= _LARGE_POWER:
            if p % 2 == 1:
                function = function.split_at_roots()
            # |f|^p is now a polynomial on each piece, for which this many nodes are exact.
            rule = gauss(p * function.degree // 2 + 1)
        else:
            # Splitting puts each peak and zero at the end of a piece, where the nodes crowd.
            function = function.split_at_roots().split_at_turning_points()
            step = self._tanh_sinh_step if p <= _LARGE_POWER else self._tanh_sinh_step / 4
            rule = tanh_sinh(step)

        sizes = abs(_at_nodes(function, rule.nodes))
        largest = plain(sizes).max()
        if largest == 0:
            return largest
        powers = (sizes / largest) ** p  # Scaling keeps them from overflowing.
        integral = rule.weights @ powers @ function.widths
        return largest * integral ** (1 / p)

    def absolute_moment(self, function: Any, order: Any) -> Any:
        nodes, weights = tanh_sinh(self._tanh_sinh_step)
        x = function.knots[:-1] + nodes[:, None] * function.widths
        sizes = np.maximum(abs(x), np.finfo(float).tiny)  # A power's slope may be infinite at 0.
        integrand = sizes**order * _at_nodes(function, nodes)
        return weights @ integrand @ function.widths


class Searching(Floats):
    """The quicker, rougher floating point of a search.

    A maximum is softened to a p-norm with p = `sharpness`, so that it has a useful gradient. The
    softened value is below the true maximum, or above it if `from_above` is set.
    """

    rank = 1
    _tanh_sinh_step = 1 / 3  # A coarser rule, which is quicker.

    def __init__(self, sharpness: float = math.inf, *, from_above: bool = False) -> None:
        self.sharpness = sharpness
        self.from_above = from_above
        self.has_taken_a_maximum = False

    def convolve_guarded(self, formula: Callable[..., Any], first: Any, second: Any) -> Any:
        if min(len(first.knots), len(second.knots)) > _MOST_KNOTS_SEARCHED:
            raise FloatingPointError("a convolution has too many knots to search")
        coefficients = formula(first.knots, first.coefficients, second.knots, second.coefficients)
        if _has_lost_digits(coefficients, _CANCELLATION_IN_A_SEARCH):
            raise FloatingPointError("a convolution lost its digits")
        return coefficients

    def largest(self, values: Any) -> Any:
        self.has_taken_a_maximum = True
        power_mean = softened_maximum(values, self.sharpness)
        if self.from_above:
            # The p-norm sums where the power mean averages, so it is at least the maximum.
            return power_mean * len(values) ** (1 / self.sharpness)
        return power_mean


FLOATS = Floats()


def softened_maximum(values: Any, sharpness: float) -> Any:
    """Return mean(|values|^p)^(1/p) for p = `sharpness`. It rises to the maximum as p grows."""
    sizes = np.abs(plain(values))
    largest = sizes.max()
    if sharpness == math.inf or not 0 < largest < math.inf:
        return abs(values).max()
    floor = math.exp(_LOG_OF_LEAST_POWER / sharpness)
    scaled = np.maximum(sizes / largest, floor)
    powers = scaled**sharpness
    result = largest * powers.mean() ** (1 / sharpness)

    signs = np.sign(plain(values))
    common_factor = result / largest / powers.sum()
    derivatives = signs * powers / scaled * common_factor
    return taped(result, (values, lambda gradient: gradient * derivatives))


def _has_lost_digits(coefficients: Any, tolerance: float) -> bool:
    """Return whether the last column, which should be zero, is large beside the others."""
    sizes = np.abs(plain(coefficients))
    residual = sizes[:, -1].max()
    return bool(residual > tolerance * sizes.max())


@cache
def _as_floats(fractions: Table) -> Array:
    return np.array(fractions, dtype=float)


def _convolved(first: Array, second: Array, mode: Any) -> Array:
    """Return `np.convolve` in the mode "full" or "valid", by FFT if the sequences are long."""
    from scipy.fft import irfft, next_fast_len, rfft

    if min(len(first), len(second)) <= _LONGEST_DIRECT:
        return np.convolve(first, second, mode)
    if mode == "full":
        start = 0
        stop = len(first) + len(second) - 1
    else:
        start = len(second) - 1
        stop = len(first)
    length = next_fast_len(stop, real=True)
    spectrum = rfft(first, length) * rfft(second, length)
    return irfft(spectrum, length)[start:stop]


def _complex_roots(coefficients: Array) -> Any:
    """Return a row of roots for each polynomial: the eigenvalues of its companion matrix."""
    degree = len(coefficients) - 1
    if degree == 1:
        constants, slopes = coefficients
        return (-constants / slopes)[:, None]
    if not np.isfinite(coefficients).all():
        raise FloatingPointError("a function overflowed")
    # A leading coefficient that is lost in rounding is raised, which only moves a far root.
    least = _ROUNDING * np.abs(coefficients).max(axis=0)
    leading = coefficients[-1]
    leading = np.where(np.abs(leading) > least, leading, least)
    others_descending = coefficients[:-1][::-1]
    subdiagonal = np.eye(degree, k=-1)
    companions = np.tile(subdiagonal, (len(leading), 1, 1))
    companions[:, 0] = (-others_descending / leading).T
    return np.linalg.eigvals(companions)


def _at_nodes(function: Any, nodes: Array) -> Any:
    """Evaluate every piece at these values of t. The result has shape (nodes, pieces)."""
    vandermonde = nodes[:, None] ** np.arange(function.degree + 1)
    return vandermonde @ function.coefficients
