"""The Löwner ellipsoid of a symmetric convex function G that is known through its subgradients.

Each subgradient s of a norm G has |s·x| ≤ G(x), so any convex combination M of the matrices s sᵀ
has |x|_M ≤ G(x). The bounds on sensitivities need only this inequality, so they are valid wherever
the search stops. Searching longer makes them tighter.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import null_space

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import nonzero, squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid, principal_axes
from kdecore.nearconvex.sensitivity.whitening import RANK_TOLERANCE, rounding_margin, whiten

Subgradient: TypeAlias = Callable[[Array], Array]

SLACK = 1.05
"""The search stops when it finds no subgradient with sᵀM⁻¹s above this many times the rank."""

MAX_ROUNDS = 25
ASCENT_STEPS = 4
_MAX_REWEIGHTINGS = 100

_NEGLIGIBLE_WEIGHT = 1e-4
"""A subgradient is dropped if its weight in M is below this, divided by the rank."""


def active_directions(subgradient: Subgradient, units: Array) -> Array:
    """Return an orthonormal basis of the directions in which G is not constant.

    The basis is in the coordinates `units * x`.
    """
    slopes = np.zeros((0, len(units)))
    unexplored = np.eye(len(units))
    largest_slope = 0.0
    while unexplored.shape[1] > 0:
        direction = unexplored[:, 0]
        slope = subgradient(direction / units) / units
        largest_slope = max(largest_slope, float(np.linalg.norm(slope)))
        if slope @ direction > RANK_TOLERANCE * largest_slope:
            slopes = np.vstack([slopes, slope])
            # Go on in the part that is orthogonal to this slope.
            unexplored = unexplored @ null_space([slope @ unexplored])
        else:
            unexplored = unexplored[:, 1:]
    basis, _ = np.linalg.qr(slopes.T)
    return basis


def inner_norm(subgradient: Subgradient, basis: Array, units: Array) -> Ellipsoid:
    """Return an ellipsoidal norm below G, and within about √rank of it, on the span of `basis`."""

    def scaled_subgradient(x: Array) -> Array:
        return subgradient(x / units) / units

    rank = basis.shape[1]
    rng = np.random.default_rng(0)
    candidates = _spanning_slopes(scaled_subgradient, basis)
    for _ in range(MAX_ROUNDS):
        slopes = candidates
        root_weights, basis = _best_combination(slopes, basis)
        # The ellipsoid's own axes can be stationary points, so the ascents start at random ones.
        starts, _ = np.linalg.qr(rng.normal(size=(rank, rank)))
        new_slopes = np.array([_ascend(scaled_subgradient, basis, start) for start in starts])
        is_outside = squared_norms(new_slopes @ basis) > SLACK * rank
        if not is_outside.any():
            break
        is_useful = root_weights**2 > _NEGLIGIBLE_WEIGHT / rank
        candidates = np.vstack([slopes[is_useful], new_slopes[is_outside]])
    norm = principal_axes(slopes, root_weights, basis, units)
    return norm.shrunk(rounding_margin(slopes, root_weights, basis))


def _spanning_slopes(subgradient: Subgradient, basis: Array) -> Array:
    """Return one subgradient for each dimension, each taken orthogonally to the ones before."""
    slopes = []
    unexplored = basis
    for _ in range(basis.shape[1]):
        slope = subgradient(unexplored[:, 0])
        slopes.append(slope)
        # The first singular vector is along the slope, and the others are orthogonal to it.
        _, _, singular_vectors = np.linalg.svd([slope @ unexplored])
        unexplored = unexplored @ singular_vectors[1:].T
    return np.array(slopes)


def _best_combination(slopes: Array, basis: Array) -> tuple[Array, Array]:
    """Return the square roots of the weights that nearly maximise det M, and a whitening basis.

    As in Khachiyan's algorithm, weight moves to the slopes outside the ellipsoid. Here it moves to
    all of them at once.
    """
    rank = basis.shape[1]
    weights = np.full(len(slopes), 1 / len(slopes))
    for _ in range(_MAX_REWEIGHTINGS):
        root_weights = np.sqrt(weights / weights.sum())
        basis = whiten(slopes, root_weights, basis)
        excess = squared_norms(slopes @ basis) / rank
        if excess.max() < SLACK**0.5:  # A tighter tolerance than that of `inner_norm`'s search.
            break
        weights = root_weights**2 * excess
    return root_weights, basis


def _ascend(subgradient: Subgradient, basis: Array, direction: Array) -> Array:
    """Ascend G on the ellipsoid's surface, and return the last slope."""
    for _ in range(ASCENT_STEPS):
        slope = subgradient(basis @ direction)
        direction = slope @ basis
        direction /= nonzero(float(np.linalg.norm(direction)))
    return slope
