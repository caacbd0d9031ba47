"""The MMD of a coreset, measured apart from the solver that chose it."""

import math

import numpy as np
from scipy.linalg import cho_solve

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.methods.adaptive.simplex_qp import cholesky
from kdecore.methods.problem import MMDProblem

_DRAWN_LANDMARKS = 1024
_MOST_CORESET_LANDMARKS = 2048
_PROBES = 2048
_TOLERANCE = 1e-14
_RIDGE = 1e-9


def discrepancy(problem: MMDProblem, core: Coreset) -> tuple[float, bool]:
    """Return the MMD in the units of the user's kernel, and whether it is an estimate."""
    # For the coreset's kernel mean g and the target's f, the square is ‖g‖² - 2<f, g> + ‖f‖².
    points = problem.points[core.indices]
    coreset_means = problem.gram_product(points, points, core.weights)
    target_means = problem.row_means(core.indices, _TOLERANCE)
    coreset_terms = float(core.weights @ (coreset_means - 2 * target_means))

    squared_norm = problem.squared_norm(_TOLERANCE)
    is_estimated = squared_norm is None
    if squared_norm is None:
        squared_norm = _estimated_squared_norm(problem, points)
    squared_mmd = max(coreset_terms + squared_norm, 0)  # Rounding can leave it below zero.
    return math.sqrt(squared_mmd * problem.unit), is_estimated


def _estimated_squared_norm(problem: MMDProblem, coreset_points: Array) -> float:
    """Estimate the squared norm of the target's kernel mean f, from rows drawn with a fixed seed.

    For any function h, ‖f‖² = <f, h> + E[(f - h)(X)], where X is a random row. Here h is the
    projection of f on the kernels of some landmarks, so the random term is small. That term is
    averaged over other rows, the probes.
    """
    rng = np.random.default_rng(0)
    rows = rng.choice(len(problem.points), _DRAWN_LANDMARKS + _PROBES, p=problem.weights)
    drawn_landmarks, probes = np.split(problem.points[rows], [_DRAWN_LANDMARKS])
    landmarks = np.vstack([coreset_points[:_MOST_CORESET_LANDMARKS], drawn_landmarks])

    landmark_means = problem.means(landmarks, _TOLERANCE)
    gram = problem.gram(landmarks) + _RIDGE * np.eye(len(landmarks))
    is_lower = False
    coefficients = cho_solve((cholesky(gram), is_lower), landmark_means)
    projection = problem.gram_product(probes, landmarks, coefficients)
    residuals = problem.means(probes, _TOLERANCE) - projection
    return float(coefficients @ landmark_means + residuals.mean())
