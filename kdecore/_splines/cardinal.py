"""Tensor products of B-splines with equally spaced knots, on the torus [-1/2, 1/2]^d."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask

HIGHEST_DEGREE = 5
"""SciPy's `map_coordinates` evaluates splines up to this degree."""
_BEST_ACCURACY = 1e-12
"""The least relative error that is asked of the non-uniform FFT."""


def centres(count: int) -> Array:
    """Return the centres of the B-splines on an axis that has `count` of them."""
    return np.arange(count) / count - 0.5


def on_the_seam(count: int, degree: int) -> Mask:
    """Return which B-splines of one axis are not zero at ±1/2, the seam of the torus."""
    index = np.arange(count)
    steps_from_seam = np.minimum(index, count - index)
    half_support = (degree + 1) / 2
    return steps_from_seam < half_support


@cache
def at_integers(degree: int) -> Array:
    """Return the values of the centred B-spline at the whole numbers where it is not zero."""
    from scipy.interpolate import BSpline

    knots = np.arange(degree + 2) - (degree + 1) / 2
    bspline = BSpline.basis_element(knots)
    reach = degree // 2
    return bspline(np.arange(-reach, reach + 1))


@dataclass(frozen=True, eq=False)
class Cardinal:
    """A periodic spline with equally spaced knots.

    On one axis with N coefficients c_j it is Σ c_j B(N (x + 1/2) - j), where B is the centred
    B-spline. The B-splines sum to 1, so the function lies between its least and its greatest
    coefficient.
    """

    coefficients: Array
    degree: int

    @property
    def dim(self) -> int:
        return self.coefficients.ndim

    @property
    def counts(self) -> Array:
        """The number of coefficients along each axis."""
        return np.array(self.coefficients.shape)

    def __call__(self, x: Array) -> Array:
        """Evaluate the spline at points of shape (n, dim)."""
        from scipy.ndimage import map_coordinates

        indices = (x.T + 0.5) * self.counts[:, None]
        return map_coordinates(
            self.coefficients, indices, order=self.degree, mode="grid-wrap", prefilter=False
        )

    def differences(self, orders: Any) -> Array:
        """Return the coefficients of the partial derivative that has these orders on the axes."""
        result = self.coefficients
        for axis, order in enumerate(orders):
            count = result.shape[axis]
            for _ in range(order):
                result = (np.roll(result, -1, axis) - result) * count
        return result

    def derivative(self, order: int, x: Array) -> Array:
        """Evaluate a derivative of a one-dimensional spline. The order is at most the degree."""
        derivative = Cardinal(self.differences([order]), self.degree - order)
        # Each difference is centred half a step past the coefficient that it starts from.
        shift = order / (2 * self.counts)
        return derivative(x - shift)

    def refined(self) -> "Cardinal":
        """Return the same spline on twice as many knots. An even degree shifts it half a step."""
        from scipy.ndimage import convolve1d

        # By the two-scale relation, a B-spline is a binomial sum of B-splines of half its width.
        binomials = [math.comb(self.degree + 1, k) for k in range(self.degree + 2)]
        weights = np.array(binomials) / 2**self.degree
        finer: Array = np.zeros(tuple(2 * self.counts))
        every_other = (slice(None, None, 2),) * self.dim
        finer[every_other] = self.coefficients
        for axis in range(self.dim):
            finer = convolve1d(finer, weights, axis, mode="wrap")
        return Cardinal(finer, self.degree)

    @property
    def vanishes_on_the_seam(self) -> bool:
        """Whether no B-spline that reaches ±1/2 is used, so the spline can be extended by zero."""
        for axis, count in enumerate(self.coefficients.shape):
            at_seam = self.coefficients.compress(on_the_seam(count, self.degree), axis)
            if at_seam.any():
                return False
        return True

    @cached_property
    def energy(self) -> float:
        """The integral of the spline's square."""
        from scipy.ndimage import convolve1d

        # The inner products of B-splines of degree p are values of the one of degree 2p + 1.
        inner_products = at_integers(2 * self.degree + 1)
        smoothed = self.coefficients
        for axis in range(self.dim):
            smoothed = convolve1d(smoothed, inner_products, axis, mode="wrap")
        return float(np.mean(smoothed * self.coefficients))

    @cached_property
    def spectrum(self) -> Any:
        """The mean over j of c_j exp(2πi k·j / N), for each k from 0 to N - 1."""
        return np.fft.ifftn(self.coefficients)

    def fourier_coefficients(self, harmonics: Any) -> Any:
        """Return ∫ f(x) exp(2πi k·x) dx for each row k of `harmonics`, which are whole numbers."""
        aliases = harmonics % self.counts
        means = self.spectrum[tuple(aliases.T)]
        # The grid starts at -1/2, which multiplies each coefficient by (-1)^(k₁ + ... + k_d).
        is_odd = harmonics.sum(axis=1) % 2 == 1
        signs = np.where(is_odd, -1, 1)
        return signs * means * self._bspline_transform(harmonics)

    def transform(self, omega: Array) -> Any:
        """Return ∫ f(x) exp(iω·x) dx for each row ω. The spline must vanish on the seam."""
        import finufft

        angles = omega / self.counts
        rounding_of_angles = 1e-15 * self.counts.max()
        accuracy = max(rounding_of_angles, _BEST_ACCURACY)
        plan = finufft.Plan(2, self.coefficients.shape, eps=accuracy, isign=1, nthreads=1)
        wrapped_angles = angles % (2 * np.pi)
        plan.setpts(*np.ascontiguousarray(wrapped_angles.T))
        means = plan.execute(self.coefficients.astype(complex)) / self.coefficients.size
        # FINUFFT numbers the terms from -(N // 2), which is half a step off for an odd N.
        odd_axes = self.counts % 2  # 1 for an axis with an odd N, and otherwise 0.
        phases = np.exp(-0.5j * angles @ odd_axes)
        return phases * means * self._bspline_transform(omega / (2 * np.pi))

    def _bspline_transform(self, frequencies: Array) -> Array:
        """Return the Fourier transform of one B-spline of mass 1, at each row of frequencies."""
        box_transform = np.sinc(frequencies / self.counts).prod(axis=1)
        return box_transform ** (self.degree + 1)
