"""The heights of highest-density regions: quantiles of f(X), where X has the density f."""

from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Mask
from kdecore.density.functionals.coordinates import Coordinates

_TOL = 1e-7
_GRID_TOL = 1e-3
"""Times the least mass that is to lie outside a region."""
_CELLS, _MOST_CELLS = {1: 2**16, 2: 2**17, 3: 2**20}, 2**22
_MARGINS = np.sqrt([[2, 3, 5], [6, 7, 11]]) * [[-0.1], [0.1]]
_DRAWS = 2**19


def levels(kde: Any, masses: Array) -> Array:
    found = _by_quadrature(Coordinates(kde), masses)
    if found is None:
        return np.quantile(kde.pdf(kde.sample(_DRAWS, rng=0), tol=_TOL), 1 - masses)
    return found


def _by_quadrature(coordinates: Coordinates, masses: Array) -> Array | None:
    """By the midpoint rule on the smoothing scale, if a grid that is fine enough fits."""
    outside = 1 - masses.max(initial=0.9)
    tol = _GRID_TOL * outside
    box = coordinates.support(tol)
    d = box.shape[1]
    if d > 3 or coordinates.domain.spherical:
        return None
    # Uneven margins, so that symmetric data do not put many cells on one contour.
    box = boxes.intersection(box + _MARGINS[:, :d] * coordinates.narrowest, coordinates.sums.box)
    cells = max(_CELLS[d], 2**d * coordinates.volume(box))
    while cells <= _MOST_CELLS:
        _, sums, density = coordinates.on_cells(box, cells, tol)
        total = sums.sum()
        if coordinates.stretched:
            order = np.argsort(density, axis=None)
            heights, weights = density.ravel()[order], sums.ravel()[order]
        else:
            # The many faint cells hold too little to reach any of the levels, so need no sorting.
            faint = outside * total / sums.size / 2
            heights = weights = np.sort(sums[sums > faint].astype(np.float32))
        below = np.cumsum(weights, dtype=float)
        found = np.interp(below[-1] - masses * total, below - weights / 2, heights)
        # The grid must be at least as accurate as the draws would be.
        ratios = [
            _counting_error(sums, density >= c) / total / np.sqrt(max(p - p * p, 0.09) / _DRAWS)
            for c, p in boxes.spaced_rows(np.column_stack([found, masses]), 8)
        ]
        if (excess := max(ratios, default=0)) <= 1:
            return found * coordinates.kde._height
        cells *= 1.5 * excess ** (2 * d / (d + 1))
    return None


def _counting_error(masses: Array, region: Mask) -> float:
    """A cell that the contour cuts counts wholly or not at all, as if by independent rounding."""
    variance = 0.0
    for axis in range(masses.ndim):
        lines, inside = np.moveaxis(masses, axis, 0), np.moveaxis(region, axis, 0)
        variance += np.square(lines[1:][inside[1:] != inside[:-1]]).sum() / 12
    return variance**0.5
