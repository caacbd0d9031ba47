"""The local maxima of an estimate, by climbing from many starts at once.

Places are aligned points. The height is the log-density in the data's units, and lengths are in
the narrowest bandwidths.
"""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kdecore._utils.cells import cell_labels
from kdecore._utils.validation import Array, Indices, Mask, TooLargeError
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.functionals.gradients import Slopes

_FAINTEST = 1e-9
"""Of the peak on the smoothing scale. Below it, a fast sum's own error could make a maximum."""
_CELLS_PER_BANDWIDTH = {1: 64, 2: 8, 3: 3}
_FEWEST_CELLS, _MOST_CELLS, _MANY_STARTS = 2**16, 2**23, 2**14
_MOST_PAIRS = 2**31
_NOISE, _SAME_HEIGHT, _SAME_PLACE = 1e-10, 1e-8, 1e-4
_MOST_STEPS = 400


def modes(kde: Any) -> Array:
    coordinates = Coordinates(kde)
    surface = _Surface(coordinates)
    places, widths = _peaks_of_a_grid(coordinates) or _points_in_each_cell(coordinates)
    # A start that lies on an axis of symmetry could otherwise end at a saddle.
    places = surface.moved(places, np.random.default_rng(0).normal(0, 1e-5, places.shape))
    for _ in range(2):
        places, kept = _climb(surface, places, widths, merge=True)
        rows = np.flatnonzero(kept)[_one_in_each_cell(places[kept] / surface.unit, _SAME_PLACE)]
        places, widths = _poll(surface, places[rows]), widths[rows]
    return coordinates.to_data(_distinct(surface, surface.snapped(places)))


class _Surface:
    """The log-density, up to a constant, and movement within the domain."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.slopes = coordinates, Slopes(coordinates, reused=True)
        self.domain, self.unit = coordinates.domain, coordinates.narrowest
        self.box, self.wrapped = coordinates.sums.box, self.domain.wrapped
        self.periods = np.where(self.wrapped, self.box[1] - self.box[0], 0)

    def at(self, places: Array) -> tuple[Array, Array]:
        """The heights, and the gradients without any part that leads out of the domain."""
        sums, slopes = self.slopes.at(places)
        heights = np.log(sums, out=np.full(len(sums), -np.inf), where=sums > 0)
        slopes /= np.where(sums > 0, sums, np.inf)[:, None]
        if self.coordinates.stretched:
            heights += self.coordinates.log_jacobian(places)
            extra = self.domain.log_jacobian_slope(self.coordinates.to_smooth(places))
            slopes += extra if self.coordinates.root is None else extra @ self.coordinates.root
        if self.domain.spherical:
            slopes -= places * np.sum(places * slopes, axis=1, keepdims=True)
        blocked = np.where(slopes < 0, places <= self.box[0], places >= self.box[1])
        return heights, np.where(blocked & ~self.wrapped, 0, slopes * self.unit)

    def moved(self, places: Array, steps: Array) -> Array:
        places = places + steps * self.unit
        if self.domain.spherical:
            return places / np.linalg.norm(places, axis=-1, keepdims=True)
        low, periods = self.box[0, self.wrapped], self.periods[self.wrapped]
        places[..., self.wrapped] = low + (places[..., self.wrapped] - low) % periods
        return np.clip(places, *self.box)

    def steps_between(self, starts: Array, ends: Array) -> Array:
        gaps = ends - starts
        turns = np.round(gaps / np.where(self.wrapped, self.periods, np.inf))
        return (gaps - turns * self.periods) / self.unit

    def snapped(self, places: Array) -> Array:
        """What has converged to a wall is put on it, and to the seam at the period's start."""
        for wall, end in zip(self.box, np.where(self.wrapped, self.box[0], self.box), strict=True):
            places = np.where(np.abs(places - wall) < 1e-6 * self.unit, end, places)
        return places


def _peaks_of_a_grid(coordinates: Coordinates) -> tuple[Array, Array] | None:
    """The nodes that no neighbour exceeds, if a fine grid fits."""
    box = coordinates.support(_FAINTEST)
    d = box.shape[1]
    if d > 3 or coordinates.domain.spherical:
        return None
    cells = max(_FEWEST_CELLS, _CELLS_PER_BANDWIDTH[d] ** d * coordinates.volume(box))
    if cells > _MOST_CELLS:
        return None
    axes, sums, density = coordinates.on_cells(box, cells, _FAINTEST / 100)
    edges = ["wrap" if wrapped else "nearest" for wrapped in coordinates.domain.wrapped]
    peaks = (density == maximum_filter(density, 3, mode=edges)) & (sums > _FAINTEST * sums.max())
    places = np.column_stack([axis[i] for axis, i in zip(axes, np.nonzero(peaks), strict=True)])
    if len(places) > _MANY_STARTS:  # On a plateau, rounding makes peaks everywhere.
        places = places[_one_in_each_cell(places / coordinates.narrowest, 1 / 2)]
    return places, np.ones(len(places))


def _points_in_each_cell(coordinates: Coordinates) -> tuple[Array, Array]:
    """A point from each occupied cell half a bandwidth wide, and its kernel's width."""
    places, widths = [], []
    for _, part in coordinates.sums.parts:
        places.append(part.points[_one_in_each_cell(part.points / part.scale, 1 / 2)])
        widths.append(np.full(len(places[-1]), part.scale[0] / coordinates.narrowest[0]))
    starts, (n, d) = np.vstack(places), coordinates.sums.points.shape
    if d > 3 and len(starts) * n > _MOST_PAIRS:
        raise TooLargeError(
            f"in {d} dimensions modes would climb from {len(starts):,} starts over {n:,} points, "
            f"which is over the limit of {_MOST_PAIRS:,} pairs; compress the estimate first"
        )
    return starts, np.concatenate(widths)


