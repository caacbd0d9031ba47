"""How each kind of axis of a domain is drawn.

A value has three forms: in the data's units, on the scale on which it is smoothed, and in the
units of Matplotlib's axes. The last differs from the first only on polar axes and on maps.
"""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from kdecore._utils.validation import Array
from kdecore.density.domains.axes import (
    HeavyTailed,
    Line,
    Periodic,
    Positive,
    to_data_units,
    to_smoothing_scale,
)
from kdecore.plot.ticks import RoundTicks, decimal, log_scales


class Scale:
    """An ordinary axis, and the base class of the others."""

    height_label = "density"
    is_even = True
    """Whether nodes that are evenly spaced on the smoothing scale are also even in the data."""
    period = math.inf

    def __init__(self, kind: Line) -> None:
        self.kind = kind

    def to_smoothed(self, values: Array) -> Array:
        return to_smoothing_scale(self.kind, values)

    def to_data(self, smoothed: Array) -> Array:
        return to_data_units(self.kind, smoothed)

    def default_window(self, around_data: Array) -> Array:
        """Return the ends of the picture on the smoothing scale, if the caller gave none."""
        return around_data

    def window_for(self, extent: Array) -> Array:
        """Return the caller's ends on the smoothing scale."""
        return self.to_smoothed(extent)

    def folded(self, values: Array, window: Array) -> Array:
        """Move each periodic value by whole periods, to lie as near the window as it can."""
        return values

    def set_up(self, ax: Axes, direction: str, nodes: Array) -> None:
        """Set the scale and the ticks of the "x" or the "y" axis."""


class LogScale(Scale):
    height_label = "density on the log scale"
    is_even = False

    def window_for(self, extent: Array) -> Array:
        if extent[0] <= 0:
            raise ValueError("a Positive axis is logarithmic, so its extent must be above 0")
        return super().window_for(extent)

    def set_up(self, ax: Axes, direction: str, nodes: Array) -> None:
        log_scales(ax, direction)
        ax.grid(False)


class AsinhScale(Scale):
    height_label = "density on the asinh scale"
    is_even = False

    def set_up(self, ax: Axes, direction: str, nodes: Array) -> None:
        set_scale = ax.set_xscale if direction == "x" else ax.set_yscale
        set_scale("function", functions=(self.to_smoothed, self.to_data))
        _axis(ax, direction).set_major_locator(RoundTicks())
        _axis(ax, direction).set_major_formatter(decimal)


class PeriodicScale(Scale):
    def __init__(self, kind: Periodic) -> None:
        super().__init__(kind)
        self.ends = np.array([kind.low, kind.high], dtype=float)
        self.period = kind.high - kind.low

    def default_window(self, around_data: Array) -> Array:
        return self.ends

    def window_for(self, extent: Array) -> Array:
        return extent

    def folded(self, values: Array, window: Array) -> Array:
        periods_away = np.round((values - window.mean()) / self.period)
        return values - self.period * periods_away

    def set_up(self, ax: Axes, direction: str, nodes: Array) -> None:
        quarters = np.linspace(nodes[0], nodes[-1], 5)
        are_whole_numbers = (quarters % 1 == 0).all()
        if are_whole_numbers:
            _axis(ax, direction).set_ticks(quarters)
        set_limits(ax, direction, nodes)

    def to_radians(self, values: Array) -> Array:
        return 2 * np.pi * (values - self.ends[0]) / self.period

    def set_up_polar(self, ax: Axes) -> None:
        quarters = np.linspace(self.ends[0], self.ends[1], 4, endpoint=False)
        ax.set_xticks(self.to_radians(quarters), [f"{tick:.4g}" for tick in quarters])
        ax.yaxis.set_major_locator(MaxNLocator(2, min_n_ticks=3, prune="lower"))


_SCALES: dict[type, type[Scale]] = {
    Line: Scale,
    Positive: LogScale,
    HeavyTailed: AsinhScale,
    Periodic: PeriodicScale,
}


def scale_of(kind: Line) -> Scale:
    known_class = next(base for base in type(kind).__mro__ if base in _SCALES)
    return _SCALES[known_class](kind)


def set_limits(ax: Axes, direction: str, nodes: Array) -> None:
    """End the "x" or the "y" axis at the first and the last node, with no margin."""
    ax.set(**{f"{direction}lim": (nodes[0], nodes[-1])})


def _axis(ax: Axes, direction: str) -> Axis:
    return ax.xaxis if direction == "x" else ax.yaxis
