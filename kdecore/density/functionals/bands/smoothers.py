"""The kernels at the centre of a band: the estimate's own, or one whose bias is of order h⁴.

Points are aligned, as `Coordinates` describes. Values are in the units of the estimate's own kernel
sums.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from kdecore import kernels
from kdecore._summation.profiles import profile_of
from kdecore._utils import boxes
from kdecore._utils.quadrature import gauss_legendre
from kdecore._utils.validation import Array

_TOL = 1e-4
_DEBIASED_CUTOFF = 5.5
_QUADRATURE_ORDER = 32
_FEWEST_EFFECTIVE_ROWS = 4


class _CellSides(NamedTuple):
    """The side, in bandwidths, of the cells in which the bootstrap pools points."""

    on_a_line: float
    in_space: float

    def in_dimension(self, d: int) -> float:
        return self.on_a_line if d == 1 else self.in_space


# Pooling in these changes a band's width by less than the 2% error of the bootstrap's draws.
_SMOOTH_SIDES = _CellSides(on_a_line=1 / 8, in_space=1 / 2)
_KINKED_SIDES = _CellSides(on_a_line=1 / 32, in_space=1 / 4)


class Smoother(ABC):
    """A kernel, and the weighted points to which it is applied."""

    points: Array
    weights: Array
    scale: Array
    """The bandwidth on each axis."""
    mirrors: Array
    """The box in whose walls the points are reflected or wrapped."""
    cutoff: float
    """The distance, in bandwidths, beyond which the kernel is negligible."""
    side: float
    """The side, in bandwidths, of a cell whose points may be pooled."""
    signed = False
    """Whether the function that is estimated can be negative."""

    def __init__(self, kde: Any) -> None:
        self.box = kde._sums.box
        self.wrapped = kde._domain.wrapped
        self.total_count = kde._total_count
        """The number of observations if the weights are counts, and otherwise None."""
        self.walled = np.zeros(len(self.wrapped), bool)
        """The axes on which the kernel is cut off at a wall, and not reflected."""

    @property
    def variances(self) -> Array:
        """The sum of the squared weights of the observations in each row."""
        if self.total_count:
            return self.weights / self.total_count
        return np.square(self.weights)

    @property
    def heaviest(self) -> float:
        """The largest weight of one observation."""
        if self.total_count:
            return 1 / self.total_count
        return float(np.abs(self.weights).max())

    @abstractmethod
    def matrix(self, targets: Array, sources: Array) -> Array:
        """Return the kernel's values, with a row for each target and a column for each source."""

    @abstractmethod
    def heights(self, targets: Array) -> Array:
        """Return the value at each target of a kernel centred there, which a wall raises."""

    def _gaps(self, targets: Array, sources: Array) -> Array:
        """Return source minus target in bandwidths, with the shape (axes, targets, sources)."""
        return (sources.T[:, None] - targets.T[:, :, None]) / self.scale[:, None, None]


class OwnKernel(Smoother):
    """The estimate's own kernel, for which the estimate's mean is the smoothed density."""

    def __init__(self, kde: Any) -> None:
        super().__init__(kde)
        sums = kde._sums
        self.points = sums.points
        self.weights = sums.weights
        self.scale = sums.scale
        self.profile = sums.profile
        self.signed = self.profile.signed
        self.mirrors = self.box
        self.cutoff = self.profile.cutoff_radius(_TOL)
        is_smooth = self.profile.spectrum is not None
        sides = _SMOOTH_SIDES if is_smooth else _KINKED_SIDES
        self.side = sides.in_dimension(len(self.scale))

    def matrix(self, targets: Array, sources: Array) -> Array:
        return self.profile(self._gaps(targets, sources)).prod(axis=0)

    def heights(self, targets: Array) -> Array:
        # A point's reflection in a wall is twice as far away as the wall.
        to_reflections = 2 * np.abs(targets - self.box[:, None]) / self.scale
        to_reflections = np.minimum(to_reflections, self.cutoff + 1)  # An open end is at infinity.
        from_reflections = np.abs(self.profile(to_reflections).sum(axis=0))
        return np.where(self.wrapped, 1, 1 + from_reflections).prod(axis=1)


