"""Kernels in the form that compiled loops take, scaled to a largest value of 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils.threads import fused, vectorised
from kdecore._utils.validation import Array
from kdecore.kernels import Kernel
from kdecore.kernels.built_in import SymmetricBeta

GAUSSIAN, LAPLACE, BETA, TRIANGLE, TABLE = range(5)
"""The kinds of profile: exp(-t²), exp(-t), (1 - t²)^power, 1 - t, and a piecewise polynomial."""

TABLE_TERMS = 12
ENVELOPE_STEP = 1 / 16
SPECTRUM_END = 16.0
"""No profile's spectrum is above 1e-55 beyond this frequency."""
UNDERFLOW = 709.0
"""From this argument on, `exp_negative` gives 0."""

# The Taylor coefficients of exp up to degree 12, highest power first.
_EVEN_COEFFICIENTS = tuple(1 / math.factorial(k) for k in (12, 10, 8, 6, 4, 2, 0))
_ODD_COEFFICIENTS = tuple(1 / math.factorial(k) for k in (11, 9, 7, 5, 3, 1))
_LN2 = math.log(2)
_LOG2E = 1 / math.log(2)
_EXPONENT_BIAS = 1023
_MANTISSA_BITS = 52
_INTEGER_SHIFT = 2.0**_MANTISSA_BITS
"""Added to a small whole number, this puts that number in the lowest bits of the float."""
_FEWEST_PIECES = 32
_TABLE_ACCURACY = 1e-13


class Packed(NamedTuple):
    """A profile as a function of t = rate × |u|."""

    kind: int
    rate: float
    power: int
    """The exponent of a beta kernel."""
    table: Array
    """Row k is the polynomial on k ≤ t < k + 1, mapped to [-1, 1], highest power first."""


@fused
def exp_negative(x: float) -> float:
    """exp(-x) for x ≥ -700, in a form that LLVM can vectorise, which it cannot do for libm's."""
    bounded = min(x, UNDERFLOW)
    # exp(-x) = exp(remainder) / 2^halvings, where the remainder is small enough for the series.
    halvings = np.floor(bounded * _LOG2E + 0.5)
    remainder = halvings * _LN2 - bounded
    # The even and odd terms are summed apart, so that the processor can overlap the two chains.
    square = remainder * remainder
    even = 0.0
    for coefficient in _EVEN_COEFFICIENTS:
        even = even * square + coefficient
    odd = 0.0
    for coefficient in _ODD_COEFFICIENTS:
        odd = odd * square + coefficient
    series = even + remainder * odd
    # The power of two is built from its bits. At UNDERFLOW these are all 0, and so is the result.
    exponent_in_low_bits = np.float64(_INTEGER_SHIFT + _EXPONENT_BIAS - halvings)
    bits = exponent_in_low_bits.view(np.int64) << _MANTISSA_BITS
    power_of_two = np.int64(bits).view(np.float64)
    return series * power_of_two


@vectorised
def compact_value(kind: int, power: int, t: float) -> float:
    """The value of a triangular profile, or of a beta profile with a power of up to 3."""
    # base^power is built from the two binary digits of `power`. A loop here would stop the
    # caller's loop from vectorising.
    base = 1.0 - t * t
    first_power = base if power & 1 else 1.0
    second_power = base * base if power & 2 else 1.0
    value = 1.0 - t if kind == TRIANGLE else first_power * second_power
    return 0.0 if t > 1.0 else value


@vectorised
def profile_value(packed: Packed, u: float) -> float:
    """The profile's value at u bandwidths from its centre."""
    kind, rate, power, table = packed
    t = abs(u) * rate
    if kind == TABLE:
        if t >= table.shape[0]:
            return 0.0
        piece = np.uint64(t)
        local = 2.0 * (t - piece) - 1.0
        value = 0.0
        for term in range(TABLE_TERMS):
            value = value * local + table[piece, term]
        return value
    if kind == GAUSSIAN:
        return exp_negative(t * t)
    if kind == LAPLACE:
        return exp_negative(t)
    return compact_value(kind, power, t)


