"""A grid that holds the whole of a density, for a caller who names no extent."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Mask
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.grids.placement import bulk, uneven_nodes
from kdecore.density.grids.values import on_grid

_OUTLYING_MASS = 1e-3
"""The share of the mass that a grid may leave out, if it is far from the rest."""
_GOOD_ERROR = 2e-3
"""An error in the grid's mass that ends the search."""
_TOLERABLE_ERROR = 1e-2
"""An error in the grid's mass that is accepted if no grid does better."""
_MOST_NODES = 2**22
_MOST_UNEVEN_NODES = 2**13
"""The limit for each axis of an uneven grid, unless the caller asks for more."""
_COUNT_RATIO = 2**0.25
"""Successive axes' counts differ by this ratio, so that the nodes do not line up with y = x."""
_EDGE_HEIGHT = 1e-4
"""A grid ends where the outermost kernel has fallen to this share of its height."""
_LONGEST_REACH = 12
"""In bandwidths. The flat-top kernel would otherwise ask for a far wider margin."""
_UNEVEN_REACH = 4
"""In bandwidths. Uneven nodes are crowded within this distance of the points."""
_KINKED_SPACING = 1 / 8
"""In bandwidths. It resolves a kernel with kinks, and a spacing of 1 resolves a smooth one."""


def covering_grid(
    kde: Any, counts: list[int], tol: float, *, refine: bool
) -> tuple[list[Array], Array]:
    """Nodes on which the trapezoid rule finds mass 1, and the density there.

    With `refine` there may be more nodes than `counts`.
    """
    # A handful of nodes can give only a rough mass, so less is asked of them.
    good_error = max(_GOOD_ERROR, (4 / min(counts)) ** 2)
    tolerable_error = max(_TOLERABLE_ERROR, 2.5 / min(counts))
    best_grid = None
    least_error = tolerable_error
    for axes in _even_grids(kde, counts, refine):
        values = on_grid(kde, axes, tol)
        if (_needed_counts(kde, axes) <= values.shape).all():
            return axes, values
        error = abs(_mass(kde, axes, values) - 1)
        if error <= good_error:
            return axes, values
        if error <= least_error:
            best_grid = axes, values
            least_error = error
    if best_grid is not None:
        return best_grid

    needed = _needed_counts(kde, axes)
    most_counts = np.maximum(counts, _MOST_UNEVEN_NODES)
    uneven_counts = np.minimum(most_counts, values.shape)
    axes = _uneven_axes(kde, axes, uneven_counts)
    values = on_grid(kde, axes, tol)
    mass = _mass(kde, axes, values)
    if abs(mass - 1) <= tolerable_error:
        return axes, values
    shape_text = " × ".join(map(str, values.shape))
    needed_text = " × ".join(f"{count:.0f}" for count in needed)
    raise ValueError(
        f"a grid of {shape_text} nodes is too coarse for this density, and would give it a mass of "
        f"{mass:.3g}; give an extent, a wider bandwidth, or more nodes ({needed_text} would do)"
    )


def _even_grids(kde: Any, counts: list[int], refine: bool) -> Iterator[list[Array]]:
    """The grids to try: over all the data, then without far outliers, and then with more nodes."""
    domain = kde._domain
    widths = kde._sums.scale if kde.covariance is None else kde.bandwidth
    reach = min(kde._sums.profile.cutoff_radius(_EDGE_HEIGHT), _LONGEST_REACH) * widths
    if kde.factors is None:
        whole_extent = kde._extent
    else:
        whole_extent = _extent_of(kde, domain.transform(kde._support), slice(None), reach)
    yield domain.default_axes(whole_extent, reach, counts)

    points = domain.transform(kde._support)
    share_per_axis = _OUTLYING_MASS / len(widths)
    intervals = [bulk(column, kde._sums.weights, share_per_axis) for column in points.T]
    in_bulk = boxes.inside(points, boxes.widened(np.column_stack(intervals), reach))
    bulk_extent = _extent_of(kde, points, in_bulk, reach)
    axes = domain.default_axes(bulk_extent, reach, counts)
    if not np.array_equal(bulk_extent, whole_extent):
        yield axes

    if refine and math.prod(counts) < _MOST_NODES:
        yield domain.default_axes(bulk_extent, reach, _refined_counts(kde, axes, counts))


