"""Fourier series on the unit cube, in order of frequency."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, as_points


def frequencies(count: int, dim: int) -> NDArray[np.int64]:
    """The `count` shortest whole vectors k, of each pair ±k only one, and without zero."""
    top = math.ceil(count ** (1 / dim)) + 1
    box = np.indices((2 * top + 1,) * dim).reshape(dim, -1).T - top
    half = box[len(box) // 2 + 1 :]
    return half[np.argsort(np.sum(half**2, axis=1), kind="stable")[:count]]


def empirical_coefficients(points: Array, count: int) -> Array:
    """The first `count` coefficients of a `FourierSeries`, as means over the sample."""
    import finufft

    k = frequencies((count + 1) // 2, points.shape[1])
    top = int(np.abs(k).max(initial=1))
    plan = finufft.Plan(1, (2 * top + 1,) * points.shape[1], eps=1e-8, isign=1, nthreads=1)
    plan.setpts(*np.ascontiguousarray(2 * np.pi * points.T))
    moments = plan.execute(np.full(len(points), 1 / len(points), complex))[tuple(k.T + top)]
    return math.sqrt(2) * moments.view(float)[:count]


@dataclass(frozen=True, eq=False)
class FourierSeries:
    """A real Fourier series on [-1/2, 1/2]^dim, which is zero outside that cube.

    Parameters
    ----------
    coefficients : ndarray
        The a_k and b_k in turn, by rising ``|k|``.
    dim : int
        The number of axes.
    constant : float
        It is 1, except in the zero function that a failed encoding decodes to.

    Notes
    -----
    The function is constant + √2 Σ (a_k cos 2πk·x + b_k sin 2πk·x), and it can be negative.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.encoding import FourierSeries
    >>> FourierSeries(np.array([0.5, 0.0]), dim=1).pdf([0.0, 0.25]).round(3)
    array([1.707, 1.   ])
    """

    coefficients: Array
    dim: int
    constant: float = 1.0

    def pdf(self, x: ArrayLike) -> Array:
        """Evaluate the series.

        Parameters
        ----------
        x : array_like of shape (m, dim)
            The points. In one dimension the shape may be `(m,)`.

        Returns
        -------
        ndarray of shape (m,)
            The value at each point.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.encoding import FourierSeries
        >>> FourierSeries(np.array([0.5]), dim=1).pdf([0.0, 0.75]).round(3)
        array([1.707, 0.   ])
        """
        x = as_points(x, "x")
        if x.shape[1] != self.dim:
            raise ValueError(f"x must have shape (m, {self.dim}), not {x.shape}")
        omega, values = self._omega(), np.empty(len(x))
        for rows in blocks(len(x), 1024):
            values[rows] = self._orthonormal(np.exp(1j * x[rows] @ omega.T)) @ self.coefficients
        return np.where((np.abs(x) <= 0.5).all(axis=1), self.constant + values, 0.0)

    def distance(self, target: Any) -> float:
        """Compute the L2 distance to a known density, by Parseval's identity.

        Parameters
        ----------
        target : Target
            A density on the cube that has `characteristic` and `energy`.

        Returns
        -------
        float
            The L2 norm of the difference.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.encoding import FourierSeries
        >>> from kdecore.targets import Cusp
        >>> uniform = FourierSeries(np.zeros(2), dim=1)
        >>> round(uniform.distance(Cusp(beta=1.0)) ** 2, 6)
        0.2
        """
        box = np.atleast_2d(target.support)
        if len(box) != self.dim or np.abs(box).max() > 0.5:
            raise ValueError(f"the target's support must lie within [-1/2, 1/2]^{self.dim}")
        exact = self._orthonormal(np.ravel(target.characteristic(self._omega())).astype(complex))
        own = self.constant * (self.constant - 2) + self.coefficients @ self.coefficients
        return math.sqrt(max(own - 2 * self.coefficients @ exact + target.energy, 0.0))

    def _omega(self) -> Array:
        return 2 * np.pi * frequencies((len(self.coefficients) + 1) // 2, self.dim).astype(float)

    def _orthonormal(self, waves: NDArray[np.complex128]) -> Array:
        return math.sqrt(2) * waves.view(float)[..., : len(self.coefficients)]
