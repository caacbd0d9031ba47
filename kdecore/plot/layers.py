"""The parts of a picture of a density: heights, regions, a band, points and a difference."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap, PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.plot.charts import Band, Chart
from kdecore.plot.contours import Regions, Surface
from kdecore.plot.styles import GREY

Keywords = dict[str, Any]

_BLUE = "#1f5f99"
_RED = "#d1432b"
_AMBER = "#c77c00"
_SAND = "#f6e3cf"
_DENSITY_COLOURS = LinearSegmentedColormap.from_list(
    "kdecore", ["#ffffff", "#dcefe8", "#9ad0d0", "#4f9fc4", _BLUE, "#12204f"]
).with_extremes(under=_SAND)
# An odd number of colours puts pure white at zero.
_DIFFERENCE_COLOURS = LinearSegmentedColormap.from_list(
    "kdecore signs", [_BLUE, "#8fbcdb", "#ffffff", "#f0a58c", _RED], N=255
)
_OUTLINE_STYLES = ("solid", "dashed", "dotted", "dashdot")
_INNER_OPACITY = 0.5
_OUTER_OPACITY = 0.18
_LEAST_SHARE_TO_MENTION = 0.01
_TOTAL_MARKER_AREA = 3500
_LARGEST_MARKER_AREA = 150
"""These two are in square points, on axes that are at least `_USUAL_PANEL_INCHES` wide."""
_USUAL_PANEL_INCHES = 3.5


def square_root_norm(values: Array) -> PowerNorm:
    """Return a colour scale that starts just below zero, so that rounding shows as no density."""
    peak = _one_if_zero(values.max())
    return PowerNorm(gamma=0.5, vmin=-1e-8 * peak, vmax=peak)


def sets_colour_range(style: Keywords) -> bool:
    """Return whether the caller chose the ends of the colour scale, which rules out a norm."""
    return "vmin" in style or "vmax" in style


def draw_heights(
    ax: Axes,
    chart: Chart,
    values: Array,
    style: Keywords,
    regions: Regions | None = None,
    *,
    filled: bool = True,
) -> Any:
    """Draw the values at the chart's nodes, with any regions, and return the curve or the image."""
    nodes = [chart.to_axes(line) for line in chart.nodes]
    drawn: Any
    if values.ndim == 1:
        [drawn] = ax.plot(nodes[0], values, **style)
        if regions is not None:
            _shade_regions(ax, nodes[0], values, regions, drawn.get_color())
        elif filled:
            ax.fill_between(nodes[0], values, alpha=0.15, color=drawn.get_color(), linewidth=0)
        ax.set_ylabel("" if chart.is_polar else chart.scales[0].height_label)
    else:
        drawn = _draw_image(ax, chart, nodes, values, style)
        if regions is not None:
            _outline_regions(ax, chart, Surface(nodes[0], nodes[1], values.T), regions)
    chart.set_up(ax)
    return drawn


def _shade_regions(ax: Axes, x: Array, values: Array, regions: Regions, colour: Any) -> None:
    """Shade only what each region adds to the one inside it, so that shades match the legend."""
    opacities = np.linspace(_INNER_OPACITY, _OUTER_OPACITY, len(regions.levels))
    inner_level = np.inf
    for (mass, level), opacity in zip(regions.levels.items(), opacities, strict=True):
        is_added = (level <= values) & (values < inner_level)
        is_added[1:] |= is_added[:-1].copy()  # One more node on the right closes the gaps.
        look: Keywords = {"color": colour, "alpha": opacity, "linewidth": 0}
        ax.fill_between(x, values, where=is_added.tolist(), label=_mass_label(mass), **look)
        inner_level = level


def _outline_regions(ax: Axes, chart: Chart, image: Surface, regions: Regions) -> None:
    limits = _limits(ax)
    surface = image if regions.surface is None else regions.surface
    line_styles: Any = cycle(_OUTLINE_STYLES)
    for (mass, level), line_style in zip(regions.levels.items(), line_styles, strict=False):
        ax.contour(*surface, [level], colors=_AMBER, linewidths=0.9, linestyles=line_style)
        # A contour has no entry in a legend, so an empty line stands for it.
        ax.plot([], [], color=_AMBER, linewidth=0.9, linestyle=line_style, label=_mass_label(mass))
    if regions.surface is not None and chart.projection is None:
        ax.set(**limits)  # That surface may reach beyond the window.


