"""Pictures of a KDE and its coreset in one or two dimensions, on axes of your own."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap, PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats
from kdecore.compression import KDECoreset
from kdecore.density.arguments import warn_if_coarse
from kdecore.density.estimator import KDE

_BLUE, _RED, _GREY = "#1f5f99", "#d1432b", "#666666"
_SHADES = LinearSegmentedColormap.from_list(
    "kdecore", ["#ffffff", "#dcefe8", "#9ad0d0", "#4f9fc4", _BLUE, "#12204f"]
).with_extremes(under="#f6e3cf")
_SIGNS = LinearSegmentedColormap.from_list(
    "kdecore signs", [_BLUE, "#8fbcdb", "#ffffff", "#f0a58c", _RED], N=255
)
_NODES = {1: 2048, 2: 512}


def density(
    kde: KDE, ax: Axes | None = None, *, extent: ArrayLike | None = None, **style: Any
) -> Axes:
    """Draw a KDE as a curve, or in two dimensions as an image.

    The image's shades follow the square root of the density, so that thin regions show. Where a
    signed kernel makes the density negative, it is sand-coloured.

    Parameters
    ----------
    kde : KDE
        The full estimate, in one or two dimensions.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they cover the data, less any far outliers.
    **style
        Passed to `Axes.plot` in one dimension, and to `Axes.imshow` in two.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8])
    >>> kdecore.plot.density(kde, color="black").get_ylabel()
    'density'
    """
    window = _window(kde, extent)
    return _draw(_as_axes(ax), kde, window, _values(kde, window), style)


def coreset(
    core: KDECoreset, ax: Axes | None = None, *, extent: ArrayLike | None = None, **style: Any
) -> Axes:
    """Draw a coreset's density and its points, whose areas are their weights.

    Parameters
    ----------
    core : KDECoreset
        A result of `kdecore.compress`.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they cover the data, less any far outliers.
    **style
        Passed to `Axes.plot` in one dimension, and to `Axes.imshow` in two.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8])
    >>> ax = kdecore.plot.coreset(kdecore.compress(kde, size=3, rng=0))
    """
    _check_coreset(core)
    window = _window(core.kde, extent)
    ax = _draw(_as_axes(ax), core.kde, window, _values(core.kde, window), style)
    _draw_points(ax, core.kde)
    return ax


def difference(
    kde: KDE,
    core: KDECoreset,
    ax: Axes | None = None,
    *,
    extent: ArrayLike | None = None,
    **style: Any,
) -> Axes:
    """Draw the coreset's density less the full one, as a share of the latter's peak.

    Parameters
    ----------
    kde : KDE
        The full estimate, in one or two dimensions.
    core : KDECoreset
        A result of `kdecore.compress`.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they cover the data, less any far outliers.
    **style
        Passed to `Axes.plot` in one dimension, and to `Axes.imshow` in two.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8])
    >>> kdecore.plot.difference(kde, kdecore.compress(kde, size=3, rng=0)).get_ylabel()
    'share of the peak'
    """
    window = _window(kde, extent)
    _check_coreset(core, kde.dim)
    full, small = _values(kde, window), _values(core.kde, window)
    return _draw_difference(_as_axes(ax), kde, window, full, small, style)


def compare(
    kde: KDE,
    core: KDECoreset,
    axes: Sequence[Axes] | None = None,
    *,
    extent: ArrayLike | None = None,
) -> Sequence[Axes]:
    """Draw the full density, the coreset's with its points, and their difference.

    Parameters
    ----------
    kde : KDE
        The full estimate, in one or two dimensions.
    core : KDECoreset
        A result of `kdecore.compress`.
    axes : sequence of Axes, optional
        Three axes to draw on. The default is those of a new figure.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they cover the data, less any far outliers.

    Returns
    -------
    sequence of Axes
        The three axes.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8])
    >>> full, small, gap = kdecore.plot.compare(kde, kdecore.compress(kde, size=3, rng=0))
    >>> small.get_title(loc="left")
    'Coreset: 3 weighted points'
    """
    window = _window(kde, extent)
    _check_coreset(core, kde.dim)
    own_figure = axes is None
    if axes is None:
        shape, size = ((3, 1), (8, 7)) if kde.dim == 1 else ((1, 3), (14, 4.3))
        axes = plt.subplots(*shape, figsize=size, sharex=True, layout="constrained")[1]
    if (given := np.shape(np.array(axes, dtype=object))) != (3,):
        raise ValueError(f"compare needs a list of three axes, not one of shape {given}")
    full, small = _values(kde, window), _values(core.kde, window)
    shared = {} if kde.dim == 1 else {"norm": _shading(full)}
    _draw(axes[0], kde, window, full, shared)
    _draw(axes[1], kde, window, small, shared)
    _draw_points(axes[1], core.kde)
    _draw_difference(axes[2], kde, window, full, small, {})
    relation = "≤" if core.error.l2_certified else "≈"
    titles = (
        f"Full density: {kde.n:,} points",
        f"Coreset: {core.size:,} weighted points",
        f"Difference: L2 error {relation} {core.error.rounded(core.error.l2)}",
    )
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
        ax.tick_params(colors=_GREY, labelsize="small")
        ax.spines[:].set_color("#bbbbbb")
        if kde.dim == 1:
            ax.spines[["top", "right"]].set_visible(False)
        if own_figure:
            ax.label_outer()
    return axes


def _as_axes(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax or plt.gca()


def _check_coreset(core: KDECoreset, dim: int | None = None) -> None:
    if not isinstance(core, KDECoreset):
        raise ValueError(f"core must be a result of kdecore.compress, not {type(core).__name__}")
    if dim not in (None, core.kde.dim):
        raise ValueError(
            f"the KDE has {dim} dimension(s) and the coreset {core.kde.dim}; pass the KDE that "
            "was compressed"
        )


def _window(kde: KDE, extent: ArrayLike | None) -> Array:
    if not isinstance(kde, KDE):
        raise ValueError(
            f"kde must be a KDE, not {type(kde).__name__}; pass KDE(points), or a coreset's .kde"
        )
    if kde.dim not in _NODES:
        raise ValueError(
            f"a picture needs one or two dimensions, not {kde.dim}; draw a marginal, or choose "
            "fewer columns"
        )
    window = _data_window(kde) if extent is None else np.atleast_2d(as_floats(extent, "extent"))
    if window.shape != (kde.dim, 2):
        raise ValueError(f"extent must be {kde.dim} pair(s) of (low, high), not {extent!r}")
    spacing = np.diff(window).ravel() / _NODES[kde.dim]
    warn_if_coarse(spacing, kde.bandwidth, "draw a smaller extent, or use a larger bandwidth")
    return window


def _data_window(kde: KDE) -> Array:
    points, weights = kde.points[kde.weights > 0], kde.weights[kde.weights > 0]
    low, high = np.quantile(points, [0.01, 0.99], axis=0, weights=weights, method="inverted_cdf")
    near = np.clip(points, low - (high - low) / 2, high + (high - low) / 2)
    window = np.column_stack([near.min(axis=0), near.max(axis=0)])
    window += np.outer(kde.bandwidth, [-3, 3])
    return window if kde.bounds is None else np.clip(window, kde.bounds[:, :1], kde.bounds[:, 1:])


def _values(kde: KDE, window: Array) -> Array:
    return kde.grid(_NODES[kde.dim], extent=window)[1]


def _shading(values: Array) -> PowerNorm:
    # The scale starts just below zero, so that rounding does not show as negative density.
    peak = values.max() or 1.0
    return PowerNorm(0.5, -1e-8 * peak, peak)


def _draw(ax: Axes, kde: KDE, window: Array, values: Array, style: dict[str, Any]) -> Axes:
    # A dollar sign in a column's name is not the start of a formula.
    for axis, name in zip((ax.xaxis, ax.yaxis), kde.columns or (), strict=False):
        axis.set_label_text(name, parse_math=False)
    if kde.dim == 1:
        nodes = np.linspace(window[0, 0], window[0, 1], len(values))
        [line] = ax.plot(nodes, values, **style)
        ax.fill_between(nodes, values, color=line.get_color(), alpha=0.15, linewidth=0)
        ax.set_ylabel("density")
        return ax
    half_cell = np.diff(window) / (2 * (len(values) - 1))
    defaults: dict[str, Any] = {"cmap": _SHADES, "aspect": "auto", "interpolation": "bilinear"}
    if not {"vmin", "vmax"} & style.keys():
        defaults["norm"] = _shading(values)
    (left, right), (bottom, top) = window + half_cell * [-1, 1]
    ax.imshow(values.T, origin="lower", extent=(left, right, bottom, top), **defaults | style)
    return ax


def _draw_points(ax: Axes, kde: KDE) -> None:
    limits = ax.get_xlim(), ax.get_ylim()
    heights = np.zeros(kde.n) if kde.dim == 1 else kde.points[:, 1]
    areas = kde.weights * min(3500, 150 / kde.weights.max())
    rims = np.minimum(0.5, np.sqrt(areas) / 10).tolist()
    ax.scatter(kde.points[:, 0], heights, areas, _RED, edgecolors="w", linewidths=rims, zorder=3)
    ax.set(xlim=limits[0], ylim=limits[1])


def _draw_difference(
    ax: Axes, kde: KDE, window: Array, full: Array, small: Array, style: dict[str, Any]
) -> Axes:
    gap = (small - full) / (np.abs(full).max() or 1.0)
    label, percent = "share of the peak", PercentFormatter(1)
    if kde.dim == 1:
        style = normalize_kwargs(style, Line2D)  # so that `lw` replaces `linewidth`
        _draw(ax, kde, window, gap, {"color": _RED, "linewidth": 1} | style)
        ax.set_ylabel(label)
        ax.yaxis.set_major_formatter(percent)
        return ax
    defaults: dict[str, Any] = {"cmap": _SIGNS}
    if not {"vmin", "vmax"} & style.keys():
        defaults["norm"] = CenteredNorm()
    _draw(ax, kde, window, gap, defaults | style)
    bar = ax.figure.colorbar(ax.images[-1], cax=ax.inset_axes((1.02, 0, 0.025, 1)), format=percent)
    bar.set_label(label, color=_GREY, fontsize="small")
    bar.ax.tick_params(colors=_GREY, labelsize="small")
    bar.ax.spines[:].set_visible(False)
    return ax
