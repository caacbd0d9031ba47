"""The built-in kernels, each with its closed forms."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.quadrature import cosine_sum
from kdecore._utils.validation import Array
from kdecore.kernels.protocol import ClosedForm, Density, Kernel

ROOT_TWO = math.sqrt(2)


@dataclass(frozen=True)
class Gaussian(Density):
    """The standard normal density.

    Examples
    --------
    >>> from kdecore.kernels import Gaussian
    >>> Gaussian().pdf([0, 1]).round(4)
    array([0.3989, 0.242 ])
    """

    name: ClassVar[str] = "gaussian"
    radius: ClassVar[float] = 39.0

    def pdf(self, u: ArrayLike) -> Array:
        return np.exp(-0.5 * np.square(u, dtype=float)) / math.sqrt(2 * math.pi)

    def transform(self, omega: ArrayLike) -> Array:
        return np.exp(-0.5 * np.square(omega, dtype=float))

    def cdf(self, u: ArrayLike) -> Array:
        from scipy.special import ndtr

        return ndtr(u)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal(n)


@dataclass(frozen=True)
class FlatTop(ClosedForm):
    r"""The kernel whose transform is smooth, 1 on [-1, 1] and 0 outside [-2, 2].

    All its moments vanish, so it attains the minimax rate at every smoothness, and it takes
    negative values.

    Notes
    -----
    With :math:`t = |\omega| - 1` and :math:`E(t) = e^{-1/t}`, the transform falls as
    :math:`E(1 - t) / (E(t) + E(1 - t))`.

    References
    ----------
    Turner, Liu and Rigollet (2021), A statistical perspective on coreset density estimation,
    where this kernel is called k_s.

    Examples
    --------
    >>> from kdecore.kernels import FlatTop
    >>> FlatTop().pdf([0, 3]).round(2)
    array([ 0.48, -0.09])
    """

    name: ClassVar[str] = "flat-top"
    radius: ClassVar[float] = 400.0
    order: ClassVar[float] = math.inf
    """All its moments after the mass are zero, so it can use any smoothness."""

    def _gaussian_equivalent(self) -> float:
        """This kernel has no leading bias to match, so it matches the Gaussian's variance."""
        # An estimate's variance is proportional to ‖K‖² / h, and the Gaussian's ‖K‖² is 1 / (2√π).
        squared_norm = float(self.autocorrelation([0.0])[0])
        return squared_norm * 2 * math.sqrt(math.pi)

    def transform(self, omega: ArrayLike) -> Array:
        t = np.clip(np.abs(omega, dtype=float) - 1, 0, 1)
        with np.errstate(divide="ignore", over="ignore"):
            ratio = np.exp(1 / (1 - t) - 1 / t)  # E(t) / E(1 - t)
            return 1 / (1 + ratio)

    def pdf(self, u: ArrayLike) -> Array:
        return self._invert(u, power=1)

    def autocorrelation(self, u: ArrayLike) -> Array:
        """Evaluate the kernel's convolution with itself.

        Parameters
        ----------
        u : array_like
            Distances between two kernels' centres, in bandwidths.

        Returns
        -------
        ndarray
            The inner product of the two kernels.

        Examples
        --------
        >>> from kdecore.kernels import FlatTop
        >>> FlatTop().autocorrelation([0]).round(2)
        array([0.45])
        """
        return self._invert(u, power=2)

    def _invert(self, u: ArrayLike, power: int) -> Array:
        """The inverse Fourier transform of a power of the transform, by the midpoint rule."""
        # The rule's only error is the kernel's own tail, at the distance 2π / step.
        step = 1 / 128
        omega = np.arange(step / 2, 2, step)
        inside = np.abs(u, dtype=float) <= self.radius
        spectrum = self.transform(omega) ** power
        values = cosine_sum(np.where(inside, u, 0), omega, spectrum)
        return inside * values * step / math.pi


@dataclass(frozen=True)
class Exponential(Density):
    """The Laplace density exp(-√2 |u|) / √2.

    Examples
    --------
    >>> from kdecore.kernels import Exponential
    >>> Exponential().pdf([0, 1]).round(4)
    array([0.7071, 0.1719])
    """

    name: ClassVar[str] = "exponential"
    radius: ClassVar[float] = 530.0

    def pdf(self, u: ArrayLike) -> Array:
        return np.exp(-ROOT_TWO * np.abs(u, dtype=float)) / ROOT_TWO

    def transform(self, omega: ArrayLike) -> Array:
        return 1 / (1 + 0.5 * np.square(omega, dtype=float))

    def autocorrelation(self, u: ArrayLike) -> Array:
        """Evaluate the kernel's convolution with itself.

        Parameters
        ----------
        u : array_like
            Distances between two kernels' centres, in bandwidths.

        Returns
        -------
        ndarray
            The inner product of the two kernels.

        Examples
        --------
        >>> from kdecore.kernels import Exponential
        >>> Exponential().autocorrelation([0]).round(2)
        array([0.35])
        """
        return (1 + ROOT_TWO * np.abs(u, dtype=float)) * self.pdf(u) / 2

    def cdf(self, u: ArrayLike) -> Array:
        tail = self.pdf(u) / ROOT_TWO
        return np.where(np.less(u, 0), tail, 1 - tail)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.laplace(scale=1 / ROOT_TWO, size=n)


