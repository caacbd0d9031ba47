"""Sobolev's class, on the torus."""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, ClassVar

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._utils.validation import Array, as_count, as_positive
from kdecore.targets.classes.base import DensityClass, embeds_in_lp
from kdecore.targets.classes.profiles import Perfect, Profile, raised_cosine
from kdecore.targets.quadrature import mesh

_MOST_SMOOTHNESS = 4
_HARMONICS = {1: 2**14, 2: 2**7, 3: 2**5}
"""By dimension, the highest harmonic on each axis that a lower bound on a radius sums over."""

_TRANSFORM_ROUNDING = 1e-12
"""The error that is allowed for in a target's characteristic function."""


@dataclass(frozen=True)
class Sobolev(DensityClass):
    """The periodic densities on [-1/2, 1/2]^dim with ``Σ (2π|k|)^(2β) |θ_k|² ≤ L²``.

    Here θ_k are the Fourier coefficients. For a whole β on a line, the sum is the integral of the
    square of that derivative.

    Parameters
    ----------
    beta : float
        The smoothness, at most 4.
    L : float
        The radius.
    dim : int
        The number of axes.

    Examples
    --------
    >>> from kdecore.targets import Sobolev, Spline
    >>> [Sobolev(beta=1, L=L).contains(Spline([0, 1])) for L in (3.9, 4)]
    [False, True]
    """

    beta: float
    L: float
    dim: int = 1
    periodic: ClassVar[bool] = True  # type: ignore[misc]

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", as_positive(self.beta, "beta"))
        object.__setattr__(self, "L", as_positive(self.L, "L"))
        object.__setattr__(self, "dim", as_count(self.dim, "dim"))
        if self.beta > _MOST_SMOOTHNESS:
            raise ValueError(f"beta must be at most {_MOST_SMOOTHNESS}, not {self.beta}")

    @property
    def _smoothness(self) -> tuple[float, ...]:
        return (self.beta,) * self.dim

    @property
    def _degree(self) -> int:
        return max(math.ceil(self.beta) + 1, 3)

    def _profiles(self, smoothness: float) -> tuple[Profile, ...]:
        return raised_cosine, Perfect(math.ceil(smoothness))

    def _is_bounded_in(self, p: float) -> bool:
        return embeds_in_lp(p, smoothness=self.beta, dim=self.dim, own_p=2, own_q=2)

    def _has_usual_rate(self, p: float) -> bool:
        return p <= 2

    def _radius(self, spline: Cardinal) -> float:
        if np.ptp(spline.coefficients) == 0:  # The spline is constant.
            return 0.0
        if self._sum_diverges_for(spline):
            return math.inf
        weights = _spectral_weights(spline.coefficients.shape, spline.degree, self.beta)
        return math.sqrt(np.sum(weights * np.abs(spline.spectrum) ** 2))

    def _sum_diverges_for(self, spline: Cardinal) -> bool:
        """Whether the spline's degree is too low for this smoothness, unless it is constant."""
        return self.beta >= spline.degree + 0.5

    def _is_exact_for(self, spline: Cardinal) -> bool:
        return self.dim == 1 or self.beta == 1 or self._sum_diverges_for(spline)

    def _radius_at_most(self, density: Any) -> float:
        """Return the exact radius of a finite Fourier series on a line, and otherwise infinity."""
        if self.dim > 1 or not hasattr(density, "_fourier_series"):
            return math.inf
        harmonics, coefficients = density._fourier_series()
        gains = np.abs(2 * np.pi * harmonics) ** self.beta
        return float(np.linalg.norm(gains * coefficients))

    def _radius_at_least(self, density: Any) -> float:
        """Return the root of the sum over the low harmonics, if the target has a transform."""
        exact_radius = self._radius_at_most(density)
        if math.isfinite(exact_radius):
            return exact_radius
        if not hasattr(density, "characteristic"):
            return 0.0
        highest_harmonic = _HARMONICS[self.dim]
        harmonics = np.arange(-highest_harmonic, highest_harmonic + 1, dtype=float)
        omega = 2 * np.pi * mesh([harmonics] * self.dim)
        sizes = np.abs(density.characteristic(omega))
        sizes = np.maximum(sizes - _TRANSFORM_ROUNDING, 0)
        gains = np.linalg.norm(omega, axis=1) ** self.beta
        return float(np.linalg.norm(gains * sizes))


@lru_cache(maxsize=8)
def _spectral_weights(shape: tuple[int, ...], degree: int, beta: float) -> Array:
    """Return the weight in Sobolev's sum of each entry of the DFT of a spline's coefficients.

    With N coefficients on an axis, entry k gives the spline the harmonic k and its aliases k + mN.
    The B-spline scales the power of each by a power of sinc. The term for k itself is exact. In the
    aliases' terms, |k|^(2β) is bounded by a multiple of Σ |k_a|^(2β) over the axes a, so that their
    sum splits by axis. That bound is exact on a line, and at β = 1.
    """
    harmonics = []
    own_power = []
    total_power = []
    for count in shape:
        k = np.abs(np.fft.fftfreq(count, 1 / count))
        power = np.sinc(k / count) ** (2 * degree + 2)
        harmonics.append(k)
        own_power.append(power)
        total_power.append(power + _sum_over_aliases(k, degree, beta=0))

    # For each axis, take the sum over k and all its aliases, and then remove the term for k.
    alias_terms = np.zeros(shape)
    for axis, k in enumerate(harmonics):
        own_term = k ** (2 * beta) * own_power[axis]
        all_terms = own_term + _sum_over_aliases(k, degree, beta)
        alias_terms += _outer_replacing(total_power, axis, all_terms)
        alias_terms -= _outer_replacing(own_power, axis, own_term)
    dim = len(shape)
    alias_terms *= max(dim ** (beta - 1), 1)  # The constant in the bound on |k|^(2β).

    squared_lengths = reduce(np.add.outer, [k**2 for k in harmonics])
    own_terms = squared_lengths**beta * reduce(np.multiply.outer, own_power)
    return (2 * np.pi) ** (2 * beta) * (own_terms + alias_terms)


def _sum_over_aliases(harmonics: Array, degree: int, beta: float) -> Array:
    """Return Σ |k + mN|^(2β) sinc(k/N + m)^(2 degree + 2) over whole m other than 0, for each k."""
    from scipy.special import zeta

    count = len(harmonics)
    fractions = harmonics / count
    sinc_exponent = 2 * degree + 2
    # All the sincs share one sine. What is left are two Hurwitz zeta sums, for m > 0 and m < 0.
    sines = (np.sin(np.pi * fractions) / np.pi) ** sinc_exponent
    decay = sinc_exponent - 2 * beta
    tails = zeta(decay, 1 + fractions) + zeta(decay, 1 - fractions)
    return count ** (2 * beta) * sines * tails


def _outer_replacing(factors: list[Array], axis: int, replacement: Array) -> Array:
    """Return the outer product of the factors, with the one for `axis` replaced."""
    replaced = list(factors)
    replaced[axis] = replacement
    return reduce(np.multiply.outer, replaced)
