"""The gradient of an estimate, on the smoothing scale and in the data's units."""

from typing import Any

import numpy as np

from kdecore._summation.derivatives import GradientSum
from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import Coordinates


class Slopes:
    """The sum of kernels and its gradient, at aligned points inside the domain."""

    def __init__(self, coordinates: Coordinates, *, reused: bool = False) -> None:
        sums = coordinates.sums
        has_walls = np.isfinite(sums.box).any()

        def fold(points: Array) -> Array:
            """Reflect or wrap points back into the domain."""
            if not has_walls:
                return points
            no_offset = np.zeros(1)
            return coordinates.domain.displaced(points, no_offset, sums.scale)

        self._parts = [(gain, GradientSum(part, fold, reused)) for gain, part in sums.parts]

    def at(self, aligned: Array) -> tuple[Array, Array]:
        """Return the sums at these points, and their gradients."""
        sums = np.zeros(len(aligned))
        slopes = np.zeros(aligned.shape)
        for gain, part in self._parts:
            values, gradients = part.at(aligned)
            sums += gain * values
            slopes += gain * gradients
        return sums, slopes


def gradient(kde: Any, queries: Array) -> Array:
    """Return the density's gradient in the data's units, by the chain rule."""
    coordinates = Coordinates(kde)
    domain = coordinates.domain
    aligned = kde._align(queries)
    inside = np.flatnonzero(kde._inside(queries))
    sums, slopes = Slopes(coordinates).at(aligned[inside])
    if coordinates.root is not None:
        slopes = np.linalg.solve(coordinates.root.T, slopes.T).T.astype(float)
    if coordinates.stretched:
        slopes += sums[:, None] * domain.log_jacobian_slope(domain.transform(queries[inside]))

    # At a tiny value on a log scale the Jacobian overflows. Zero slopes are skipped, to avoid NaN.
    is_sloping = slopes.any(axis=1)
    rows = inside[is_sloping]
    scale = kde._height
    if coordinates.stretched:
        scale = scale * np.exp(domain.log_jacobian(queries[rows]))[:, None]
    gradients = np.zeros(queries.shape)
    gradients[rows] = domain.pull_back(queries[rows], slopes[is_sloping] * scale)
    return gradients