def _one_in_each_cell(points: Array, side: float) -> Indices:
    return np.unique(cell_labels(points, side)[0], return_index=True)[1]


def _climb(surface: _Surface, places: Array, widths: Array, *, merge: bool) -> tuple[Array, Mask]:
    """BFGS with steps of at most half a kernel's width. For a Gaussian, the first is mean shift.

    It returns where each climber ends, and whether it went all the way. With `merge`, one stops
    where it meets another, or strides past a start that is higher than its own.
    """
    places, (heights, slopes) = places.copy(), surface.at(places)
    inverse = widths[:, None, None] ** 2 * np.eye(places.shape[1])
    radii, kept = widths / 4, np.isfinite(heights)
    active = np.flatnonzero(kept)
    starts, first_heights = KDTree(places / surface.unit), np.append(heights, -np.inf)
    for _ in range(_MOST_STEPS):
        steps = np.einsum("iab,ib->ia", inverse[active], slopes[active])
        lengths = np.linalg.norm(steps, axis=1)
        going = (np.minimum(lengths, radii[active]) > 1e-9) & (abs(slopes[active]) > 1e-9).any(1)
        if not going.any():
            break
        active, steps, lengths = active[going], steps[going], lengths[going]
        allowed = np.minimum(lengths, radii[active])
        trials = surface.moved(places[active], steps * (allowed / lengths)[:, None])
        new_heights, new_slopes = surface.at(trials)
        taken = surface.steps_between(places[active], trials)
        better = (new_heights >= heights[active] - _NOISE) & taken.any(axis=1)
        radii[active] = np.where(better, np.minimum(2 * radii, widths / 2)[active], allowed / 4)
        rows = active[better]
        inverse[rows] = _updated(inverse[rows], taken[better], slopes[rows] - new_slopes[better])
        places[rows], heights[rows] = trials[better], new_heights[better]
        slopes[rows] = new_slopes[better]
        if merge and len(active) > 256:
            kept[active] = False
            nearest = starts.query(places[active] / surface.unit, distance_upper_bound=1 / 2)[1]
            striding = better & (allowed >= widths[active] / 2)
            active = active[~(striding & (first_heights[nearest] > first_heights[active]))]
            active = active[_one_in_each_cell(places[active] / surface.unit, 1 / 32)]
            kept[active] = True
    return places, kept


def _updated(inverse: Array, steps: Array, changes: Array) -> Array:
    """The BFGS update of inverse curvatures. Where the surface bends upward, steps are doubled."""
    bends = np.sum(steps * changes, axis=1)
    concave = bends > 1e-8 * np.sum(steps * steps, axis=1)
    scaled = steps / np.where(concave, bends, np.inf)[:, None]
    across = np.eye(steps.shape[1]) - scaled[:, :, None] * changes[:, None]
    updated = across @ inverse @ across.mT + scaled[:, :, None] * steps[:, None]
    growing = ~concave & (np.abs(inverse).max(axis=(1, 2), initial=0) < 1e9)
    return updated * np.where(growing, 2, 1)[:, None, None]


def _poll(surface: _Surface, places: Array) -> Array:
    """Compass search. It settles on a kink, and leaves a wall where the density is least."""
    d, smooth = places.shape[1], surface.coordinates.sums.profile.spectrum is not None
    compass, heights = np.vstack([np.eye(d), -np.eye(d)]), surface.at(places)[0]
    radii = np.full(len(places), 2.0**-7 if smooth else 2.0**-12)
    for _ in range(_MOST_STEPS):
        if not len(active := np.flatnonzero(radii > (2.0**-8 if smooth else _NOISE))):
            break
        trials = surface.moved(places[active, None], radii[active, None, None] * compass)
        found = surface.at(trials.reshape(-1, d))[0].reshape(len(active), -1)
        better = found.max(axis=1) > heights[active] + _NOISE
        rows, best = active[better], found.argmax(axis=1)[better]
        places[rows], heights[rows] = trials[better, best], found[better, best]
        radii[active] = np.where(better, np.minimum(2 * radii[active], 1 / 4), radii[active] / 4)
    return places


def _distinct(surface: _Surface, places: Array) -> Array:
    """One place for each summit, the highest first. Places on one plateau are one summit."""
    heights, origin = surface.at(places)[0], np.where(surface.wrapped, surface.box[0], 0)
    scaled, periods = (places - origin) / surface.unit, surface.periods / surface.unit
    scaled[:, surface.wrapped] %= periods[surface.wrapped]
    tree = KDTree(scaled, boxsize=periods if periods.any() else None)
    a, b = tree.query_pairs(2.0, output_type="ndarray").T
    steps = surface.steps_between(places[a], places[b])
    same = np.abs(steps).max(axis=1) < _SAME_PLACE
    level = np.abs(heights[a] - heights[b]) < _SAME_HEIGHT
    # From between two places on a plateau or a level ridge, the way up leads to neither of them.
    chords = steps[level]
    between = surface.moved(places[a[level]], 0.38 * chords)
    ends = _climb(surface, between, np.ones(len(between)), merge=False)[0]
    drift = np.abs(np.sum(surface.steps_between(between, ends) * chords, axis=1))
    as_high = surface.at(ends)[0] > heights[a[level]] - _SAME_HEIGHT
    level[level] = as_high & (drift < np.square(chords).sum(axis=1) / 50)
    joined = same | level
    graph = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), shape=(len(places),) * 2)
    order = np.argsort(-heights, kind="stable")
    summits = connected_components(graph, directed=False)[1][order]
    return places[order[np.sort(np.unique(summits, return_index=True)[1])]]
