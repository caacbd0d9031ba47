"""The heights of highest-density regions: quantiles of f(X), where X has the density f."""

from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import Coordinates

_TOL = 1e-7
_CELLS, _MOST_CELLS = {1: 2**16, 2: 2**18, 3: 2**20}, 2**22
_HEAVIEST_CELL = 1e-4
"""A contour cuts cells, which count wholly or not at all. So each must hold little of the mass."""
_MARGINS = np.sqrt([[2, 3, 5], [6, 7, 11]]) * [[-0.1], [0.1]]
_DRAWS = 2**19


def levels(kde: Any, masses: Array) -> Array:
    found = _by_quadrature(Coordinates(kde), masses)
    if found is None:
        return np.quantile(kde.pdf(kde.sample(_DRAWS, rng=0), tol=_TOL), 1 - masses)
    return found


def _by_quadrature(coordinates: Coordinates, masses: Array) -> Array | None:
    """By the midpoint rule on the smoothing scale, if a grid that is fine enough fits."""
    box = coordinates.support(_TOL)
    d = box.shape[1]
    if d > 3 or coordinates.domain.spherical:
        return None
    # Uneven margins, so that symmetric data do not put many cells on one contour.
    box = boxes.intersection(box + _MARGINS[:, :d] * coordinates.narrowest, coordinates.sums.box)
    cells = max(_CELLS[d], 2**d * coordinates.volume(box))
    while cells <= _MOST_CELLS:
        _, sums, density = coordinates.on_cells(box, cells, _TOL)
        excess = sums.max() / sums.sum() / _HEAVIEST_CELL
        if excess > 1:
            cells *= 1.25 * excess
            continue
        if not coordinates.stretched:
            heights = weights = np.sort(density, axis=None)
        else:
            order = np.argsort(density, axis=None)
            heights, weights = density.ravel()[order], sums.ravel()[order]
        below = np.cumsum(weights)
        return np.interp((1 - masses) * below[-1], below - weights / 2, heights)
    return None