@vectorised
def _evaluate(packed: Packed, u: Array, out: Array) -> None:
    for i in range(len(u)):
        out[i] = profile_value(packed, u[i])


@dataclass(frozen=True, eq=False)
class Profile:
    """An even function p, such that `height` × p is a kernel or a kernel's autocorrelation."""

    packed: Packed = field(repr=False)
    height: float
    radius: float
    spectrum: Callable[[Array], Array] | None = field(default=None, repr=False)
    """The Fourier transform of `height` × p, if it falls steadily and fast enough for FFT sums."""
    signed: bool = False
    """Whether p takes negative values."""
    accurate: bool = True
    """False if a table stands in for a function with kinks, and so misses it by over 1e-13."""

    def __call__(self, u: ArrayLike) -> Array:
        flat = np.array(u, dtype=np.float64).ravel()
        _evaluate(self.packed, flat, flat)
        return flat.reshape(np.shape(u))

    @property
    def rate(self) -> float:
        return self.packed.rate

    @property
    def is_gaussian(self) -> bool:
        return self.packed.kind == GAUSSIAN

    @property
    def is_laplace(self) -> bool:
        return self.packed.kind == LAPLACE

    @property
    def is_box(self) -> bool:
        return self.packed.kind == BETA and self.packed.power == 0

    @property
    def is_tabulated(self) -> bool:
        return self.packed.kind == TABLE

    @property
    def is_piecewise(self) -> bool:
        """Whether p is a polynomial or an exponential between its `kinks`."""
        return self.packed.kind in (LAPLACE, BETA, TRIANGLE)

    @property
    def decays(self) -> bool:
        """Whether p is Gaussian or Laplace, and so positive everywhere."""
        return self.is_gaussian or self.is_laplace

    @property
    def kinks(self) -> list[float]:
        """The places where a piecewise profile changes its formula."""
        if self.is_laplace:
            return [0.0]
        if self.packed.kind == TRIANGLE:
            return [-self.radius, self.radius, 0.0]
        return [-self.radius, self.radius]

    @property
    def degree(self) -> int:
        """The degree of a triangular or beta profile's pieces."""
        return 1 if self.packed.kind == TRIANGLE else 2 * self.packed.power

    @cached_property
    def envelope(self) -> Array:
        """Entry j bounds |p(u)| for all |u| ≥ j × ENVELOPE_STEP. The last is 0."""
        count = math.ceil(self.radius / ENVELOPE_STEP) + 2
        places = ENVELOPE_STEP * np.arange(count, dtype=np.float64)
        values: Array = np.abs(self(places))
        if self.is_tabulated:
            # Between two samples a function exceeds both by at most step² max|p''| / 8.
            values += ENVELOPE_STEP**2 * self._curvature_beyond(places) / 8
        values[-1] = 0
        return _maximum_from_each(values)

    @cached_property
    def tails(self) -> Array:
        """Entry j bounds |p(u)| + |p(u + 1)| + |p(u + 2)| + ..., for u ≥ j × ENVELOPE_STEP."""
        integrals = ENVELOPE_STEP * np.cumsum(self.envelope[::-1])[::-1]
        return self.envelope + integrals

    def cutoff_radius(self, tol: float) -> float:
        """The least distance at which the bound in `tails` is at most `tol`."""
        return ENVELOPE_STEP * int(np.argmax(self.tails <= tol))

    def _curvature_beyond(self, places: Array) -> Array:
        """Bounds on |p''| from each place on, for a tabulated profile."""
        table = self.packed.table
        exponents = np.arange(TABLE_TERMS)[::-1]
        chain_rule = (2 * self.rate) ** 2  # Each piece is mapped to [-1, 1].
        magnitudes = chain_rule * np.abs(table)
        second_derivative_factors = exponents * (exponents - 1)
        piece_bounds = magnitudes @ second_derivative_factors
        bounds_onward = _maximum_from_each(np.append(piece_bounds, 0))
        pieces = np.minimum(places * self.rate, len(table)).astype(int)
        return bounds_onward[pieces]


