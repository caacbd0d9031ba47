"""Pictures of a KDE and its coreset in one or two dimensions, on axes of your own."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from kdecore._utils.validation import as_floats
from kdecore.compression import KDECoreset
from kdecore.density.estimator import KDE
from kdecore.plot import styles
from kdecore.plot.axes import adopted
from kdecore.plot.charts import Chart, chart_of
from kdecore.plot.contours import Regions, regions_of
from kdecore.plot.layers import (
    draw_band,
    draw_difference,
    draw_heights,
    draw_legend,
    draw_points,
    draw_share_outside,
    square_root_norm,
)
from kdecore.plot.targets import draw_target
from kdecore.targets.distributions import as_target
from kdecore.targets.protocol import Target

# The width and the height, in inches, of the figure that `compare` makes outside a style.
_SIZE_FOR_MAPS = (7.6, 10)
_SIZE_FOR_CURVES = (8, 7)
_SIZE_FOR_IMAGES = (14, 4.3)
_LEAST_WIDTH_SIDE_BY_SIDE = 6
_STACKED_IMAGES_HEIGHT_TO_WIDTH = 2.3
_YLABEL_CHARACTERS = 15


def density(
    kde: KDE | Target,
    ax: Axes | None = None,
    *,
    extent: ArrayLike | None = None,
    mass: ArrayLike | None = None,
    band: float | None = None,
    debias: bool = True,
    **style: Any,
) -> Axes:
    """Draw a KDE or a known density as a curve, or in two dimensions as an image.

    A KDE's shades follow the square root of the density, so that thin regions show. Where a signed
    kernel makes the density negative, it is sand-coloured. A target's shades have a colour bar.

    Parameters
    ----------
    kde : KDE or Target
        The estimate, or a target such as `worst_risk`'s density, in one or two dimensions.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they hold at least 95% of the data.
    mass : float or sequence of float, optional
        Show the highest-density regions that hold these shares of the mass, such as [0.5, 0.9].
        They are shaded under a curve, and outlined on an image.
    band : float, optional
        In one dimension, shade `KDE.band` at this confidence, such as 0.95.
    debias : bool, default True
        If false, that band is for the smoothed density, and not for the true one.
    **style
        Passed to `Axes.plot` in one dimension, and in two to `Axes.imshow`, or on a projection
        or a transformed axis to `Axes.pcolormesh`.

    Returns
    -------
    Axes
        The axes drawn on.

    Notes
    -----
    The default window leaves out far outliers and very long tails, and says so if they hold 1% of
    the mass. Where kernels are narrower than a pixel, an image is blurred to that size so that all
    the mass shows. Curves and outlines are never blurred, but get finer nodes instead.

    A `Positive` axis is logarithmic, and a `HeavyTailed` one has its asinh scale. The heights, and
    so the regions for `mass`, are then those of the density on that scale, so that equal areas
    hold equal mass. `KDE.pdf` and `KDE.level` are in the data's units instead.

    A `Periodic` axis shows one period, and goes round polar axes if you give those. The `Sphere`
    is drawn on Mollweide's projection, or on the projection of the axes that you give. It is drawn
    by degrees on ordinary axes, with an `extent`, or if the data span under 20 degrees.

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE([0, 1, 2, 4, 8])
    >>> kdecore.plot.density(kde, mass=[0.5, 0.9], color="black").get_ylabel()
    'density'
    """
    ax = _given_or_current(ax)
    if not isinstance(kde, KDE):
        return draw_target(_checked_target(kde, band), ax, extent, mass, style)
    chart = chart_of(kde, extent, ax)
    if band is not None and kde.dim != 1:
        raise ValueError("a band is drawn in one dimension; draw a marginal, or call KDE.band")
    if not debias and band is None:
        raise ValueError("debias is an option of the band; give its confidence, as in band=0.95")
    regions = _regions(chart, kde, mass)
    confidence_band = None if band is None else chart.band(kde, band, debias)

    ax = _given_or_new(ax, chart)
    drawn = draw_heights(ax, chart, chart.heights(kde), style, regions, filled=band is None)
    if confidence_band is not None:
        draw_band(ax, chart, confidence_band, drawn.get_color())
    if extent is None:
        draw_share_outside(ax, chart.share_outside(kde))
    if mass is not None or band is not None:
        draw_legend(ax, chart)
    return ax


def coreset(
    core: KDECoreset,
    ax: Axes | None = None,
    *,
    extent: ArrayLike | None = None,
    mass: ArrayLike | None = None,
    **style: Any,
) -> Axes:
    """Draw a coreset's density and its points, whose areas are their weights.

    Parameters
    ----------
    core : KDECoreset
        A result of `kdecore.compress`.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they hold at least 95% of the data.
    mass : float or sequence of float, optional
        Show the highest-density regions that hold these shares of the mass, as in `density`.
    **style
        Passed to `Axes.plot` in one dimension, and in two to `Axes.imshow`, or on a projection
        or a transformed axis to `Axes.pcolormesh`.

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
    ax = _given_or_current(ax)
    chart = chart_of(core.kde, extent, ax)
    regions = _regions(chart, core.kde, mass)
    ax = _given_or_new(ax, chart)
    draw_heights(ax, chart, chart.heights(core.kde), style, regions)
    draw_points(ax, chart, core.kde)
    if extent is None:
        draw_share_outside(ax, chart.share_outside(core.kde))
    if mass is not None:
        draw_legend(ax, chart)
    return ax


