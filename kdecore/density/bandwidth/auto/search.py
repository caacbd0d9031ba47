"""The kernel with the least risk as estimated from the sample's spectrum.

One lattice resolves only a limited range of widths, so the search goes in rounds. Each round
whitens the points by the last round's kernel, and measures widths as multiples of that kernel's.
The thresholds were tuned on test densities.
"""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.shapes import (
    NoDensityError,
    Shape,
    at_least,
    check_thickness,
    minimise_mise,
)
from kdecore.density.bandwidth.auto.spectrum import Spectrum

_MOST_ROUNDS = 24
_TRIAL_WIDTHS = 2.0 ** (np.arange(6, -33, -1) / 4)
"""The widths that a round tries, from 2.8 down to 1/256."""
_TRIAL_STEP = 1.2
"""This is just above the ratio of successive trial widths."""
_RESOLUTION_MARGIN = 1.25
"""A width within this factor of the lattice's resolution may be limited by the lattice."""
_NARROWEST_SETTLED = 1 / 4
_WIDEST_SETTLED = 1.6
"""The search ends with a round whose widths are all resolved, and all between these two."""
_ZOOM = 2.5
"""If a round resolves none of its widths, the next starts from a kernel this much narrower."""


def by_spectrum(cloud: Cloud, shape: Shape, start: Array) -> tuple[Array, float]:
    """Return the best kernel's covariance, and by how many standard errors it beats `start`."""
    covariance = start
    for _ in range(_MOST_ROUNDS):
        root = np.linalg.cholesky(covariance)
        whiten = np.linalg.inv(root)
        spectrum = Spectrum(cloud, whiten)
        best = _least_risk(spectrum, cloud, whiten, shape)
        covariance = root @ best @ root.T
        check_thickness(covariance)
        widths = np.sqrt(np.linalg.eigvalsh(best))
        least_resolved = _RESOLUTION_MARGIN * spectrum.resolution
        least_settled = max(least_resolved, _NARROWEST_SETTLED)
        if widths.min() > least_settled and widths.max() < _WIDEST_SETTLED:
            break
        if widths.max() < least_resolved:
            covariance /= _ZOOM**2
    else:
        # A kernel that still halves in the last round is collapsing onto a line or a plane.
        can_flatten = cloud.dim > 1 and shape is not Shape.ROUND
        if can_flatten and widths.min() < 1 / 2:
            raise NoDensityError
    gain, error = spectrum.cross_validation(best, whiten @ start @ whiten.T)
    evidence = gain / error if error else 0.0
    return covariance, evidence


def _least_risk(spectrum: Spectrum, cloud: Cloud, whiten: Array, shape: Shape) -> Array:
    """Return the best covariance that this spectrum resolves, in its whitened coordinates."""
    # The kernel is no narrower than half the rounding step, nor than the lattice resolves.
    directions, half_steps, _ = np.linalg.svd(whiten * cloud.steps / 2)
    floors = np.maximum(half_steps, spectrum.resolution)
    least_root = directions * floors
    # A flat density between walls has no best bandwidth: half their distance is wide enough.
    half_sides = (cloud.box[1] - cloud.box[0]) / 2 * whiten.diagonal()
    ceilings = np.minimum(half_sides, _TRIAL_WIDTHS[0])

    def constrain(covariance: Array) -> Array:
        shrinking = np.minimum(ceilings / np.sqrt(covariance.diagonal()), 1)
        return at_least(covariance * shrinking * shrinking[:, None], least_root)

    # The descent starts from the best trial width. Trials go one step below the lowest floor.
    is_worth_trying = floors.min() < _TRIAL_STEP * _TRIAL_WIDTHS
    count = max(np.count_nonzero(is_worth_trying), 1)
    widths = np.maximum(_TRIAL_WIDTHS[:count, None], floors)
    # Each row of `widths` gives one covariance, with those widths along the `directions`.
    candidates = (directions * widths[:, None] ** 2) @ directions.T
    start = candidates[np.argmin(spectrum.risks(candidates))]
    return shape.nearest(minimise_mise(spectrum.bias_to_variance, start, shape, constrain))
