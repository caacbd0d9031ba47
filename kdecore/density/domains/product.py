"""A space whose axes each have their own kind."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.domains.axes import Line
from kdecore.density.domains.base import Domain, first_fault
from kdecore.density.domains.euclidean import Box, bounded_by


class Product(Box):
    """A space in which each axis has its own transform. Kernels are reflected on that new scale.

    `limits` has each axis's low and high bounds in the data's units, with infinities at open ends.
    `bounds` is the same array, or None if every end is open. `box` has the walls, which are the
    bounds after the transform, or the ends of a period.
    """

    screens_codes = False
    """Whether `check` refuses a value on a periodic axis, such as 999, that may mean "missing".

    `as_domain` turns this on for a new estimate. It stays off for one that is read from a file.
    """

    def __init__(self, axes: Sequence[Line], limits: Array) -> None:
        self.axes = tuple(axes)
        self._limits = limits
        self.bounds = limits if np.isfinite(limits).any() else None
        walls = [axis._walls(pair) for axis, pair in zip(axes, limits, strict=True)]
        self.box = np.array(walls).T
        self.wrapped = np.array([axis._wraps for axis in axes])
        # In `KDE(domain=...)`, None is an ordinary axis, and one value may serve for all axes.
        kinds = tuple(None if axis == Line() else axis for axis in axes)
        are_all_alike = len(set(kinds)) == 1
        self.argument = kinds[0] if are_all_alike else kinds

    @cached_property
    def flat(self) -> Domain:
        """The domain after `transform`, where every axis that is not periodic is a plain line."""
        axes = tuple(axis if axis._wraps else Line() for axis in self.axes)
        if axes == self.axes:
            return self
        limits = self.box.T.copy()
        limits[self.wrapped] = [-np.inf, np.inf]  # A periodic axis takes no bounds.
        return product_of(axes, limits)

    def marginal(self, axes: list[int]) -> Domain:
        return product_of([self.axes[axis] for axis in axes], self._limits[axes])

    def start_screening_codes(self) -> None:
        self.screens_codes = True

    def check(self, points: Array, weights: Array | None) -> None:
        super().check(points, weights)
        if self.screens_codes:
            self._refuse_codes(points, weights)
        self._refuse_non_positive(points, weights)

    def _refuse_codes(self, points: Array, weights: Array | None) -> None:
        used = slice(None) if weights is None else weights > 0
        for column in np.flatnonzero(self.wrapped):
            axis = self.axes[column]
            code = axis._missing_code(points[used, column])
            if code is not None:
                raise ValueError(
                    f"axis {column} has {code:g}, which is over a period outside {axis} and looks "
                    "like a code for missing data; remove those rows, or wrap the values first"
                )

    def _refuse_non_positive(self, points: Array, weights: Array | None) -> None:
        needs_positive = [axis._needs_positive for axis in self.axes]
        if not any(needs_positive):
            return
        fault = first_fault((points <= 0) & needs_positive, weights)
        if fault is not None:
            raise ValueError(
                f"row {fault.row} has {points[fault]:g} on axis {fault.axis}, which is smoothed on "
                "the log scale and so must be above zero; for zeros, report their share and "
                "estimate from the rest, and for either sign use HeavyTailed (--heavy-tailed)"
            )

    def fitted(self, points: Array, weights: Array | None) -> Domain:
        axes = [axis._fitted(x, weights) for axis, x in zip(self.axes, points.T, strict=True)]
        return Product(axes, self._limits)

    def transform(self, points: Array) -> Array:
        return _by_column([axis._forward for axis in self.axes], points)

    def inverse(self, smooth: Array) -> Array:
        points = _by_column([axis._backward for axis in self.axes], smooth)
        lows, highs = self._limits.T
        return np.clip(points, lows, highs)

    def log_jacobian(self, points: Array) -> Array | None:
        terms = [term for term in self._log_slopes(points) if term is not None]
        return np.sum(terms, axis=0) if terms else None

    def log_jacobian_slope(self, smooth: Array) -> Array:
        return _by_column([axis._log_slope_rate for axis in self.axes], smooth)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        gradients = slopes.copy()
        for column, log_slope in enumerate(self._log_slopes(points)):
            if log_slope is not None:
                gradients[:, column] *= np.exp(log_slope)
        return gradients

    def _log_slopes(self, points: Array) -> list[Array | None]:
        """Return log(dt/dx) for each axis's transform, or None if dt/dx is 1 everywhere."""
        return [axis._log_slope(x) for axis, x in zip(self.axes, points.T, strict=True)]

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        margin = np.where(self.wrapped, np.inf, margin)  # A periodic axis is covered whole.
        smooth_axes = super().default_axes(extent, margin, counts)
        data_axes = []
        for axis, nodes, (low, high) in zip(self.axes, smooth_axes, self._limits, strict=True):
            data_axes.append(np.clip(axis._backward(nodes), low, high))
        return data_axes

    def transform_axes(self, axes: list[Array]) -> list[Array]:
        return [kind._forward(nodes) for kind, nodes in zip(self.axes, axes, strict=True)]


def product_of(axes: Sequence[Line], limits: Array) -> Domain:
    """Return the simplest domain that has these axes and these (d, 2) limits."""
    if set(axes) == {Line()}:
        return bounded_by(limits)
    return Product(axes, limits)


def _by_column(functions: list[Callable[[Array], Array]], points: Array) -> Array:
    """Apply one function to each column. The points are not copied if no column changes."""
    before = list(points.T)
    after = [function(x) for function, x in zip(functions, before, strict=True)]
    is_unchanged = all(old is new for old, new in zip(before, after, strict=True))
    return points if is_unchanged else np.column_stack(after)
