"""A sample as weighted rows in a box, and an estimate that lives on that box."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_points, check_memory
from kdecore.targets.counts import Counts
from kdecore.targets.spectrum import LATTICE_AXES

# FINUFFT's two types of transform.
_POINTS_TO_MODES = 1
_MODES_TO_POINTS = 2

_BYTES_PER_MODE = 160


class WeightedSample:
    """Points or counts, as weighted rows in a box."""

    def __init__(self, sample: Any, support: ArrayLike | None = None) -> None:
        self.counts = sample if isinstance(sample, Counts) else None
        self._support = support
        if self.counts:
            self.points, masses = self.counts.rows()
        else:
            self.points = as_points(sample, "the sample")
            masses = np.ones(len(self.points), np.int64)
        self.n = int(masses.sum())
        self.dim = self.points.shape[1]
        self.weights = masses / self.n

    @cached_property
    def box(self) -> Array:
        """Shape (d, 2): the given support, or else the cells' box or the points' range."""
        if self._support is not None:
            box = np.atleast_2d(np.asarray(self._support, dtype=float))
        elif self.counts:
            box = self.counts.support
        else:
            box = boxes.bounding_box(self.points).T
        if box.shape != (self.dim, 2) or not (box[:, 0] < box[:, 1]).all():
            raise ValueError(
                f"the support, or else the sample's range, must be a pair low < high for each of "
                f"{self.dim} axes, not {box.tolist()}"
            )
        if not boxes.inside(self.points, box.T).all():
            raise ValueError(f"the sample reaches beyond the support {box.tolist()}; widen it")
        return box

    @cached_property
    def lengths(self) -> Array:
        """The sides of the box."""
        return self.box[:, 1] - self.box[:, 0]

    @property
    def resolution(self) -> Array:
        """The width of a cell along each axis, or zero for points."""
        if self.counts is None:
            return np.zeros(self.dim)
        return np.ptp(self.counts.support, axis=1) / self.counts.counts.shape

    @property
    def spread(self) -> Array:
        """The standard deviation along each axis."""
        mean = self.weights @ self.points
        return np.sqrt(self.weights @ (self.points - mean) ** 2)

    def moments(self, periods: Array, tops: Array) -> Any:
        """The empirical characteristic function at 2πk / period, for |k| ≤ top on each axis.

        The origin is the box's low corner.
        """
        shape = tuple(2 * int(top) + 1 for top in tops)
        turns = (self.points - self.box[:, 0]) / periods
        return _nufft(_POINTS_TO_MODES, shape, turns, self.weights)


def fourier_sum(coefficients: Any, turns: Array) -> Array:
    """The real Fourier series with these coefficients, at points given in periods."""
    return _nufft(_MODES_TO_POINTS, coefficients.shape, turns, coefficients).real


def _nufft(kind: int, shape: tuple[int, ...], turns: Array, values: Any) -> Any:
    """A non-uniform FFT between points, given in periods, and an array of modes of this shape."""
    import finufft

    if len(shape) > LATTICE_AXES:
        raise ValueError(
            f"this estimator works in 1 to {LATTICE_AXES} dimensions, not {len(shape)}"
        )
    check_memory(_BYTES_PER_MODE * math.prod(shape), "the Fourier coefficients", "smooth more")
    sign = 1 if kind == _POINTS_TO_MODES else -1
    plan = finufft.Plan(kind, shape, eps=1e-10, isign=sign, nthreads=1)
    angles = 2 * np.pi * (turns % 1)
    plan.setpts(*np.ascontiguousarray(angles.T))
    return plan.execute(np.ascontiguousarray(values, dtype=complex))


@dataclass(frozen=True)
class OnBox:
    """A density that is zero outside a box, of shape (d, 2).

    The function `inside` gives its values within the box, which is rescaled to the unit cube.
    """

    box: Array
    inside: Callable[[Array], Array]

    def pdf(self, x: ArrayLike) -> Array:
        x = as_points(x, "x")
        if x.shape[1] != len(self.box):
            raise ValueError(f"x must have shape (m, {len(self.box)}), not {x.shape}")
        low, high = self.box.T
        within = boxes.inside(x, self.box.T)
        values = np.zeros(len(x))
        if within.any():
            values[within] = self.inside((x[within] - low) / (high - low))
        return values


@dataclass(frozen=True, eq=False)
class Bins:
    """A function on the unit cube that has these `heights` in equal bins."""

    heights: Array

    def __call__(self, u: Array) -> Array:
        bins = np.array(self.heights.shape)
        indices = np.minimum(u * bins, bins - 1).astype(int)
        return self.heights[tuple(indices.T)]
