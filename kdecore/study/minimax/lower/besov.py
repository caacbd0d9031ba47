"""The radius of a row of bumps in a Besov class, from bounds on its wavelet coefficients."""

import math
from functools import cache, cached_property

import numpy as np

from kdecore._splines.cardinal import at_integers
from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.radii import Radii, Row
from kdecore.targets.classes.besov import scaled_norm, wavelet_levels

_WAVELET_DEGREE = 3
_VANISHING_MOMENTS = _WAVELET_DEGREE + 1
_TWO_SCALE_WEIGHTS = np.array([1, 4, 6, 4, 1]) / 8
"""A cubic B-spline is this combination of five that are half as wide."""
_SHIFTS = 128
"""The wavelet is computed on a circle that holds this many shifts, so its tails are negligible."""
_SPLINES_PER_SHIFT = 32
"""With this many B-splines per shift, the wavelet's coefficients are nearly its values."""
_FINER_LEVELS = 8
"""This many levels finer than a bump are bounded one by one, and the rest as a series."""


class BesovRadii(Radii):
    @property
    def p(self) -> float:
        return float(self.over.p)

    @property
    def degrees(self) -> list[int]:
        return [math.floor(self.over.s) + 1]

    def radius(self, block: list[Row]) -> float:
        [row] = block
        [degree] = self.degrees
        s = self.over.s
        q = self.over.q
        # Integrating by parts k times bounds the norm's term at level j by a constant, times the
        # norm of the row's k-th derivative, times 2^(j (s - k)).
        orders = np.arange(degree + 1)
        derivative_norms = np.array([row.derivative_norm(k, self.p) for k in range(degree + 1)])
        bounds_at_level_zero = self._constants[orders] * derivative_norms
        level_of_bumps = max(math.ceil(-math.log2(row.width)), 0)
        levels = np.arange(level_of_bumps + _FINER_LEVELS)
        bounds = bounds_at_level_zero * 2.0 ** np.outer(levels, s - orders)
        best_at_each_level = bounds.min(axis=1)

        # At all finer levels, the bounds of the highest order form a geometric series.
        ratio = 2 ** (s - orders[-1])
        first_of_tail = bounds[-1, degree] * ratio
        tail = first_of_tail / (1 - ratio**q) ** (1 / q)  # The series' ℓq norm.
        return scaled_norm(np.append(best_at_each_level, tail), q)

    @cached_property
    def _constants(self) -> Array:
        """For each k, a bound on the map from Lp to ℓp by the wavelet's k-th antiderivative.

        The map takes a function to its inner products with all shifts. Schur's test bounds it.
        """
        coefficients = _wavelet()
        inverse_p = 1 / self.p
        constants = []
        for _ in range(_VANISHING_MOMENTS + 1):
            sum_over_shifts = np.abs(coefficients).reshape(-1, _SPLINES_PER_SHIFT).sum(axis=0)
            l1_norm = sum_over_shifts.mean()
            largest_sum = sum_over_shifts.max()
            constants.append(l1_norm ** (1 - inverse_p) * largest_sum**inverse_p)
            # The mean is zero but for rounding, which the antiderivative must not accumulate.
            coefficients = np.cumsum(coefficients - coefficients.mean()) / _SPLINES_PER_SHIFT
        return np.array(constants)


@cache
def _wavelet() -> Array:
    """Return the B-spline coefficients of the wavelet, scaled so that its shifts are 1 apart."""
    from scipy.ndimage import convolve1d

    # Find the inner product of each B-spline with one wavelet, in the middle of the finest level.
    count = 2 * _SHIFTS
    inner_products = []
    for bspline in np.eye(count):
        finest_level = next(wavelet_levels(bspline))
        inner_products.append(finest_level[_SHIFTS // 2])
    # The B-splines' Gram matrix is circulant, so an FFT turns those into coefficients.
    gram_eigenvalues = np.abs(np.fft.fft(at_integers(2 * _WAVELET_DEGREE + 1), count))
    spectrum = np.fft.fft(inner_products) / gram_eigenvalues
    coefficients = np.fft.ifft(spectrum).real * math.sqrt(2 * count)

    while len(coefficients) < _SHIFTS * _SPLINES_PER_SHIFT:
        with_zeros_between = np.kron(coefficients, [1, 0])
        coefficients = convolve1d(with_zeros_between, _TWO_SCALE_WEIGHTS, mode="wrap")
    return coefficients
