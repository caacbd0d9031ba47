"""A grid that holds the whole of a density, for a caller who names no extent."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.grids.placement import bulk, uneven_nodes
from kdecore.density.grids.values import on_grid

_OUTLYING = 1e-3
"""The share of the mass that a grid may leave out, if it is far from the rest."""
_CLOSE, _TOLERABLE = 2e-3, 1e-2
"""Errors in the mass: one that ends the search, and one that is taken for want of better."""
_MOST_NODES, _MOST_UNEVEN = 2**22, 2**13
_UNEQUAL = 2**0.25


def covering_grid(
    kde: Any, counts: list[int], tol: float, *, refine: bool
) -> tuple[list[Array], Array]:
    """Nodes on which the trapezoid rule finds mass 1, and the density there.

    With `refine` there may be more of them than `counts`. A handful can give only a rough mass, so
    less is asked of those.
    """
    close = max(_CLOSE, (4 / min(counts)) ** 2)
    tolerable = max(_TOLERABLE, 2.5 / min(counts))
    best, least = None, tolerable
    for axes in _even_grids(kde, counts, refine):
        values = on_grid(kde, axes, tol)
        if (_needed(kde, axes) <= values.shape).all():
            return axes, values
        if (error := abs(_mass(kde, axes, values) - 1)) <= close:
            return axes, values
        if error <= least:
            best, least = (axes, values), error
    if best is not None:
        return best
    needed = _needed(kde, axes)
    axes = _uneven(kde, axes, np.clip(_MOST_UNEVEN, counts, values.shape))
    values = on_grid(kde, axes, tol)
    if abs((mass := _mass(kde, axes, values)) - 1) <= tolerable:
        return axes, values
    raise ValueError(
        f"a grid of {' × '.join(map(str, values.shape))} nodes is too coarse for this density, and "
        f"would give it a mass of {mass:.3g}; give an extent, a wider bandwidth, or more nodes "
        f"({' × '.join(f'{count:.0f}' for count in needed)} would do)"
    )


def _even_grids(kde: Any, counts: list[int], refine: bool) -> Iterator[list[Array]]:
    """Over all the data, then without far outliers, and then with more nodes."""
    domain = kde._domain
    widths = kde._sums.scale if kde.covariance is None else kde.bandwidth
    reach = min(kde._sums.profile.cutoff_radius(1e-4), 12) * widths

    def with_wider_kernels(points: Array, rows: Any) -> Array:
        if kde.factors is None:
            return boxes.bounding_box(points[rows])
        extra = np.outer(kde.factors[kde.weights > 0][rows] - 1, reach)
        return np.array([(points[rows] - extra).min(axis=0), (points[rows] + extra).max(axis=0)])

    whole = kde._extent
    if kde.factors is not None:
        whole = with_wider_kernels(domain.transform(kde._support), slice(None))
    yield domain.default_axes(whole, reach, counts)
    points, share = domain.transform(kde._support), _OUTLYING / len(widths)
    box = np.column_stack([bulk(column, kde._sums.weights, share) for column in points.T])
    extent = with_wider_kernels(points, boxes.inside(points, boxes.widened(box, reach)))
    axes = domain.default_axes(extent, reach, counts)
    if not np.array_equal(extent, whole):
        yield axes
    if refine and math.prod(counts) < _MOST_NODES:
        more = np.clip(_needed(kde, axes), counts, _MOST_NODES)
        if more.prod() > _MOST_NODES:
            # Unequal counts keep a thin cloud that runs from corner to corner off a line of nodes.
            more *= _UNEQUAL ** np.arange(kde.dim)
            more *= (_MOST_NODES / more.prod()) ** (1 / kde.dim)
        yield domain.default_axes(extent, reach, np.maximum(more, counts).astype(int).tolist())


def _needed(kde: Any, axes: list[Array]) -> Array:
    """So many even nodes between the ends of each axis resolve the narrowest kernel."""
    spacing = Coordinates(kde).sections * (1 if kde._sums.profile.spectrum else 1 / 8)
    lengths = [np.ptp(nodes) for nodes in kde._domain.transform_axes(axes) or axes]
    return np.ceil(lengths / spacing) + 1


def _mass(kde: Any, axes: list[Array], values: Array) -> float:
    """By the trapezoid rule on the smoothing scale."""
    domain = kde._domain
    lines = domain.transform_axes(axes) or [np.radians(nodes) for nodes in axes]
    for axis, line in enumerate(lines):
        weights = np.convolve(np.diff(line), [0.5, 0.5])
        if domain.spherical:
            weights *= np.cos(line) if axis else 1
        elif (logs := domain.marginal([axis]).log_jacobian(axes[axis][:, None])) is not None:
            weights *= np.exp(-logs)
        values = np.tensordot(weights, values, 1)
    return float(values)


def _uneven(kde: Any, axes: list[Array], counts: Array) -> list[Array]:
    """Nodes between the same ends, but crowded where the mass is."""
    domain = kde._domain
    if domain.spherical:
        points, lines, periods = kde._support, axes, np.array([360, np.inf])
    else:
        points, lines = domain.transform(kde._support), domain.transform_axes(axes)
        periods = np.where(domain.wrapped, np.ptp(domain.box, axis=0), np.inf)
    factors = 1 if kde.factors is None else kde.factors[kde.weights > 0]
    uneven = []
    for axis, line in enumerate(lines):
        data = points[:, axis], kde._sums.weights, 4 * factors * kde.bandwidth[axis]
        nodes = uneven_nodes(*data, line[[0, -1]], counts[axis], periods[axis])
        if not domain.spherical:
            nodes = domain.marginal([axis]).inverse(nodes[:, None])[:, 0]
        uneven.append(nodes)
    return uneven