class Debiased(Smoother):
    """A Gaussian kernel, at `factor` times the bandwidth, that reproduces quadratics.

    In d open axes it is the Gaussian times 1 + d/2 - |u|²/2. On an axis with bounds it is the
    Gaussian times the quadratic that gives it the moments 1, 0 and 0 inside those bounds.
    """

    def __init__(self, kde: Any, factor: float, points: Array, weights: Array) -> None:
        super().__init__(kde)
        self.points = points
        self.weights = weights
        self.walled = np.isfinite(self.box).any(axis=0) & ~self.wrapped
        self.open_axes = kde._domain.dimension - int(self.walled.sum())
        self.mirrors = np.where(self.walled, boxes.everywhere(len(self.walled)), self.box)
        between_walls = np.where(self.walled, self.box[1] - self.box[0], np.inf)
        self.scale = np.minimum(factor * kde._sums.scale, between_walls)
        self.cutoff = _DEBIASED_CUTOFF
        self.side = _SMOOTH_SIDES.in_dimension(len(self.scale))

        mean_factor = math.exp(np.log(self.scale / kde._sums.scale).mean())
        gaussian = profile_of(kernels.Gaussian())
        log_height = kde._domain.log_height(gaussian, kde._bandwidth, mean_factor)
        self.gain = math.exp(log_height - kde._log_height)
        """The Gaussian's height divided by that of the estimate's own kernel."""
        self.mean_square = float(self.open_axes)
        """The mean of |u|² over the open axes, under the Gaussian."""
        if kde._domain.spherical:
            # |u|²/2 has an exponential law, which is cut off because no chord is longer than 2.
            truncation = 2 / self.scale[0] ** 2
            self.mean_square -= 2 * truncation * math.exp(-truncation) / -math.expm1(-truncation)

    def matrix(self, targets: Array, sources: Array) -> Array:
        gaps = self._gaps(targets, sources)
        squares = np.square(gaps)
        values = self.gain * np.exp(-squares.sum(axis=0) / 2)
        if self.open_axes:
            values *= 1 + (self.mean_square - squares[~self.walled].sum(axis=0)) / 2
        for axis in np.flatnonzero(self.walled).tolist():
            constant, linear, quadratic = np.hsplit(self._quadratics(targets, axis), 3)
            values *= constant + linear * gaps[axis] + quadratic * squares[axis]
        return values

    def heights(self, targets: Array) -> Array:
        heights: Array = np.full(len(targets), self.gain * (1 + self.mean_square / 2))
        for axis in np.flatnonzero(self.walled).tolist():
            heights *= self._quadratics(targets, axis)[:, 0]
        return heights

    def _quadratics(self, targets: Array, axis: int) -> Array:
        """Return the coefficients of 1, u and u² on a bounded axis, with a row for each target."""
        to_walls = (self.box[:, axis, None] - targets[:, axis]) / self.scale[axis]
        ends = np.clip(to_walls, -self.cutoff, self.cutoff)
        low = ends[0, :, None]
        high = ends[1, :, None]
        nodes, node_weights = gauss_legendre(1, order=_QUADRATURE_ORDER)
        u = low + (high - low) * nodes
        masses = (high - low) * node_weights * kernels.Gaussian().pdf(u)
        powers = u[:, :, None] ** np.arange(3)
        moments = powers.mT @ (masses[:, :, None] * powers)
        # The coefficients c solve moments @ c = (1, 0, 0).
        return np.linalg.inv(moments)[:, 0]


def debiased(kde: Any, factor: float) -> Debiased | None:
    """Return the debiased smoother at `factor` times the estimate's bandwidth.

    A conditional's rows are weighted anew, by the same kernel along its fixed axes. The result is
    None if that leaves too few rows.
    """
    condition = kde._condition
    if condition is None:
        return Debiased(kde, factor, kde._sums.points, kde._sums.weights)
    is_near = (condition.squares < (factor * _DEBIASED_CUTOFF) ** 2) & (condition.weights > 0)
    half_squares = condition.squares[is_near] / factor**2 / 2
    gaussian_weights = condition.weights[is_near] * np.exp(-half_squares)
    weights = gaussian_weights * (1 + condition.axes / 2 - half_squares)
    # The effective number of rows is (Σw)² / Σw².
    if weights.sum() <= math.sqrt(_FEWEST_EFFECTIVE_ROWS) * np.linalg.norm(weights):
        return None
    return Debiased(kde, factor, kde._align(kde.points[is_near]), weights / weights.sum())
