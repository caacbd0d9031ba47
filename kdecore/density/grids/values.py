"""A density on a tensor grid in the data's units, by grid sums in its smoothing coordinates."""

import math
from typing import Any

import numpy as np

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Mask
from kdecore.density.grids.sheared import sheared_sums

_SLAB_NODES = 2**21


def on_grid(kde: Any, axes: list[Array], tol: float) -> Array:
    """The density at the nodes of these axes, each of which is increasing."""
    values = _by_grid_sums(kde, [np.ascontiguousarray(nodes) for nodes in axes], tol)
    if values is None:
        return _node_by_node(kde, axes, tol)
    values *= kde._height
    return values


def _node_by_node(kde: Any, axes: list[Array], tol: float) -> Array:
    """The density by `pdf`, one slab of the first axis at a time."""
    reached = _reached_nodes(kde, axes, tol)
    values = np.zeros(reached.shape)
    for slab in blocks(len(values), math.ceil(_SLAB_NODES / values[0].size)):
        mesh = np.meshgrid(axes[0][slab], *axes[1:], indexing="ij", copy=False)
        wanted = reached[slab]
        nodes = np.column_stack([coordinate[wanted] for coordinate in mesh])
        values[slab][wanted] = kde.pdf(nodes, tol=tol)
    return values


def _reached_nodes(kde: Any, axes: list[Array], tol: float) -> Mask:
    """The nodes that some kernel may reach. Only for tilted kernels are any nodes ruled out."""
    from scipy.ndimage import maximum_filter

    shape = [len(nodes) for nodes in axes]
    if kde.covariance is None or kde.factors is not None or tol == 0:
        return np.ones(shape, bool)
    profile = kde._sums.profile
    # Whitened, a Gaussian is cut off at a ball, and any other kernel at a cube.
    dual_norm = 2 if profile.is_gaussian else 1
    reaches = np.linalg.norm(np.linalg.cholesky(kde.covariance), dual_norm, axis=1)
    reaches *= profile.cutoff_radius(tol / kde.n / 2)
    smooth_axes = kde._domain.transform_axes(axes)
    points = kde._domain.transform(kde._support)
    next_nodes = []
    window_sizes = []
    for smooth_nodes, column, reach in zip(smooth_axes, points.T, reaches, strict=True):
        next_nodes.append(np.searchsorted(smooth_nodes[:-1], column))
        first_out_of_reach = np.searchsorted(smooth_nodes, smooth_nodes + reach, side="right")
        most_in_reach = (first_out_of_reach - np.arange(len(smooth_nodes))).max()
        window_sizes.append(2 * most_in_reach + 1)
    is_next_to_point = np.zeros(shape, bool)
    is_next_to_point[tuple(next_nodes)] = True
    return maximum_filter(is_next_to_point, window_sizes, mode="constant")


def _by_grid_sums(kde: Any, axes: list[Array], tol: float) -> Array | None:
    """The sums times the domain's Jacobian, or None if they are best taken node by node."""
    domain = kde._domain
    has_no_transform = domain.argument is None
    if has_no_transform:
        return _sums_on(kde, axes, tol)
    smooth_axes = domain.transform_axes(axes)
    if smooth_axes is None:
        return None
    # Wrapping by a period may have put the nodes out of order.
    sorted_axes = [np.unique(smooth_nodes) for smooth_nodes in smooth_axes]
    values = _sums_on(kde, sorted_axes, tol)
    if values is None:
        return None
    for axis, nodes in enumerate(axes):
        positions = np.searchsorted(sorted_axes[axis], smooth_axes[axis])
        values = values.take(positions, axis)
        # This multiplies `values` in place, through a view that has the axis last.
        domain.marginal([axis]).in_data_units(np.moveaxis(values, axis, -1), nodes[:, None])
    return values


def _sums_on(kde: Any, smooth_axes: list[Array], tol: float) -> Array | None:
    if kde.covariance is None:
        return kde._sums.on_grid(smooth_axes, tol)
    return sheared_sums(kde, smooth_axes, tol)
