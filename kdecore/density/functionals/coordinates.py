"""The coordinates in which an estimate is a sum of upright kernels, and the way back from them."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._summation.walls.images import mirrors
from kdecore._utils import boxes
from kdecore._utils.validation import Array, TooLargeError

_MOST_COPIES = 10_000


class Coordinates:
    """Aligned points have been transformed by the domain, and whitened by a full covariance."""

    def __init__(self, kde: Any) -> None:
        self.kde, self.domain = kde, kde._domain
        self.sums: Summation = kde._sums
        self.stretched = self.domain.log_jacobian(kde.points[:0]) is not None
        self.root = None if kde.covariance is None else np.linalg.cholesky(kde.covariance)
        self.narrowest: Array = np.min([part.scale for _, part in self.sums.parts], axis=0)

    @property
    def sections(self) -> Array:
        """The narrowest kernel's width along each of the data's axes, when the others are fixed."""
        if self.root is not None:
            return 1 / np.linalg.norm(np.linalg.inv(self.root), axis=0)
        return self.kde.bandwidth * (self.narrowest[0] / self.sums.scale[0])

    def to_smooth(self, aligned: Array) -> Array:
        if self.root is None:
            return aligned
        return self._anchor[0] + (aligned - self._anchor[1]) @ self.root.T

    def to_data(self, aligned: Array) -> Array:
        return self.domain.inverse(self.to_smooth(aligned))

    def log_jacobian(self, aligned: Array) -> Array:
        """What the data's units add to the log-density, if an axis is `stretched`."""
        with np.errstate(over="ignore"):
            return self.domain.log_jacobian(self.to_data(aligned))

    def support(self, tol: float) -> Array:
        """A box outside which every kernel is below `tol` of its height."""
        radius = self.sums.profile.cutoff_radius(tol)
        corners = [boxes.widened(part.extent, radius * part.scale) for _, part in self.sums.parts]
        around = boxes.intersection(boxes.bounding_box(np.vstack(corners)), self.sums.box)
        return np.where(self.domain.wrapped, self.sums.box, around)

    def volume(self, box: Array) -> float:
        """In the narrowest bandwidths. An axis shorter than one counts as one."""
        return math.prod(self._lengths(box).tolist())

    def on_cells(self, box: Array, cells: float, tol: float) -> tuple[list[Array], Array, Array]:
        """The middles of about so many equal cells, the sums there, and the density's shape."""
        lengths = self._lengths(box)
        counts = np.ceil(lengths * (cells / self.volume(box)) ** (1 / len(lengths))).astype(int)
        axes = [
            low + (np.arange(count) + 0.5) * ((high - low) / count)
            for low, high, count in zip(*box, counts, strict=True)
        ]
        sums = self.sums.on_grid(axes, tol)
        if sums is None:
            sums = self.sums.at(_nodes(axes), tol).reshape(counts)
        if not self.stretched:
            return axes, sums, sums
        with np.errstate(over="ignore"):
            return (
                axes,
                sums,
                self.domain.in_data_units(sums.flatten(), self.to_data(_nodes(axes))).reshape(
                    counts
                ),
            )

    def _lengths(self, box: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.maximum((box[1] - box[0]) / self.narrowest, 1)

    @cached_property
    def _anchor(self) -> tuple[Array, Array]:
        """A point in the bulk of the data, before and after whitening."""
        rows = boxes.spaced_rows(self.kde._support, 255)
        aligned = self.kde._align(rows)
        row = [np.abs(aligned).max(axis=1).argmin()]
        return self.domain.transform(rows[row]), aligned[row]


def copies_of(kde: Any, axis: int, x: Array, widths: Array) -> Iterator[Array]:
    """Positions on one smoothing axis, and then each of their reflected or wrapped copies."""
    low, high = kde._domain.box[:, axis]
    depth = kde._sums.profile.cutoff_radius(1e-17) * widths.max()
    if 2 * depth > _MOST_COPIES * (high - low):
        raise TooLargeError(
            f"the kernel would be reflected or wrapped over {_MOST_COPIES:,} times on axis {axis}; "
            "use a bandwidth below the width of the bounds or the period"
        )
    yield x
    for shift, sign, wall in mirrors(low, high, depth, kde._domain.wrapped[axis]):
        yield shift + sign * (x - wall)


def _nodes(axes: list[Array]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1).reshape(-1, len(axes))
