"""The coordinates in which an estimate's kernels lie along the axes, and the way back from them.

The domain transforms the data to smoothing coordinates, such as logarithms. If the kernel has a
full covariance, those are then whitened. The result is called aligned.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._summation.walls.images import mirrors
from kdecore._utils import boxes
from kdecore._utils.validation import Array, TooLargeError

_MOST_COPIES = 10_000
_NEGLIGIBLE = 1e-17
_ANCHOR_CANDIDATES = 255


class _Anchor(NamedTuple):
    """One point in smoothing coordinates and in aligned ones, each as a matrix of one row."""

    smooth: Array
    aligned: Array


class Coordinates:
    """An estimate's aligned coordinates.

    Attributes
    ----------
    stretched : bool
        Whether the domain's transform has a Jacobian other than 1, as a log scale has.
    root : ndarray or None
        The Cholesky factor of the kernel's covariance, if it has a full one.
    narrowest : ndarray
        The least bandwidth on each aligned axis. Bandwidths differ if they are variable.
    """

    def __init__(self, kde: Any) -> None:
        self.kde = kde
        self.domain = kde._domain
        self.sums: Summation = kde._sums
        no_points = kde.points[:0]
        self.stretched = self.domain.log_jacobian(no_points) is not None
        self.root = None if kde.covariance is None else np.linalg.cholesky(kde.covariance)
        self.narrowest: Array = np.min([part.scale for _, part in self.sums.parts], axis=0)

    @property
    def sections(self) -> Array:
        """The narrowest kernel's width along each of the data's axes, when the others are fixed."""
        if self.root is not None:
            return 1 / np.linalg.norm(np.linalg.inv(self.root), axis=0)
        least_factor = self.narrowest[0] / self.sums.scale[0]
        return self.kde.bandwidth * least_factor

    def to_smooth(self, aligned: Array) -> Array:
        if self.root is None:
            return aligned
        return self._anchor.smooth + (aligned - self._anchor.aligned) @ self.root.T

    def to_data(self, aligned: Array) -> Array:
        return self.domain.inverse(self.to_smooth(aligned))

    def log_jacobian(self, aligned: Array) -> Array:
        """Return the log of the Jacobian of the domain's transform. It must be `stretched`."""
        with np.errstate(over="ignore"):
            return self.domain.log_jacobian(self.to_data(aligned))

    def support(self, tol: float) -> Array:
        """Return a box outside which every kernel is below `tol` of its height."""
        radius = self.sums.profile.cutoff_radius(tol)
        corners = [boxes.widened(part.extent, radius * part.scale) for _, part in self.sums.parts]
        around_kernels = boxes.bounding_box(np.vstack(corners))
        inside_domain = boxes.intersection(around_kernels, self.sums.box)
        return np.where(self.domain.wrapped, self.sums.box, inside_domain)

    def volume(self, box: Array) -> float:
        """Return a box's volume in the narrowest bandwidths, counting each side as at least 1."""
        return math.prod(self._lengths(box).tolist())

    def on_cells(self, box: Array, cells: float, tol: float) -> tuple[list[Array], Array, Array]:
        """Cut a box into about this many equal cells, and evaluate the estimate at their centres.

        Return the centres along each axis, the kernel sums, and those sums times the Jacobian,
        which are proportional to the density in the data's units.
        """
        lengths = self._lengths(box)
        cells_per_bandwidth = (cells / self.volume(box)) ** (1 / len(lengths))
        counts = np.ceil(lengths * cells_per_bandwidth).astype(int)
        axes = []
        for low, high, count in zip(box[0], box[1], counts, strict=True):
            side = (high - low) / count
            axes.append(low + (np.arange(count) + 0.5) * side)
        sums = self.sums.on_grid(axes, tol)
        if sums is None:
            sums = self.sums.at(_nodes(axes), tol).reshape(counts)
        if not self.stretched:
            return axes, sums, sums
        with np.errstate(over="ignore"):
            density = self.domain.in_data_units(sums.flatten(), self.to_data(_nodes(axes)))
        return axes, sums, density.reshape(counts)

    def _lengths(self, box: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.maximum((box[1] - box[0]) / self.narrowest, 1)

    @cached_property
    def _anchor(self) -> _Anchor:
        """A point in the bulk of the data, from which the whitening is undone accurately."""
        candidates = boxes.spaced_rows(self.kde._support, _ANCHOR_CANDIDATES)
        aligned = self.kde._align(candidates)
        distances_from_centre = np.abs(aligned).max(axis=1)
        most_central = distances_from_centre.argmin(keepdims=True)
        return _Anchor(self.domain.transform(candidates[most_central]), aligned[most_central])


def copies_of(kde: Any, axis: int, x: Array, widths: Array) -> Iterator[Array]:
    """Yield positions on one smoothing axis, and then each of their reflected or wrapped copies."""
    low, high = kde._domain.box[:, axis]
    reach = kde._sums.profile.cutoff_radius(_NEGLIGIBLE) * widths.max()
    if 2 * reach > _MOST_COPIES * (high - low):
        raise TooLargeError(
            f"the kernel would be reflected or wrapped over {_MOST_COPIES:,} times on axis {axis}; "
            "use a bandwidth below the width of the bounds or the period"
        )
    yield x
    for shift, sign, wall in mirrors(low, high, reach, kde._domain.wrapped[axis]):
        yield shift + sign * (x - wall)


def _nodes(axes: list[Array]) -> Array:
    """Return every node of a grid as a row."""
    grids = np.meshgrid(*axes, indexing="ij", copy=False)
    return np.stack(grids, axis=-1).reshape(-1, len(axes))
