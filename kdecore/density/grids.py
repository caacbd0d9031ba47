"""A density on a tensor grid in the data's units, by the grid sums of its smoothing coordinates."""

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.arguments import warn_if_coarse
from kdecore.density.bandwidth import Bandwidth
from kdecore.density.domains import Domain


def covering_axes(
    sums: Summation, domain: Domain, bandwidth: Bandwidth, extent: Array, counts: list[int]
) -> list[Array]:
    """Nodes that cover the kernels of points with this extent, and a warning if they are coarse."""
    widths = sums.scale if bandwidth.covariance is None else bandwidth.widths
    reach = min(sums.profile.cutoff_radius(1e-4), 12)
    if bandwidth.factors is not None:
        ends = [boxes.widened(part.extent, reach * (part.scale - widths)) for _, part in sums.parts]
        extent = boxes.bounding_box(np.vstack(ends))
    axes = domain.default_axes(extent, reach * widths, counts)
    spacing = np.array([abs(nodes[1] - nodes[0]) for nodes in domain.transform_axes(axes) or axes])
    warn_if_coarse(spacing, bandwidth.widths, "give an extent, or more nodes", depth=2)
    return axes


def on_grid(sums: Summation, domain: Domain, axes: list[Array], tol: float) -> Array | None:
    """The sums times the domain's Jacobian, or None if they are best taken node by node."""
    if domain.argument is None:
        return sums.on_grid(axes, tol)
    if (smooth := domain.transform_axes(axes)) is None:
        return None
    lines = [np.unique(nodes) for nodes in smooth]  # A period may have put them out of order.
    if (values := sums.on_grid(lines, tol)) is None:
        return None
    for axis, nodes in enumerate(axes):
        values = values.take(np.searchsorted(lines[axis], smooth[axis]), axis)
        domain.marginal([axis]).in_data_units(np.moveaxis(values, axis, -1), nodes[:, None])
    return values
