"""Measured exponents over the smoothness and the dimension, beside the theory's."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation
from scipy.sparse.csgraph import connected_components

from kdecore._utils.validation import Array
from kdecore._utils.words import QUANTITY_NAMES
from kdecore.plot import axes, legends, studies, styles
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Looks
from kdecore.plot.text import POINTS_PER_INCH, Labels, named

if TYPE_CHECKING:
    from pandas import DataFrame

_X_LABELS = {"beta": r"smoothness $\beta$", "dim": "dimension $d$"}
_MOST_TICKS_AT_DATA = 6
_THEORY_NODES = 100
_MARK_HEIGHT = 0.04
"""The height of a mark, roughly, as a share of the range of all the exponents."""
_HALF_SPACING = 2.2
"""Half the gap between marks that stand side by side, in points."""
_GREATEST_SHIFT = 8
"""The furthest that a mark is moved sideways, in points."""


def exponents(
    results: Any,
    ax: Axes | None = None,
    *,
    x: str = "beta",
    y: str = "slope",
    by: str | Sequence[str] | None = None,
    quantity: str | None = None,
    loss: str | None = None,
    theory: Callable[[dict[str, Any]], float] | None = None,
    labels: Labels | None = None,
    looks: Looks | None = None,
) -> Axes:
    """Draw measured exponents against the smoothness, with a series for each method and dimension.

    Bars are 95% intervals, and dashes are the theory. Series whose marks would hide one another
    stand side by side.

    Parameters
    ----------
    results : Results, data frame or list of dict
        A study whose targets state their `beta`, or rows with one slope each. Rows may have an
        interval in the columns "low" and "high", and the theory's exponent in "theory".
    ax : Axes, optional
        Where to draw. The default is a new figure, with the legend under the axes.
    x, y : str
        The columns to draw. With "dim" as x, there is a series for each smoothness.
    by : str or list of str, optional
        The columns that tell series apart, as for `rates`.
    quantity, loss : str, optional
        The quantity whose exponents are drawn, such as "least_size", and the loss. Each is
        needed only if the rows have several, and the default is the first.
    theory : callable, optional
        It takes a row as a dict, and returns the exponent. It is drawn as a smooth curve, whereas
        the column "theory" is joined by straight lines.
    labels, looks : dict, optional
        As for `rates`.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> rows = {"beta": [1, 2, 1, 2], "dim": [1, 1, 2, 2], "slope": [-0.32, -0.41, -0.25, -0.34]}
    >>> def minimax(row):
    ...     return -row["beta"] / (2 * row["beta"] + row["dim"])
    >>> kdecore.plot.exponents(rows, theory=minimax).get_legend_handles_labels()[1]
    ['$d$ = 1', '$d$ = 2']
    """
    if theory is not None and not callable(theory):
        raise ValueError("theory must be a function of a row; put numbers in a column 'theory'")
    table = _slopes_to_draw(results, x, y, quantity, loss)
    parameters = studies.other_parameters(results, "n") if studies.is_study(results) else []
    all_series = _split(table, x, y, by, parameters, labels)
    summaries = [tidy.summary(series.rows, x, y) for series in all_series]

    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries = []
    has_theory = False
    for series, summary, shift in zip(all_series, summaries, _shifts(summaries), strict=True):
        look = {"linestyle": "", "label": series.label} | axes.next_look(ax, series.key, looks)
        marks = _draw_marks(ax, summary, shift, look)
        if series.label:
            entries.append(legends.Entry(marks, series.label))
        theory_x, theory_y = _theory_curve(series.rows, x, theory)
        if np.isfinite(theory_y).any():
            _draw_theory(ax, theory_x, theory_y, marks.get_color())
            has_theory = True
    if has_theory:
        entries.append(legends.Entry(Line2D([], [], **styles.GUIDE), "theory"))
    _label_axes(ax, table, x, y, labels)
    legends.add(ax, entries, owns_figure=owns_figure)
    return ax


def _slopes_to_draw(
    results: Any, x: str, y: str, quantity: str | None, loss: str | None
) -> "DataFrame":
    table = studies.slopes_of(results) if studies.is_study(results) else tidy.as_table(results)
    table = tidy.choose_or_first(table, "quantity", quantity)
    table = tidy.choose_or_first(table, "loss", loss)
    tidy.check_column(table, x, "x")
    tidy.check_column(table, y, "y")
    table = table[np.isfinite(tidy.numbers(table, x))]
    if table.empty:
        raise ValueError(f"no row has a value of {x!r}; a study's targets must state theirs")
    return table


def _split(
    table: "DataFrame",
    x: str,
    y: str,
    by: tidy.Columns | None,
    parameters: list[str],
    labels: Labels | None,
) -> list[tidy.Series]:
    """Split the rows into series. Targets that differ only in x belong to the same series."""
    known_columns = [name for name in {x, "method", "beta", "dim", *parameters} if name in table]
    needs_target = table.duplicated(known_columns).any()
    excluded = [x, y] if needs_target else [x, y, "target"]
    columns = tidy.series_columns(table, by, parameters=parameters, excluded=excluded)
    return list(tidy.series(table, columns, labels))


def _shifts(summaries: Sequence[tidy.Summary]) -> Array:
    """Return how far to move each series sideways, in points, so that no mark hides another."""
    all_heights = np.concatenate([summary.y for summary in summaries])
    mark_height = _MARK_HEIGHT * np.ptp(np.nan_to_num(all_heights))
    collides = np.zeros((len(summaries), len(summaries)), dtype=bool)
    for first, second in combinations(range(len(summaries)), 2):
        same_x = np.equal.outer(summaries[first].x, summaries[second].x)
        distances = np.abs(np.subtract.outer(summaries[first].y, summaries[second].y))
        collides[first, second] = (same_x & (distances <= mark_height)).any()

    # Series that collide, directly or through others, are spread out as one group.
    _, group_of = connected_components(collides, directed=False)
    shifts = np.zeros(len(summaries))
    for group, count in enumerate(np.bincount(group_of)):
        outermost = min(_HALF_SPACING * (count - 1), _GREATEST_SHIFT)
        shifts[group_of == group] = np.linspace(-1, 1, count) * outermost
    return shifts


def _draw_marks(ax: Axes, summary: tidy.Summary, shift: float, look: dict[str, Any]) -> Line2D:
    [marks] = ax.plot(summary.x, summary.y, **look)
    bars = axes.error_bars(ax, summary.x, summary.low, summary.high, marks.get_color())
    for end in (summary.low, summary.high):
        ax.update_datalim(np.column_stack([summary.x, end]))
    sideways = ScaledTranslation(shift / POINTS_PER_INCH, 0, ax.figure.dpi_scale_trans)
    marks.set_transform(ax.transData + sideways)
    bars.set_transform(ax.transData + sideways)
    return marks


def _theory_curve(
    rows: "DataFrame", x: str, theory: Callable[[dict[str, Any]], float] | None
) -> tuple[Array, Array]:
    """Return the x and the exponents of a series' theory: the caller's, or else its rows' own."""
    if theory is None:
        rows = rows.sort_values(x)
        return tidy.numbers(rows, x), tidy.numbers(rows, "theory")
    measured_x = tidy.numbers(rows, x)
    nodes = np.linspace(measured_x.min(), measured_x.max(), _THEORY_NODES)
    first_row = rows.iloc[0].to_dict()
    return nodes, np.array([theory(first_row | {x: node}) for node in nodes], dtype=float)


def _draw_theory(ax: Axes, x: Array, y: Array, colour: Any) -> None:
    look: dict[str, Any] = styles.GUIDE | {"color": colour}
    is_one_point = x[0] == x[-1]
    ax.plot(x, y, marker="_" if is_one_point else "", markersize=12, **look)


def _label_axes(ax: Axes, table: "DataFrame", x: str, y: str, labels: Labels | None) -> None:
    measured_x = np.unique(tidy.numbers(table, x))
    if len(measured_x) <= _MOST_TICKS_AT_DATA:
        ax.set_xticks(measured_x, [f"{value:.3g}" for value in measured_x])
    ylabel = "exponent"
    quantity = table["quantity"].iloc[0] if "quantity" in table else None
    if quantity in QUANTITY_NAMES:
        ylabel += f" of the {QUANTITY_NAMES[quantity]}"
    ax.set_xlabel(named(x, labels, _X_LABELS.get(x)))
    ax.set_ylabel(named(y, labels, ylabel))
    ax.margins(0.08)
    ax.autoscale_view()
    ax.grid(True, color=styles.PALE)
