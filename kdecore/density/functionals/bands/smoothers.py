"""The kernels at the centre of a band: the estimate's own, or one whose bias is of order h⁴.

Places are aligned points, and values are in the units of the estimate's own kernel sums.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._summation.profiles import profile_of
from kdecore._utils.quadrature import gauss_legendre
from kdecore._utils.validation import Array

_TOL = 1e-4
_SMOOTH_SIDES, _KINKED_SIDES = (1 / 8, 1 / 2), (1 / 32, 1 / 4)
"""Of cells, in bandwidths. They change the width by less than the draws' own 2% error."""
_DEBIASED_CUTOFF = 5.5


class Smoother(ABC):
    """A kernel, and the rows to which it is applied."""

    points: Array
    weights: Array
    scale: Array
    mirrors: Array
    """The box whose walls give images of the points."""
    cutoff: float
    side: float
    """Of a cell whose points may be pooled. It is in bandwidths, as `cutoff` is."""
    signed = False
    """Whether the function that is estimated can be negative."""

    def __init__(self, kde: Any) -> None:
        self.box, self.wrapped = kde._sums.box, kde._domain.wrapped
        self.total_count = kde._total_count
        self.walled = np.zeros(len(self.wrapped), bool)
        """The axes on which the kernel is cut off at a wall, and not reflected."""

    @property
    def variances(self) -> Array:
        """The sum of the squared weights of the observations in each row."""
        return self.weights / self.total_count if self.total_count else np.square(self.weights)

    @property
    def heaviest(self) -> float:
        """The largest weight of one observation."""
        return 1 / self.total_count if self.total_count else float(np.abs(self.weights).max())

    @abstractmethod
    def matrix(self, targets: Array, sources: Array) -> Array:
        """The kernel of each source, in a column, at each target."""

    @abstractmethod
    def heights(self, targets: Array) -> Array:
        """What a point of weight 1 adds at its own place. It is more near a wall."""

    def _gaps(self, targets: Array, sources: Array) -> Array:
        return (sources.T[:, None] - targets.T[:, :, None]) / self.scale[:, None, None]


class OwnKernel(Smoother):
    """The estimate as it is, whose mean is the smoothed density."""

    def __init__(self, kde: Any) -> None:
        super().__init__(kde)
        sums = kde._sums
        self.points, self.weights, self.scale = sums.points, sums.weights, sums.scale
        self.profile = sums.profile
        self.signed = self.profile.signed
        self.mirrors = self.box
        self.cutoff = self.profile.cutoff_radius(_TOL)
        sides = _SMOOTH_SIDES if self.profile.spectrum else _KINKED_SIDES
        self.side = sides[len(self.scale) > 1]

    def matrix(self, targets: Array, sources: Array) -> Array:
        return self.profile(self._gaps(targets, sources)).prod(axis=0)

    def heights(self, targets: Array) -> Array:
        to_images = 2 * np.abs(targets - self.box[:, None]) / self.scale
        images = self.profile(np.minimum(to_images, self.cutoff + 1)).sum(axis=0)
        return np.where(self.wrapped, 1, 1 + np.abs(images)).prod(axis=1)


class Debiased(Smoother):
    """A Gaussian kernel, at `factor` times the bandwidth, that reproduces quadratics.

    In d open axes it is the Gaussian times 1 + d/2 - |u|²/2. On an axis with bounds it is the
    Gaussian times the quadratic whose moments are 1, 0 and 0 over the part that lies inside them.
    """

    def __init__(self, kde: Any, factor: float, points: Array, weights: Array) -> None:
        super().__init__(kde)
        self.points, self.weights = points, weights
        self.walled = np.isfinite(self.box).any(axis=0) & ~self.wrapped
        self.mirrors = np.where(self.walled, [[-np.inf], [np.inf]], self.box)
        room = np.where(self.walled, self.box[1] - self.box[0], np.inf)
        self.scale = np.minimum(factor * kde._sums.scale, room)
        self.cutoff = _DEBIASED_CUTOFF
        self.side = _SMOOTH_SIDES[len(self.scale) > 1]
        self.open_axes = kde._domain.dimension - int(self.walled.sum())
        widening = math.exp(np.log(self.scale / kde._sums.scale).mean())
        gaussian = profile_of(kernels.Gaussian())
        log_height = kde._domain.log_height(gaussian, kde._bandwidth, widening)
        self.gain = math.exp(log_height - kde._log_height)
        self.mean_square = float(self.open_axes)
        if kde._domain.spherical:  # No chord is longer than 2, which matters to a wide kernel.
            reach = 2 / self.scale[0] ** 2
            self.mean_square -= 2 * reach * math.exp(-reach) / -math.expm1(-reach)

    def matrix(self, targets: Array, sources: Array) -> Array:
        gaps = self._gaps(targets, sources)
        squares = np.square(gaps)
        values = self.gain * np.exp(-squares.sum(axis=0) / 2)
        if self.open_axes:
            values *= 1 + (self.mean_square - squares[~self.walled].sum(axis=0)) / 2
        for axis in np.flatnonzero(self.walled).tolist():
            a, b, c = self._quadratics(targets, axis).T[:, :, None]
            values *= a + b * gaps[axis] + c * squares[axis]
        return values

    def heights(self, targets: Array) -> Array:
        heights: Array = np.full(len(targets), self.gain * (1 + self.mean_square / 2))
        for axis in np.flatnonzero(self.walled).tolist():
            heights *= self._quadratics(targets, axis)[:, 0]
        return heights

    def _quadratics(self, targets: Array, axis: int) -> Array:
        """The coefficients of 1, u and u² at each target."""
        ends = (self.box[:, axis, None] - targets[:, axis]) / self.scale[axis]
        low, high = np.clip(ends, -self.cutoff, self.cutoff)[:, :, None]
        nodes, shares = gauss_legendre(1, order=32)
        u = low + (high - low) * nodes
        masses = (high - low) * shares * kernels.Gaussian().pdf(u)
        powers = u[:, :, None] ** np.arange(3)
        moments = powers.mT @ (masses[:, :, None] * powers)
        return np.linalg.inv(moments)[:, 0]


def debiased(kde: Any, factor: float) -> Debiased | None:
    """A conditional is debiased along its fixed axes too. None if that leaves it too few rows."""
    if kde._condition is None:
        return Debiased(kde, factor, kde._sums.points, kde._sums.weights)
    weights, squares, axes = kde._condition
    near = (squares < (factor * _DEBIASED_CUTOFF) ** 2) & (weights > 0)
    halves = squares[near] / factor**2 / 2
    weights = weights[near] * np.exp(-halves) * (1 + axes / 2 - halves)
    if weights.sum() <= 2 * np.linalg.norm(weights):
        return None
    return Debiased(kde, factor, kde._align(kde.points[near]), weights / weights.sum())
