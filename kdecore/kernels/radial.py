"""Positive definite kernels φ(‖x - y‖² / length²) in any dimension, for `kdecore.thin`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array, as_positive


@dataclass(frozen=True)
class Radial(ABC):
    """A function φ of the squared distance q, in units of `length`, with φ(0) = 1."""

    length: float | None = None

    def __post_init__(self) -> None:
        if self.length is not None:
            as_positive(self.length, "length")

    @abstractmethod
    def _value(self, q: Array) -> Array:
        """φ(q)."""

    @abstractmethod
    def _derivatives(self, q: Array) -> tuple[Array, Array, Array]:
        """φ(q), φ'(q) and q φ''(q), which make up a Stein kernel."""


@dataclass(frozen=True)
class SquaredExponential(Radial):
    """The Gaussian kernel exp(-r² / length²), which is the default of `kdecore.thin`.

    Parameters
    ----------
    length : float, optional
        In the data's units. By default the columns are standardised, and it is the median
        distance between two points.

    Examples
    --------
    >>> import kdecore
    >>> kernel = kdecore.kernels.SquaredExponential(length=2.0)
    >>> round(kdecore.thin([0, 2], size=1, kernel=kernel).mmd ** 2, 4)  # (1 - 1/e) / 2
    0.3161
    """

    def _value(self, q: Array) -> Array:
        return np.exp(-q)

    def _derivatives(self, q: Array) -> tuple[Array, Array, Array]:
        value = self._value(q)
        return value, -value, q * value


@dataclass(frozen=True)
class InverseMultiquadric(Radial):
    """The kernel 1 / √(1 + r² / length²), which is the default for Stein thinning.

    Parameters
    ----------
    length : float, optional
        In the data's units. By default the columns are standardised, and it is the median
        distance between two points.

    References
    ----------
    Gorham and Mackey (2017), Measuring sample quality with kernels. ICML.

    Examples
    --------
    >>> import kdecore
    >>> kernel = kdecore.kernels.InverseMultiquadric(length=2.0)
    >>> round(kdecore.thin([0, 2], size=1, kernel=kernel).mmd ** 2, 4)  # (1 - 1/√2) / 2
    0.1464
    """

    def _value(self, q: Array) -> Array:
        return 1 / np.sqrt(1 + q)

    def _derivatives(self, q: Array) -> tuple[Array, Array, Array]:
        value = self._value(q)
        slope = -0.5 * value / (1 + q)
        curvature = -1.5 * slope * q / (1 + q)
        return value, slope, curvature


@dataclass(frozen=True)
class Matern(Radial):
    r"""The Matérn kernel, whose functions have a finite number of derivatives.

    Parameters
    ----------
    length : float, optional
        In the data's units. By default the columns are standardised, and it is the median
        distance between two points.
    nu : {0.5, 1.5, 2.5}, default 1.5
        The smoothness. Stein thinning needs 1.5 or more.

    Notes
    -----
    With :math:`t = \sqrt{2 \nu} \, r / \ell`, it is :math:`e^{-t}`, :math:`(1 + t) e^{-t}` or
    :math:`(1 + t + t^2 / 3) e^{-t}`.

    Examples
    --------
    >>> import kdecore
    >>> kernel = kdecore.kernels.Matern(length=2.0, nu=0.5)
    >>> round(kdecore.thin([0, 2], size=1, kernel=kernel).mmd ** 2, 4)  # (1 - 1/e) / 2
    0.3161
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(
                f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}; for another, give thin a function"
            )

    def _value(self, q: Array) -> Array:
        t = np.sqrt(2 * self.nu * q)
        decay = np.exp(-t)
        if self.nu == 0.5:
            return decay
        if self.nu == 1.5:
            return decay * (1 + t)
        return decay * (1 + t + t * t / 3)

    def _derivatives(self, q: Array) -> tuple[Array, Array, Array]:
        if self.nu == 0.5:
            raise ValueError("a Stein kernel needs derivatives, so give nu=1.5 or nu=2.5")
        t = np.sqrt(2 * self.nu * q)
        decay = np.exp(-t)
        if self.nu == 1.5:
            slope = -1.5 * decay
            curvature = 0.75 * t * decay
        else:
            slope = -5 / 6 * (1 + t) * decay
            curvature = 5 / 12 * t * t * decay
        return self._value(q), slope, curvature


def values_at(kernel: Radial, q: Array) -> Array:
    """Return φ(q), at the squared distances q."""
    return kernel._value(q)


def derivatives_at(kernel: Radial, q: Array) -> tuple[Array, Array, Array]:
    """Return φ(q), φ'(q) and q φ''(q), at the squared distances q."""
    return kernel._derivatives(q)