def _draw_image(ax: Axes, chart: Chart, nodes: list[Array], values: Array, style: Keywords) -> Any:
    defaults: Keywords = {"cmap": _DENSITY_COLOURS}
    if not sets_colour_range(style):
        defaults["norm"] = square_root_norm(values)
    x, y = nodes
    if not chart.is_even:
        defaults["rasterized"] = True  # As vectors, the cells would make a file of many megabytes.
        return ax.pcolormesh(_cell_edges(x), _cell_edges(y), values.T, **(defaults | style))
    defaults |= {"aspect": "auto", "interpolation": "bilinear"}
    extent = (*_pixel_ends(x), *_pixel_ends(y))
    return ax.imshow(values.T, origin="lower", extent=extent, **(defaults | style))


def _cell_edges(nodes: Array) -> Array:
    midpoints = (nodes[1:] + nodes[:-1]) / 2
    return np.concatenate([nodes[:1], midpoints, nodes[-1:]])


def _pixel_ends(nodes: Array) -> tuple[float, float]:
    half_pixel = (nodes[1] - nodes[0]) / 2
    return nodes[0] - half_pixel, nodes[-1] + half_pixel


def draw_legend(ax: Axes, chart: Chart) -> None:
    if chart.projection:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    elif chart.is_polar:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1.14), ncols=2, frameon=False)
    elif chart.dim == 1:
        ax.legend(loc="best")
    else:  # To find the best place, Matplotlib would visit each cell of a mesh, for minutes.
        ax.legend(loc="upper right")


def draw_share_outside(ax: Axes, share: float) -> None:
    if share >= _LEAST_SHARE_TO_MENTION:
        ax.annotate(
            f"{share:.0%} of the mass is out of view",
            xy=(0.99, 0.1),
            xycoords="axes fraction",
            ha="right",
            va="bottom",
            color=GREY,
            fontsize="small",
        )


def draw_band(ax: Axes, chart: Chart, band: Band, colour: Any) -> None:
    label = f"{100 * band.level:g}% confidence band"
    x = chart.to_axes(band.nodes)
    ax.fill_between(x, band.low, band.high, color=colour, alpha=0.25, linewidth=0, label=label)


def draw_points(ax: Axes, chart: Chart, kde: KDE) -> None:
    """Draw the estimate's points, with areas in proportion to their weights."""
    limits = _limits(ax)
    positions = chart.to_axes(chart.folded(kde.points))
    if chart.is_polar:  # At the centre they would coincide, so they go just inside the rim.
        _, rim = ax.get_ylim()
        y = np.full(kde.n, 0.96 * rim)
    elif kde.dim == 1:
        y = np.zeros(kde.n)
    else:
        y = positions[:, 1]

    panel_inches = ax.bbox.width / ax.figure.dpi
    shrinkage = min(1, (panel_inches / _USUAL_PANEL_INCHES) ** 2)
    area_per_weight = min(_TOTAL_MARKER_AREA, _LARGEST_MARKER_AREA / kde.weights.max())
    areas = shrinkage * kde.weights * area_per_weight
    diameters = np.sqrt(areas)
    edge_widths = np.minimum(0.5, diameters / 10).tolist()
    ax.scatter(positions[:, 0], y, areas, _RED, edgecolors="w", linewidths=edge_widths, zorder=3)
    if chart.projection is None:
        ax.set(**limits)


def draw_difference(
    ax: Axes, chart: Chart, full_heights: Array, coreset_heights: Array, style: Keywords
) -> None:
    difference = (coreset_heights - full_heights) / _one_if_zero(np.abs(full_heights).max())
    label = "share of the peak"
    as_percent = PercentFormatter(xmax=1)
    if difference.ndim == 1:
        style = normalize_kwargs(style, Line2D)  # The caller's `lw` then replaces `linewidth`.
        draw_heights(ax, chart, difference, {"color": _RED, "linewidth": 1} | style)
        ax.set_ylabel(label, labelpad=25 if chart.is_polar else None)
        ax.yaxis.set_major_formatter(as_percent)
        return
    defaults: Keywords = {"cmap": _DIFFERENCE_COLOURS}
    if not sets_colour_range(style):
        defaults["norm"] = CenteredNorm()
    image = draw_heights(ax, chart, difference, defaults | style)
    strip_on_right = ax.inset_axes((1.02, 0, 0.025, 1))
    bar = ax.figure.colorbar(image, cax=strip_on_right, format=as_percent)
    bar.set_label(label, color=GREY, fontsize="small")
    bar.ax.tick_params(colors=GREY, labelsize="small")
    bar.ax.spines[:].set_visible(False)


def _limits(ax: Axes) -> Keywords:
    return {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}


def _mass_label(mass: float) -> str:
    return f"{100 * mass:g}% of the mass"


def _one_if_zero(peak: float) -> float:
    """Return a peak that can be divided by, even if the window holds no density."""
    return 1.0 if peak == 0 else peak
