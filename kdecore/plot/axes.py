"""What the figures share: their axes, logarithmic ticks, labels and legends."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from kdecore.plot import styles

Labels = Mapping[Any, str]
Looks = Mapping[Any, Mapping[str, Any]]
Entries = list[tuple[Any, str]]


def checked(ax: Any) -> Axes:
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    if styles.in_style():
        styles.keep(ax.figure.figure)  # A subfigure's figure is the whole one.
    return ax


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return checked(ax)
    figure = plt.figure(layout="constrained")
    styles.keep(figure)
    return figure.add_subplot()


def as_text(name: Any) -> str:
    """A name from the data, escaped so that no legend hides it or reads it as a formula."""
    text = str(name).replace("$", r"\$")
    return " " * text.startswith("_") + text


def as_label(label: str) -> str:
    """The caller's words. They hold mathematics if that can be set, and else are text."""
    try:
        for line in str(label).splitlines() if "$" in str(label) else ():
            MathTextParser("path").parse(line)
    except ValueError:
        return as_text(label)
    return str(label)


def named(name: Any, labels: Labels | None, default: str | None = None) -> str:
    if labels and name in labels:
        return as_label(labels[name])
    return as_text(name) if default is None else default


def size_for(texts: Sequence[str], small: Any) -> float:
    """The small size of type, unless an exponent or an index would then be too small to read."""
    scripts = any(re.search(r"(?<!\\)\$.*([_^]|\\frac).*\$", text) for text in texts)
    return FontProperties(size="medium" if scripts else small).get_size_in_points()


def power(base: str, exponent: float) -> str:
    """A power as mathematical text, with a fraction for its exponent if it is a simple one."""
    fraction = Fraction(exponent).limit_denominator(20)
    shown = fraction if math.isclose(fraction, exponent, abs_tol=1e-6) else f"{exponent:.3g}"
    return base if exponent == 1 else f"{base}^{{{shown}}}"


def matching(key: Mapping[str, Any], given: Mapping[Any, Any] | None) -> list[Any]:
    """The entries for a series: those under one of its values, or under (column, value)."""
    return [given[name] for name in (*key.values(), *key.items()) if given and name in given]


def look(ax: Axes, key: Mapping[str, Any], looks: Looks | None) -> dict[str, Any]:
    """Keywords for the next series on these axes."""
    place = sum(line.get_marker() not in ("None", "", "_") for line in ax.lines)
    found = styles.nth_look(place)
    for changes in matching(key, looks):
        found |= normalize_kwargs(dict(changes), Line2D)
    return styles.rimmed(found)


def intervals(ax: Axes, x: Any, low: Any, high: Any, colour: Any) -> LineCollection:
    """Vertical bars, which leave the limits alone."""
    ends = np.stack([np.column_stack([x, low]), np.column_stack([x, high])], axis=1)
    ax.add_collection(bars := LineCollection(list(ends), colors=colour, lw=0.8), autolim=False)
    return bars


def legend(ax: Axes, entries: Entries, *, own: bool, title: str | None = None) -> None:
    """On the caller's axes it goes where there is room, and on our own under them."""
    if not entries:
        return
    handles, texts = (list(part) for part in zip(*entries, strict=True))
    size = size_for(texts, plt.rcParams["legend.fontsize"])
    options: dict[str, Any] = {"title": title, "fontsize": size}
    if not own:
        ax.legend(handles, texts, loc="best", **options)
        return
    figure: Any = ax.figure
    letters = int(72 * figure.get_figwidth() / (0.5 * size)) - 6
    texts = [text if "$" in text else textwrap.fill(text, max(letters, 20)) for text in texts]
    for columns in (3, 2, 1):
        box = ax.legend(handles, texts, ncols=columns, **options).get_window_extent()
        if box.width < 0.92 * figure.bbox.width:
            break
    move_legend_below(ax, figure.transFigure)
    figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)


def move_legend_below(ax: Axes, across: Any) -> None:
    """Under the axis's label, and in the middle of what the transform `across` spans."""
    drop = ScaledTranslation(0, -3 * plt.rcParams["font.size"] / 72, ax.figure.dpi_scale_trans)
    if box := ax.get_legend():
        box.set_loc("upper center")
        box.set_bbox_to_anchor((0.5, 0), blended_transform_factory(across, ax.transAxes) + drop)


def log_scales(ax: Axes, which: str = "xy") -> None:
    """Logarithmic axes with a pale grid, whose labelled ticks are never crowded or absent."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        axis.set(major_locator=_LogTicks(), major_formatter=_LogNumbers())
        axis.set_minor_formatter(NullFormatter())
        if axis.get_view_interval().min() <= 0:  # There is nothing to draw.
            ax.set(**{f"{name}lim": (1, 10)})
    ax.grid(True, color=styles.PALE)


class _LogTicks(Locator):
    """The finest round numbers that fit."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        room = int(np.clip(axis.get_tick_space(), 3, 7))
        if high < 3 * low:
            even = (
                MaxNLocator(bins, steps=[1, 2, 5]).tick_values(low, high) for bins in range(3, 9)
            )
            return next((ticks for ticks in even if len(_inside(ticks, low, high)) > 1), [low])
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        choices = [np.outer(10.0**powers, steps) for steps in ([1, 2, 3, 5], [1, 2, 5], [1, 3])]
        choices += [10.0 ** powers[powers % step == 0] for step in range(1, len(powers) + 1)]
        inside = [_inside(ticks, low, high) for ticks in choices]
        if high > 10 * low:
            del inside[0]
        # A multiple of a power is a wide label, so those are kept for when little else is in view.
        if not _plain([low * 1.5, high / 1.5]) and len(inside[2]) > 1 and high > 10 * low:
            del inside[:2]
        return next(ticks for ticks in inside if len(ticks) <= room)

    def nonsingular(self, low: float, high: float) -> tuple[float, float]:
        if not 0 < high < math.inf:
            return 1, 10
        low = low if low > 0 else high / 10
        return (low / 2, high * 2) if math.isclose(low, high) else (low, high)


def _inside(ticks: Any, low: float, high: float) -> Any:
    return ticks[(low <= ticks) & (ticks <= high)]


def _plain(values: Sequence[float]) -> bool:
    return all(0.00099 < value < 10_001 for value in values)


class _LogNumbers(Formatter):
    """Decimals where all are short, and otherwise powers of ten."""

    def format_ticks(self, values: Any) -> list[str]:
        if _plain(values):
            return [f"{value:,.6g}" for value in values]
        return [self(value) for value in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        digits, exponent = f"{x:.5e}".split("e")
        factor = "" if float(digits) == 1 else rf"{float(digits):g}{{\times}}"
        return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"

    def format_data_short(self, value: float) -> str:
        return f"{value:.4g}"
