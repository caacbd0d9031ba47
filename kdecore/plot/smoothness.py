"""Measured exponents over the smoothness and the dimension, beside the theory's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation
from scipy.sparse.csgraph import connected_components

from kdecore._utils.validation import Array
from kdecore.plot import axes, styles
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Labels, Looks

_ABSCISSAE = {"beta": r"smoothness $\beta$", "dim": "dimension $d$"}
_QUANTITIES = {"risk": "the risk", "least_size": "the least size", "kept": "the points kept"}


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
        Whose exponent it is, such as "least_size", and under which loss, if the rows have
        several. The default is the first.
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
    table = tidy.slopes_of(results) if tidy.is_study(results) else tidy.as_table(results)
    parameters = tidy.parameters_of(results, "n") if tidy.is_study(results) else []
    table = tidy.choose(tidy.choose(table, "quantity", quantity), "loss", loss)
    x, y = tidy.column(table, x, (), "x"), tidy.column(table, y, (), "y")
    table = table[np.isfinite(tidy.numbers(table, x))]
    if table.empty:
        raise ValueError(f"no row has a value of {x!r}; a study's targets must state theirs")
    # Targets that differ only in their smoothness belong on one curve.
    others = [name for name in {"method", "beta", "dim", *parameters} if name in table]
    apart = "target" in table and table.duplicated([x, *others]).any()
    found = list(tidy.series(table, by, (x, y, *["target"] * (not apart)), labels, parameters))
    summaries = [tidy.summary(series.rows, x, y) for series in found]
    shifts = _shifts(summaries)
    own, ax = ax is None, axes.given_or_new(ax)
    entries, guided, inches = [], False, ax.figure.dpi_scale_trans
    for series, (at, value, low, high), shift in zip(found, summaries, shifts, strict=True):
        look: dict[str, Any] = {"linestyle": "", "label": series.label}
        [line] = ax.plot(at, value, **look | axes.look(ax, series.key, looks))
        bars = axes.intervals(ax, at, low, high, line.get_color())
        ax.update_datalim(np.column_stack([[*at, *at], [*low, *high]]))
        for artist in line, bars:
            artist.set_transform(ax.transData + ScaledTranslation(shift / 72, 0, inches))
        entries += [(line, series.label)] * bool(series.label)
        guide: dict[str, Any] = styles.GUIDE | {"color": line.get_color()}
        if theory is None:
            rows = series.rows.sort_values(x)
            at, expected = tidy.numbers(rows, x), tidy.numbers(rows, "theory")
        else:
            at, row = np.linspace(at[0], at[-1], 100), series.rows.iloc[0].to_dict()
            expected = np.array([theory(row | {x: place}) for place in at], dtype=float)
        if np.isfinite(expected).any():
            ax.plot(at, expected, marker="_" if at[0] == at[-1] else "", markersize=12, **guide)
            guided = True
    entries += [(Line2D([], [], **styles.GUIDE), "theory")] * guided
    if len(ticks := np.unique(tidy.numbers(table, x))) <= 6:
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    whose = _QUANTITIES.get(table["quantity"].iloc[0]) if "quantity" in table else None
    ax.set_xlabel(axes.named(x, labels, _ABSCISSAE.get(x)))
    ax.set_ylabel(axes.named(y, labels, f"exponent of {whose}" if whose else "exponent"))
    ax.margins(0.08)
    ax.autoscale_view()
    ax.grid(True, color=styles.PALE)
    axes.legend(ax, entries, own=own)
    return ax


def _shifts(summaries: Sequence[tuple[Array, ...]]) -> Array:
    """How far to move each series sideways, in points."""
    marks = [np.column_stack(summary[:2]) for summary in summaries]
    near = [0, 0.04 * np.ptp(np.nan_to_num(np.concatenate(marks)[:, 1]))]
    meet = [[(abs(a[:, None] - b) <= near).all(axis=2).any() for a in marks] for b in marks]
    groups, shifts = connected_components(np.array(meet))[1], np.zeros(len(marks))
    for group, count in enumerate(np.bincount(groups)):
        shifts[groups == group] = np.linspace(-1, 1, count) * min(2.2 * (count - 1), 8)
    return shifts
