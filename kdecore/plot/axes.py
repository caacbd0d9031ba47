"""What the figures share: the axes that they draw on, the looks of series, and error bars."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from kdecore.plot import styles

Looks = Mapping[Any, Mapping[str, Any]]
"""Keywords for `Axes.plot`, under the name of the series that they apply to."""

_NO_SERIES_MARKERS = ("None", "", "_")
"""A line with one of these markers is a guide or a bound, and not a series."""


def check(ax: Any) -> None:
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")


def adopted(ax: Any) -> Axes:
    """Check the caller's axes, and make their figure keep the current style when it is saved."""
    check(ax)
    if styles.in_style():
        whole_figure = ax.figure.figure  # `ax.figure` may be a subfigure.
        styles.keep(whole_figure)
    return ax


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return adopted(ax)
    figure = plt.figure(layout="constrained")
    styles.keep(figure)
    return figure.add_subplot()


def entries_for(key: Mapping[str, Any], given: Mapping[Any, Any] | None) -> list[Any]:
    """Return the values in `given` that apply to the series with this key.

    A key maps columns to values, as in {"method": "random", "dim": 2}. An entry of `given` applies
    if it is filed under one of those values, or under a pair such as ("dim", 2).
    """
    if not given:
        return []
    names = [*key.values(), *key.items()]
    return [given[name] for name in names if name in given]


def look(index: int, key: Mapping[str, Any], looks: Looks | None) -> dict[str, Any]:
    """Return keywords for `Axes.plot`: those of series `index`, with the caller's changes."""
    keywords = styles.nth_look(index)
    for changes in entries_for(key, looks):
        keywords |= normalize_kwargs(dict(changes), Line2D)
    return styles.rimmed(keywords)


def next_look(ax: Axes, key: Mapping[str, Any], looks: Looks | None) -> dict[str, Any]:
    """Return keywords for `Axes.plot` that differ from those of the series already on the axes."""
    series_count = sum(line.get_marker() not in _NO_SERIES_MARKERS for line in ax.lines)
    return look(series_count, key, looks)


def error_bars(ax: Axes, x: Any, low: Any, high: Any, colour: Any) -> LineCollection:
    """Draw a vertical bar at each x, without changing the limits of the axes."""
    bottoms = np.column_stack([x, low])
    tops = np.column_stack([x, high])
    segments = list(np.stack([bottoms, tops], axis=1))
    bars = LineCollection(segments, colors=colour, linewidths=0.8)
    ax.add_collection(bars, autolim=False)
    return bars
