"""The outlines of a density's highest regions, on a mesh that is fine enough to hold their mass."""

from typing import NamedTuple

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE
from kdecore.density.grids import on_grid
from kdecore.density.grids.placement import bulk, uneven_nodes
from kdecore.plot.charts import Chart

_DRAWS, _NODES, _TOL = 2**16, 1024, 1e-7


class Regions(NamedTuple):
    """The height of each region's edge, by its mass, from the least mass up."""

    levels: dict[float, float]
    mesh: tuple[Array, Array, Array] | None = None
    """The places and heights to outline, if a chart's own nodes are too coarse."""


def regions_of(chart: Chart, kde: KDE, masses: Array) -> Regions:
    drawn = chart.drawn(kde)._unchecked
    levels = drawn.level(masses)
    mesh = None
    if kde.dim == 2 and not chart.resolves(kde):
        levels, mesh = _on_a_mesh(chart, drawn, masses)
    return Regions(dict(zip(masses, levels, strict=True)), mesh)


def _on_a_mesh(chart: Chart, kde: KDE, masses: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """The mesh lies along the kernel's own axes, and is crowded where draws from the density fall.

    The levels are those of the surface that is drawn, so each outline holds its mass even where
    the mesh misses a peak.
    """
    from scipy.interpolate import RegularGridInterpolator

    root = np.diag(kde.bandwidth) if kde.covariance is None else np.linalg.cholesky(kde.covariance)
    draws = np.linalg.solve(root, chart.folded(kde.sample(_DRAWS, rng=0)).T).T
    weights = np.ones(_DRAWS)
    box = np.column_stack([bulk(line, weights, (1 - masses.max()) / 8) for line in draws.T])
    box = boxes.intersection(box, boxes.bounding_box(draws))
    lines = [
        uneven_nodes(line, weights, 1, ends, _NODES)
        for line, ends in zip(draws.T, box.T, strict=True)
    ]
    places = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1) @ root.T
    if kde.covariance is None:
        heights = on_grid(kde, [places[:, 0, 0], places[0, :, 1]], _TOL)
    else:
        heights = kde.pdf(places.reshape(-1, 2), tol=_TOL).reshape(_NODES, _NODES)
    surface = RegularGridInterpolator(lines, heights, bounds_error=False, fill_value=0)
    levels = np.quantile(surface(draws), 1 - masses)
    x, y = (kind._backward(places[..., axis]) for axis, kind in enumerate(chart.kinds))
    return levels, (chart.units(x), chart.units(y), heights)