def _maximum_from_each(values: Array) -> Array:
    """Entry j is the largest of `values[j:]`."""
    return np.maximum.accumulate(values[::-1])[::-1].copy()


def _cached_if_built_in(make: Callable[[Kernel], Profile]) -> Callable[[Kernel], Profile]:
    """Cache `make` for the built-in kernels only. A user's may be unhashable, or may change."""
    cached: Callable[..., Profile] = cache(make)

    def profile(kernel: Kernel) -> Profile:
        return cached(kernel) if kernels.is_built_in(kernel) else make(kernel)

    return profile


def _formula(kind: int, rate: float, power: int = 0) -> Packed:
    return Packed(kind, rate, power, table=np.zeros((0, TABLE_TERMS)))


@_cached_if_built_in
def profile_of(kernel: Kernel) -> Profile:
    """The profile of the kernel."""
    radius = kernel.radius
    if not kernels.is_built_in(kernel):
        return _tabulate(kernel.pdf, radius)
    height = float(kernel.pdf(np.zeros(1))[0])
    match kernel:
        case kernels.Gaussian():
            packed = _formula(GAUSSIAN, rate=math.sqrt(0.5))
            return Profile(packed, height, radius, kernel.transform)
        case kernels.Exponential():
            return Profile(_formula(LAPLACE, rate=math.sqrt(2)), height, radius)
        case kernels.Triangular():
            return Profile(_formula(TRIANGLE, 1 / radius), height, radius)
        case SymmetricBeta():
            return Profile(_formula(BETA, 1 / radius, kernel.power), height, radius)
    # Only the flat-top kernel is left.
    return _tabulate(kernel.pdf, radius, partial(kernels.transform, kernel))


@_cached_if_built_in
def autocorrelation_of(kernel: Kernel) -> Profile:
    """The profile of k * k, the inner product of two kernels as a function of their distance."""

    def spectrum(omega: Array) -> Array:
        return kernels.transform(kernel, omega) ** 2

    if type(kernel) is kernels.Gaussian:
        height = 1 / math.sqrt(4 * math.pi)
        # k * k is the normal density of variance 2, which is proportional to exp(-(u / 2)²).
        radius = math.sqrt(2) * kernel.radius
        return Profile(_formula(GAUSSIAN, rate=0.5), height, radius, spectrum)
    if type(kernel) is kernels.FlatTop:
        return _tabulate(kernel.autocorrelation, kernel.radius, spectrum)
    return _tabulate(partial(kernels.autocorrelation, kernel), 2 * kernel.radius)


def _tabulate(
    function: Callable[[Array], Array],
    radius: float,
    spectrum: Callable[[Array], Array] | None = None,
) -> Profile:
    """Interpolate at Chebyshev nodes on pieces of [0, radius], each at most 1/2 long."""
    pieces = max(_FEWEST_PIECES, 2 * math.ceil(radius))
    nodes = np.polynomial.chebyshev.chebpts1(TABLE_TERMS)
    fractions = (nodes[:, None] + 1) / 2
    places = (np.arange(pieces) + fractions) * radius / pieces
    values = function(places.ravel()).reshape(places.shape)
    at_zero = function(np.zeros(1))[0]
    height = float(max(np.abs(values).max(), abs(at_zero)))
    coefficients = np.linalg.solve(np.vander(nodes), values / height)
    packed = Packed(TABLE, pieces / radius, power=0, table=np.ascontiguousarray(coefficients.T))

    checked = np.linspace(0, radius, 4 * pieces, endpoint=False)
    interpolant = Profile(packed, height, radius)
    error = np.abs(interpolant(checked) - function(checked) / height).max()
    signed = bool(values.min() < -1e-12 * height)
    return Profile(packed, height, radius, spectrum, signed, accurate=bool(error < _TABLE_ACCURACY))
