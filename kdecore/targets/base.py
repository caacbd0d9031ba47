"""What the built-in densities share: the checks on input, and products over the axes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore._utils.validation import Array, Seed, as_count, as_floats, check_finite, check_memory

Complex: TypeAlias = NDArray[np.complex128]


class Density(ABC):
    """A built-in density. Subclasses see only checked `(m, dim)` arrays."""

    dim: int

    @property
    def support(self) -> Array:
        """The box that holds the mass, with shape `(dim, 2)`."""
        return np.tile([-0.5, 0.5], (self.dim, 1))

    @property
    @abstractmethod
    def energy(self) -> float:
        """The integral of the squared density."""

    def pdf(self, x: ArrayLike) -> Array:
        """Evaluate the density.

        Parameters
        ----------
        x : array_like of shape (m, dim)
            The points. In one dimension the shape may be `(m,)`.

        Returns
        -------
        ndarray of shape (m,)
            The density at each point, or one number for a single point.

        Examples
        --------
        >>> from kdecore.targets import Cusp
        >>> Cusp(beta=1.0).pdf([0.0, 0.25, 0.75]).round(3)
        array([1.5  , 1.125, 0.   ])
        """
        return self._evaluate(self._pdf, x, "x")

    def characteristic(self, omega: ArrayLike) -> Complex:
        """Evaluate the characteristic function, E exp(iω·X).

        Parameters
        ----------
        omega : array_like of shape (m, dim)
            The frequencies, in radians. In one dimension the shape may be `(m,)`.

        Returns
        -------
        complex ndarray of shape (m,)
            The value at each frequency, or one number for a single frequency.

        Examples
        --------
        For the standard normal it is exp(-ω²/2).

        >>> from kdecore.targets import MarronWand
        >>> MarronWand(1).characteristic([0.0, 1.0]).real.round(4)
        array([1.    , 0.6065])
        """
        # Adding 0j makes the result complex even if the transform is real.
        return self._evaluate(lambda rows: self._characteristic(rows) + 0j, omega, "omega")

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Draw an exact, independent sample.

        Parameters
        ----------
        n : int
            The number of draws.
        rng : int or numpy.random.Generator, optional
            The seed, or the source of randomness.

        Returns
        -------
        ndarray of shape (n, dim)
            One draw in each row.

        Examples
        --------
        >>> from kdecore.targets import Lacunary
        >>> Lacunary(beta=1.0, dim=2).sample(100, rng=0).shape
        (100, 2)
        """
        n = as_count(n, "n", minimum=0)
        floats_per_draw = self.dim + 6  # The draw itself, and a sampler's working arrays.
        check_memory(8 * n * floats_per_draw, f"a sample of {n:,} points", "draw fewer")
        return self._sample(n, np.random.default_rng(rng))

    def _evaluate(self, function: Callable[[Array], Any], values: ArrayLike, name: str) -> Any:
        """Call a function of `(m, dim)` rows on the user's values, which may be a single point."""
        array = as_floats(values, name)
        point_shape = () if self.dim == 1 else (self.dim,)
        is_one_point = array.shape == point_shape
        is_flat_list = self.dim == 1 and array.ndim == 1
        rows = array
        if is_one_point or is_flat_list:
            rows = array.reshape(-1, self.dim)
        if rows.shape[1:] != (self.dim,):
            raise ValueError(f"{name} must have shape (m, {self.dim}), not {array.shape}")
        check_finite(rows, name)
        results = function(rows)
        return results[0] if is_one_point else results

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _characteristic(self, omega: Array) -> Array | Complex: ...

    @abstractmethod
    def _sample(self, n: int, rng: np.random.Generator) -> Array: ...


class Product(Density):
    """A density whose coordinates are independent and alike. Subclasses describe one axis."""

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        return self._axis_energy() ** self.dim

    def _pdf(self, x: Array) -> Array:
        return self._axis_pdf(x).prod(axis=1)

    def _characteristic(self, omega: Array) -> Array | Complex:
        factors = []
        for column in omega.T:
            # A lattice of frequencies repeats a few values many times, so each is evaluated once.
            distinct, positions = np.unique(column, return_inverse=True)
            factors.append(self._axis_characteristic(distinct)[positions])
        return np.prod(factors, axis=0)

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._axis_sample(n * self.dim, rng).reshape(n, self.dim)

    @abstractmethod
    def _axis_energy(self) -> float: ...

    @abstractmethod
    def _axis_pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _axis_characteristic(self, omega: Array) -> Array | Complex: ...

    @abstractmethod
    def _axis_sample(self, n: int, rng: np.random.Generator) -> Array: ...


def factors_of(target: Any) -> tuple[Any, int]:
    """Return the one-dimensional factor of a product density, and the number of such factors.

    Any other target is its own only factor.
    """
    if isinstance(target, Product) and target.dim > 1:
        return replace(target, dim=1), target.dim  # type: ignore[type-var]
    return target, 1
