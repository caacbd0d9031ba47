"""Kernels in one dimension. A KDE takes their product over the axes.

Each has variance 1, so that a bandwidth is a standard deviation whatever the kernel. The flat-top
kernel, whose variance is zero, is the exception.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, look_up

__all__ = [
    "Biweight",
    "Box",
    "Epanechnikov",
    "Exponential",
    "FlatTop",
    "Gaussian",
    "Kernel",
    "Triangular",
    "Triweight",
    "resolve",
    "transform",
]

ROOT_TWO = math.sqrt(2)
MAX_RADIUS = 1000.0


@runtime_checkable
class Kernel(Protocol):
    """An even function with integral 1, which is zero or negligible beyond `radius`.

    The rest is derived numerically, unless the kernel also has `transform(omega)`, `cdf(u)`,
    `autocorrelation(u)` or `sample(n, rng)`. Its `name`, if any, is kept in a saved file.
    """

    @property
    def radius(self) -> float: ...

    def pdf(self, u: Array) -> Array: ...


@dataclass(frozen=True)
class Gaussian:
    """The standard normal density."""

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
class FlatTop:
    """The kernel whose transform is smooth, 1 on [-1, 1] and 0 outside [-2, 2].

    All its moments vanish, so it attains the minimax rate at every smoothness, and it takes
    negative values (Turner, Liu and Rigollet 2021, where it is k_s).
    """

    name: ClassVar[str] = "flat-top"
    radius: ClassVar[float] = 400.0

    def transform(self, omega: ArrayLike) -> Array:
        """E(1-t) / (E(t) + E(1-t)), with t = |omega| - 1 and E(t) = exp(-1/t)."""
        t = np.clip(np.abs(omega, dtype=float) - 1, 0, 1)
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 + np.exp(1 / (1 - t) - 1 / t))

    def pdf(self, u: ArrayLike) -> Array:
        return self._invert(u, power=1)

    def autocorrelation(self, u: ArrayLike) -> Array:
        return self._invert(u, power=2)

    def _invert(self, u: ArrayLike, power: int) -> Array:
        # The midpoint rule's only error is the kernel's own tail, one period 2 pi / step away.
        step = 1 / 128
        omega = np.arange(step / 2, 2, step)
        inside = np.abs(u, dtype=float) <= self.radius
        values = _cosine_sum(np.where(inside, u, 0), omega, self.transform(omega) ** power)
        return inside * values * step / math.pi


@dataclass(frozen=True)
class Exponential:
    """The Laplace density exp(-√2 |u|) / √2."""

    name: ClassVar[str] = "exponential"
    radius: ClassVar[float] = 530.0

    def pdf(self, u: ArrayLike) -> Array:
        return np.exp(-ROOT_TWO * np.abs(u, dtype=float)) / ROOT_TWO

    def transform(self, omega: ArrayLike) -> Array:
        return 1 / (1 + 0.5 * np.square(omega, dtype=float))

    def autocorrelation(self, u: ArrayLike) -> Array:
        return (1 + ROOT_TWO * np.abs(u, dtype=float)) * self.pdf(u) / 2

    def cdf(self, u: ArrayLike) -> Array:
        tail = self.pdf(u) / ROOT_TWO
        return np.where(np.less(u, 0), tail, 1 - tail)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.laplace(scale=1 / ROOT_TWO, size=n)


@dataclass(frozen=True)
class Triangular:
    """Proportional to 1 - |u| / √6."""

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
class SymmetricBeta:
    """Proportional to (1 - (u / radius)²)^power, with the radius that makes the variance 1."""

    power: ClassVar[int]

    @property
    def radius(self) -> float:
        return math.sqrt(2 * self.power + 3)

    def pdf(self, u: ArrayLike) -> Array:
        t = np.abs(u, dtype=float) / self.radius
        area = self.radius * math.sqrt(math.pi) * math.gamma(self.power + 1)
        height = math.gamma(self.power + 1.5) / area
        return height * (t <= 1) * (1 - np.minimum(t, 1) ** 2) ** self.power

    def transform(self, omega: ArrayLike) -> Array:
        from scipy.special import hyp0f1

        return hyp0f1(self.power + 1.5, -np.square(np.multiply(omega, self.radius / 2)))

    def cdf(self, u: ArrayLike) -> Array:
        from scipy.special import betainc

        share = np.clip((1 + np.divide(u, self.radius)) / 2, 0, 1)
        return betainc(self.power + 1, self.power + 1, share)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.radius * (2 * rng.beta(self.power + 1, self.power + 1, n) - 1)


class Box(SymmetricBeta):
    """Uniform on [-√3, √3]."""

    name, power = "box", 0


class Epanechnikov(SymmetricBeta):
    """Proportional to 1 - u² / 5."""

    name, power = "epanechnikov", 1


class Biweight(SymmetricBeta):
    """Proportional to (1 - u² / 7)²."""

    name, power = "biweight", 2


class Triweight(SymmetricBeta):
    """Proportional to (1 - u² / 9)³."""

    name, power = "triweight", 3


_BUILT_IN: Any = Gaussian, FlatTop, Epanechnikov, Biweight, Triweight, Triangular, Box, Exponential
KERNELS: dict[str, Kernel] = {kind.name: kind() for kind in _BUILT_IN}


def is_built_in(kernel: Kernel) -> bool:
    return type(kernel) in _BUILT_IN


def name_of(kernel: Kernel) -> str:
    return str(getattr(kernel, "name", type(kernel).__name__))


def resolve(kernel: str | Kernel) -> Kernel:
    """The kernel of that name, or the given object once it is seen to be a kernel."""
    if isinstance(kernel, str):
        return look_up(kernel, KERNELS, "kernel")
    if isinstance(kernel, type) or not isinstance(kernel, Kernel):
        raise ValueError(
            f"a kernel is one of {', '.join(map(repr, KERNELS))}, or an object with `radius` and "
            f"`pdf(u)`, not {kernel!r}"
        )
    if not is_built_in(kernel):
        _check_own(kernel)
    return kernel


def transform(kernel: str | Kernel, omega: ArrayLike) -> Array:
    """The Fourier transform ∫ k(u) exp(i omega u) du, at `omega` in radians.

    Examples
    --------
    >>> transform("flat-top", [0.5, 1.5, 2.5])
    array([1. , 0.5, 0. ])
    """
    kernel = resolve(kernel)
    if hasattr(kernel, "transform"):
        return kernel.transform(np.asarray(omega, dtype=float))
    nodes, weights = _half_line_rule(kernel)
    return 2 * _cosine_sum(omega, nodes, weights * kernel.pdf(nodes))


def gauss_legendre(panels: int, order: int = 12) -> tuple[Array, Array]:
    """Nodes and weights of a composite rule on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    nodes = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
    return nodes, np.tile(weights, panels) / (2 * panels)