def _extent_of(kde: Any, points: Array, rows: Mask | slice, reach: Array) -> Array:
    """The box around some rows of the support, enlarged for kernels that exceed the usual reach."""
    chosen = points[rows]
    if kde.factors is None:
        return boxes.bounding_box(chosen)
    factors = kde.factors[kde.weights > 0][rows]
    extra_reach = np.outer(factors - 1, reach)
    lows = (chosen - extra_reach).min(axis=0)
    highs = (chosen + extra_reach).max(axis=0)
    return np.array([lows, highs])


def _refined_counts(kde: Any, axes: list[Array], counts: list[int]) -> list[int]:
    """As many nodes as the kernel needs, within the limit, and at least `counts`."""
    refined = np.clip(_needed_counts(kde, axes), counts, _MOST_NODES)
    if refined.prod() > _MOST_NODES:
        refined *= _COUNT_RATIO ** np.arange(kde.dim)
        refined *= (_MOST_NODES / refined.prod()) ** (1 / kde.dim)
    return np.maximum(refined, counts).astype(int).tolist()


def _needed_counts(kde: Any, axes: list[Array]) -> Array:
    """How many even nodes between the ends of each axis would resolve the narrowest kernel."""
    spacing = Coordinates(kde).sections
    if kde._sums.profile.spectrum is None:
        spacing = _KINKED_SPACING * spacing
    smooth_axes = kde._domain.transform_axes(axes)
    if smooth_axes is None:
        smooth_axes = axes
    lengths = np.array([np.ptp(smooth_nodes) for smooth_nodes in smooth_axes])
    return np.ceil(lengths / spacing) + 1


def _mass(kde: Any, axes: list[Array], values: Array) -> float:
    """The integral of the values, by the trapezoid rule on the smoothing scale."""
    for axis, nodes in enumerate(axes):
        if kde._domain.spherical:
            weights = _weights_on_sphere(nodes, is_latitude=axis == 1)
        else:
            weights = _weights_on_line(kde._domain.marginal([axis]), nodes)
        values = np.tensordot(weights, values, 1)
    return float(values)


def _weights_on_sphere(degrees: Array, is_latitude: bool) -> Array:
    radians = np.radians(degrees)
    weights = _trapezoid_weights(radians)
    return weights * np.cos(radians) if is_latitude else weights


def _weights_on_line(domain: Any, nodes: Array) -> Array:
    """Quadrature weights for a density in the data's units, on a domain with one axis."""
    (smooth_nodes,) = domain.transform_axes([nodes])
    weights = _trapezoid_weights(smooth_nodes)
    log_jacobian = domain.log_jacobian(nodes[:, None])
    return weights if log_jacobian is None else weights * np.exp(-log_jacobian)


def _trapezoid_weights(nodes: Array) -> Array:
    """Each node's weight, which is half of the gap on each side of it."""
    return np.convolve(np.diff(nodes), [0.5, 0.5])


def _uneven_axes(kde: Any, axes: list[Array], counts: Array) -> list[Array]:
    """Nodes between the ends of `axes`, but crowded where the mass is."""
    domain = kde._domain
    if domain.spherical:
        points = kde._support
        smooth_axes = axes
        periods = np.array([360, np.inf])
    else:
        points = domain.transform(kde._support)
        smooth_axes = domain.transform_axes(axes)
        periods = np.where(domain.wrapped, np.ptp(domain.box, axis=0), np.inf)
    factors = 1 if kde.factors is None else kde.factors[kde.weights > 0]
    uneven = []
    for axis, smooth_nodes in enumerate(smooth_axes):
        nodes = uneven_nodes(
            values=points[:, axis],
            weights=kde._sums.weights,
            reaches=_UNEVEN_REACH * factors * kde.bandwidth[axis],
            ends=smooth_nodes[[0, -1]],
            count=counts[axis],
            period=periods[axis],
        )
        if not domain.spherical:
            nodes = domain.marginal([axis]).inverse(nodes[:, None])[:, 0]
        uneven.append(nodes)
    return uneven
