"""The MMD of a coreset, measured apart from the solver that chose it."""

import math

import numpy as np
from scipy.linalg import cho_solve

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.methods.adaptive.simplex_qp import cholesky
from kdecore.methods.problem import MMDProblem

_LANDMARKS, _PROBES = 1024, 2048
_PRECISION = 1e-14


def discrepancy(problem: MMDProblem, core: Coreset) -> tuple[float, bool]:
    """The MMD in the units of the user's kernel, and whether it is an estimate."""
    points, weights = problem.points[core.indices], core.weights
    fitted = problem.gram_product(points, points, weights)
    loss = weights @ (fitted - 2 * problem.row_means(core.indices, _PRECISION))
    norm = problem.squared_norm(_PRECISION)
    square = loss + (_estimated_norm(problem, points) if norm is None else norm)
    return math.sqrt(max(float(square), 0) * problem.unit), norm is None


def _estimated_norm(problem: MMDProblem, chosen: Array) -> float:
    """‖f‖² = <f, h> + E[(f - h)(X)], for any h. The seed is fixed.

    Here h is f's projection on the kernels of some landmarks, so that little is left to chance.
    """
    rng, n = np.random.default_rng(0), len(problem.points)
    drawn = problem.points[rng.choice(n, _LANDMARKS + _PROBES, p=problem.weights)]
    landmarks, probes = np.vstack([chosen[:2048], drawn[:_LANDMARKS]]), drawn[_LANDMARKS:]
    means = problem.means(landmarks, _PRECISION)
    gram = problem.gram(landmarks) + 1e-9 * np.eye(len(landmarks))
    weights = cho_solve((cholesky(gram), False), means)
    rest = problem.means(probes, _PRECISION) - problem.gram_product(probes, landmarks, weights)
    return float(weights @ means + rest.mean())
