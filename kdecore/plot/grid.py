"""A grid of rate plots with shared axes and one legend."""

from collections import Counter
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kdecore.plot import axes, curves, legends, studies, styles, text
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Looks
from kdecore.plot.curves import Curve, CurveRows, Theory
from kdecore.plot.facets import Facets, Panel
from kdecore.plot.legends import Entry
from kdecore.plot.text import Labels

# Lengths are in inches.
_PANEL_WIDTH_ON_SCREEN = 4
_LEAST_WIDTH_ON_SCREEN = 5.5
_ROOM_FOR_TICKS = 0.45
_ROOM_FOR_A_LABEL = 0.25
_LEAST_PANEL_HEIGHT = 1.15
_GREATEST_PANEL_HEIGHT = 2.2
_LEAST_PANEL_SIDE = 0.35
_HEIGHT_TO_WIDTH = 0.8


class _Sizes(NamedTuple):
    """The size of the figure without its legend, and roughly that of a panel's plotting area."""

    figure_width: float
    figure_height: float
    panel_width: float
    panel_height: float


def panels(
    results: Any,
    *,
    row: tidy.Columns | None = None,
    col: tidy.Columns | None = None,
    x: str = "n",
    y: str | None = None,
    by: tidy.Columns | None = None,
    theory: Theory = None,
    labels: Labels | None = None,
    looks: Looks | None = None,
    title: str = "",
    sharey: bool = True,
    figure: Figure | None = None,
    **chosen: Any,
) -> Figure:
    """Draw a grid of `rates` plots, with shared axes and one legend under them.

    A method has the same colour and marker in every panel. Inside a `style`, the figure has the
    venue's width, so include it in your paper without scaling.

    Parameters
    ----------
    results : Results, data frame or list of dict
        As for `rates`.
    row, col : str or list of str, optional
        What changes from row to row, and from column to column: "target", "loss", "method", a
        parameter of the grid, or "quantity", which sets a study's least sizes beside its risks.
        With neither, there is a panel for each target, quantity and loss. With only `col`, more
        than four panels continue on further rows.
    x, y, by, theory, labels, looks : optional
        As for `rates`.
    title : str
        The figure's title, which may hold mathematics between dollar signs.
    sharey : bool, default True
        Whether panels of the same loss and quantity share their y axis. Others never do.
    figure : matplotlib.figure.Figure, optional
        An empty figure to resize and draw on. The default is a new one from pyplot.
    **chosen
        A value to draw, such as `loss="ise"` or `sigma=0.1`, or a list of values in order. If the
        losses are neither chosen nor in panels of their own, the first is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`. Its `axes` are the panels, row by row.

    Examples
    --------
    >>> from kdecore import plot
    >>> from kdecore.study import Study
    >>> from kdecore.targets import Cusp, Lacunary
    >>> study = Study(targets=[Cusp(), Lacunary()], n=[100, 400], bandwidth=0.05, replicates=3)
    >>> with plot.style("neurips"):
    ...     figure = plot.panels(study.run(), col="target")
    >>> figure.savefig("risks.pdf")
    >>> len(figure.axes), float(figure.get_figwidth())
    (2, 5.5)
    """
    if figure is not None and (not isinstance(figure, Figure) or figure.axes):
        raise ValueError("figure must be an empty Matplotlib Figure; on one Axes, use plot.rates")
    y_columns = _y_columns(results, y, tidy.as_list(row) + tidy.as_list(col))
    data = CurveRows.of(results, x, y_columns, by, labels).chosen(chosen)
    facets = Facets.of(data, row, col)
    data = data.with_one_loss(facets.columns + tidy.as_list(by))
    all_series = data.series(by, excluded=facets.columns)
    all_panels = facets.panels(data)
    curves_by_panel = [_curves_in(panel, all_series, theory) for panel in all_panels]
    sizes = _sizes(all_panels, title)

    if figure is None:
        figure = plt.figure()
    styles.keep(figure)
    figure.set_size_inches(sizes.figure_width, sizes.figure_height)
    figure.set_layout_engine("constrained")
    if title:
        title_size = text.points("figure.titlesize")
        figure.suptitle(text.wrapped(text.as_label(title), sizes.figure_width, title_size))
    all_axes = _add_axes(figure, all_panels, sharey)
    entries = _draw(all_axes, all_panels, curves_by_panel, looks)
    _label(all_axes, all_panels, sizes, with_loss=data.loss_column not in facets.columns)
    legends.below_figure(figure, entries)
    return figure


