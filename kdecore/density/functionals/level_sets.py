"""The heights of highest-density regions: quantiles of f(X), where X has the density f."""

from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Mask
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.functionals.level_draws import DRAWS, levels_by_draws

# These three are shares of the least mass that is to lie outside a region.
_GRID_TOL = 1e-3
_NEGLIGIBLE_MASS = 1e-4
"""The widest kernels are left out altogether, up to this mass."""
_UNCOVERED_MASS = 1e-2
"""The grid need not cover the widest kernels, up to this mass, if they are below the levels."""

_FEWEST_CELLS = {1: 2**16, 2: 2**17, 3: 2**20}
_MOST_CELLS = 2**22
_SPARE_CELLS_FACTOR = 1.5
"""A refined grid has this many times the cells that are predicted to be enough."""
_MARGINS = 0.1 * np.array([-np.sqrt([2, 3, 5]), np.sqrt([6, 7, 11])])
"""In bandwidths. They are uneven, so that symmetric data do not put many cells on one contour."""
_CHECKED_LEVELS = 8
_LEAST_VARIANCE = 0.9 * 0.1
"""This is mass × (1 - mass) at 0.9. No region need be more accurate than draws make that one."""


def levels(kde: Any, masses: Array) -> Array:
    """The heights above which the density holds these masses."""
    outside = _least_outside(masses)
    kde = _without(kde, _widest_rows(kde, _NEGLIGIBLE_MASS * outside))
    coordinates = Coordinates(kde)
    if kde.dim > 3 or coordinates.domain.spherical:
        return levels_by_draws(kde, masses)

    # First try a grid that covers only the narrower kernels.
    heights = None
    uncovered = _widest_rows(kde, _UNCOVERED_MASS * outside)
    if uncovered.any() and not coordinates.stretched:
        narrow_coordinates = Coordinates(_without(kde, uncovered))
        heights = _by_quadrature(coordinates, narrow_coordinates, masses)
        if heights is not None and (heights <= _height_bound(kde, uncovered)).any():
            heights = None
    if heights is None:
        heights = _by_quadrature(coordinates, coordinates, masses)
    return levels_by_draws(kde, masses) if heights is None else heights


def _least_outside(masses: Array) -> float:
    """The least mass that is to lie outside a region, or 0.1 if that is less."""
    return 1 - masses.max(initial=0.9)


def _widest_rows(kde: Any, mass: float) -> Mask:
    """The rows with the widest kernels, up to this total weight. A fixed bandwidth has none."""
    if kde.factors is None:
        return np.zeros(kde.n, bool)
    _, ranks = np.unique(-kde.factors, return_inverse=True)  # Rank 0 is the widest.
    cumulative_weights = np.cumsum(np.bincount(ranks, kde.weights))
    return cumulative_weights[ranks] <= mass


def _without(kde: Any, rows: Mask) -> Any:
    """The estimate on the other rows, which keep their bandwidths."""
    if not rows.any():
        return kde
    kept = np.flatnonzero(~rows)
    return kde._take(kept, kde.weights[kept])


def _height_bound(kde: Any, rows: Mask) -> float:
    """A bound on the density that these rows give anywhere, with their images in any walls."""
    sums = kde._sums
    widths = (sums.box[1] - sums.box[0]) / sums.scale
    # On each axis, the images add at most one more peak, and twice the mean between the walls.
    peaks = 1 / kde.factors[rows, None]
    means = 1 / (sums.profile.height * widths)
    has_wall = np.isfinite(sums.box).any(axis=0)
    by_axis = np.where(has_wall, 2 * (peaks + means), peaks)
    return float(kde._height * (kde.weights[rows] @ by_axis.prod(axis=1)))


def _by_quadrature(coordinates: Coordinates, covered: Coordinates, masses: Array) -> Array | None:
    """The levels by the midpoint rule, or None if no grid that is fine enough fits.

    The grid is on the smoothing scale, and holds the kernels of `covered`.
    """
    tol = _GRID_TOL * _least_outside(masses)
    dim = coordinates.kde.dim
    box = covered.support(tol) + _MARGINS[:, :dim] * coordinates.narrowest
    box = boxes.intersection(box, coordinates.sums.box)
    cells = max(_FEWEST_CELLS[dim], 2**dim * coordinates.volume(box))
    while cells <= _MOST_CELLS:
        _, sums, density = coordinates.on_cells(box, cells, tol)
        if covered is coordinates:
            total = sums.sum()
        else:
            # Some mass is off the grid, so the total comes from the kernel's integral.
            cell_sides = (box[1] - box[0]) / sums.shape / coordinates.sums.scale
            total = 1 / np.prod(coordinates.sums.profile.height * cell_sides)
        found = _levels_of_cells(sums, density, total, masses, coordinates.stretched)
        error_ratio = _error_over_that_of_draws(sums, total, density, found, masses)
        if error_ratio <= 1:
            return found * coordinates.kde._height
        # The error falls as this power of the number of cells.
        rate = (dim + 1) / (2 * dim)
        cells *= _SPARE_CELLS_FACTOR * error_ratio ** (1 / rate)
    return None


def _levels_of_cells(
    sums: Array, density: Array, total: float, masses: Array, stretched: bool
) -> Array:
    """The values of `density` above which the cells' `sums` add up to these shares of `total`."""
    heights: Any
    weights: Any
    if not stretched:
        # The many faint cells hold too little to reach any of the levels, so need no sorting.
        # The others are sorted in single precision, which is quicker.
        faint_threshold = _least_outside(masses) * total / sums.size / 2
        # Without a Jacobian, a cell's height is also its weight.
        heights = weights = np.sort(sums[sums > faint_threshold].astype(np.float32))
    else:
        order = np.argsort(density, axis=None)
        heights = density.ravel()[order]
        weights = sums.ravel()[order]
    cumulative = np.cumsum(weights, dtype=float)
    below_levels = cumulative[-1] - masses * total
    return np.interp(below_levels, cumulative - weights / 2, heights)


def _error_over_that_of_draws(
    sums: Array, total: float, density: Array, heights: Array, masses: Array
) -> float:
    """The largest ratio of a region's standard error on the grid to the one that draws give."""
    worst = 0.0
    for height, mass in boxes.spaced_rows(np.column_stack([heights, masses]), _CHECKED_LEVELS):
        on_grid = _counting_error(sums, density >= height) / total
        by_draws = np.sqrt(max(mass * (1 - mass), _LEAST_VARIANCE) / DRAWS)
        worst = max(worst, on_grid / by_draws)
    return worst


def _counting_error(cell_masses: Array, region: Mask) -> float:
    """The standard error of a region's mass, if each cell on its edge is rounded independently."""
    variance = 0.0
    for axis in range(cell_masses.ndim):
        lines = np.moveaxis(cell_masses, axis, 0)
        inside = np.moveaxis(region, axis, 0)
        on_edge = inside[1:] != inside[:-1]
        edge_masses = lines[1:][on_edge]
        variance += np.square(edge_masses).sum() / 12  # A uniform error has the variance 1/12.
    return variance**0.5