def _half_line_rule(kernel: Kernel) -> tuple[Array, Array]:
    nodes, weights = gauss_legendre(max(512, math.ceil(4 * kernel.radius)))
    return kernel.radius * nodes, kernel.radius * weights


def _check_own(kernel: Kernel) -> None:
    if not 0 < kernel.radius <= MAX_RADIUS:
        raise ValueError(
            f"a kernel's radius must be above 0 and at most {MAX_RADIUS:g}, not {kernel.radius}; "
            "give the distance beyond which it is negligible"
        )
    nodes, weights = _half_line_rule(kernel)
    values = np.asarray(kernel.pdf(nodes))
    if values.shape != nodes.shape or not np.allclose(values, kernel.pdf(-nodes)):
        raise ValueError("a kernel's pdf(u) must return one finite value for each u, and be even")
    if abs((mass := 2 * weights @ values) - 1) > 1e-3:
        raise ValueError(
            f"a kernel must integrate to 1 within its radius, but {name_of(kernel)} gives "
            f"{mass:.6g}; rescale its pdf or widen its radius"
        )


def _cosine_sum(x: ArrayLike, frequencies: Array, coefficients: Array) -> Array:
    flat = np.asarray(x, dtype=float).ravel()
    pieces = np.array_split(flat, 1 + flat.size * len(frequencies) // 2**20)
    sums = [np.cos(np.outer(piece, frequencies)) @ coefficients for piece in pieces]
    return np.concatenate(sums).reshape(np.shape(x))
