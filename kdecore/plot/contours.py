"""The outlines of a density's highest regions, on a mesh that is fine enough to hold their mass."""

from typing import Any, NamedTuple

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.derived import unchecked
from kdecore.density.estimator import KDE
from kdecore.density.grids import on_grid
from kdecore.density.grids.placement import bulk, uneven_nodes
from kdecore.plot.charts import Chart

_DRAWS = 2**16
_NODES_PER_AXIS = 1024
_TOLERANCE = 1e-7
_SHARE_OFF_MESH = 1 / 8
"""Each axis of the mesh may miss this share of the mass that is outside the largest region."""


class Surface(NamedTuple):
    """The arguments of `Axes.contour`: coordinates in the axes' units, and heights there."""

    x: Array
    y: Array
    heights: Array


class Regions(NamedTuple):
    """Highest-density regions.

    `levels` maps each region's mass, from the least up, to the density on its edge. `surface` is
    what to outline if the chart's own nodes are too coarse.
    """

    levels: dict[float, float]
    surface: Surface | None = None


def regions_of(chart: Chart, kde: KDE, masses: Array) -> Regions:
    smoothed = unchecked(chart.on_smoothing_scale(kde))
    levels = smoothed.level(masses)  # This also checks the masses.
    if kde.dim == 2 and not chart.resolves(kde):
        return _regions_on_a_mesh(chart, smoothed, masses)
    return Regions(dict(zip(masses, levels, strict=True)))


def _regions_on_a_mesh(chart: Chart, kde: KDE, masses: Array) -> Regions:
    """Find the regions on a mesh that is crowded where draws from the density fall.

    The levels are those of the surface that is drawn, so each outline holds its mass even where
    the mesh misses a peak.
    """
    from scipy.interpolate import RegularGridInterpolator

    # The mesh is laid in whitened coordinates, where the kernel is round with a width of 1.
    cholesky: Any
    if kde.covariance is None:
        cholesky = np.diag(kde.bandwidth)
    else:
        cholesky = np.linalg.cholesky(kde.covariance)
    draws = chart.folded(kde.sample(_DRAWS, rng=0))
    whitened_draws: Any = np.linalg.solve(cholesky, draws.T).T
    lines = _mesh_lines(whitened_draws, _SHARE_OFF_MESH * (1 - masses.max()))
    mesh = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1) @ cholesky.T

    if kde.covariance is None:  # The mesh is then a product of two lines, which is faster.
        x_nodes = mesh[:, 0, 0]
        y_nodes = mesh[0, :, 1]
        heights = on_grid(kde, [x_nodes, y_nodes], _TOLERANCE)
    else:
        heights = kde.pdf(mesh.reshape(-1, 2), tol=_TOLERANCE).reshape(mesh.shape[:2])
    drawn_density = RegularGridInterpolator(lines, heights, bounds_error=False, fill_value=0)
    levels = np.quantile(drawn_density(whitened_draws), 1 - masses)

    x_scale, y_scale = chart.scales
    x = chart.to_axes(x_scale.to_data(mesh[..., 0]))
    y = chart.to_axes(y_scale.to_data(mesh[..., 1]))
    return Regions(dict(zip(masses, levels, strict=True)), Surface(x, y, heights))


def _mesh_lines(draws: Array, share_left_out: float) -> list[Array]:
    """Return each axis's nodes, for draws in whitened coordinates."""
    weights = np.ones(len(draws))
    box = np.column_stack([bulk(values, weights, share_left_out) for values in draws.T])
    box = boxes.intersection(box, boxes.bounding_box(draws))
    lines = []
    for values, ends in zip(draws.T, box.T, strict=True):
        lines.append(uneven_nodes(values, weights, reaches=1, ends=ends, count=_NODES_PER_AXIS))
    return lines
