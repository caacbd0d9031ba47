"""The forms that a bandwidth takes: one width for each axis, or a full matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Indices, as_floats
from kdecore.density.whitening import centre_of


class Bandwidth(ABC):
    """The kernel's shape. On aligned points it is a product over the axes, of widths `scale`."""

    widths: Array
    """The kernel's standard deviation along each of the data's axes."""
    covariance: Array | None = None
    scale: Array
    log_volume: float
    factors: Array | None = None
    """How many times wider each point's kernel is, if they differ."""

    @abstractmethod
    def alignment(self, points: Array) -> Callable[[Array], Array]:
        """The map to the kernel's own axes, which is most precise near these points."""

    @abstractmethod
    def offsets(self, noise: Array) -> Array:
        """Draws from the kernel, given draws at bandwidth 1."""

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
        self.covariance, self.root = covariance, np.linalg.cholesky(covariance)
        self.widths, self.scale = np.sqrt(covariance.diagonal()), np.ones(len(covariance))
        self.log_volume = float(np.log(self.root.diagonal()).sum())

    def alignment(self, points: Array) -> Callable[[Array], Array]:
        centre = centre_of(points)

        def whiten(points: Array) -> Array:
            # Unlike BLAS, this makes each row's result depend on that row alone.
            white = points - centre
            for axis, row in enumerate(self.root):
                for earlier in range(axis):
                    white[:, axis] -= row[earlier] * white[:, earlier]
                white[:, axis] /= row[axis]
            return white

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
    if not (np.isfinite(widths) & (widths > 1e-300)).all():
        raise ValueError(f"bandwidth must be finite and above zero, not {widths.tolist()}")
    return Diagonal(widths * np.ones(dim))


def as_full(value: Any, dim: int) -> Full:
    matrix = np.atleast_2d(as_floats(value, "covariance", copy=True))
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise ValueError(f"covariance must be a finite matrix of shape ({dim}, {dim}), or a rule")
    if matrix.diagonal().min() > 0:
        widths = np.sqrt(matrix.diagonal())
        correlation = matrix / widths / widths[:, None]
        symmetric = np.abs(correlation - correlation.T).max() < 1e-10
        if symmetric and np.linalg.eigvalsh(correlation)[0] > 1e-15 * dim:
            return Full(matrix)
    raise ValueError(
        "covariance must be symmetric and positive definite; add a little to its diagonal, or "
        "give bandwidth= instead"
    )
