"""Gaussian kernels of any even order."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils.validation import Array, as_count

_HIGHEST_ORDER = 40
# The Gaussian factor underflows to zero past these limits. Clipping keeps the polynomial finite.
_FARTHEST = 40
_HIGHEST_FREQUENCY = 50


@dataclass(frozen=True)
class HigherOrderGaussian:
    """The Gaussian kernel times the polynomial that makes its moments below `order` vanish.

    Parameters
    ----------
    order : int
        Even, from 2 to 40. The bias is of order h^min(β, order).

    Notes
    -----
    Its transform is exp(-ω²/2) Σ (ω²/2)^j / j!, over j < order / 2. Above order 2 it takes
    negative values. It serves wherever a kernel does, as in `KDE(x, kernel=...)`.

    References
    ----------
    Wand and Schucany (1990), "Gaussian-based kernels", Canadian Journal of Statistics 18.

    Examples
    --------
    >>> from kdecore.study.estimators import HigherOrderGaussian
    >>> HigherOrderGaussian(4).pdf([0.0, 2.0]).round(3)
    array([ 0.598, -0.027])
    """

    order: int = 4
    radius: ClassVar[float] = 16.0

    def __post_init__(self) -> None:
        order = as_count(self.order, "order", minimum=2)
        if order % 2 == 1 or order > _HIGHEST_ORDER:
            raise ValueError(f"order must be even and at most {_HIGHEST_ORDER}, not {self.order}")

    def pdf(self, u: ArrayLike) -> Array:
        """Evaluate the kernel.

        Parameters
        ----------
        u : array_like
            Distances, in bandwidths.

        Returns
        -------
        ndarray
            The values, in the same shape.

        Examples
        --------
        >>> from kdecore.study.estimators import HigherOrderGaussian
        >>> round(float(HigherOrderGaussian(2).pdf(0.0)), 4)
        0.3989
        """
        # The polynomial is the sum of (-1/2)^j / j! times the Hermite polynomial of degree 2j.
        coefficients = np.zeros(self.order - 1)
        coefficients[::2] = [(-0.5) ** j / math.factorial(j) for j in range(self.order // 2)]
        u = np.clip(np.asarray(u, dtype=float), -_FARTHEST, _FARTHEST)
        return kernels.Gaussian().pdf(u) * np.polynomial.hermite_e.hermeval(u, coefficients)

    def transform(self, omega: ArrayLike) -> Array:
        """Evaluate the kernel's Fourier transform.

        Parameters
        ----------
        omega : array_like
            Frequencies, in radians for each bandwidth.

        Returns
        -------
        ndarray
            The values, in the same shape.

        Examples
        --------
        >>> from kdecore.study.estimators import HigherOrderGaussian
        >>> HigherOrderGaussian(8).transform([0.0, 1.0]).round(3)
        array([1.   , 0.998])
        """
        omega = np.clip(np.asarray(omega, dtype=float), -_HIGHEST_FREQUENCY, _HIGHEST_FREQUENCY)
        half_square = np.square(omega) / 2
        coefficients = [1 / math.factorial(j) for j in range(self.order // 2)]
        return np.exp(-half_square) * np.polynomial.polynomial.polyval(half_square, coefficients)


def gaussian(order: int) -> kernels.Kernel:
    """The Gaussian kernel of this order. For order 2 it is the built-in one, which sums faster."""
    return kernels.Gaussian() if order == 2 else HigherOrderGaussian(order)
