"""Lewis weights: sensitivities and the f-SVD of F(x) = Σ wᵢ |pᵢ·x|^z, for every z > 0.

With aᵢ = wᵢ^(1/z) pᵢ and any positive u, define

    M = Σ uᵢ^(1-2/z) aᵢaᵢᵀ,   τᵢ = (aᵢᵀM⁺aᵢ)^(z/2),   ρ = max τᵢ/uᵢ,   T = Σ uᵢ.

F(x) is at least |x|_M^z / lo, where the constant lo is ρ^(2/z-1) up to z = 2 and T^(z/2-1) above.
Row i's share of F is at most lo τᵢ. So any u gives valid bounds, and the Lewis weights, which
solve u = τ, make them tight. docs/loss-bounds.md has the proof. What is τ here is written
τ^(z/2) there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.nearconvex.matrices import (
    Matrix,
    Selection,
    expand,
    homogeneous_rows,
    largest_entries,
    power_sums,
    scale_columns,
    scale_rows,
    select,
)
from kdecore.nearconvex.sensitivity.fsvd import Ellipsoid, principal_axes
from kdecore.nearconvex.sensitivity.whitening import (
    UnresolvedError,
    column_units,
    in_groups,
    rounding_margin,
    row_space,
    whiten,
)

EXCESS = 0.01
"""The iteration stops once the bounds' total is within this fraction of rank^max(1, z/2)."""

MAX_STEPS = 1000
_STEPS_BETWEEN_ROUNDING_CHECKS = 50
_LEAST_ROW_SIZE = 1e-300
"""A smaller row counts as zero, since the reciprocal of its size could overflow."""


class Lewis(NamedTuple):
    """Each row's bound, and a function that computes the ellipsoid in one more pass."""

    bounds: Array
    ellipsoid: Callable[[], Ellipsoid]


class _UnitRows(NamedTuple):
    """The rows that are not zero, with the columns and then the rows scaled to size 1."""

    rows: Matrix
    column_units: Array
    is_kept: Mask
    log_weights: Array
    """The logarithms of the weights that give the scaled rows the same loss."""


def lewis(X: Matrix, log_weights: Array, z: float, y: Array | None = None) -> Lewis:
    """Find the Lewis weights by fixed-point iteration, and return the bounds that they give.

    The rows are X, or with y they are (X, 1, y). Logarithms are used, as w^(1/z) soon overflows.
    """
    rows, units, is_kept, log_weights = _equilibrate(homogeneous_rows(X, y), log_weights, z)
    if not is_kept.any():
        return Lewis(np.zeros(len(is_kept)), lambda: Ellipsoid.empty(len(units)))
    basis = row_space(rows)
    rank = basis.shape[1]
    log_target_total = max(1, z / 2) * np.log(rank) + np.log1p(EXCESS)
    damping = min(1, 4 / (z + 2))  # The undamped step diverges from z = 4.

    noticeable_margin = 1 + EXCESS * z / 20
    log_u = log_weights - log_weights.max()
    for step in range(1, MAX_STEPS + 1):
        # M is the Gram matrix of the rows times `scale`, apart from the factor exp(2 log_shift).
        log_scale = log_weights / z + (1 / 2 - 1 / z) * log_u
        scale, log_shift = _relative_exp(log_scale)
        basis = whiten(rows, scale, basis)
        log_tau = log_weights + z * (_log_lengths(rows, basis) - log_shift)
        log_rho_factor = abs(2 / z - 1) * np.max(log_tau - log_u)
        log_T_factor = abs(z / 2 - 1) * _log_sum_exp(log_u)
        log_lo = log_rho_factor if z <= 2 else log_T_factor
        if log_lo + _log_sum_exp(log_tau) <= log_target_total:
            break
        # If rounding error is a noticeable part of EXCESS, the target may never be reached.
        time_to_check = step % _STEPS_BETWEEN_ROUNDING_CHECKS == 0
        if time_to_check and rounding_margin(rows, scale, basis) > noticeable_margin:
            break
        log_u += damping * (log_tau - log_u)

    margin = rounding_margin(rows, scale, basis)

    def ellipsoid() -> Ellipsoid:
        norm = principal_axes(rows, scale, basis, units)
        norm = norm.shrunk(np.exp(log_lo / z - log_shift) * margin)
        log_alpha = (log_rho_factor + log_T_factor) / z
        return norm._replace(alpha=float(np.exp(log_alpha)) * margin**2)

    bounds = np.exp(log_lo + log_tau) * margin**z
    return Lewis(expand(bounds, is_kept), ellipsoid)


