"""The forms that the kernel's covariance may take, and the descent to the best one."""

from collections.abc import Callable
from enum import Enum

import numpy as np

from kdecore._utils.validation import Array

_MOST_STEPS = 12
_SETTLED = 0.015
_THINNEST = 1e-12
"""The least eigenvalue of a correlation matrix that is told from rounding."""


class NoDensityError(Exception):
    """Much of the weight lies on a line or a plane, where ever thinner kernels fit ever better."""


class Shape(Enum):
    ROUND = "round"
    DIAGONAL = "diagonal"
    FULL = "full"

    def nearest(self, matrix: Array) -> Array:
        """The part of a symmetric matrix that has this shape."""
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
    if len(covariance) == 1:
        return
    if covariance.diagonal().min() <= 0:
        raise NoDensityError
    _, correlation = widths_and_correlation(covariance)
    if np.linalg.eigvalsh(correlation)[0] < _THINNEST:
        raise NoDensityError


def narrowing(wide: Array, narrow: Array) -> float:
    """The ratio of two kernels' widths, in geometric mean."""
    logs = np.linalg.slogdet(np.array([wide, narrow]))[1]
    return float(np.exp((logs[0] - logs[1]) / (2 * len(wide))))


def at_least(covariance: Array, least: Array) -> Array:
    """The covariance, widened just enough to hold the kernel whose square root is `least`."""
    if not least.any():
        return covariance
    # By Gershgorin's theorem, which spares most calls a factorisation.
    margin = covariance - least @ least.T
    if (2 * margin.diagonal() >= np.abs(margin).sum(axis=0)).all():
        return covariance
    root = np.linalg.cholesky(covariance)
    directions, lengths, _ = np.linalg.svd(np.linalg.solve(root, least))
    axes = root @ directions * np.maximum(lengths, 1)
    return axes @ axes.T


def between(start: Array, end: Array, share: float) -> Array:
    """The covariance that is this share of the way, geometrically, and never past either end."""
    if not 0 < share < 1:
        return end if share >= 1 else start
    root = np.linalg.cholesky(start)
    directions, lengths, _ = np.linalg.svd(np.linalg.solve(root, np.linalg.cholesky(end)))
    axes = root @ directions * lengths**share
    return axes @ axes.T


def settle(
    balance: Callable[[Array], Array], start: Array, shape: Shape, limit: Callable[[Array], Array]
) -> Array:
    """The covariance at which a wider kernel would add as much squared bias as it saves variance.

    `balance(root)` is the ratio of those two changes, as a matrix on the axes of the kernel with
    that square root. It grows as the covariance to the power (d + 4) / 2, which sets the step.
    """
    covariance = limit(start)
    power = -1 / (len(start) + 4)
    for _ in range(_MOST_STEPS):
        root = np.asarray(np.linalg.cholesky(covariance), float)
        ratios, directions = np.linalg.eigh(shape.nearest(balance(root)))
        # Noise can make an estimated bias fall as the kernel widens.
        factors = np.maximum(ratios, 1 / 8) ** power
        axes = root @ directions * factors
        covariance = limit(axes @ axes.T)
        if np.abs(factors - 1).max() < _SETTLED:
            break
    return covariance
