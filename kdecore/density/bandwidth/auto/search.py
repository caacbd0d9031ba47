"""The second choice of kernel: the least estimated risk, sought on ever finer lattices."""

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.shapes import (
    NoDensityError,
    Shape,
    at_least,
    check_thickness,
    settle,
)
from kdecore.density.bandwidth.auto.spectrum import Spectrum

_MOST_ROUNDS = 24
_LADDER = 2.0 ** (np.arange(6, -33, -1) / 4)
"""The widths that a round tries, over that of the kernel that it starts from."""
_LEAP = 2.5
"""How far the next round looks past a kernel that is as narrow as this round could tell."""


def by_spectrum(cloud: Cloud, shape: Shape, start: Array) -> tuple[Array, float]:
    """The kernel's covariance, and by how many standard errors it is better than `start`."""
    covariance = start
    for _ in range(_MOST_ROUNDS):
        root = np.linalg.cholesky(covariance)
        whiten = np.linalg.inv(root)
        spectrum = Spectrum(cloud, whiten)
        best = _least_risk(spectrum, cloud, whiten, shape)
        covariance = root @ best @ root.T
        check_thickness(covariance)
        narrowest, widest = np.sqrt(np.linalg.eigvalsh(best)[[0, -1]])
        unresolved = 1.25 * spectrum.resolution
        if narrowest > max(unresolved, 1 / 4) and widest < 1.6:
            break
        if widest < unresolved:
            covariance /= _LEAP**2
    else:
        if narrowest < 1 / 2 and shape is not Shape.ROUND and cloud.dim > 1:
            raise NoDensityError
    gain, error = spectrum.cross_validation(best, whiten @ start @ whiten.T)
    return covariance, gain / error if error else 0.0


def _least_risk(spectrum: Spectrum, cloud: Cloud, whiten: Array, shape: Shape) -> Array:
    """The best kernel that this spectrum can tell, on the axes that `whiten` gives."""
    directions, floors, _ = np.linalg.svd(whiten * cloud.steps / 2)
    floors = np.maximum(floors, spectrum.resolution)
    least = directions * floors
    # A flat density between walls has no best bandwidth: half their distance is wide enough.
    ceilings = np.minimum((cloud.box[1] - cloud.box[0]) / 2 * whiten.diagonal(), _LADDER[0])

    def limit(covariance: Array) -> Array:
        squeeze = np.minimum(ceilings / np.sqrt(covariance.diagonal()), 1)
        return at_least(covariance * squeeze * squeeze[:, None], least)

    rungs = max(np.count_nonzero(floors.min() < 1.2 * _LADDER), 1)
    widths = np.maximum(_LADDER[:rungs, None], floors)
    candidates = (directions * widths[:, None] ** 2) @ directions.T
    start = candidates[np.argmin(spectrum.risks(candidates))]
    return shape.nearest(settle(spectrum.balance, start, shape, limit))