def lewis_bounds(X: Matrix, weights: Array, z: float, y: Array | None = None) -> Array:
    """Bounds whose total is within 1% of rank^max(1, z/2), for the rows X or (X, 1, y)."""

    def bound(part: Selection) -> Array:
        targets = None if y is None else y[part]
        return lewis(X[part], np.log(weights[part]), z, targets).bounds

    return in_groups(bound, log_sizes(homogeneous_rows(X, y), weights, z))


def basis_bounds(X: Matrix, weights: Array, z: float, y: Array | None = None) -> Array:
    """Return the bounds of the paper's Lemmas 27 and 35, for the rows X or (X, 1, y).

    A row's bound is w |U(p)|_z^z, where U(p) is the row in the coordinates of the f-SVD. Above
    z = 2 it is multiplied by rank^(z/2). Below z = 1 the f-SVD is that of z = 1, with the weights
    w^(1/z).
    """

    def bound(part: Selection) -> Array:
        rows = X[part]
        targets = None if y is None else y[part]
        log_weights = np.log(weights[part]) * max(1, 1 / z)
        heaviest = np.argmax(log_weights)
        log_weights -= log_weights[heaviest]
        axes = lewis(rows, log_weights, max(1, z), targets).ellipsoid().axes
        rank = axes.shape[1]
        factor = rank ** (z / 2) if z > 2 else 1
        sums = power_sums(homogeneous_rows(rows, targets), axes, z)
        return factor * weights[part] / weights[part][heaviest] * sums

    return in_groups(bound, log_sizes(homogeneous_rows(X, y), weights, z))


def log_sizes(rows: Matrix, weights: Array, z: float) -> Array:
    """Return a rough logarithm of each row's weighted loss, which is -inf for a row of zeros."""
    with np.errstate(divide="ignore"):
        return np.log(weights) + z * np.log(largest_entries(rows))


def _equilibrate(rows: Matrix, log_weights: Array, z: float) -> _UnitRows:
    """Scale the columns and then the rows to size 1, in place, and drop the rows of zeros."""
    units = column_units(rows)
    rows = scale_columns(rows, 1 / units, overwrite=True)
    sizes = largest_entries(rows)
    is_kept = sizes > _LEAST_ROW_SIZE
    kept = select(is_kept)
    rows = scale_rows(rows[kept], 1 / sizes[kept], overwrite=True)
    log_weights = log_weights[kept] + z * np.log(sizes[kept])
    return _UnitRows(rows, units, is_kept, log_weights)


def _log_lengths(rows: Matrix, basis: Array) -> Array:
    """Return the logarithm of the length of each row of `rows @ basis`."""
    squares = power_sums(rows, basis)
    if squares.min() == 0:
        raise UnresolvedError
    return np.log(squares, out=squares) / 2


def _relative_exp(logs: Array) -> tuple[Array, float]:
    """Return exp(logs - max(logs)), which cannot overflow, and max(logs)."""
    largest = float(logs.max())
    relative = logs - largest
    return np.exp(relative, out=relative), largest


def _log_sum_exp(logs: Array) -> float:
    relative, largest = _relative_exp(logs)
    return float(largest + np.log(relative.sum()))
