"""The forms that the kernel's covariance may take, and the descent to the best one.

A kernel's root is a matrix R for which R R' is the kernel's covariance.
"""

from collections.abc import Callable
from enum import Enum

import numpy as np

from kdecore._utils.validation import Array

_MOST_STEPS = 12
_TOLERANCE = 0.015
"""The descent stops once a step changes no width by more than this fraction."""
_LEAST_RATIO = 1 / 8
"""Noise can make an estimated ratio of bias to variance negative, so it is raised to this."""
_THINNEST = 1e-12
"""A correlation matrix with an eigenvalue below this is singular but for rounding."""


class NoDensityError(Exception):
    """Much of the weight lies on a line or a plane, where ever thinner kernels fit ever better."""


class Shape(Enum):
    ROUND = "round"
    DIAGONAL = "diagonal"
    FULL = "full"

    def nearest(self, matrix: Array) -> Array:
        """Project a symmetric matrix onto the matrices of this shape."""
        if self is Shape.FULL:
            return matrix
        if self is Shape.DIAGONAL:
            return np.diag(matrix.diagonal())
        return np.eye(len(matrix)) * matrix.diagonal().mean()


def widths_and_correlation(covariance: Array) -> tuple[Array, Array]:
    widths = np.sqrt(covariance.diagonal())
    correlation = covariance / widths / widths[:, None]
    return widths, (correlation + correlation.T) / 2


def check_thickness(covariance: Array) -> None:
    """Raise NoDensityError if a covariance of two or more axes is singular."""
    if len(covariance) == 1:
        return
    if covariance.diagonal().min() <= 0:
        raise NoDensityError
    _, correlation = widths_and_correlation(covariance)
    if np.linalg.eigvalsh(correlation)[0] < _THINNEST:
        raise NoDensityError


def narrowing(wide: Array, narrow: Array) -> float:
    """Return how many times narrower the second kernel is, in geometric mean over the axes."""
    log_ratio = np.linalg.slogdet(wide).logabsdet - np.linalg.slogdet(narrow).logabsdet
    return float(np.exp(log_ratio / (2 * len(wide))))


def at_least(covariance: Array, least_root: Array) -> Array:
    """Widen a covariance until no direction is narrower than the kernel with root `least_root`."""
    if not least_root.any():
        return covariance
    # A diagonally dominant excess is positive semidefinite, which spares most calls an SVD.
    excess = covariance - least_root @ least_root.T
    is_diagonally_dominant = (2 * excess.diagonal() >= np.abs(excess).sum(axis=0)).all()
    if is_diagonally_dominant:
        return covariance
    root = _root(covariance)
    directions, width_ratios, _ = np.linalg.svd(np.linalg.solve(root, least_root))
    return _stretched(root, directions, np.maximum(width_ratios, 1))


def between(start: Array, end: Array, share: float) -> Array:
    """Interpolate geometrically between two covariances. `share` is clipped to [0, 1]."""
    if not 0 < share < 1:
        return end if share >= 1 else start
    root = _root(start)
    end_root = _root(end)
    directions, width_ratios, _ = np.linalg.svd(np.linalg.solve(root, end_root))
    return _stretched(root, directions, width_ratios**share)


def _root(covariance: Array) -> Array:
    return np.asarray(np.linalg.cholesky(covariance), float)


def _stretched(root: Array, directions: Array, factors: Array) -> Array:
    """Return a kernel's covariance after it is stretched along directions of its whitened space."""
    new_root = root @ directions * factors
    return new_root @ new_root.T


def minimise_mise(
    bias_to_variance: Callable[[Array], Array],
    start: Array,
    shape: Shape,
    constrain: Callable[[Array], Array],
) -> Array:
    """Return the covariance at which widening would add as much squared bias as it saves variance.

    `bias_to_variance(root)` is the ratio of those two changes for the kernel with that root. It is
    a matrix in that kernel's whitened coordinates, and is the identity at the optimum.
    `constrain` maps each trial covariance to an allowed one.
    """
    covariance = constrain(start)
    # The ratio grows as the width to the power d + 4, so this power of it corrects the width.
    power = -1 / (len(start) + 4)
    for _ in range(_MOST_STEPS):
        root = _root(covariance)
        ratios, directions = np.linalg.eigh(shape.nearest(bias_to_variance(root)))
        factors = np.maximum(ratios, _LEAST_RATIO) ** power
        covariance = constrain(_stretched(root, directions, factors))
        if np.abs(factors - 1).max() < _TOLERANCE:
            break
    return covariance
