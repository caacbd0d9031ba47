"""Legends that cover nothing: inside the caller's axes, under them, or under a whole figure."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory

from kdecore.plot import text

_MOST_COLUMNS = 6
_WIDTH_SHARE = 0.96
"""A legend takes at most this share of the width of what it belongs to."""
_HEIGHT_SHARE = 0.45
"""A legend inside the axes takes at most this share of their height."""
_HANDLE_WIDTH = 3.5
"""The room for a legend's mark and its padding, as a multiple of the size of type."""
_LINES_BELOW_AXES = 3
"""The ticks' labels and the axis's label take about this many lines."""
_CLEARANCE = 0.2
"""Lines stay this share of a legend's height away, since a later layout may shrink the axes."""
_HEADROOM_STEP = 0.1
"""The axis is raised by this share of its height at a time."""
_MOST_HEADROOM_STEPS = 10


class Entry(NamedTuple):
    """A legend's mark and its label, and shorter labels to use, in order, where room is short."""

    handle: Any
    label: str
    shorter: Sequence[str] = ()

    def shortened(self) -> "Entry":
        if not self.shorter:
            return self
        return Entry(self.handle, self.shorter[0], self.shorter[1:])


def add(ax: Axes, entries: list[Entry], *, owns_figure: bool, title: str | None = None) -> None:
    """Give the axes a legend. If we made their figure, it grows to hold the legend below them."""
    if not entries:
        return
    if owns_figure:
        figure: Any = ax.figure
        legend = _fitted_to_width(ax.legend, entries, figure.get_figwidth(), title, figure.dpi)
        _move_below(legend, ax, figure.transFigure)
        _grow_for(figure, legend)
    else:
        ax.legend(loc="best", **_options(entries, title))


def below_figure(figure: Figure, entries: list[Entry]) -> None:
    """Put one legend under all the panels, and make the figure taller by its height."""
    if entries:
        _grow_for(figure, _under_figure(figure, entries))


def _under_figure(figure: Figure, entries: list[Entry]) -> Legend:
    def make(*arguments: Any, **options: Any) -> Legend:
        figure.legends.clear()  # A figure would keep the earlier attempts.
        return figure.legend(*arguments, loc="outside lower center", **options)

    return _fitted_to_width(make, entries, figure.get_figwidth(), None, figure.dpi)


def _options(entries: list[Entry], title: str | None) -> dict[str, Any]:
    labels = [entry.label for entry in entries]
    return {
        "handles": [entry.handle for entry in entries],
        "labels": labels,
        "title": title,
        "fontsize": text.legible_size(labels, text.points("legend.fontsize")),
    }


def _fitted_to_width(
    make: Callable[..., Legend], entries: list[Entry], inches: float, title: str | None, dpi: float
) -> Legend:
    """Make the legend with the fewest rows that fits the width, wrapping any label that cannot."""
    options = _options(entries, title)
    size = options["fontsize"]
    room = _WIDTH_SHARE * inches
    label_room = room - _HANDLE_WIDTH * size / text.POINTS_PER_INCH
    options["labels"] = [text.wrapped(label, label_room, size) for label in options["labels"]]

    fewest_rows = math.ceil(len(entries) / _MOST_COLUMNS)
    row_counts = range(fewest_rows, len(entries) + 1)
    column_counts = {math.ceil(len(entries) / row_count) for row_count in row_counts}
    for column_count in sorted(column_counts, reverse=True):
        legend = make(ncols=column_count, **options)
        if legend.get_window_extent().width <= room * dpi:
            break
    return legend


def fit_to_axes(ax: Axes, entries: list[Entry], title: str | None) -> None:
    """Use the longest labels that fit inside the axes. If none do, put the legend outside."""
    legend = ax.legend(loc="best", **_options(entries, title))
    while not _fits_inside(ax, legend) and any(entry.shorter for entry in entries):
        entries = [entry.shortened() for entry in entries]
        if not any(entry.shorter for entry in entries):
            title = None  # It explained the details that have now been dropped.
        legend = ax.legend(loc="best", handlelength=1, **_options(entries, title))
    if _fits_inside(ax, legend):
        _uncover_lines(ax, legend)
    else:
        legend.remove()
        _outside(ax, entries)


def _fits_inside(ax: Axes, legend: Legend) -> bool:
    box = legend.get_window_extent()
    fits_across = box.width <= _WIDTH_SHARE * ax.bbox.width
    return fits_across and box.height <= _HEIGHT_SHARE * ax.bbox.height


def _outside(ax: Axes, entries: list[Entry]) -> None:
    """Put the legend under the figure, where axes with the same series can share it.

    If the figure has another legend, or a layout that ignores it, this one goes under its axes.
    """
    figure: Any = ax.figure.figure  # `ax.figure` may be a subfigure.
    if figure.get_layout_engine() is None:  # Nothing else would make room for the legend.
        figure.set_layout_engine("constrained")
    # The figure's legend is labelled with its entries, so that other axes can recognise it.
    signature = repr([entry.label for entry in entries])
    is_already_shown = any(legend.get_label() == signature for legend in figure.legends)
    if is_already_shown:
        return
    is_bottom_free = not figure.legends and not figure.get_supxlabel()
    if is_bottom_free and figure.get_constrained_layout():
        _under_figure(figure, entries).set_label(signature)
        return
    legend = _fitted_to_width(ax.legend, entries, ax.bbox.width / figure.dpi, None, figure.dpi)
    _move_below(legend, ax, ax.transAxes)


def _uncover_lines(ax: Axes, legend: Legend) -> None:
    """If the legend covers a line, move it to the top, and raise the axis until it is clear."""
    if not _covers_a_line(ax, legend.get_window_extent()) or not ax.get_autoscaley_on():
        return
    legend.set_loc("upper right")
    box = legend.get_window_extent()
    for _ in range(_MOST_HEADROOM_STEPS):
        if not _covers_a_line(ax, box):
            break
        axes_to_data = ax.transAxes + ax.transData.inverted()
        margin = ax.get_ymargin()
        # Autoscaling makes room for this imaginary point, one step above the highest data.
        above_data = axes_to_data.transform((0.5, 1 - margin + _HEADROOM_STEP))
        ax.update_datalim([above_data], updatex=False)
        ax.autoscale_view()


def _covers_a_line(ax: Axes, box: Bbox) -> bool:
    padded = box.padded(_CLEARANCE * box.height)
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        if path.intersects_bbox(padded, filled=False):
            return True
    return False


def _move_below(legend: Legend, ax: Axes, centred_on: Any) -> None:
    """Move the legend under the axis's label. `centred_on` is the figure's or axes' transform."""
    drop_inches = _LINES_BELOW_AXES * text.points("font.size") / text.POINTS_PER_INCH
    drop = ScaledTranslation(0, -drop_inches, ax.figure.dpi_scale_trans)
    anchor = blended_transform_factory(centred_on, ax.transAxes) + drop
    legend.set_loc("upper center")
    legend.set_bbox_to_anchor((0.5, 0), anchor)


def _grow_for(figure: Figure, legend: Legend) -> None:
    legend_inches = legend.get_window_extent().height / figure.dpi
    figure.set_figheight(figure.get_figheight() + legend_inches)
