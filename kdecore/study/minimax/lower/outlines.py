"""The shapes of bumps along one axis. They are splines, so their norms have proved bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kdecore._splines.cardinal import Cardinal, at_integers, centres
from kdecore._utils.validation import Array
from kdecore.targets.classes.profiles import Perfect, Profile, ramp

_SPLINE_COUNT = 256
"""The number of B-splines in an outline."""
_LEAST_GAIN = 1e-3
"""An optimised outline replaces the perfect B-spline only if its log cost is this much lower."""
_RANGE_OF_LOG_EXPONENTS = (-4, 3)


@dataclass(frozen=True, eq=False)
class Outline(Cardinal):
    """A bump that comes down smoothly to zero at ±1/2, and whose largest coefficient is 1."""

    has_flat_top: bool = False
    """Whether the bump stays as smooth when it is cut at 0 and a flat piece is inserted."""

    @cached_property
    def mass(self) -> float:
        """The integral. For an odd bump it is exactly zero, with no rounding error."""
        paired = self.coefficients[1:]  # The first coefficient, at -1/2, has no mirror image.
        is_odd = np.array_equal(paired, -paired[::-1])
        return 0.0 if is_odd else float(self.coefficients.mean())

    @cached_property
    def peak(self) -> float:
        """The value at 0."""
        [value] = self(np.zeros((1, 1)))
        return float(value)

    @cached_property
    def _sizes_of_local_means(self) -> Array:
        """The absolute value of the bump's mean over each of `_SPLINE_COUNT` equal intervals."""
        # Averaging a B-spline over one interval gives the B-spline of the next degree.
        means = np.convolve(self.coefficients, at_integers(self.degree + 1), "same")
        return np.abs(means)

    def norm(self, p: float) -> float:
        """Return a lower bound on the Lp norm. By Jensen's inequality, local means give one."""
        largest = self._sizes_of_local_means.max()
        scaled = self._sizes_of_local_means / largest
        return float(largest * np.mean(scaled**p) ** (1 / p))

    def least_within(self, distance: float) -> float:
        """Bound the values within this distance of 0 from below. The bump must peak only at 0."""
        # The spline is an average of small shifts of the broken line through its coefficients.
        furthest = distance + _overlap(self.degree)
        return float(np.interp(-furthest, centres(_SPLINE_COUNT), self.coefficients))

    def level_sets(self, degree: int) -> tuple[Array, Array]:
        """Return a quadrature rule over heights: the bump's width at each node, and the weights.

        The rule is exact for polynomials of this degree in the width. The bump must be piecewise
        linear, and peak only at 0.
        """
        nodes, weights = _gauss_legendre(degree // 2 + 1)
        rising_pieces = _SPLINE_COUNT // 2
        steps_from_edge = np.add.outer(np.arange(rising_pieces), (1 + nodes) / 2)
        widths = 1 - 2 * steps_from_edge / _SPLINE_COUNT
        rises = np.diff(self.coefficients[: rising_pieces + 1])
        return widths.ravel(), np.outer(rises, weights / 2).ravel()


_gauss_legendre = cache(np.polynomial.legendre.leggauss)


def _overlap(degree: int) -> float:
    """Return the distance from a B-spline's centre to the furthest one that is nonzero there."""
    return (degree // 2) / _SPLINE_COUNT


def _symmetric(profile: Profile, degree: int, *, has_flat_top: bool = False) -> Outline:
    """Build an outline from a profile, which falls as its argument goes from 0 to 1."""
    # The B-splines that reach the edge must be zero, and those that reach a flat top must be equal.
    top = _overlap(degree) if has_flat_top else 0
    foot = 0.5 - _overlap(degree)
    distances = np.abs(centres(_SPLINE_COUNT))
    coefficients = profile(np.interp(distances, [top, foot], [0, 1]))
    coefficients[distances >= foot] = 0
    return Outline(coefficients / coefficients.max(), degree, has_flat_top)


@cache
def perfect(degree: int) -> Outline:
    """Return the perfect B-spline, whose highest derivative has a constant absolute value."""
    return _symmetric(Perfect(degree), degree)


@cache
def odd(degree: int) -> Outline:
    """Return an odd bump, which has no mass: the derivative of a smoother perfect B-spline."""
    # Asking for two more degrees leaves the zeros at the edges that a central difference needs.
    smoother = _symmetric(Perfect(degree + 1), degree + 2).coefficients
    slopes = np.roll(smoother, 1) - np.roll(smoother, -1)
    return Outline(slopes / slopes.max(), degree)


@cache
def plateau(degree: int, beta: float, *, steep_at_top: bool) -> Outline:
    """Return two ramps of smoothness β, between which a flat top may be inserted.

    For β < 1 a ramp has an infinite slope, either at its top or at its foot.
    """

    def profile(distance: Array) -> Array:
        if steep_at_top:
            return 1 - ramp(distance, beta)
        return ramp(1 - distance, beta)

    return _symmetric(profile, degree, has_flat_top=True)


def optimised(degree: int, cost: Callable[[Outline], float]) -> Outline:
    """Return the outline of least cost, among the perfect B-spline and the bumps (1 - |2x|^s)^t."""
    from scipy.optimize import minimize

    def outline(log_exponents: Array) -> Outline:
        s, t = np.exp(log_exponents)
        return _symmetric(lambda distance: (1 - distance**s) ** t, degree)

    def log_cost(log_exponents: Array) -> float:
        return np.log(cost(outline(log_exponents)))

    start = np.log([min(degree, 2), degree])  # This is a tent, or (1 - 4x²)^degree.
    simplex = np.vstack([start + np.eye(2) / 2, start])
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-4}
    bounds = [_RANGE_OF_LOG_EXPONENTS] * 2
    found = minimize(log_cost, start, method="Nelder-Mead", bounds=bounds, options=options)
    log_cost_of_perfect = np.log(cost(perfect(degree)))
    if found.fun < log_cost_of_perfect - _LEAST_GAIN:
        return outline(found.x)
    return perfect(degree)