def _y_columns(results: Any, y: str | None, facet_columns: list[str]) -> tidy.Columns | None:
    """Return what goes on the y axis. It is a list if risks and least sizes each get panels."""
    divides_by_quantity = not facet_columns or "quantity" in facet_columns
    if y is not None or not divides_by_quantity or not studies.is_study(results):
        return y
    measured = {row["quantity"] for row in results.slopes}
    return ["risk", "least_size"] if "least_size" in measured else ["risk"]


def _curves_in(panel: Panel, all_series: list[tidy.Series], theory: Theory) -> dict[int, Curve]:
    """Return the panel's part of each series, by the series' index in the whole figure."""
    found = {}
    for index, series in enumerate(all_series):
        rows = series.rows[series.rows.index.isin(panel.data.table.index)]
        if not rows.empty:
            found[index] = panel.data.curve(series._replace(rows=rows), theory)
    return found


def _shape(all_panels: list[Panel]) -> tuple[int, int]:
    row_count = 1 + max(panel.row for panel in all_panels)
    column_count = 1 + max(panel.column for panel in all_panels)
    return row_count, column_count


def _sizes(all_panels: list[Panel], title: str) -> _Sizes:
    row_count, column_count = _shape(all_panels)
    size = styles.grid_size(column_count)
    if size is None:
        width = max(_PANEL_WIDTH_ON_SCREEN * column_count, _LEAST_WIDTH_ON_SCREEN)
        size = styles.GridSize(width, None)

    titled_rows = {panel.row for panel in all_panels if panel.top_title}
    text_height = _ROOM_FOR_TICKS + _ROOM_FOR_A_LABEL * len(titled_rows)
    if title:
        text_height += _ROOM_FOR_A_LABEL

    width_without_labels = size.width - 2 * _ROOM_FOR_A_LABEL  # The y label and a side title.
    panel_width = width_without_labels / column_count - _ROOM_FOR_TICKS
    if size.height is None:
        panel_height = _HEIGHT_TO_WIDTH * panel_width
        panel_height = float(np.clip(panel_height, _LEAST_PANEL_HEIGHT, _GREATEST_PANEL_HEIGHT))
    else:
        panel_height = (size.height - text_height) / row_count
    if min(panel_width, panel_height) < _LEAST_PANEL_SIDE:
        raise ValueError(
            f"{row_count} by {column_count} panels do not fit in this figure; choose fewer, "
            "exchange row and col, or give plot.style a larger width or height"
        )
    figure_height = text_height + row_count * panel_height
    return _Sizes(size.width, figure_height, panel_width, panel_height)


def _add_axes(figure: Figure, all_panels: list[Panel], sharey: bool) -> list[Axes]:
    """Add axes for each panel. All share x, and those that measure the same thing share y."""
    grid = figure.add_gridspec(*_shape(all_panels))
    all_axes: list[Axes] = []
    first_with_units: dict[Any, Axes] = {}
    for panel in all_panels:
        units = _units(panel.data)
        ax = figure.add_subplot(
            grid[panel.row, panel.column],
            sharex=all_axes[0] if all_axes else None,
            sharey=first_with_units.get(units) if sharey else None,
        )
        first_with_units.setdefault(units, ax)
        all_axes.append(ax)
    return all_axes


def _units(data: CurveRows) -> tuple[str, ...]:
    """Return the quantities and losses in a panel, which decide what its y axis measures."""
    quantities = data.table["quantity"].unique() if "quantity" in data.table else []
    return (*quantities, *data.loss_names)


