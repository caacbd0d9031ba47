"""The first choice of kernel: the best for a mixture of normals that is fitted to the rows."""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import PROBES, Cloud
from kdecore.density.bandwidth.auto.mixture import fit_mixture
from kdecore.density.bandwidth.auto.shapes import Shape, at_least, check_thickness, settle

_FENCE = 6.0
"""In interquartile ranges from the median. Rows beyond it are left out, unless they are most."""


def reference_kernel(cloud: Cloud, shape: Shape) -> Array:
    """The kernel's covariance, for a standardised cloud."""
    inside = np.abs(cloud.probes).max(axis=1) <= _FENCE
    if cloud.probe_shares @ inside < 0.5:
        inside[:] = True
    bulk = cloud.probe_shares @ inside
    points = cloud.probes[inside]
    shares = cloud.probe_shares[inside] / bulk
    size = max(cloud.size * bulk, 2)

    offsets = points - shares @ points
    scatter = (offsets.T * shares) @ offsets + np.diag(cloud.steps**2 / 12)
    if shape is not Shape.ROUND:
        check_thickness(scatter)
    least = np.maximum(cloud.steps / 2, 1e-7 * np.sqrt(scatter.diagonal() + 1))
    mixture = fit_mixture(points, shares, min(size, PROBES), least)

    start = mixture.normal_reference(size)
    if shape is not Shape.FULL:
        # An upright kernel must fit inside a tilted normal, and not around it.
        precision = np.asarray(np.linalg.inv(start), float)
        start = np.diag(1 / shape.nearest(precision).diagonal())
    floor = np.diag(cloud.steps / 2)
    return settle(
        lambda root: mixture.balance(root, size),
        start,
        shape,
        lambda covariance: at_least(covariance, floor),
    )
