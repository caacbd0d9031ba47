"""Ticks and their labels, for logarithmic axes and for axes with any other scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullFormatter

from kdecore._utils.validation import Array
from kdecore.plot import axes, styles

_FEWEST_TICKS = 3
_MOST_TICKS = 7
_SMALLEST_DECIMAL = 0.00099
_LARGEST_DECIMAL = 10_001
"""Numbers from 0.001 to 10,000 are written as decimals. The margins allow for rounding."""
_NEARLY_LINEAR = 3
"""An axis whose ends are within this factor gets evenly spaced ticks."""
_MARGIN = 1.5
"""The end of an axis is seldom further than this factor from the outermost tick."""


def log_scales(ax: Axes, which: str = "xy") -> None:
    """Make axes logarithmic, with a pale grid and a few round labels over any range.

    Matplotlib's own labels collide on a small panel, and are absent on a range under a decade.

    Parameters
    ----------
    ax : Axes
        The axes to change.
    which : {"xy", "x", "y"}
        The directions that become logarithmic.

    Examples
    --------
    >>> import kdecore, matplotlib.pyplot as plt
    >>> ax = plt.subplots()[1]
    >>> lines = ax.plot([10, 100], [0.4, 0.2])
    >>> kdecore.plot.log_scales(ax, "y")
    >>> ax.get_xscale(), ax.get_yscale()
    ('linear', 'log')
    """
    axes.check(ax)
    if which not in ("xy", "x", "y"):
        raise ValueError(f"which must be 'xy', 'x' or 'y', not {which!r}")
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = ax.xaxis if name == "x" else ax.yaxis
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(_LogNumbers())
        axis.set_minor_formatter(NullFormatter())
        if min(axis.get_view_interval()) <= 0:  # There is nothing to draw.
            ax.set(**{f"{name}lim": (1, 10)})
    ax.grid(True, color=styles.PALE)


class _LogTicks(Locator):
    """Puts ticks at the densest set of round numbers for which the axis has room."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        if high < _NEARLY_LINEAR * low:
            return _even_ticks(low, high)
        room = int(np.clip(axis.get_tick_space(), _FEWEST_TICKS, _MOST_TICKS))
        choices = [ticks for ticks in _round_choices(low, high) if len(ticks) <= room]
        if axis.axis_name == "x":
            # Labels are wide, and ticks at 1, 2 and 5 are unevenly spaced, so look at the gaps.
            label_width = math.log(high / low) / max(axis.get_tick_space(), _FEWEST_TICKS)
            for ticks in choices:
                gaps = np.diff(np.log(ticks))
                if len(gaps) > 0 and gaps.min() >= label_width:
                    return ticks
        densest = choices[0]
        if len(densest) < 2 and high < 10 * low:  # One label alone would not show the scale.
            return _even_ticks(low, high)
        return densest

    def nonsingular(self, low: float, high: float) -> tuple[float, float]:
        """Return limits that a log axis can show. Matplotlib calls this when it autoscales."""
        if not 0 < high < math.inf:
            return 1, 10
        if low <= 0:
            low = high / 10
        if math.isclose(low, high):
            return low / 2, high * 2
        return low, high


def _even_ticks(low: float, high: float) -> Any:
    """Return the fewest evenly spaced round numbers of which two or more are in view."""
    for intervals in range(_FEWEST_TICKS, _MOST_TICKS + 2):
        candidates = MaxNLocator(intervals, steps=[1, 2, 5]).tick_values(low, high)
        ticks = _in_view(candidates, low, high)
        if len(ticks) > 1:
            return ticks
    return [low]


