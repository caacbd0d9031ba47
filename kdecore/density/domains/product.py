"""A space whose axes each have their own kind."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.domains.axes import Line, Periodic, Positive
from kdecore.density.domains.base import Domain, first_of
from kdecore.density.domains.euclidean import Box, bounded_by


class Product(Box):
    """Each axis is transformed apart. A bound reflects on the scale where its axis is smoothed."""

    screens_codes = False
    """Whether `check` refuses codes for missing data, as it does for a new estimate only."""

    def __init__(self, axes: Sequence[Line], limits: Array) -> None:
        self.axes, self._limits = tuple(axes), limits
        self.bounds = limits if np.isfinite(limits).any() else None
        self.box = np.array([axis._walls(ends) for axis, ends in zip(axes, limits, strict=True)]).T
        self.wrapped = np.array([isinstance(axis, Periodic) for axis in axes])
        each = tuple(None if axis == Line() else axis for axis in axes)
        self.argument = each[0] if len(set(each)) == 1 else each

    @cached_property
    def flat(self) -> Domain:
        axes = [axis if isinstance(axis, Periodic) else Line() for axis in self.axes]
        limits = np.where(self.wrapped, [[-np.inf], [np.inf]], self.box).T
        return self if tuple(axes) == self.axes else product_of(axes, limits)

    def marginal(self, axes: list[int]) -> Domain:
        return product_of([self.axes[axis] for axis in axes], self._limits[axes])

    def check(self, points: Array, weights: Array | None) -> None:
        super().check(points, weights)
        if self.screens_codes:
            self._refuse_codes(points, weights)
        positive = [isinstance(axis, Positive) for axis in self.axes]
        if any(positive) and (found := first_of((points <= 0) & positive, weights)):
            raise ValueError(
                f"row {found[0]} has {points[found]:g} on axis {found[1]}, which is smoothed on "
                "the log scale and so must be above zero; for zeros, report their share and "
                "estimate from the rest, and for either sign use HeavyTailed (--heavy-tailed)"
            )

    def _refuse_codes(self, points: Array, weights: Array | None) -> None:
        used = slice(None) if weights is None else weights > 0
        for at, axis in enumerate(self.axes):
            if isinstance(axis, Periodic) and (code := axis._missing_code(points[used, at])):
                raise ValueError(
                    f"axis {at} has {code:g}, which is over a period outside {axis} and looks like "
                    "a code for missing data; remove those rows, or wrap the values first"
                )

    def fitted(self, points: Array, weights: Array | None) -> Domain:
        pairs = zip(self.axes, points.T, strict=True)
        return Product([axis._fitted(x, weights) for axis, x in pairs], self._limits)

    def transform(self, points: Array) -> Array:
        return _by_column([axis._forward for axis in self.axes], points)

    def inverse(self, smooth: Array) -> Array:
        return np.clip(_by_column([axis._backward for axis in self.axes], smooth), *self._limits.T)

    def log_jacobian(self, points: Array) -> Array | None:
        slopes = [axis._log_slope(x) for axis, x in zip(self.axes, points.T, strict=True)]
        terms = [slope for slope in slopes if slope is not None]
        return np.sum(terms, axis=0) if terms else None

    def log_jacobian_slope(self, smooth: Array) -> Array:
        return _by_column([axis._log_slope_rate for axis in self.axes], smooth)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        logs = [axis._log_slope(x) for axis, x in zip(self.axes, points.T, strict=True)]
        pairs = zip(slopes.T, logs, strict=True)
        return np.column_stack([s if log is None else s * np.exp(log) for s, log in pairs])

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        lines = super().default_axes(extent, np.where(self.wrapped, np.inf, margin), counts)
        parts = zip(self.axes, lines, self._limits, strict=True)
        return [np.clip(axis._backward(line), *ends) for axis, line, ends in parts]

    def transform_axes(self, axes: list[Array]) -> list[Array]:
        return [kind._forward(nodes) for kind, nodes in zip(self.axes, axes, strict=True)]


def product_of(axes: Sequence[Line], limits: Array) -> Domain:
    return bounded_by(limits) if set(axes) == {Line()} else Product(axes, limits)


def _by_column(maps: list[Callable[[Array], Array]], points: Array) -> Array:
    before = list(points.T)
    after = [function(x) for function, x in zip(maps, before, strict=True)]
    unchanged = all(old is new for old, new in zip(before, after, strict=True))
    return points if unchanged else np.column_stack(after)