def difference(
    kde: KDE,
    core: KDECoreset,
    ax: Axes | None = None,
    *,
    extent: ArrayLike | None = None,
    **style: Any,
) -> Axes:
    """Draw the coreset's density minus the full density, as a share of the full one's peak.

    Parameters
    ----------
    kde : KDE
        The full estimate, in one or two dimensions.
    core : KDECoreset
        A result of `kdecore.compress`.
    ax : Axes, optional
        Where to draw. The default is Matplotlib's current axes.
    extent : sequence of (low, high), optional
        The ends of each axis. By default they hold at least 95% of the data.
    **style
        Passed to `Axes.plot` in one dimension, and in two to `Axes.imshow`, or on a projection
        or a transformed axis to `Axes.pcolormesh`.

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
    ax = _given_or_current(ax)
    chart = chart_of(kde, extent, ax)
    _check_coreset(core, kde)
    ax = _given_or_new(ax, chart)
    draw_difference(ax, chart, chart.heights(kde), chart.heights(core.kde), style)
    return ax


def compare(
    kde: KDE,
    core: KDECoreset,
    axes: Sequence[Axes] | None = None,
    *,
    extent: ArrayLike | None = None,
    mass: ArrayLike | None = None,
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
        The ends of each axis. By default they hold at least 95% of the data.
    mass : float or sequence of float, optional
        Show the highest-density regions that hold these shares of the mass, as in `density`.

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
    owns_figure = axes is None
    if axes is not None:
        _check_three_axes(axes)
    chart = chart_of(kde, extent, None if axes is None else axes[0])
    _check_coreset(core, kde)
    full_heights = chart.heights(kde)
    coreset_heights = chart.heights(core.kde)
    full_regions = _regions(chart, kde, mass)
    coreset_regions = _regions(chart, core.kde, mass)

    if axes is None:
        axes = _three_new_axes(chart)
    full_ax, coreset_ax, difference_ax = axes
    same_colours = {} if kde.dim == 1 else {"norm": square_root_norm(full_heights)}
    draw_heights(full_ax, chart, full_heights, same_colours, full_regions)
    draw_heights(coreset_ax, chart, coreset_heights, same_colours, coreset_regions)
    draw_points(coreset_ax, chart, core.kde)
    draw_difference(difference_ax, chart, full_heights, coreset_heights, {})
    if extent is None:
        draw_share_outside(full_ax, chart.share_outside(kde))
    if mass is not None:
        draw_legend(full_ax, chart)

    relation = "≤" if core.error.l2_certified else "≈"
    error = core.error.rounded(core.error.l2)
    _finish_panel(full_ax, chart, f"Full density: {kde.n:,} points")
    _finish_panel(coreset_ax, chart, f"Coreset: {core.size:,} weighted points")
    _finish_panel(difference_ax, chart, f"Difference: L2 error {relation} {error}")
    if owns_figure:
        for ax in axes:
            ax.label_outer()
    return axes


def _finish_panel(ax: Axes, chart: Chart, title: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    if not styles.in_style():
        ax.tick_params(colors=styles.GREY, labelsize="small")
        ax.spines[:].set_color("#bbbbbb")
    elif chart.dim == 1:  # At the printed size, a y label on one line is taller than its panel.
        ax.set_ylabel(textwrap.fill(ax.get_ylabel(), _YLABEL_CHARACTERS))
    if chart.dim == 1 and not chart.is_polar:
        ax.spines[["top", "right"]].set_visible(False)


def _given_or_current(ax: Axes | None) -> Axes | None:
    """Return the given axes, or else pyplot's current axes, or None if it has none."""
    if ax is not None:
        return adopted(ax)
    if plt.get_fignums() and plt.gcf().axes:
        return plt.gca()
    return None


