"""The kernel that is best for a reference density, a mixture of normals fitted to the rows."""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import SUBSET_ROWS, Cloud
from kdecore.density.bandwidth.auto.mixture import fit_mixture
from kdecore.density.bandwidth.auto.shapes import Shape, at_least, check_thickness, minimise_mise

_FENCE = 6.0
"""Rows over this many interquartile ranges from the median are left out, unless most rows are."""
_LEAST_RELATIVE_WIDTH = 1e-7
"""Each normal's width is at least this fraction of the data's, so that its covariance inverts."""


def reference_kernel(cloud: Cloud, shape: Shape) -> Array:
    """Return the covariance of the reference's best kernel, for a standardised cloud."""
    inside = np.abs(cloud.subset).max(axis=1) <= _FENCE
    if cloud.subset_shares @ inside < 0.5:
        inside[:] = True
    share_inside = cloud.subset_shares @ inside
    points = cloud.subset[inside]
    shares = cloud.subset_shares[inside] / share_inside
    size = max(cloud.size * share_inside, 2)

    offsets = points - shares @ points
    rounding_variances = cloud.steps**2 / 12  # The variance of a uniform error within one step.
    scatter = (offsets.T * shares) @ offsets + np.diag(rounding_variances)
    if shape is not Shape.ROUND:
        check_thickness(scatter)
    spreads = np.sqrt(scatter.diagonal() + 1)  # The 1 keeps a constant axis's spread positive.
    least_widths = np.maximum(cloud.steps / 2, _LEAST_RELATIVE_WIDTH * spreads)
    mixture = fit_mixture(points, shares, min(size, SUBSET_ROWS), least_widths)

    start = mixture.normal_reference(size)
    if shape is not Shape.FULL:
        # An axis-aligned kernel must fit inside a tilted normal, so the precision is projected.
        precision = np.asarray(np.linalg.inv(start), float)
        start = np.diag(1 / shape.nearest(precision).diagonal())
    least_root = np.diag(cloud.steps / 2)
    return minimise_mise(
        lambda root: mixture.bias_to_variance(root, size),
        start,
        shape,
        lambda covariance: at_least(covariance, least_root),
    )
