"""The functions that come nearest to breaking an inequality, and how the search got there."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kdecore._splines.function import Function
from kdecore._utils.validation import Array
from kdecore.plot import axes, legends, styles, ticks
from kdecore.plot.text import Labels, named

_FEWEST_NODES = 512
_MOST_TICKS = 6
_MARGIN = 0.05
_NEGLIGIBLE = 1e-3
"""The view leaves out tails that stay under this share of the height."""


def extremal(worst: Any, ax: Axes | None = None, *, labels: Labels | None = None) -> Axes:
    """Draw each function of a worst case's witness.

    Parameters
    ----------
    worst : WorstCase
        A result of `kdecore.testing.worst_case`, for a claim about functions.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    labels : dict, optional
        What to print for a variable's name.

    Returns
    -------
    Axes
        The axes drawn on. They show the part of the line where the functions are not negligible.

    Examples
    --------
    >>> from kdecore import plot, testing
    >>> def poincare(f):
    ...     return f.norm(2), f.derivative().norm(2)
    >>> worst = testing.worst_case(poincare, f=testing.Functions(0, 1), evaluations=200, rng=0)
    >>> ax = plot.extremal(worst)
    """
    _check(worst)
    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries: list[legends.Entry] = []
    visible_x = []
    for name, function in worst.witness.items():
        if not isinstance(function, Function):
            continue
        x = _nodes(function.knots)
        y = function(x)
        label = named(name, labels)
        colour = styles.nth_look(len(entries))["color"]
        [line] = ax.plot(x, y, label=label, color=colour)
        entries.append(legends.Entry(line, label))
        is_visible = np.abs(y) >= _NEGLIGIBLE * np.abs(y).max()
        visible_x += x[is_visible].tolist()

    margin = _MARGIN * np.ptp(visible_x)
    ax.set(xlim=(min(visible_x) - margin, max(visible_x) + margin), xlabel="$x$")
    if len(entries) == 1:
        ax.set_ylabel(entries[0].label)
    else:
        legends.add(ax, entries, owns_figure=owns_figure)
    return ax


def refinement(worst: Any, ax: Axes | None = None) -> Axes:
    """Draw the largest ratio that a search found against the number of pieces in its functions.

    A curve that levels off has settled. If it still rises, the supremum is not yet reached, and
    may be infinite.

    Parameters
    ----------
    worst : WorstCase
        A result of `kdecore.testing.worst_case`, for a claim about functions.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> from kdecore import plot, testing
    >>> def poincare(f):
    ...     return f.norm(2), f.derivative().norm(2)
    >>> worst = testing.worst_case(poincare, f=testing.Functions(0, 1), evaluations=200, rng=0)
    >>> ax = plot.refinement(worst)
    """
    _check(worst)
    ax = axes.given_or_new(ax)
    pieces = list(worst.history)
    look = axes.next_look(ax, key={}, looks=None)
    ax.plot(pieces, list(worst.history.values()), **look)
    ticks.log_scales(ax, "x")
    stride = len(pieces) // _MOST_TICKS + 1
    labelled = pieces[::stride]
    ax.set_xticks(labelled, [f"{count:,}" for count in labelled])
    ax.set_xticks([], minor=True)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="pieces", ylabel="largest lhs / rhs found")
    return ax


def _check(worst: Any) -> None:
    if not getattr(worst, "history", None):
        raise ValueError(
            "this needs what kdecore.testing.worst_case returns for a claim with a variable over "
            "Functions, or over a class of densities"
        )


def _nodes(knots: Array) -> Array:
    """Return even nodes in each piece, and one just before each knot, so that jumps are upright."""
    piece_count = len(knots) - 1
    nodes_per_piece = _FEWEST_NODES // piece_count + 1
    positions = np.linspace(0, piece_count, piece_count * nodes_per_piece + 1)
    within_pieces = np.interp(positions, np.arange(len(knots)), knots)
    return np.union1d(within_pieces, np.nextafter(knots, -np.inf))