def _given_or_new(ax: Axes | None, chart: Chart) -> Axes:
    if ax is not None:
        return ax
    return plt.gcf().add_subplot(projection=chart.projection)


def _three_new_axes(chart: Chart) -> Sequence[Axes]:
    """Make the axes for `compare`. Curves and maps are wide, so they are stacked."""
    is_map = chart.projection is not None
    is_stacked = is_map or chart.dim == 1
    width: float
    height: float
    if is_map:
        width, height = _SIZE_FOR_MAPS
    elif chart.dim == 1:
        width, height = _SIZE_FOR_CURVES
    else:
        width, height = _SIZE_FOR_IMAGES

    if styles.in_style():
        height_to_width = height / width
        width, _ = plt.rcParams["figure.figsize"]
        if not is_stacked and width < _LEAST_WIDTH_SIDE_BY_SIDE:
            is_stacked = True
            height_to_width = _STACKED_IMAGES_HEIGHT_TO_WIDTH
        inches_for_text = 0.4 if is_map else 1
        height = width * height_to_width + inches_for_text
    _, axes = plt.subplots(
        nrows=3 if is_stacked else 1,
        ncols=1 if is_stacked else 3,
        figsize=(width, height),
        sharex=not is_map,
        layout="compressed" if is_map else "constrained",
        subplot_kw={"projection": chart.projection},
    )
    return axes


def _regions(chart: Chart, kde: KDE, mass: ArrayLike | None) -> Regions | None:
    if mass is None:
        return None
    return regions_of(chart, kde, np.unique(as_floats(mass, "mass")))


def _checked_target(given: Any, band: float | None) -> Any:
    target = as_target(given)
    if not hasattr(target, "support"):
        raise ValueError(
            f"kde must be a KDE or a target, not {type(given).__name__}; pass KDE(points), a "
            "coreset's .kde or a worst risk's .density"
        )
    if band is not None:
        raise ValueError("a known density has no confidence band; leave out band")
    return target


def _check_three_axes(axes: Sequence[Axes]) -> None:
    shape = np.array(axes, dtype=object).shape
    if shape != (3,):
        raise ValueError(f"compare needs a list of three axes, not one of shape {shape}")
    projections = {adopted(ax).name for ax in axes}  # An Axes' `name` is that of its projection.
    if len(projections) > 1:
        raise ValueError("compare needs three axes of the same projection")


def _check_coreset(core: KDECoreset, kde: KDE | None = None) -> None:
    if not isinstance(core, KDECoreset):
        raise ValueError(f"core must be a result of kdecore.compress, not {type(core).__name__}")
    if kde is not None and kde.dim != core.kde.dim:
        raise ValueError(
            f"the KDE has {kde.dim} dimension(s) and the coreset {core.kde.dim}; pass the KDE that "
            "was compressed"
        )
    if kde is not None and kde.domain != core.kde.domain:
        raise ValueError(
            f"the KDE has the domain {kde.domain!r} and the coreset {core.kde.domain!r}; pass the "
            "KDE that was compressed"
        )
