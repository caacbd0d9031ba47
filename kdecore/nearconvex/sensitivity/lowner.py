"""The Löwner ellipsoid of a symmetric convex function known through its subgradients.

Each subgradient s of a norm G has |s·x| ≤ G(x), so any convex combination M of the s sᵀ has
|x|_M ≤ G(x). That side, the one which sensitivities need, is rigorous at every step. The search
only makes the ellipsoid larger.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import null_space

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import squared_norms
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid, principal_axes
from kdecore.nearconvex.sensitivity.whitening import RANK_TOLERANCE, rounding_margin, whiten

Subgradient: TypeAlias = Callable[[Array], Array]

SLACK = 1.05
"""The search stops when it finds no subgradient with sᵀM⁻¹s above this many times the rank."""

MAX_ROUNDS = 25
ASCENT_STEPS = 4


def active_directions(subgradient: Subgradient, units: Array) -> Array:
    """An orthonormal basis, for the query `units * x`, of the directions in which G grows."""
    found, rest, largest = np.zeros((0, len(units))), np.eye(len(units)), 0.0
    while rest.shape[1]:
        slope = subgradient(rest[:, 0] / units) / units
        largest = max(largest, float(np.linalg.norm(slope)))
        if slope @ rest[:, 0] > RANK_TOLERANCE * largest:
            found = np.vstack([found, slope])
            rest = rest @ null_space((slope @ rest)[None])
        else:
            rest = rest[:, 1:]
    return np.linalg.qr(found.T)[0]


def inner_norm(subgradient: Subgradient, basis: Array, units: Array) -> Ellipsoid:
    """An ellipsoidal norm below G, within about √rank of it, on the span of `basis`."""

    def scaled(x: Array) -> Array:
        return subgradient(x / units) / units

    rank, rest, first = basis.shape[1], basis, []
    for _ in range(rank):
        first.append(scaled(rest[:, 0]))
        rest = rest @ np.linalg.svd((first[-1] @ rest)[None])[2][1:].T
    slopes, rng = np.array(first), np.random.default_rng(0)
    for _ in range(MAX_ROUNDS):
        kept = slopes
        scale, basis = _best_combination(kept, basis)
        # The ellipsoid's own axes can be stationary points, so the ascent starts from others.
        starts = np.linalg.qr(rng.normal(size=(rank, rank)))[0]
        maxima = np.array([_ascend(scaled, basis, start) for start in starts])
        outside = squared_norms(maxima @ basis) > SLACK * rank
        if not outside.any():
            break
        slopes = np.vstack([kept[scale**2 > 1e-4 / rank], maxima[outside]])
    return principal_axes(kept, scale, basis, units).shrunk(rounding_margin(kept, scale, basis))


def _best_combination(slopes: Array, basis: Array) -> tuple[Array, Array]:
    """The roots of weights that nearly maximise det M, and a basis that whitens M.

    Like Khachiyan's steps this moves weight to slopes outside the ellipsoid, but to all at once.
    """
    weights, rank = np.full(len(slopes), 1 / len(slopes)), basis.shape[1]
    for _ in range(100):
        scale = np.sqrt(weights / weights.sum())
        basis = whiten(slopes, scale, basis)
        excess = squared_norms(slopes @ basis) / rank
        if excess.max() < SLACK**0.5:
            break
        weights = scale**2 * excess
    return scale, basis


def _ascend(subgradient: Subgradient, basis: Array, direction: Array) -> Array:
    """Ascend G on the ellipsoid's surface, and return the last slope."""
    for _ in range(ASCENT_STEPS):
        slope = subgradient(basis @ direction)
        direction = slope @ basis
        direction /= np.linalg.norm(direction) or 1
    return slope
