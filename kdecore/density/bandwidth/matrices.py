"""The forms that a bandwidth takes: one width for each axis, or a full matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Indices, as_floats
from kdecore.density.whitening import centre_of

_LEAST_WIDTH = 1e-300
"""The reciprocal of a width much below this would overflow."""
_ASYMMETRY = 1e-10
"""The most that a correlation matrix may differ from its transpose through rounding."""
_EIGENVALUE_ERROR = 1e-15
"""The rounding error in a correlation matrix's eigenvalues, for each dimension."""


class Bandwidth(ABC):
    """The kernel's size and shape.

    `alignment` maps points to coordinates in which the kernel is a product over the axes.
    """

    widths: Array
    """The kernel's standard deviation along each of the data's axes."""
    covariance: Array | None = None
    scale: Array
    """The kernel's standard deviation along each aligned axis."""
    log_volume: float
    """Half the log of the determinant of the kernel's covariance."""
    factors: Array | None = None
    """How many times wider each point's kernel is, if they differ."""

    @abstractmethod
    def alignment(self, points: Array) -> Callable[[Array], Array]:
        """Return the map to aligned coordinates. Its rounding error is least near `points`."""

    @abstractmethod
    def offsets(self, noise: Array) -> Array:
        """Turn draws from the kernel at bandwidth 1 into draws at this bandwidth."""

    @abstractmethod
    def marginal(self, axes: list[int]) -> "Bandwidth":
        """The bandwidth of these axes alone."""

    def take(self, rows: Indices) -> "Bandwidth":
        """The bandwidth for a selection of the points."""
        return self if self.factors is None else self.with_factors(self.factors[rows])

    def with_factors(self, factors: Array | None) -> "Bandwidth":
        changed = copy(self)
        changed.factors = factors
        return changed


class Diagonal(Bandwidth):
    """One width for each axis."""

    def __init__(self, widths: Array) -> None:
        self.widths = self.scale = widths
        self.log_volume = float(np.log(widths).sum())

    def alignment(self, points: Array) -> Callable[[Array], Array]:
        return lambda points: points

    def offsets(self, noise: Array) -> Array:
        return noise * self.scale

    def marginal(self, axes: list[int]) -> Bandwidth:
        return Diagonal(self.widths[axes]).with_factors(self.factors)


class Full(Bandwidth):
    """A covariance matrix, whose Cholesky factor whitens the points."""

    covariance: Array

    def __init__(self, covariance: Array) -> None:
        self.covariance = covariance
        self.root = np.linalg.cholesky(covariance)
        self.widths = np.sqrt(covariance.diagonal())
        self.scale = np.ones(len(covariance))
        self.log_volume = float(np.log(self.root.diagonal()).sum())

    def alignment(self, points: Array) -> Callable[[Array], Array]:
        centre = centre_of(points)

        def whiten(points: Array) -> Array:
            # Forward substitution by hand, since BLAS rounds a row differently in other batches.
            whitened = points - centre
            for axis, row in enumerate(self.root):
                for earlier in range(axis):
                    whitened[:, axis] -= row[earlier] * whitened[:, earlier]
                whitened[:, axis] /= row[axis]
            return whitened

        return whiten

    def offsets(self, noise: Array) -> Array:
        return noise @ self.root.T

    def marginal(self, axes: list[int]) -> Bandwidth:
        return Full(self.covariance[np.ix_(axes, axes)])


def as_diagonal(value: Any, dim: int) -> Diagonal:
    widths = as_floats(value, "bandwidth")
    if widths.shape not in ((), (1,), (dim,)):
        raise ValueError(
            f"bandwidth must be one number or {dim}, one for each axis, not shape {widths.shape}; "
            "a matrix goes in covariance="
        )
    if value is True:
        raise ValueError("bandwidth must be a number or the name of a rule, not True")
    if not (np.isfinite(widths) & (widths > _LEAST_WIDTH)).all():
        raise ValueError(f"bandwidth must be finite and above zero, not {widths.tolist()}")
    return Diagonal(widths * np.ones(dim))


def as_full(value: Any, dim: int) -> Full:
    matrix = np.atleast_2d(as_floats(value, "covariance", copy=True))
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise ValueError(f"covariance must be a finite matrix of shape ({dim}, {dim}), or a rule")
    if not _is_positive_definite(matrix):
        raise ValueError(
            "covariance must be symmetric and positive definite; add a little to its diagonal, or "
            "give bandwidth= instead"
        )
    return Full(matrix)


def _is_positive_definite(matrix: Array) -> bool:
    """Test for symmetry and positive eigenvalues, in a way that ignores the axes' units."""
    if matrix.diagonal().min() <= 0:
        return False
    widths = np.sqrt(matrix.diagonal())
    correlation = matrix / widths / widths[:, None]
    is_symmetric = np.abs(correlation - correlation.T).max() < _ASYMMETRY
    return is_symmetric and np.linalg.eigvalsh(correlation)[0] > _EIGENVALUE_ERROR * len(matrix)
