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
    draw_key,
    draw_points,
    draw_share_outside,
    shading,
)
from kdecore.plot.targets import draw_target
from kdecore.targets.distributions import as_target
from kdecore.targets.protocol import Target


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
    the mass shows. Curves and outlines are not: they get nodes of their own.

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
    ax = _existing(ax)
    if not isinstance(kde, KDE):
        target = as_target(kde)
        if not hasattr(target, "support"):
            raise ValueError(
                f"kde must be a KDE or a target, not {type(kde).__name__}; pass KDE(points), a "
                "coreset's .kde or a worst risk's .density"
            )
        if band is not None:
            raise ValueError("a known density has no confidence band; leave out band")
        return draw_target(target, ax, extent, mass, style)
    chart = chart_of(kde, extent, ax)
    if band is not None and kde.dim != 1:
        raise ValueError("a band is drawn in one dimension; draw a marginal, or call KDE.band")
    if not debias and band is None:
        raise ValueError("debias is an option of the band; give its confidence, as in band=0.95")
    regions = _regions(chart, kde, mass)
    ends = None if band is None else chart.band(kde, band, debias)
    ax = ax or _new(chart)
    drawn = draw_heights(ax, chart, chart.heights(kde), style, regions, filled=ends is None)
    if band is not None and ends is not None:
        draw_band(ax, chart, ends, band, drawn.get_color())
    if extent is None:
        draw_share_outside(ax, chart.share_outside(kde))
    if regions or ends is not None:
        draw_key(ax, chart)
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
    ax = _existing(ax)
    chart = chart_of(core.kde, extent, ax)
    regions = _regions(chart, core.kde, mass)
    draw_heights(ax := ax or _new(chart), chart, chart.heights(core.kde), style, regions)
    draw_points(ax, chart, core.kde)
    if extent is None:
        draw_share_outside(ax, chart.share_outside(core.kde))
    if regions:
        draw_key(ax, chart)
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
    ax = _existing(ax)
    chart = chart_of(kde, extent, ax)
    _check_coreset(core, kde)
    draw_difference(
        ax := ax or _new(chart), chart, chart.heights(kde), chart.heights(core.kde), style
    )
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
    own_figure = axes is None
    if axes is not None and (given := np.shape(np.array(axes, dtype=object))) != (3,):
        raise ValueError(f"compare needs a list of three axes, not one of shape {given}")
    if axes is not None and len({adopted(ax).name for ax in axes}) > 1:
        raise ValueError("compare needs three axes of the same projection")
    chart = chart_of(kde, extent, None if axes is None else axes[0])
    _check_coreset(core, kde)
    full, small = chart.heights(kde), chart.heights(core.kde)
    regions = _regions(chart, kde, mass), _regions(chart, core.kde, mass)
    axes = _three(chart) if axes is None else axes
    shared = {} if kde.dim == 1 else {"norm": shading(full)}
    draw_heights(axes[0], chart, full, shared, regions[0])
    draw_heights(axes[1], chart, small, shared, regions[1])
    draw_points(axes[1], chart, core.kde)
    draw_difference(axes[2], chart, full, small, {})
    if extent is None:
        draw_share_outside(axes[0], chart.share_outside(kde))
    if mass is not None:
        draw_key(axes[0], chart)
    relation = "≤" if core.error.l2_certified else "≈"
    titles = (
        f"Full density: {kde.n:,} points",
        f"Coreset: {core.size:,} weighted points",
        f"Difference: L2 error {relation} {core.error.rounded(core.error.l2)}",
    )
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
        if not styles.in_style():
            ax.tick_params(colors=styles.GREY, labelsize="small")
            ax.spines[:].set_color("#bbbbbb")
        elif kde.dim == 1:
            ax.set_ylabel(textwrap.fill(ax.get_ylabel(), 15))
        if kde.dim == 1 and not chart.polar:
            ax.spines[["top", "right"]].set_visible(False)
        if own_figure:
            ax.label_outer()
    return axes


def _existing(ax: Axes | None) -> Axes | None:
    """The given axes, or the current ones if there are any."""
    if ax is None and plt.get_fignums() and plt.gcf().axes:
        return plt.gca()
    return None if ax is None else adopted(ax)


def _new(chart: Chart) -> Axes:
    return plt.gcf().add_subplot(projection=chart.projection)


def _three(chart: Chart) -> Sequence[Axes]:
    """A new figure's axes. Curves and maps are wide, so they stand one above another."""
    stacked = len(chart.kinds) == 1 or chart.projection is not None
    width, height = (7.6, 10) if chart.projection else (8, 7) if stacked else (14, 4.3)
    if styles.in_style():
        printed = plt.rcParams["figure.figsize"][0]
        if not stacked and printed < 6:
            stacked, height = True, 2.3 * width
        width, height = printed, printed * height / width + (0.4 if chart.projection else 1)
    return plt.subplots(
        *((3, 1) if stacked else (1, 3)),
        figsize=(width, height),
        sharex=chart.projection is None,
        layout="compressed" if chart.projection else "constrained",
        subplot_kw={"projection": chart.projection},
    )[1]


def _regions(chart: Chart, kde: KDE, mass: ArrayLike | None) -> Regions | None:
    return None if mass is None else regions_of(chart, kde, np.unique(as_floats(mass, "mass")))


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
