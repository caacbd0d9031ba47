"""The parts of a picture of a density: heights, regions, a band, points and a difference."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap, PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.plot.charts import Chart
from kdecore.plot.contours import Regions
from kdecore.plot.styles import GREY

_BLUE, _RED, _AMBER = "#1f5f99", "#d1432b", "#c77c00"
_SHADES = LinearSegmentedColormap.from_list(
    "kdecore", ["#ffffff", "#dcefe8", "#9ad0d0", "#4f9fc4", _BLUE, "#12204f"]
).with_extremes(under="#f6e3cf")
_SIGNS = LinearSegmentedColormap.from_list(
    "kdecore signs", [_BLUE, "#8fbcdb", "#ffffff", "#f0a58c", _RED], N=255
)
_OUTLINES = ("solid", "dashed", "dotted", "dashdot")


def shading(values: Array) -> PowerNorm:
    # The scale starts just below zero, so that rounding does not show as negative density.
    peak = values.max() or 1.0
    return PowerNorm(0.5, -1e-8 * peak, peak)


def draw_heights(
    ax: Axes,
    chart: Chart,
    values: Array,
    style: dict[str, Any],
    regions: Regions | None = None,
    *,
    filled: bool = True,
) -> Any:
    """Return the curve or the image."""
    levels, mesh = regions or Regions({})
    nodes = [chart.units(line) for line in chart.nodes]
    if values.ndim == 1:
        drawn = _curve(ax, nodes[0], values, style, levels, filled)
        ax.set_ylabel("" if chart.polar else chart.height_label)
    else:
        drawn = _image(ax, chart, nodes, values, style)
        limits = ax.get_xlim(), ax.get_ylim()
        surface = mesh or (*nodes, values.T)
        for place, (mass, level) in enumerate(levels.items()):
            look: Any = _OUTLINES[place % len(_OUTLINES)]
            ax.contour(*surface, [level], colors=_AMBER, linewidths=0.9, linestyles=look)
            ax.plot([], [], color=_AMBER, linewidth=0.9, linestyle=look, label=_share(mass))
        if mesh and chart.projection is None:  # It may reach beyond the window.
            ax.set(xlim=limits[0], ylim=limits[1])
    chart.dress(ax)
    return drawn


def _curve(
    ax: Axes, x: Array, values: Array, style: Any, levels: dict[float, float], filled: bool
) -> Line2D:
    [line] = ax.plot(x, values, **style)
    fill: dict[str, Any] = {"color": line.get_color(), "linewidth": 0}
    if filled and not levels:
        ax.fill_between(x, values, alpha=0.15, **fill)
    # Each shade covers only what the smaller regions leave, so that it matches its key.
    edges = [np.inf, *levels.values()]
    for place, mass in enumerate(levels):
        ring = (values >= edges[place + 1]) & (values < edges[place])
        ring[1:] |= ring[:-1].copy()
        alpha = 0.5 - 0.32 * place / max(len(levels) - 1, 1)
        ax.fill_between(x, values, where=ring.tolist(), alpha=alpha, label=_share(mass), **fill)
    return line


def _image(ax: Axes, chart: Chart, nodes: list[Array], values: Array, style: Any) -> Any:
    defaults: dict[str, Any] = {"cmap": _SHADES}
    if not {"vmin", "vmax"} & style.keys():
        defaults["norm"] = shading(values)
    if not chart.even:
        edges = [np.r_[line[0], (line[1:] + line[:-1]) / 2, line[-1]] for line in nodes]
        # As vectors, the cells would make a file of many megabytes.
        return ax.pcolormesh(*edges, values.T, **defaults | {"rasterized": True} | style)
    (left, right), (bottom, top) = (
        line[[0, -1]] + np.diff(line)[0] * np.array([-0.5, 0.5]) for line in nodes
    )
    defaults |= {"aspect": "auto", "interpolation": "bilinear"}
    return ax.imshow(
        values.T, origin="lower", extent=(left, right, bottom, top), **defaults | style
    )


def _share(mass: float) -> str:
    return f"{100 * mass:g}% of the mass"


def draw_key(ax: Axes, chart: Chart) -> None:
    if chart.projection:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    elif chart.polar:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1.14), ncols=2, frameon=False)
    else:  # To find the best place, Matplotlib would visit each cell of a mesh, for minutes.
        ax.legend(loc="best" if len(chart.kinds) == 1 else "upper right")


def draw_share_outside(ax: Axes, share: float) -> None:
    if share >= 0.01:
        place: dict[str, Any] = {"xycoords": "axes fraction", "ha": "right", "va": "bottom"}
        text = f"{share:.0%} of the mass is out of view"
        ax.annotate(text, (0.99, 0.1), color=GREY, fontsize="small", **place)


def draw_band(ax: Axes, chart: Chart, band: Array, level: float, colour: Any) -> None:
    nodes, low, high = band
    label = f"{100 * level:g}% confidence band"
    ax.fill_between(chart.units(nodes), low, high, color=colour, alpha=0.25, lw=0, label=label)


def draw_points(ax: Axes, chart: Chart, kde: KDE) -> None:
    """Their areas are their weights, and shrink with axes smaller than a usual panel."""
    limits, places = (ax.get_xlim(), ax.get_ylim()), chart.places(kde.points)
    heights = np.zeros(kde.n) if kde.dim == 1 else places[:, 1]
    if chart.polar:  # At the centre they would all be one.
        heights += 0.96 * limits[1][1]
    room = min(1, (ax.bbox.width / ax.figure.dpi / 3.5) ** 2)
    areas = room * kde.weights * min(3500, 150 / kde.weights.max())
    rims = np.minimum(0.5, np.sqrt(areas) / 10).tolist()
    ax.scatter(places[:, 0], heights, areas, _RED, edgecolors="w", linewidths=rims, zorder=3)
    if chart.projection is None:
        ax.set(xlim=limits[0], ylim=limits[1])


def draw_difference(
    ax: Axes, chart: Chart, full: Array, small: Array, style: dict[str, Any]
) -> None:
    gap = (small - full) / (np.abs(full).max() or 1.0)
    label, percent = "share of the peak", PercentFormatter(1)
    if gap.ndim == 1:
        style = normalize_kwargs(style, Line2D)  # so that `lw` replaces `linewidth`
        draw_heights(ax, chart, gap, {"color": _RED, "linewidth": 1} | style)
        ax.set_ylabel(label, labelpad=25 if chart.polar else None)
        ax.yaxis.set_major_formatter(percent)
        return
    defaults: dict[str, Any] = {"cmap": _SIGNS}
    if not {"vmin", "vmax"} & style.keys():
        defaults["norm"] = CenteredNorm()
    image = draw_heights(ax, chart, gap, defaults | style)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.025, 1)), format=percent)
    bar.set_label(label, color=GREY, fontsize="small")
    bar.ax.tick_params(colors=GREY, labelsize="small")
    bar.ax.spines[:].set_visible(False)
