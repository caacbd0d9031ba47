"""Besov's class, on the circle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from kdecore._splines.cardinal import Cardinal, at_integers
from kdecore._utils.validation import Array, as_positive
from kdecore.targets.classes.base import DensityClass, embeds_in_lp
from kdecore.targets.classes.profiles import Perfect, Profile, raised_cosine

_DEGREE = 3


@dataclass(frozen=True)
class Besov(DensityClass):
    """The periodic densities on [-1/2, 1/2] whose wavelet coefficients lie in a Besov ball.

    Level j ≥ 0 has 2^j coefficients, and its size is their p-norm times 2^(j (s + 1/2 - 1/p)). The
    radius is the q-norm of the levels' sizes. The basis is Battle and Lemarié's orthonormal cubic
    spline wavelets, made periodic, with knots at -1/2 and its dyadic shifts.

    Parameters
    ----------
    s : float
        The smoothness, at most 3.
    p, q : float
        Each is at least 1, and may be infinite. With p below 2, a density may put all of its
        roughness in a few spikes.
    L : float
        The radius.

    Notes
    -----
    A cubic `Spline` whose count of coefficients is a power of two has a finite expansion, so its
    radius is exact. `contains` cannot decide for any other density.

    Examples
    --------
    >>> from kdecore.targets import Besov, Spline
    >>> spike = Spline([1] * 31 + [2], degree=3, periodic=True)
    >>> [Besov(s, p=1, q=1, L=4).contains(spike) for s in (1, 3)]
    [True, False]
    """

    s: float
    p: float
    q: float
    L: float
    dim: ClassVar[int] = 1  # type: ignore[misc]
    periodic: ClassVar[bool] = True  # type: ignore[misc]

    def __post_init__(self) -> None:
        object.__setattr__(self, "s", as_positive(self.s, "s"))
        object.__setattr__(self, "L", as_positive(self.L, "L"))
        if self.s > _DEGREE:
            raise ValueError(f"s must be at most {_DEGREE}, the wavelets' degree, not {self.s}")
        for name in "p", "q":
            value = getattr(self, name)
            is_valid = isinstance(value, Real) and float(value) >= 1
            if not is_valid:
                raise ValueError(f"{name} must be at least 1, or numpy.inf, not {value!r}")
            object.__setattr__(self, name, float(value))

    @property
    def _smoothness(self) -> tuple[float, ...]:
        return (self.s,)

    @property
    def _degree(self) -> int:
        return _DEGREE

    @property
    def _decidable_spline(self) -> str:
        return f"{super()._decidable_spline} whose number of coefficients is a power of two"

    def _profiles(self, smoothness: float) -> tuple[Profile, ...]:
        return raised_cosine, Perfect(_DEGREE)

    def _is_bounded_in(self, p: float) -> bool:
        return embeds_in_lp(p, smoothness=self.s, dim=1, own_p=self.p, own_q=self.q)

    def _radius(self, spline: Cardinal) -> float:
        if np.ptp(spline.coefficients) == 0:  # The spline is constant.
            return 0.0
        if not self._is_exact_for(spline):
            return math.inf
        # Level j has 2^j coefficients, so its factor 2^(j × growth) is a power of its length.
        growth = self.s + 0.5 - 1 / self.p
        levels = wavelet_levels(spline.coefficients)
        sizes = [len(level) ** growth * scaled_norm(level, self.p) for level in levels]
        return scaled_norm(np.array(sizes), self.q)

    def _is_exact_for(self, spline: Cardinal) -> bool:
        count_is_power_of_two = spline.coefficients.size.bit_count() == 1
        return spline.degree == _DEGREE and count_is_power_of_two


def scaled_norm(values: Array, p: float) -> float:
    """Return the p-norm, scaling first so that no power overflows however large p is."""
    largest = float(np.abs(values).max())
    if largest == 0:
        return 0.0
    return largest * float(np.linalg.norm(values / largest, p))


def wavelet_levels(coefficients: Array) -> Iterator[Array]:
    """Yield a cubic spline's wavelet coefficients, the finest level first, by Mallat's cascade.

    The filters are applied to discrete Fourier transforms, where they are products.
    """
    count = len(coefficients)
    # Taking out the mean keeps its rounding out of the finest levels.
    spectrum = np.fft.fft(coefficients - coefficients.mean())
    # This changes the basis from B-splines to orthonormal scaling functions.
    spectrum = spectrum * np.sqrt(_gram_eigenvalues(count) / count)
    while len(spectrum) > 1:
        low_pass, high_pass = _filters(len(spectrum))
        details = _downsampled(spectrum * high_pass)
        yield np.fft.ifft(details).real
        spectrum = _downsampled(spectrum * low_pass)


def _downsampled(spectrum: Any) -> Any:
    """Given the spectrum of a sequence, return the spectrum of its even-numbered entries."""
    return spectrum.reshape(2, -1).mean(axis=0)  # Aliasing averages the spectrum's two halves.


@lru_cache(maxsize=32)
def _gram_eigenvalues(count: int) -> Array:
    """Return the eigenvalues of the matrix of inner products of `count` periodic B-splines."""
    angles = 2 * np.pi * np.arange(count) / count
    lags = np.arange(-_DEGREE, _DEGREE + 1)
    # The autocorrelation of a B-spline of degree p is the B-spline of degree 2p + 1.
    inner_products = at_integers(2 * _DEGREE + 1)
    return np.cos(np.outer(angles, lags)) @ inner_products


@lru_cache(maxsize=32)
def _filters(count: int) -> tuple[Any, Any]:
    """Return the spectra of Battle and Lemarié's low-pass and high-pass filters."""
    angles = 2 * np.pi * np.arange(count) / count
    at_twice_the_angle = np.tile(_gram_eigenvalues(count // 2), 2)
    ratio = _gram_eigenvalues(count) / at_twice_the_angle
    low_pass = np.sqrt(2 * ratio) * np.cos(angles / 2) ** (_DEGREE + 1)
    high_pass = np.exp(1j * angles) * np.roll(low_pass, count // 2)  # The quadrature mirror.
    return low_pass, high_pass
