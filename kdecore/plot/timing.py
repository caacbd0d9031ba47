"""Error against time: the work-precision diagram."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from kdecore.plot import axes, legends, studies, ticks
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Looks
from kdecore.plot.text import Labels, named


def error_against_time(
    rows: Any,
    ax: Axes | None = None,
    *,
    x: str = "seconds",
    y: str = "error",
    by: str | Sequence[str] = "method",
    along: str | None = None,
    labels: Labels | None = None,
    looks: Looks | None = None,
) -> Axes:
    """Draw each run's error against its time on log scales. Lower and further left is better.

    Parameters
    ----------
    rows : data frame or list of dict
        One row for each run, such as `sweep` gives for a trial that times itself.
    ax : Axes, optional
        Where to draw. The default is a new figure, with the legend under the axes.
    x, y : str
        The columns of the time and of the error. Values must be above zero, or missing.
    by : str or list of str
        The columns that tell methods apart.
    along : str, optional
        A column that sets the effort, such as "size". Each method is then a line through its
        medians at each value, in place of a mark for each run.
    labels, looks : dict, optional
        As for `rates`.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> rows = {"method": ["quick", "careful"], "seconds": [0.1, 2.0], "error": [0.03, 0.001]}
    >>> kdecore.plot.error_against_time(rows).get_legend_handles_labels()[1]
    ['quick', 'careful']
    """
    if studies.is_study(rows):
        raise ValueError("a study records no times; give the rows of a sweep that measures them")
    table = tidy.as_table(rows)
    for argument, name in {"x": x, "y": y}.items():
        tidy.check_column(table, name, argument)
        if (tidy.numbers(table, name) <= 0).any():
            raise ValueError(f"{name!r} must be above zero, since its axis is logarithmic")
    if along is not None:
        tidy.check_column(table, along, "along")
    if by == "method" and by not in table:  # The default column is optional.
        by = []
    series_columns = tidy.series_columns(table, by, parameters=(), excluded=())
    all_series = list(tidy.series(table, series_columns, labels))

    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries = []
    for series in all_series:
        runs = series.rows
        look: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "label": series.label}
        if along is not None:
            runs = runs.groupby(along)[[x, y]].median()
            look["linestyle"] = "-"
        look |= axes.next_look(ax, series.key, looks)
        [line] = ax.plot(tidy.numbers(runs, x), tidy.numbers(runs, y), **look)
        if series.label:
            entries.append(legends.Entry(line, series.label))
    ax.margins(0.1)
    ticks.log_scales(ax)
    ax.set(xlabel=named(x, labels), ylabel=named(y, labels))
    legends.add(ax, entries, owns_figure=owns_figure)
    return ax