def _round_choices(low: float, high: float) -> list[Array]:
    """Return sets of round numbers between the ends, from the densest set to the sparsest."""
    exponents = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)

    def multiples_of_powers(*factors: int) -> Array:
        return _in_view(np.outer(10.0**exponents, factors), low, high)

    # A label such as 3×10⁵ is wide, so it is used only if fewer than two powers of ten are in view.
    has_wide_labels = not _are_short([low * _MARGIN, high / _MARGIN])
    choices = []
    if high <= 10 * low:
        choices.append(multiples_of_powers(1, 2, 3, 5))
    if not has_wide_labels or len(multiples_of_powers(1)) < 2:
        choices += [multiples_of_powers(1, 2, 5), multiples_of_powers(1, 3)]
    for step in range(1, len(exponents) + 1):
        powers = 10.0 ** exponents[exponents % step == 0]
        choices.append(_in_view(powers, low, high))
    return choices


def _in_view(ticks: Any, low: float, high: float) -> Array:
    return ticks[(low <= ticks) & (ticks <= high)]


def _are_short(values: Sequence[float]) -> bool:
    """Return whether all the values are short when they are written as decimals."""
    return all(_SMALLEST_DECIMAL < value < _LARGEST_DECIMAL for value in values)


class _LogNumbers(Formatter):
    """Writes decimals if all of them are short, and otherwise powers of ten."""

    def format_ticks(self, values: Any) -> list[str]:
        if _are_short(values):
            return [f"{value:,.6g}" for value in values]
        return [self(value) for value in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        mantissa, exponent = f"{x:.5e}".split("e")
        factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}{{\times}}"
        power = f"10^{{{int(exponent)}}}"
        return rf"$\mathdefault{{{factor}{power}}}$"

    def format_data_short(self, value: float) -> str:
        return f"{value:.4g}"


class RoundTicks(Locator):
    """Cuts an axis of any scale into equal stretches, and ticks the roundest number in each."""

    _MARGIN = 0.15
    """The share of a stretch, at each end, that holds no tick. It keeps labels apart."""
    _CLEAR_OF_ZERO = 0.675
    """No other tick stands within this share of a stretch from the tick at zero."""
    _HORIZONTAL_ROOM = 0.7
    """Numbers are wide, so a horizontal axis holds only this share of Matplotlib's count."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        scale = axis.get_transform()
        first, last = sorted(scale.transform(axis.get_view_interval()))
        edges = np.linspace(first, last, self._stretch_count() + 1)
        stretch = edges[1] - edges[0]
        lows = scale.inverted().transform(edges[:-1] + self._MARGIN * stretch)
        highs = scale.inverted().transform(edges[1:] - self._MARGIN * stretch)
        ticks = np.array([_roundest(low, high) for low, high in zip(lows, highs, strict=True)])
        if lows[0] < 0 < highs[-1]:
            from_zero = np.abs(scale.transform(ticks) - scale.transform([0.0]))
            clear_of_zero = ticks[from_zero > self._CLEAR_OF_ZERO * stretch]
            ticks = np.sort([0, *clear_of_zero])
        return ticks

    def _stretch_count(self) -> int:
        """Return an odd count, so that the middle of the axis is inside a stretch."""
        axis: Any = self.axis
        room = axis.get_tick_space()
        if axis.axis_name == "x":
            room *= self._HORIZONTAL_ROOM
        count = int(np.clip(room, _FEWEST_TICKS, _MOST_TICKS))
        return count if count % 2 == 1 else count + 1


def _roundest(low: float, high: float) -> float:
    """Return a number between the ends that is a multiple of the largest round step."""
    middle = (low + high) / 2
    top_exponent = math.ceil(math.log10(max(abs(low), abs(high))))
    bottom_exponent = top_exponent - np.finfo(float).precision
    for exponent in range(top_exponent, bottom_exponent, -1):
        for factor in (1, 0.5, 0.2):
            step = 10.0**exponent * factor
            nearest = step * round(middle / step)
            if low <= nearest <= high:
                return nearest
    return low


def decimal(value: float, position: float | None = None) -> str:
    """Format a tick as a plain number, with a true minus sign."""
    return f"{value:z,.7g}".replace("-", "−")
