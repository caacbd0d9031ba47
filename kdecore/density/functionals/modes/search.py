"""Where the climbs start, and which of their ends are the same mode. Lengths are in bandwidths."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kdecore._utils.validation import Array, Indices, Mask, TooLargeError
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.functionals.modes.climbing import Climbers, compass_search
from kdecore.density.functionals.modes.surface import Surface, one_in_each_cell

_FAINTEST = 1e-9
"""Below this share of the peak, a fast sum's own error could make a maximum."""
_CELLS_PER_BANDWIDTH = {1: 64, 2: 8, 3: 3}
"""The least resolution of the grid of starts, for each dimension in which a grid is used."""
_FEWEST_CELLS = 2**16
_MOST_CELLS = 2**23
_MANY_STARTS = 2**14
_START_SPACING = 1 / 2
_MOST_PAIRS = 2**31
_JITTER = 1e-5
_SAME_HEIGHT = 1e-8
_SAME_POINT = 1e-4
_PLATEAU_REACH = 2.0
"""Maxima this close together are tested for lying on one plateau."""
_OFF_CENTRE = 0.38
"""The test climbs from this share of the way between two maxima. The middle could be a saddle."""
_MOST_DRIFT = 1 / 50
"""On a plateau, that climb moves less than this share of the way towards either maximum."""


class _Starts(NamedTuple):
    points: Array
    widths: Array
    """The width of the kernels around each point, in units of the narrowest."""


def modes(kde: Any) -> Array:
    """Return the estimate's local maxima in the data's units, the highest first."""
    coordinates = Coordinates(kde)
    surface = Surface(coordinates)
    starts = _peaks_of_a_grid(coordinates)
    if starts is None:
        starts = _spaced_data_points(coordinates)
    points, widths = starts
    # A start that lies on an axis of symmetry could otherwise end at a saddle.
    points = surface.moved(points, np.random.default_rng(0).normal(0, _JITTER, points.shape))
    # The compass search may lead a point off a saddle or a wall, so the points climb twice.
    for _ in range(2):
        climbers = Climbers(surface, points, widths)
        kept = np.flatnonzero(climbers.climb(merge=True))
        kept = kept[one_in_each_cell(climbers.points[kept] / surface.unit, _SAME_POINT)]
        points = compass_search(surface, climbers.points[kept])
        widths = widths[kept]
    return coordinates.to_data(_distinct(surface, surface.snapped(points)))


def _peaks_of_a_grid(coordinates: Coordinates) -> _Starts | None:
    """Return the nodes of a fine grid that no neighbour exceeds, or None if no such grid fits."""
    box = coordinates.support(_FAINTEST)
    d = box.shape[1]
    if d not in _CELLS_PER_BANDWIDTH or coordinates.domain.spherical:
        return None
    cells = max(_FEWEST_CELLS, _CELLS_PER_BANDWIDTH[d] ** d * coordinates.volume(box))
    if cells > _MOST_CELLS:
        return None
    axes, sums, density = coordinates.on_cells(box, cells, tol=_FAINTEST / 100)
    edge_rules = ["wrap" if wrapped else "nearest" for wrapped in coordinates.domain.wrapped]
    is_peak = density == maximum_filter(density, size=3, mode=edge_rules)
    is_peak &= sums > _FAINTEST * sums.max()
    nodes = np.nonzero(is_peak)
    points = np.column_stack([axis[i] for axis, i in zip(axes, nodes, strict=True)])
    if len(points) > _MANY_STARTS:  # On a plateau, rounding makes peaks everywhere.
        points = points[one_in_each_cell(points / coordinates.narrowest, _START_SPACING)]
    return _Starts(points, widths=np.ones(len(points)))


def _spaced_data_points(coordinates: Coordinates) -> _Starts:
    """Return one data point from each occupied cell of a grid, for each width of kernel."""
    groups = []
    widths = []
    for _, part in coordinates.sums.parts:
        rows = one_in_each_cell(part.points / part.scale, _START_SPACING)
        groups.append(part.points[rows])
        widths.append(np.full(len(rows), part.scale[0] / coordinates.narrowest[0]))
    points = np.vstack(groups)
    n, d = coordinates.sums.points.shape
    if d > 3 and len(points) * n > _MOST_PAIRS:
        raise TooLargeError(
            f"in {d} dimensions modes would climb from {len(points):,} starts over {n:,} points, "
            f"which is over the limit of {_MOST_PAIRS:,} pairs; compress the estimate first"
        )
    return _Starts(points, np.concatenate(widths))


def _distinct(surface: Surface, points: Array) -> Array:
    """Return one point for each mode, the highest first. Points on one plateau are one mode."""
    heights = surface.heights(points)
    firsts, seconds = _close_pairs(surface, points)
    chords = surface.steps_between(points[firsts], points[seconds])
    is_one_mode = np.abs(chords).max(axis=1) < _SAME_POINT
    is_equally_high = np.abs(heights[firsts] - heights[seconds]) < _SAME_HEIGHT
    level_rows = firsts[is_equally_high]
    is_one_mode[is_equally_high] |= _is_plateau(
        surface, points[level_rows], heights[level_rows], chords[is_equally_high]
    )

    links = firsts[is_one_mode], seconds[is_one_mode]
    graph = coo_array((np.ones(is_one_mode.sum()), links), shape=(len(points), len(points)))
    _, mode_of_point = connected_components(graph, directed=False)
    highest_first = np.argsort(-heights, kind="stable")
    _, first_of_each_mode = np.unique(mode_of_point[highest_first], return_index=True)
    return points[highest_first[np.sort(first_of_each_mode)]]


def _close_pairs(surface: Surface, points: Array) -> tuple[Indices, Indices]:
    """Return the first and second rows of the pairs of points within `_PLATEAU_REACH`."""
    wrapped = surface.wrapped
    origin = np.where(wrapped, surface.lows, 0)
    scaled = (points - origin) / surface.unit
    periods = surface.periods / surface.unit
    scaled[:, wrapped] %= periods[wrapped]
    tree = KDTree(scaled, boxsize=periods if periods.any() else None)
    pairs = tree.query_pairs(_PLATEAU_REACH, output_type="ndarray")
    return pairs[:, 0], pairs[:, 1]


def _is_plateau(surface: Surface, points: Array, heights: Array, chords: Array) -> Mask:
    """Say whether each maximum is joined, by a plateau or a level ridge, to its chord's other end.

    If it is, a climb from between the two reaches their height without drifting towards either.
    """
    between = surface.moved(points, _OFF_CENTRE * chords)
    climbers = Climbers(surface, between, widths=np.ones(len(between)))
    climbers.climb(merge=False)
    is_as_high = surface.heights(climbers.points) > heights - _SAME_HEIGHT
    climbs = surface.steps_between(between, climbers.points)
    drifts = np.abs(np.sum(climbs * chords, axis=1))
    return is_as_high & (drifts < _MOST_DRIFT * np.square(chords).sum(axis=1))
