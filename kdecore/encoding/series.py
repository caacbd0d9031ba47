"""Fourier series on the unit cube, in order of frequency."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, as_points

_POINTS_PER_BLOCK = 1024


def frequencies(count: int, dim: int) -> NDArray[np.int64]:
    """Return the `count` shortest non-zero integer vectors k, with only one of each pair ±k."""
    reach = math.ceil(count ** (1 / dim)) + 1
    side = 2 * reach + 1
    # Every integer vector with entries from -reach to reach, in lexicographic order.
    vectors = np.indices((side,) * dim).reshape(dim, -1).T - reach
    # Zero is in the middle, and the vectors after it are the negatives of those before it.
    half = vectors[len(vectors) // 2 + 1 :]
    squared_lengths = np.sum(half**2, axis=1)
    shortest_first = np.argsort(squared_lengths, kind="stable")
    return half[shortest_first[:count]]


def empirical_coefficients(points: Array, count: int) -> Array:
    """Estimate the first `count` coefficients of a `FourierSeries`, by means over the sample."""
    import finufft

    n, dim = points.shape
    k = _frequencies_for(count, dim)
    reach = int(np.abs(k).max(initial=1))
    plan = finufft.Plan(1, (2 * reach + 1,) * dim, eps=1e-8, isign=1, nthreads=1)
    plan.setpts(*np.ascontiguousarray(2 * np.pi * points.T))
    # The mean of exp(2πik·x) for every k in a box, at the index k + reach.
    means = plan.execute(np.full(n, 1 / n, complex))
    index_on_each_axis = tuple(k.T + reach)
    return _cosines_and_sines(means[index_on_each_axis], count)


def _frequencies_for(count: int, dim: int) -> NDArray[np.int64]:
    """Return the frequencies that `count` coefficients need, at two for each."""
    return frequencies((count + 1) // 2, dim)


def _cosines_and_sines(waves: NDArray[np.complex128], count: int) -> Array:
    """Turn values of exp(iθ) on the last axis into the first `count` of √2 cos θ, √2 sin θ, ..."""
    real_and_imaginary = waves.view(float)
    return math.sqrt(2) * real_and_imaginary[..., :count]


@dataclass(frozen=True, eq=False)
class FourierSeries:
    """A real Fourier series on [-1/2, 1/2]^dim, which is zero outside that cube.

    Parameters
    ----------
    coefficients : ndarray
        The a_k and b_k of the formula below, alternately, in order of rising ``|k|``.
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
        omega = self._omega()
        values = np.empty(len(x))
        for rows in blocks(len(x), _POINTS_PER_BLOCK):
            waves = np.exp(1j * x[rows] @ omega.T)
            basis = _cosines_and_sines(waves, len(self.coefficients))
            values[rows] = basis @ self.coefficients
        in_cube = np.all(np.abs(x) <= 0.5, axis=1)
        return np.where(in_cube, self.constant + values, 0.0)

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
        transform = np.ravel(target.characteristic(self._omega())).astype(complex)
        true_coefficients = _cosines_and_sines(transform, len(self.coefficients))
        # Expand |series|² - 2 series·target + |target|². The target's constant term is its mass, 1.
        constant_terms = self.constant * (self.constant - 2)
        wave_energy = self.coefficients @ self.coefficients
        cross = self.coefficients @ true_coefficients
        squared_distance = constant_terms + wave_energy - 2 * cross + target.energy
        return math.sqrt(max(squared_distance, 0.0))

    def _omega(self) -> Array:
        """Return the series' frequencies in radians, one in each row."""
        k = _frequencies_for(len(self.coefficients), self.dim)
        return 2 * np.pi * k.astype(float)
