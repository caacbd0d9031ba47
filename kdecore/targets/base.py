"""What the built-in densities share: the checks on input, and products over the axes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore._utils.validation import Array, Seed, as_count, as_floats, check_finite, check_memory

Complex: TypeAlias = NDArray[np.complex128]


class Density(ABC):
    """The public face of a density. Subclasses see only checked `(m, dim)` arrays."""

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
        """The density at points of shape `(m, dim)`, or `(m,)` in one dimension."""
        return self._evaluate(self._pdf, x, "x")

    def characteristic(self, omega: ArrayLike) -> Complex:
        """E exp(i omega·X), for frequencies in radians that are shaped as `pdf`'s points are."""
        return self._evaluate(lambda rows: self._characteristic(rows) + 0j, omega, "omega")

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """`n` exact, independent draws, with shape `(n, dim)`."""
        n = as_count(n, "n", minimum=0)
        check_memory(8 * n * (self.dim + 6), f"a sample of {n:,} points", "draw fewer")
        return self._sample(n, np.random.default_rng(rng))

    def _evaluate(self, function: Callable[[Array], Any], values: ArrayLike, name: str) -> Any:
        array = as_floats(values, name)
        one_point = array.shape == (() if self.dim == 1 else (self.dim,))
        rows = array.reshape(-1, self.dim) if one_point or array.ndim == self.dim == 1 else array
        if rows.shape[1:] != (self.dim,):
            raise ValueError(f"{name} must have shape (m, {self.dim}), not {array.shape}")
        check_finite(rows, name)
        return function(rows)[0] if one_point else function(rows)

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _characteristic(self, omega: Array) -> Array | Complex: ...

    @abstractmethod
    def _sample(self, n: int, rng: np.random.Generator) -> Array: ...


class Product(Density):
    """Independent coordinates with the same law, which subclasses give for one axis."""

    @property
    def energy(self) -> float:
        """The integral of the squared density."""
        return self._axis_energy() ** self.dim

    def _pdf(self, x: Array) -> Array:
        return self._axis_pdf(x).prod(axis=1)

    def _characteristic(self, omega: Array) -> Array | Complex:
        # The columns of a lattice repeat a few values many times.
        columns = (np.unique(column, return_inverse=True) for column in omega.T)
        return np.prod([self._axis_characteristic(w)[where] for w, where in columns], axis=0)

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