@dataclass(frozen=True)
class Triangular(Density):
    """The density proportional to 1 - |u| / √6.

    Examples
    --------
    >>> from kdecore.kernels import Triangular
    >>> Triangular().pdf([0, 1, 3]).round(4)
    array([0.4082, 0.2416, 0.    ])
    """

    name: ClassVar[str] = "triangular"
    radius: ClassVar[float] = math.sqrt(6)

    def pdf(self, u: ArrayLike) -> Array:
        return np.maximum(1 - np.abs(u, dtype=float) / self.radius, 0) / self.radius

    def transform(self, omega: ArrayLike) -> Array:
        return np.sinc(np.multiply(omega, self.radius / (2 * math.pi))) ** 2

    def cdf(self, u: ArrayLike) -> Array:
        tail = (self.radius * self.pdf(u)) ** 2 / 2
        return np.where(np.less(u, 0), tail, 1 - tail)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.triangular(-self.radius, 0, self.radius, n)


@dataclass(frozen=True)
class SymmetricBeta(Density):
    """Proportional to (1 - (u / radius)²)^power, with the radius that makes the variance 1."""

    power: ClassVar[int]

    @property
    def radius(self) -> float:
        """The distance beyond which the kernel is zero."""
        return math.sqrt(2 * self.power + 3)

    def pdf(self, u: ArrayLike) -> Array:
        t = np.abs(u, dtype=float) / self.radius
        # The height is 1 / (radius × B(1/2, power + 1)), with the beta function B.
        denominator = self.radius * math.sqrt(math.pi) * math.gamma(self.power + 1)
        height = math.gamma(self.power + 1.5) / denominator
        inside = t <= 1
        base = 1 - np.minimum(t, 1) ** 2
        return height * inside * base**self.power

    def transform(self, omega: ArrayLike) -> Array:
        from scipy.special import hyp0f1

        half_phase = np.multiply(omega, self.radius / 2)
        return hyp0f1(self.power + 1.5, -np.square(half_phase))

    def cdf(self, u: ArrayLike) -> Array:
        from scipy.special import betainc

        share = np.clip((1 + np.divide(u, self.radius)) / 2, 0, 1)
        return betainc(self.power + 1, self.power + 1, share)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        shares = rng.beta(self.power + 1, self.power + 1, n)
        return self.radius * (2 * shares - 1)


class Box(SymmetricBeta):
    """The uniform density on [-√3, √3].

    Examples
    --------
    >>> from kdecore.kernels import Box
    >>> Box().pdf([0, 1, 3]).round(4)
    array([0.2887, 0.2887, 0.    ])
    """

    name = "box"
    power = 0


class Epanechnikov(SymmetricBeta):
    """The density proportional to 1 - u² / 5.

    Examples
    --------
    >>> from kdecore.kernels import Epanechnikov
    >>> Epanechnikov().pdf([0, 1, 3]).round(4)
    array([0.3354, 0.2683, 0.    ])
    """

    name = "epanechnikov"
    power = 1


class Biweight(SymmetricBeta):
    """The density proportional to (1 - u² / 7)².

    Examples
    --------
    >>> from kdecore.kernels import Biweight
    >>> Biweight().pdf([0, 1, 3]).round(4)
    array([0.3543, 0.2603, 0.    ])
    """

    name = "biweight"
    power = 2


class Triweight(SymmetricBeta):
    """The density proportional to (1 - u² / 9)³.

    Examples
    --------
    >>> from kdecore.kernels import Triweight
    >>> Triweight().pdf([0, 1, 3]).round(4)
    array([0.3646, 0.2561, 0.    ])
    """

    name = "triweight"
    power = 3


_BUILT_IN: Any = Gaussian, FlatTop, Epanechnikov, Biweight, Triweight, Triangular, Box, Exponential
KERNELS: dict[str, Kernel] = {kind.name: kind() for kind in _BUILT_IN}


def is_built_in(kernel: Kernel) -> bool:
    return type(kernel) in _BUILT_IN
