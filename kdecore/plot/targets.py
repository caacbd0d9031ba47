"""The picture of a known density, such as the least favourable one of a class."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats
from kdecore.density.arguments import as_extent
from kdecore.density.domains.axes import Line
from kdecore.plot.charts import Chart
from kdecore.plot.contours import Regions
from kdecore.plot.layers import draw_heights, draw_legend, sets_colour_range
from kdecore.plot.scales import scale_of
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import mesh

_NODES_PER_AXIS = {1: 2**14 + 1, 2: 2**9 + 1}
"""For each dimension. A power of two, plus one, puts nodes on the knots of a class's splines."""
_DRAWS = 2**16
_TAIL = 0.002
"""The mass that the picture leaves out on a side where the support has no end."""


def draw_target(
    target: Any, ax: Axes | None, extent: ArrayLike | None, mass: ArrayLike | None, style: Any
) -> Axes:
    chart = _chart(target, extent)
    heights = np.reshape(target.pdf(mesh(chart.lines)), chart.counts)
    regions = None if mass is None else _regions(target, chart.dim, mass)
    if chart.dim == 2 and not sets_colour_range(style):
        # A worst case is often a small ripple on a flat floor, so the shades span only its range.
        style = {"norm": Normalize()} | style
    if ax is None:
        ax = plt.gca()
    drawn = draw_heights(ax, chart, heights, style, regions)
    if chart.dim == 2:
        ax.figure.colorbar(drawn, ax=ax, label="density")
    if regions is not None:
        draw_legend(ax, chart)
    return ax


def _chart(target: Any, extent: ArrayLike | None) -> Chart:
    """Return a chart of the extent, or else of the support with any infinite tail cut off."""
    window = support_of(target, bounded=False)
    dim = len(window)
    if dim not in _NODES_PER_AXIS:
        raise ValueError(f"a picture needs one or two dimensions, not {dim}; draw a slice")
    if extent is not None:
        window = as_extent(extent, dim)
    elif np.isinf(window).any():
        quantiles = np.quantile(_draws(target, dim), [_TAIL, 1 - _TAIL], axis=0).T
        window = np.where(np.isinf(window), quantiles, window)
    return Chart([scale_of(Line())] * dim, window, [_NODES_PER_AXIS[dim]] * dim)


def _regions(target: Any, dim: int, mass: ArrayLike) -> Regions:
    masses = np.unique(as_floats(mass, "mass"))
    if not ((masses > 0) & (masses < 1)).all():
        raise ValueError(f"each mass must be between 0 and 1, not {mass!r}")
    levels = np.quantile(target.pdf(_draws(target, dim)), 1 - masses)
    return Regions(dict(zip(masses, levels, strict=True)))


def _draws(target: Any, dim: int) -> Array:
    return np.reshape(target.sample(_DRAWS, rng=np.random.default_rng(0)), (-1, dim))
