"""Hölder's class. A "quotient" is |f(x) - f(y)| / |x - y|^α, for a function or a derivative f."""

import math
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._splines.quotients import largest_quotient
from kdecore._utils.validation import Array, as_count, as_positive
from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.profiles import Crested, Perfect, Pointed, Profile
from kdecore.targets.quadrature import mesh, midpoints

_MOST_SMOOTHNESS = 5
_GRID_SIZES = {1: (2**6, 2**9, 2**12, 2**16), 2: (2**6, 2**8), 3: (2**5,)}
"""By dimension, the points on each axis of the grids that give a lower bound on a radius."""

_MOST_REFINED = 2**14
"""A spline is refined to about this many coefficients, to tighten the bound on its radius."""

_PDF_ROUNDING = 1e-13
"""The relative error that is allowed for in a target's pdf."""


@dataclass(frozen=True)
class Holder(DensityClass):
    """The densities with ``|D^s f(x) - D^s f(y)| ≤ L |x - y|^(β - l)`` for every ``|s| = l``.

    Here l is the last whole number below β, so β = 1 is Lipschitz's class. The densities live on
    [-1/2, 1/2]^dim.

    Parameters
    ----------
    beta : float or sequence of float
        The smoothness, at most 5. With an entry for each axis, the condition holds along each axis
        with that axis's β.
    L : float
        The radius.
    dim : int
        The number of axes.
    periodic : bool
        Whether the cube is a torus. If it is not, the condition holds on all of space, so a density
        comes down to zero at the edges. L must then be over 4 at β = 1, and 32 at β = 2.

    Examples
    --------
    >>> from kdecore.targets import Holder, Spline
    >>> uniform = Spline([1], periodic=True)
    >>> Holder(beta=1, L=16, periodic=True).contains(uniform), Holder(1, 16).contains(uniform)
    (True, False)
    """

    beta: Any
    L: float
    dim: int = 1
    periodic: bool = False

    _radius_is_largest_quotient = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "L", as_positive(self.L, "L"))
        object.__setattr__(self, "dim", as_count(self.dim, "dim"))
        object.__setattr__(self, "periodic", bool(self.periodic))
        if np.ndim(self.beta) == 0:
            object.__setattr__(self, "beta", as_positive(self.beta, "beta"))
        else:
            entries = tuple(as_positive(entry, "each beta") for entry in self.beta)
            dim_agrees = self.dim in (1, len(entries))  # The default, 1, is replaced below.
            if not entries or not dim_agrees:
                raise ValueError(f"give one beta, or one for each of {self.dim} axes")
            object.__setattr__(self, "beta", entries)
            object.__setattr__(self, "dim", len(entries))
        if max(self._smoothness) > _MOST_SMOOTHNESS:
            raise ValueError(f"beta must be at most {_MOST_SMOOTHNESS}, not {self.beta}")

    @property
    def _is_isotropic(self) -> bool:
        """Whether `beta` is one number, so that the condition holds in every direction."""
        return isinstance(self.beta, Real)

    @property
    def _smoothness(self) -> tuple[float, ...]:
        return (self.beta,) * self.dim if self._is_isotropic else self.beta

    @property
    def _degree(self) -> int:
        return math.ceil(max(self._smoothness))

    def _profiles(self, smoothness: float) -> tuple[Profile, ...]:
        perfect = Perfect(math.ceil(smoothness))
        if smoothness == perfect.degree:  # The smoothness is a whole number.
            return (perfect,)
        if smoothness > 2:
            return perfect, Pointed(smoothness)
        return perfect, Pointed(smoothness), Crested(smoothness)

    def _has_usual_rate(self, p: float) -> bool:
        return self._is_isotropic

    def _radius(self, spline: Cardinal) -> float:
        """Return the largest Hölder quotient of the differences of the coefficients.

        That bounds the spline's own, since a derivative of a spline is a weighted mean of shifts of
        the function that joins those differences by straight lines.
        """
        if self._jumps_at_the_edges(spline):
            return math.inf
        for axis, beta in enumerate(self._smoothness):
            varies_along_axis = np.ptp(spline.coefficients, axis).any()
            if spline.degree < beta and varies_along_axis:
                return math.inf
        if not self._is_isotropic or self.dim == 1:
            return self._radius_along_axes(spline)
        order = math.ceil(self.beta) - 1
        radii = []
        for orders in product(range(order + 1), repeat=self.dim):
            if sum(orders) == order:
                partial_derivative = spline.differences(orders)
                radii.append(self._quotient_in_any_direction(partial_derivative, self.beta - order))
        return max(radii)

    def _jumps_at_the_edges(self, spline: Cardinal) -> bool:
        return not self.periodic and not spline.vanishes_on_the_seam

    def _is_exact_for(self, spline: Cardinal) -> bool:
        if spline.degree < self._degree or self._jumps_at_the_edges(spline):
            return math.isinf(self._radius(spline))
        if self.dim == 1:
            return spline.degree == self._degree
        # In several dimensions, only a multilinear function's largest quotient is found exactly.
        if spline.degree != 1:
            return False
        return self.beta == 1 or not self._is_isotropic

    def _radius_along_axes(self, spline: Cardinal, length: float = 1) -> float:
        """Return the largest quotient along an axis, for the spline on a cube of this side."""
        radii = []
        for axis, beta in enumerate(self._smoothness):
            order = math.ceil(beta) - 1
            orders = np.zeros(self.dim, dtype=int)
            orders[axis] = order
            quotient = self._quotient_along_axis(spline.differences(orders), beta - order, axis)
            radii.append(quotient / length**beta)
        return max(radii)

    def _quotient_in_any_direction(self, values: Array, alpha: float) -> float:
        """Return an upper bound on |f(x) - f(y)|/|x - y|^alpha, for f multilinear in `values`."""
        if alpha == 1:
            return _lipschitz_constant(values)
        # A path from x to y goes along each axis in turn, and Hölder's inequality adds up its legs.
        quotients = [self._quotient_along_axis(values, alpha, axis) for axis in range(self.dim)]
        return float(np.linalg.norm(quotients, ord=2 / (2 - alpha)))

    def _quotient_along_axis(self, values: Array, alpha: float, axis: int) -> float:
        """Return the largest |f(x) - f(y)|/|x - y|^alpha, for x and y that differ on one axis."""
        if self.periodic or alpha == 1:
            return largest_quotient(values, alpha, axis, periodic=True)
        # Taking differences spreads the values near one edge round to the other end of the array.
        # So the line is unrolled to start and end at the same zero.
        count = values.shape[axis]
        start = -(math.ceil(self._smoothness[axis]) // 2)
        indices = np.arange(start, start + count + 1)
        line = np.take(values, indices, axis, mode="wrap")
        # The line has one more value, so `largest_quotient` takes its steps to be shorter.
        step_ratio = count / (count + 1)
        return largest_quotient(line, alpha, axis, periodic=False) * step_ratio**alpha

    def _radius_at_most(self, density: Any) -> float:
        is_spline = hasattr(density, "cardinal")
        if is_spline:
            # On finer knots, a spline's coefficients close in on its values.
            spline = density.cardinal
            bound = math.inf
            while spline.coefficients.size < _MOST_REFINED:
                spline = spline.refined()
                bound = min(bound, self._radius(spline))
            return bound
        if getattr(density, "periodic", False) and not self.periodic:
            return math.inf  # A periodic density's own bound ignores its jump at the cube's edges.
        if self._is_isotropic and hasattr(density, "_holder_bound"):
            return float(density._holder_bound(self.beta))
        return math.inf

    def _radius_at_least(self, density: Any) -> float:
        """Return the largest quotient of finite differences of the pdf, on a few grids.

        A finite difference is a local mean of a derivative, so it is at least as smooth.
        """
        return max(self._radius_on_grid(density, count) for count in _GRID_SIZES[self.dim])

    def _radius_on_grid(self, density: Any, count: int) -> float:
        # Midpoints avoid the edges and the origin, where a formula often has one stray value.
        axis = midpoints(-0.5, 0.5, count)
        values = density.pdf(mesh([axis] * self.dim))
        values = np.reshape(values, (count,) * self.dim).astype(float)
        if not np.isfinite(values).all():
            return math.inf
        # Each difference doubles an error in the pdf, and then divides it by the step.
        amplification = (2 * count) ** max(self._smoothness)
        rounding = _PDF_ROUNDING * values.max() * amplification
        if self.periodic:
            return self._radius_along_axes(Cardinal(values, degree=1)) - rounding
        padded = np.pad(values, count // 2)  # With zeros, to a cube of side 2.
        return self._radius_along_axes(Cardinal(padded, degree=1), length=2) - rounding


def _lipschitz_constant(values: Array) -> float:
    """Return the Lipschitz constant of the periodic, multilinear function with these values.

    Its gradient is longest at a corner of a cell, and on each axis a corner has two slopes.
    """
    squared_gradients = np.zeros(values.shape)
    for axis, count in enumerate(values.shape):
        slopes = (np.roll(values, -1, axis) - values) * count
        ahead = slopes**2
        behind = np.roll(ahead, 1, axis)
        squared_gradients += np.maximum(ahead, behind)
    return math.sqrt(squared_gradients.max())
