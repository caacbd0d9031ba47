"""Operations on any kernel. Each uses the kernel's own formula, or else a numerical one."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.quadrature import cosine_sum, gauss_legendre
from kdecore._utils.validation import Array, look_up
from kdecore.kernels.built_in import KERNELS, is_built_in
from kdecore.kernels.protocol import Kernel

MAX_RADIUS = 1000.0
_CDF_CELLS = 2**18


def resolve(kernel: str | Kernel) -> Kernel:
    """Look up a kernel by its name, or check one of your own.

    Parameters
    ----------
    kernel : str or Kernel
        A name in any letter case, or an object, which must be even and integrate to 1.

    Returns
    -------
    Kernel
        The kernel of that name, or the given object.

    Examples
    --------
    >>> from kdecore import kernels
    >>> kernels.resolve("Epanechnikov")
    Epanechnikov()
    """
    if isinstance(kernel, str):
        return look_up(kernel, KERNELS, "kernel")
    if isinstance(kernel, type) or not isinstance(kernel, Kernel):
        raise ValueError(
            f"a kernel is one of {', '.join(map(repr, KERNELS))}, or an object with `radius` and "
            f"`pdf(u)`, not {kernel!r}"
        )
    if not is_built_in(kernel):
        _check_users_kernel(kernel)
    return kernel


def name_of(kernel: Kernel) -> str:
    return str(getattr(kernel, "name", type(kernel).__name__))


def transform(kernel: str | Kernel, omega: ArrayLike) -> Array:
    r"""Evaluate a kernel's Fourier transform.

    Parameters
    ----------
    kernel : str or Kernel
        The kernel k.
    omega : array_like
        Frequencies, in radians.

    Returns
    -------
    ndarray
        The integral :math:`\int k(u) e^{i \omega u} du`, which is real.

    Examples
    --------
    >>> from kdecore import kernels
    >>> kernels.transform("flat-top", [0.5, 1.5, 2.5])
    array([1. , 0.5, 0. ])
    """
    kernel = resolve(kernel)
    if hasattr(kernel, "transform"):
        return kernel.transform(np.asarray(omega, dtype=float))
    nodes, weights = _half_line_rule(kernel)
    return 2 * cosine_sum(omega, nodes, weights * kernel.pdf(nodes))


def cdf_of(kernel: Kernel) -> Callable[[Array], Array]:
    """The kernel's distribution function."""
    if hasattr(kernel, "cdf"):
        return kernel.cdf
    edges, cdf_values = _tabulated_cdf(kernel)
    return lambda u: np.interp(u, edges, cdf_values)


def draws(kernel: Kernel, n: int, rng: np.random.Generator) -> Array:
    """Independent draws from the kernel."""
    if hasattr(kernel, "sample"):
        return kernel.sample(n, rng)
    edges, cdf_values = _tabulated_cdf(kernel)
    return np.interp(rng.random(n), cdf_values, edges)


def autocorrelation(kernel: Kernel, u: Array) -> Array:
    """The kernel's convolution with itself, ∫ k(t) k(t - u) dt, for u ≥ 0."""
    if hasattr(kernel, "autocorrelation"):
        return kernel.autocorrelation(u)
    nodes, weights = gauss_legendre(min(64, math.ceil(2 * kernel.radius)))
    # The integrand is symmetric about u / 2, and is split at the kink that it may have at t = u.
    middle = np.minimum(u, kernel.radius)
    total = np.zeros_like(u)
    for start, end in [(u / 2, middle), (middle, kernel.radius)]:
        length = end - start
        for node, weight in zip(nodes, weights, strict=True):
            t = start + node * length
            scaled_weight = 2 * weight * length
            total += scaled_weight * kernel.pdf(t) * kernel.pdf(t - u)
    return total


def order_of(kernel: Kernel) -> float:
    """The highest smoothness that a kernel can use. An unknown one is taken to be of order 2."""
    return getattr(kernel, "order", 2)


def gaussian_equivalent(kernel: Kernel) -> float:
    """The factor that turns the Gaussian's bandwidth into one for this kernel.

    Kernels of variance 1 have the Gaussian's leading bias, and best bandwidths within 5% of the
    Gaussian's, so the factor is 1 unless the kernel has its own.
    """
    if hasattr(kernel, "_gaussian_equivalent"):
        return kernel._gaussian_equivalent()
    return 1.0


def _tabulated_cdf(kernel: Kernel) -> tuple[Array, Array]:
    """The edges of many cells, and the distribution function there by the midpoint rule."""
    edges = np.linspace(-kernel.radius, kernel.radius, _CDF_CELLS + 1)
    midpoints = (edges[1:] + edges[:-1]) / 2
    cdf_values = np.append(0, np.cumsum(kernel.pdf(midpoints)))
    return edges, cdf_values / cdf_values[-1]


def _half_line_rule(kernel: Kernel) -> tuple[Array, Array]:
    """Quadrature nodes and weights from 0 to the kernel's radius."""
    nodes, weights = gauss_legendre(max(512, math.ceil(4 * kernel.radius)))
    return kernel.radius * nodes, kernel.radius * weights


def _check_users_kernel(kernel: Kernel) -> None:
    """Refuse a user's kernel unless it is even, and integrates to 1 within a moderate radius."""
    if not 0 < kernel.radius <= MAX_RADIUS:
        raise ValueError(
            f"a kernel's radius must be above 0 and at most {MAX_RADIUS:g}, not {kernel.radius}; "
            "give the distance beyond which it is negligible"
        )
    nodes, weights = _half_line_rule(kernel)
    values = np.asarray(kernel.pdf(nodes))
    if values.shape != nodes.shape or not np.allclose(values, kernel.pdf(-nodes)):
        raise ValueError("a kernel's pdf(u) must return one finite value for each u, and be even")
    mass = 2 * weights @ values
    if abs(mass - 1) > 1e-3:
        raise ValueError(
            f"a kernel must integrate to 1 within its radius, but {name_of(kernel)} gives "
            f"{mass:.6g}; rescale its pdf or widen its radius"
        )
