"""A sample as weighted rows in a box, and an estimate that lives on that box."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_points, check_memory
from kdecore.targets.counts import Counts
from kdecore.targets.spectrum import LATTICE_AXES


class WeightedSample:
    """Points or counts, as weighted rows in a box."""

    def __init__(self, sample: Any, support: ArrayLike | None = None) -> None:
        self.counts, self._support = sample if isinstance(sample, Counts) else None, support
        if self.counts:
            self.points, masses = self.counts.rows()
        else:
            self.points = as_points(sample, "the sample")
            masses = np.ones(len(self.points), np.int64)
        self.n, self.dim = int(masses.sum()), self.points.shape[1]
        self.weights = masses / self.n

    @cached_property
    def box(self) -> Array:
        """The support if one was given, or else the cells' box or the points' range."""
        if self._support is not None:
            box = np.atleast_2d(np.asarray(self._support, dtype=float))
        else:
            box = (
                self.counts.support
                if self.counts
                else np.c_[self.points.min(0), self.points.max(0)]
            )
        if box.shape != (self.dim, 2) or not (box[:, 0] < box[:, 1]).all():
            raise ValueError(
                f"the support, or else the sample's range, must be a pair low < high for each of "
                f"{self.dim} axes, not {box.tolist()}"
            )
        if not _within(box, self.points).all():
            raise ValueError(f"the sample reaches beyond the support {box.tolist()}; widen it")
        return box

    @property
    def lengths(self) -> Array:
        return np.ptp(self.box, axis=1)

    @property
    def resolution(self) -> Array:
        """The width of a cell along each axis, or zero for points."""
        if self.counts is None:
            return np.zeros(self.dim)
        return np.ptp(self.counts.support, axis=1) / self.counts.counts.shape

    @property
    def spread(self) -> Array:
        """The standard deviation along each axis."""
        return np.sqrt(self.weights @ (self.points - self.weights @ self.points) ** 2)

    def moments(self, periods: Array, tops: Array) -> Any:
        """The empirical characteristic function at 2πk / period, for |k| ≤ top on each axis."""
        shape = tuple(2 * int(top) + 1 for top in tops)
        return nufft(1, shape, (self.points - self.box[:, 0]) / periods, self.weights)


def _within(box: Array, x: Array) -> Any:
    return ((box[:, 0] <= x) & (x <= box[:, 1])).all(axis=1)


def nufft(kind: int, shape: tuple[int, ...], turns: Array, values: Any) -> Any:
    """From points to Fourier coefficients (kind 1), or back (kind 2)."""
    import finufft

    if len(shape) > LATTICE_AXES:
        raise ValueError(
            f"this estimator works in 1 to {LATTICE_AXES} dimensions, not {len(shape)}"
        )
    check_memory(160 * math.prod(shape), "the Fourier coefficients", "smooth more")
    plan = finufft.Plan(kind, shape, eps=1e-10, isign=1 if kind == 1 else -1, nthreads=1)
    plan.setpts(*np.ascontiguousarray(2 * np.pi * (turns % 1).T))
    return plan.execute(np.ascontiguousarray(values, dtype=complex))


@dataclass(frozen=True)
class OnBox:
    """A density that is `inside` on a box, and zero elsewhere."""

    box: Array
    inside: Callable[[Array], Array]

    def pdf(self, x: ArrayLike) -> Array:
        """`inside` is given each point's place as a share of the box."""
        x = as_points(x, "x")
        if x.shape[1] != len(self.box):
            raise ValueError(f"x must have shape (m, {len(self.box)}), not {x.shape}")
        values, within = np.zeros(len(x)), _within(self.box, x)
        if within.any():
            values[within] = self.inside((x[within] - self.box[:, 0]) / np.ptp(self.box, axis=1))
        return values


@dataclass(frozen=True, eq=False)
class Bins:
    """A function on the unit cube that has these `heights` in equal bins."""

    heights: Array

    def __call__(self, u: Array) -> Array:
        bins = np.array(self.heights.shape)
        return self.heights[tuple(np.minimum(u * bins, bins - 1).astype(int).T)]
