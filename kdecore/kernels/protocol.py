"""What a kernel must provide, and the closed forms that the built-in ones add."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array


@runtime_checkable
class Kernel(Protocol):
    """An even function with integral 1, which is zero or negligible beyond `radius`.

    A kernel may also have ``transform(omega)``, ``cdf(u)``, ``autocorrelation(u)`` and
    ``sample(n, rng)``. Those that it lacks are derived numerically. Its `name`, if any, is kept in
    a saved file.

    Examples
    --------
    >>> import kdecore, numpy as np
    >>> class Logistic:
    ...     radius = 40.0
    ...     def pdf(self, u):
    ...         return 0.25 / np.cosh(u / 2) ** 2
    >>> kdecore.KDE([0], bandwidth=1, kernel=Logistic()).pdf(0).round(6)
    array([0.25])
    """

    @property
    def radius(self) -> float:
        """The distance beyond which the kernel is negligible."""

    def pdf(self, u: Array) -> Array:
        """Evaluate the kernel.

        Parameters
        ----------
        u : array_like
            Distances from the centre, in bandwidths.

        Returns
        -------
        ndarray
            The kernel's value at each.

        Examples
        --------
        >>> from kdecore.kernels import Triangular
        >>> Triangular().pdf([0, 3]).round(4)
        array([0.4082, 0.    ])
        """


class ClosedForm(ABC):
    """A kernel with a formula for its transform."""

    @abstractmethod
    def pdf(self, u: ArrayLike) -> Array:
        """Evaluate the kernel.

        Parameters
        ----------
        u : array_like
            Distances from the centre, in bandwidths.

        Returns
        -------
        ndarray
            The kernel's value at each.

        Examples
        --------
        >>> from kdecore.kernels import Gaussian
        >>> Gaussian().pdf([0, 1]).round(4)
        array([0.3989, 0.242 ])
        """

    @abstractmethod
    def transform(self, omega: ArrayLike) -> Array:
        """Evaluate the Fourier transform, ∫ k(u) exp(i omega u) du.

        Parameters
        ----------
        omega : array_like
            Frequencies, in radians.

        Returns
        -------
        ndarray
            The transform at each, which is real.

        Examples
        --------
        >>> from kdecore.kernels import Gaussian
        >>> Gaussian().transform([0, 1]).round(4)
        array([1.    , 0.6065])
        """


class Density(ClosedForm):
    """A kernel that is nowhere negative, and so is a probability density."""

    @abstractmethod
    def cdf(self, u: ArrayLike) -> Array:
        """Evaluate the distribution function.

        Parameters
        ----------
        u : array_like
            Distances from the centre, in bandwidths.

        Returns
        -------
        ndarray
            The kernel's mass to the left of each.

        Examples
        --------
        >>> from kdecore.kernels import Gaussian
        >>> Gaussian().cdf([0, 1.96]).round(3)
        array([0.5  , 0.975])
        """

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw from the kernel.

        Parameters
        ----------
        n : int
            The number of draws.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        ndarray
            Independent draws, of mean 0 and variance 1.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.kernels import Box
        >>> print(Box().sample(10_000, np.random.default_rng(0)).var().round(1))
        1.0
        """