def _draw(
    all_axes: list[Axes],
    all_panels: list[Panel],
    curves_by_panel: list[dict[int, Curve]],
    looks: Looks | None,
) -> list[Entry]:
    """Draw every panel, and return the legend's entries."""
    series_entries = {}
    bound_entries = {}
    appearances: Counter[int] = Counter()
    for ax, panel, panel_curves in zip(all_axes, all_panels, curves_by_panel, strict=True):
        for index, curve in panel_curves.items():
            look = axes.look(index, curve.series.key, looks)
            entry = curves.draw_with_theory(ax, curve, look)
            if panel.data.is_against_log:
                entry = entry._replace(label=f"{entry.label}, against n/log n")
            series_entries[index] = (curve, entry)
            appearances[index] += 1
        for entry in curves.draw_bounds(ax, panel.data.bounds()):
            bound_entries[entry.label] = entry
    for ax in all_axes:
        curves.set_scales(ax)

    in_order = [series_entries[index] for index in sorted(series_entries)]
    if max(appearances.values()) == 1:  # Each series is in one panel, so it has one slope to state.
        entries = [entry for _, entry in in_order]
    else:
        entries = _entries_without_slopes(in_order, curves_by_panel)
    return entries + list(bound_entries.values())


def _entries_without_slopes(
    drawn: list[tuple[Curve, Entry]], curves_by_panel: list[dict[int, Curve]]
) -> list[Entry]:
    """Return an entry with the name of each series, and one for the theory's dashes."""
    entries = []
    for curve, entry in drawn:
        if curve.series.label:
            entries.append(Entry(entry.handle, curve.series.label))
        else:  # The panels' titles name this series, so the legend says only what its marks are.
            marks = entry.handle[-1] if isinstance(entry.handle, tuple) else entry.handle
            has_bars = np.isfinite(curve.summary.low).any()
            entries.append(Entry(marks, "measured, with its interval" if has_bars else "measured"))
    for panel_curves in curves_by_panel:
        if any(curve.has_theory for curve in panel_curves.values()):
            return [*entries, Entry(Line2D([], [], **styles.GUIDE), "theory's slope")]
    return entries


def _label(
    all_axes: list[Axes], all_panels: list[Panel], sizes: _Sizes, *, with_loss: bool
) -> None:
    """Write the titles, and those axis labels and tick labels that no neighbour already shows."""
    label_size = text.points("axes.labelsize")
    pairs = list(zip(all_axes, all_panels, strict=True))
    by_position = {(panel.row, panel.column): (ax, panel) for ax, panel in pairs}
    for ax, panel in pairs:
        if (panel.row + 1, panel.column) in by_position:
            ax.tick_params(labelbottom=False)
        else:
            room = sizes.panel_width + _ROOM_FOR_TICKS
            ax.set_xlabel(text.wrapped(panel.data.xlabel, room, label_size))

        ylabel = panel.data.ylabel(with_loss=with_loss)
        if (panel.row, panel.column - 1) in by_position:
            left_ax, left_panel = by_position[panel.row, panel.column - 1]
            if ax.get_shared_y_axes().joined(ax, left_ax):
                ax.tick_params(labelleft=False)
            if ylabel == left_panel.data.ylabel(with_loss=with_loss):
                ylabel = ""
        ax.set_ylabel(text.wrapped(ylabel, sizes.panel_height, label_size))
        _write_titles(ax, panel, sizes)


def _write_titles(ax: Axes, panel: Panel, sizes: _Sizes) -> None:
    title_size = text.points("axes.titlesize")
    ax.set_title(text.wrapped(panel.top_title, sizes.panel_width, title_size), loc="center")
    if panel.side_title:
        ax.annotate(
            text.wrapped(panel.side_title, sizes.panel_height, title_size),
            xy=(1, 0.5),
            xycoords="axes fraction",
            xytext=(title_size / 2, 0),
            textcoords="offset points",
            size=title_size,
            rotation=-90,
            ha="left",
            va="center",
            multialignment="center",
        )
