"""A density on a tensor grid in the data's units, by the grid sums of its smoothing coordinates."""

import math
from typing import Any

import numpy as np

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Mask
from kdecore.density.grids.sheared import sheared_sums

_SLAB = 2**21


def on_grid(kde: Any, axes: list[Array], tol: float) -> Array:
    """The density at the nodes of these axes, each of which is in order."""
    values = _by_grid_sums(kde, [np.ascontiguousarray(nodes) for nodes in axes], tol)
    if values is not None:
        values *= kde._height
        return values
    reached = _reached(kde, axes, tol)
    values = np.zeros(reached.shape)
    for slab in blocks(len(values), math.ceil(_SLAB / values[0].size)):
        mesh = np.meshgrid(axes[0][slab], *axes[1:], indexing="ij", copy=False)
        nodes = np.column_stack([coordinate[reached[slab]] for coordinate in mesh])
        values[slab][reached[slab]] = kde.pdf(nodes, tol=tol)
    return values


def _reached(kde: Any, axes: list[Array], tol: float) -> Mask:
    """The nodes that a tilted kernel may reach. On a map of clusters they are few."""
    from scipy.ndimage import maximum_filter

    reached = np.zeros([len(nodes) for nodes in axes], bool)
    if kde.covariance is None or kde.factors is not None or tol == 0:
        return ~reached
    profile, root = kde._sums.profile, np.linalg.cholesky(kde.covariance)
    reach = np.linalg.norm(root, 2 if profile.is_gaussian else 1, axis=1)
    reach *= profile.cutoff_radius(tol / kde.n / 2)
    lines, points = kde._domain.transform_axes(axes), kde._domain.transform(kde._support)
    nearest, sizes = [], []
    for line, column, length in zip(lines, points.T, reach, strict=True):
        nearest.append(np.searchsorted(line[:-1], column))
        ahead = np.searchsorted(line, line + length, side="right") - np.arange(len(line))
        sizes.append(2 * ahead.max() + 1)
    reached[tuple(nearest)] = True
    return maximum_filter(reached, sizes, mode="constant")


def _by_grid_sums(kde: Any, axes: list[Array], tol: float) -> Array | None:
    """The sums times the domain's Jacobian, or None if they are best taken node by node."""

    def sums_on(lines: list[Array]) -> Array | None:
        if kde.covariance is None:
            return kde._sums.on_grid(lines, tol)
        return sheared_sums(kde, lines, tol)

    domain = kde._domain
    if domain.argument is None:
        return sums_on(axes)
    if (smooth := domain.transform_axes(axes)) is None:
        return None
    lines = [np.unique(nodes) for nodes in smooth]  # A period may have put them out of order.
    if (values := sums_on(lines)) is None:
        return None
    for axis, nodes in enumerate(axes):
        values = values.take(np.searchsorted(lines[axis], smooth[axis]), axis)
        domain.marginal([axis]).in_data_units(np.moveaxis(values, axis, -1), nodes[:, None])
    return values
