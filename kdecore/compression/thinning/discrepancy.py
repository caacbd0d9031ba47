"""The MMD of a coreset, measured independently of the solver that chose it.

A distribution's kernel mean, or embedding, is the function x → E k(x, X). A problem's `means` and
`row_means` evaluate the target's embedding, at any points and at its own rows.
"""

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
    # For the coreset's embedding g and the target's f, MMD² is ‖g‖² - 2<f, g> + ‖f‖².
    points = problem.points[core.indices]
    coreset_embedding = problem.gram_product(points, points, core.weights)
    target_embedding = problem.row_means(core.indices, _TOLERANCE)
    coreset_terms = float(core.weights @ (coreset_embedding - 2 * target_embedding))

    squared_norm = problem.squared_norm(_TOLERANCE)
    is_estimated = squared_norm is None
    if squared_norm is None:
        squared_norm = _estimated_squared_norm(problem, points)
    squared_mmd = max(coreset_terms + squared_norm, 0)  # Rounding can leave it below zero.
    return math.sqrt(squared_mmd * problem.unit), is_estimated


def _estimated_squared_norm(problem: MMDProblem, coreset_points: Array) -> float:
    """Estimate the squared norm of the target's embedding f, from rows drawn with a fixed seed.

    For any function h, ‖f‖² = <f, h> + E[(f - h)(X)], where X is a random row. Here h is the
    projection of f on the kernels of some landmarks, so the random term is small. That term is
    averaged over other rows, the probes.
    """
    rng = np.random.default_rng(0)
    rows = rng.choice(len(problem.points), _DRAWN_LANDMARKS + _PROBES, p=problem.weights)
    drawn_landmarks, probes = np.split(problem.points[rows], [_DRAWN_LANDMARKS])
    landmarks = np.vstack([coreset_points[:_MOST_CORESET_LANDMARKS], drawn_landmarks])

    embedding_at_landmarks = problem.means(landmarks, _TOLERANCE)
    gram = problem.gram(landmarks) + _RIDGE * np.eye(len(landmarks))
    is_lower = False
    coefficients = cho_solve((cholesky(gram), is_lower), embedding_at_landmarks)
    projection = problem.gram_product(probes, landmarks, coefficients)
    residuals = problem.means(probes, _TOLERANCE) - projection
    return float(coefficients @ embedding_at_landmarks + residuals.mean())
