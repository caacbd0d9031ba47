"""Two ways to move many points uphill at once: BFGS, and compass search."""

import numpy as np
from scipy.spatial import KDTree

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.density.functionals.modes.surface import Surface, one_in_each_cell

_MOST_STEPS = 400
_HEIGHT_NOISE = 1e-10
_NEGLIGIBLE = 1e-9
"""A climber has converged once its step or its slope is below this."""
_FEWEST_TO_MERGE = 256
_MERGING_CELL = 1 / 32
_LEAST_CURVATURE = 1e-8
_LARGEST_INVERSE_HESSIAN = 1e9
_LONGEST_COMPASS_STEP = 1 / 4


class Climbers:
    """Points that climb by BFGS, each within a trust region of at most half its kernel's width.

    For a Gaussian kernel, the first step is that of mean shift.
    """

    def __init__(self, surface: Surface, starts: Array, widths: Array) -> None:
        self.points = starts.copy()
        self._surface = surface
        self._widths = widths
        self._heights, self._slopes = surface.heights_and_slopes(starts)
        self._inverse_hessians = widths[:, None, None] ** 2 * np.eye(starts.shape[1])
        self._radii = widths / 4
        self._start_tree = KDTree(starts / surface.unit)
        # Where no start is near, the tree gives the index after the last, which finds this -inf.
        self._start_heights = np.append(self._heights, -np.inf)

    def climb(self, *, merge: bool) -> Mask:
        """Move `points` uphill, and say which of them went all the way to a maximum.

        With `merge`, a climber is dropped if another is bound to reach the same maximum.
        """
        is_kept = np.isfinite(self._heights)
        active = np.flatnonzero(is_kept)
        for _ in range(_MOST_STEPS):
            steps = np.einsum("iab,ib->ia", self._inverse_hessians[active], self._slopes[active])
            lengths = np.minimum(np.linalg.norm(steps, axis=1), self._radii[active])
            is_sloping = (np.abs(self._slopes[active]) > _NEGLIGIBLE).any(axis=1)
            is_moving = is_sloping & (lengths > _NEGLIGIBLE)
            if not is_moving.any():
                break
            active = active[is_moving]
            lengths = lengths[is_moving]
            has_risen = self._try_steps(active, steps[is_moving], lengths)
            if merge and len(active) > _FEWEST_TO_MERGE:
                took_longest_step = has_risen & (lengths >= self._widths[active] / 2)
                is_kept[active] = False
                active = self._worth_following(active, took_longest_step)
                is_kept[active] = True
        return is_kept

    def _try_steps(self, active: Indices, directions: Array, lengths: Array) -> Mask:
        """Take each step that does not lead downhill, and say which were taken."""
        steps = directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
        trials = self._surface.moved(self.points[active], steps)
        heights, slopes = self._surface.heights_and_slopes(trials)
        # A wall may have cut a step short, so the steps are measured again.
        steps = self._surface.steps_between(self.points[active], trials)
        is_taken = (heights >= self._heights[active] - _HEIGHT_NOISE) & steps.any(axis=1)

        grown_radii = np.minimum(2 * self._radii[active], self._widths[active] / 2)
        self._radii[active] = np.where(is_taken, grown_radii, lengths / 4)
        moved = active[is_taken]
        slope_decreases = self._slopes[moved] - slopes[is_taken]
        self._inverse_hessians[moved] = _bfgs_update(
            self._inverse_hessians[moved], steps[is_taken], slope_decreases
        )
        self.points[moved] = trials[is_taken]
        self._heights[moved] = heights[is_taken]
        self._slopes[moved] = slopes[is_taken]
        return is_taken

    def _worth_following(self, active: Indices, took_longest_step: Mask) -> Indices:
        """Return `active` without the climbers that meet another, or pass near a higher start."""
        scaled = self.points[active] / self._surface.unit
        _, nearest = self._start_tree.query(scaled, distance_upper_bound=1 / 2)
        is_near_higher_start = self._start_heights[nearest] > self._start_heights[active]
        is_needed = ~(took_longest_step & is_near_higher_start)
        needed = active[is_needed]
        return needed[one_in_each_cell(scaled[is_needed], _MERGING_CELL)]


def _bfgs_update(inverse_hessians: Array, steps: Array, slope_decreases: Array) -> Array:
    """Return updated inverse Hessians. Where the surface is not concave, they are just doubled."""
    curvatures = np.sum(steps * slope_decreases, axis=1)
    is_concave = curvatures > _LEAST_CURVATURE * np.sum(steps * steps, axis=1)
    scaled_steps = steps / np.where(is_concave, curvatures, np.inf)[:, None]
    projectors = np.eye(steps.shape[1]) - scaled_steps[:, :, None] * slope_decreases[:, None]
    outer_products = scaled_steps[:, :, None] * steps[:, None]
    updated = projectors @ inverse_hessians @ projectors.mT + outer_products

    sizes = np.abs(inverse_hessians).max(axis=(1, 2), initial=0)
    updated[~is_concave & (sizes < _LARGEST_INVERSE_HESSIAN)] *= 2
    return updated


def compass_search(surface: Surface, points: Array) -> Array:
    """Move the points uphill by steps along the axes, in place, and return them.

    Unlike BFGS, this settles on a kink, and leaves a wall at which the density has a minimum.
    """
    d = points.shape[1]
    is_smooth = surface.coordinates.sums.profile.spectrum is not None
    # On a smooth surface BFGS has converged, and one round shows whether it is at a maximum.
    first_radius = 2.0**-7 if is_smooth else 2.0**-12
    least_radius = 2.0**-8 if is_smooth else 1e-10
    directions = np.vstack([np.eye(d), -np.eye(d)])
    heights = surface.heights(points)
    radii = np.full(len(points), first_radius)
    for _ in range(_MOST_STEPS):
        active = np.flatnonzero(radii > least_radius)
        if len(active) == 0:
            break
        trials = surface.moved(points[active, None], radii[active, None, None] * directions)
        trial_heights = surface.heights(trials.reshape(-1, d)).reshape(len(active), -1)
        can_rise = trial_heights.max(axis=1) > heights[active] + _HEIGHT_NOISE
        best = trial_heights[can_rise].argmax(axis=1)
        points[active[can_rise]] = trials[can_rise, best]
        heights[active[can_rise]] = trial_heights[can_rise, best]
        grown_radii = np.minimum(2 * radii[active], _LONGEST_COMPASS_STEP)
        radii[active] = np.where(can_rise, grown_radii, radii[active] / 4)
    return points
