"""Kernels in the form that compiled loops take, scaled to a largest value of 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array
from kdecore.kernels import Kernel
from kdecore.kernels.built_in import SymmetricBeta

GAUSSIAN, LAPLACE, BETA, TRIANGLE, TABLE = range(5)
Packed: TypeAlias = tuple[int, float, int, Array]
"""The kind, the rate that multiplies |u|, the power of a beta kernel, and a polynomial table."""

TABLE_TERMS = 12
ENVELOPE_STEP = 1 / 16
SPECTRUM_END = 16.0
"""No profile's spectrum is above 1e-55 beyond this frequency."""
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_LN2, _LOG2E = math.log(2), 1 / math.log(2)


@vectorised
def exp_negative(x: float) -> float:
    """exp(-x) for x ≥ -700, in a form that LLVM can vectorise, which it cannot do for libm's."""
    bounded = min(x, 709.0)
    halvings = np.floor(bounded * _LOG2E + 0.5)
    rest = halvings * _LN2 - bounded
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    # At the clamp the exponent field is 0, which makes the result 0.
    return series * np.int64((1023 - np.int32(halvings)) << 52).view(np.float64)


@vectorised
def compact_value(kind: int, power: int, t: float) -> float:
    """1 - t, or (1 - t²)^power for a power up to 3, on [0, 1]. It has no loop, so it vectorises."""
    base = 1.0 - t * t
    value = (base if power & 1 else 1.0) * (base * base if power & 2 else 1.0)
    return 0.0 if t > 1.0 else 1.0 - t if kind == TRIANGLE else value


@vectorised
def profile_value(packed: Packed, u: float) -> float:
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
    """An even function p, of which `height` × p is a kernel or its autocorrelation."""

    packed: Packed = field(repr=False)
    height: float
    radius: float
    spectrum: Callable[[Array], Array] | None = field(default=None, repr=False)
    """The transform of `height` × p, where it falls steadily and fast enough for Fourier sums."""
    signed: bool = False
    accurate: bool = True
    """False if a table stands in for a function with kinks, and so misses it by over 1e-13."""

    def __call__(self, u: ArrayLike) -> Array:
        flat = np.array(u, dtype=np.float64).ravel()
        _evaluate(self.packed, flat, flat)
        return flat.reshape(np.shape(u))

    @property
    def is_gaussian(self) -> bool:
        return self.packed[0] == GAUSSIAN

    @property
    def decays(self) -> bool:
        """Whether it is exp(-|u|^q), which is positive everywhere."""
        return self.packed[0] in (GAUSSIAN, LAPLACE)

    @cached_property
    def envelope(self) -> Array:
        """Entry j bounds |p(u)| for all |u| ≥ j × ENVELOPE_STEP. The last is 0."""
        steps = ENVELOPE_STEP * np.arange(math.ceil(self.radius / ENVELOPE_STEP) + 2)
        values = np.abs(self(steps))
        if self.packed[0] == TABLE:
            # Between two samples a function exceeds both by at most step² max|p''| / 8.
            _, rate, _, table = self.packed
            powers = np.arange(TABLE_TERMS)[::-1]
            bends = np.append(4 * rate**2 * np.abs(table) @ (powers * (powers - 1)), [0, 0])
            bends = np.maximum.accumulate(bends[::-1])[::-1]
            piece = np.minimum(steps * rate, len(table)).astype(int)
            values += ENVELOPE_STEP**2 * bends[piece] / 8
        values[-1] = 0
        return np.maximum.accumulate(values[::-1])[::-1].copy()

    @cached_property
    def tails(self) -> Array:
        """The envelope plus its integral from there on, which bounds its sum at unit steps."""
        return self.envelope + ENVELOPE_STEP * np.cumsum(self.envelope[::-1])[::-1]

    def cutoff_radius(self, tol: float) -> float:
        """A distance beyond which the envelope, even summed at unit steps, is at most `tol`."""
        return ENVELOPE_STEP * int(np.argmax(self.tails <= tol))


def _kept_if_built_in(make: Callable[[Kernel], Profile]) -> Callable[[Kernel], Profile]:
    """A user's kernel may be unhashable or may change, so only ours are kept."""
    kept: Callable[..., Profile] = cache(make)
    return lambda kernel: (kept if kernels.is_built_in(kernel) else make)(kernel)


def _formula(kind: int, rate: float, power: int = 0) -> Packed:
    return kind, rate, power, np.zeros((0, TABLE_TERMS))


@_kept_if_built_in
def profile_of(kernel: Kernel) -> Profile:
    """The kernel itself."""
    height, radius = float(kernel.pdf(np.zeros(1))[0]), kernel.radius
    match kernel if kernels.is_built_in(kernel) else None:
        case kernels.Gaussian() as gaussian:
            return Profile(_formula(GAUSSIAN, math.sqrt(0.5)), height, radius, gaussian.transform)
        case kernels.FlatTop() as flat_top:
            return _tabulate(kernel.pdf, radius, flat_top.transform)
        case kernels.Exponential():
            return Profile(_formula(LAPLACE, math.sqrt(2)), height, radius)
        case kernels.Triangular():
            return Profile(_formula(TRIANGLE, 1 / radius), height, radius)
        case SymmetricBeta() as beta:
            return Profile(_formula(BETA, 1 / radius, beta.power), height, radius)
    return _tabulate(kernel.pdf, radius)


@_kept_if_built_in
def autocorrelation_of(kernel: Kernel) -> Profile:
    """k * k, the inner product of two kernels as a function of their distance."""

    def squared(omega: Array) -> Array:
        return kernels.transform(kernel, omega) ** 2

    if type(kernel) is kernels.Gaussian:
        height = 1 / math.sqrt(4 * math.pi)
        return Profile(_formula(GAUSSIAN, 0.5), height, math.sqrt(2) * kernel.radius, squared)
    if type(kernel) is kernels.FlatTop:
        return _tabulate(kernel.autocorrelation, kernel.radius, squared)
    return _tabulate(partial(kernels.autocorrelation, kernel), 2 * kernel.radius)


def _tabulate(
    function: Callable[[Array], Array],
    radius: float,
    spectrum: Callable[[Array], Array] | None = None,
) -> Profile:
    """Interpolate at Chebyshev nodes on pieces of [0, radius], each at most 1/2 long."""
    pieces = 2 * max(16, math.ceil(radius))
    nodes = np.polynomial.chebyshev.chebpts1(TABLE_TERMS)
    u = (np.arange(pieces) + (nodes[:, None] + 1) / 2) * radius / pieces
    values = function(u.ravel()).reshape(u.shape)
    height = float(max(np.abs(values).max(), abs(function(np.zeros(1))[0])))
    table = np.linalg.solve(np.vander(nodes), values / height).T.astype(float, "C")
    packed = (TABLE, pieces / radius, 0, table)
    checks = np.linspace(0, radius, 4 * pieces, endpoint=False)
    miss = np.abs(Profile(packed, height, radius)(checks) - function(checks) / height).max()
    signed = bool(values.min() < -1e-12 * height)
    return Profile(packed, height, radius, spectrum, signed, accurate=bool(miss < 1e-13))
