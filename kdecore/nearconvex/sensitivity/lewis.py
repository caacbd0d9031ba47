"""Lewis weights: sensitivities and the f-SVD of F(x) = Σ wᵢ |pᵢ·x|^z, for every z > 0.

With aᵢ = wᵢ^(1/z) pᵢ and any positive u, let M = Σ uᵢ^(1-2/z) aᵢaᵢᵀ and τᵢ = aᵢᵀM⁺aᵢ. Then
|x|_M^z / lo ≤ F(x) ≤ up |x|_M^z, and row i's share of F is at most lo τᵢ^(z/2). So every iterate is
certified, and converging only makes it tight. docs/loss-bounds.md has lo, up and the proof.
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
"""The iteration stops once the total is within this fraction of rank^max(1, z/2)."""

MAX_STEPS = 1000


class Lewis(NamedTuple):
    """Each row's bound, and a way to get the ellipsoid, which costs another pass."""

    bounds: Array
    ellipsoid: Callable[[], Ellipsoid]


def lewis(X: Matrix, log_weights: Array, z: float, y: Array | None = None) -> Lewis:
    """Iterate u ← u (τ^(z/2)/u)^η, in logarithms since w^(1/z) soon overflows.

    The rows are X, or with y they are (X, 1, y), joined here so that one copy is enough.
    """
    scaled, units, present, log_mass = _equilibrate(homogeneous_rows(X, y), log_weights, z)
    if not present.any():
        return Lewis(np.zeros(len(present)), lambda: Ellipsoid.empty(len(units)))
    basis = row_space(scaled)
    log_target = max(1, z / 2) * np.log(basis.shape[1]) + np.log1p(EXCESS)

    log_u = log_mass - log_mass.max()
    for step in range(MAX_STEPS):
        scale, shift = _relative_exp(log_mass / z + (1 / 2 - 1 / z) * log_u)
        basis = whiten(scaled, scale, basis)
        log_tau = log_mass + z * (_log_lengths(scaled, basis) - shift)
        log_rho, log_total = (log_tau - log_u).max(), _log_sum(log_u)
        by_rho, by_total = abs(2 / z - 1) * log_rho, abs(z / 2 - 1) * log_total
        log_lo = by_rho if z <= 2 else by_total
        if log_lo + _log_sum(log_tau) <= log_target:
            break
        # Rounding error that shows in the total also keeps the iteration from settling.
        if step % 50 == 49 and rounding_margin(scaled, scale, basis) > 1 + EXCESS * z / 20:
            break
        # The undamped step diverges from z = 4.
        log_u += min(1, 4 / (z + 2)) * (log_tau - log_u)

    margin = rounding_margin(scaled, scale, basis)

    def ellipsoid() -> Ellipsoid:
        norm = principal_axes(scaled, scale, basis, units)
        alpha = float(np.exp((by_rho + by_total) / z)) * margin**2
        return norm.shrunk(np.exp(log_lo / z - shift) * margin)._replace(alpha=alpha)

    return Lewis(expand(np.exp(log_lo + log_tau) * margin**z, present), ellipsoid)


def lewis_bounds(X: Matrix, weights: Array, z: float, y: Array | None = None) -> Array:
    """Bounds whose total is within 1% of rank^max(1, z/2), for the rows X or (X, 1, y)."""

    def bound(part: Selection) -> Array:
        return lewis(X[part], np.log(weights[part]), z, None if y is None else y[part]).bounds

    return in_groups(bound, log_sizes(homogeneous_rows(X, y), weights, z))


def basis_bounds(X: Matrix, weights: Array, z: float, y: Array | None = None) -> Array:
    """The paper's Lemmas 27 and 35: w |U(p)|_z^z, times rank^(z/2) above z = 2.

    Below z = 1 the paper's U is that of z = 1 with the weights w^(1/z).
    """

    def bound(part: Selection) -> Array:
        rows, targets = X[part], None if y is None else y[part]
        log_weights = np.log(weights[part]) * max(1, 1 / z)
        heaviest = np.argmax(log_weights)
        log_weights -= log_weights[heaviest]
        axes = lewis(rows, log_weights, max(1, z), targets).ellipsoid().axes
        factor = axes.shape[1] ** (z / 2) if z > 2 else 1
        sums = power_sums(homogeneous_rows(rows, targets), axes, z)
        return factor * weights[part] / weights[part][heaviest] * sums

    return in_groups(bound, log_sizes(homogeneous_rows(X, y), weights, z))


def log_sizes(rows: Matrix, weights: Array, z: float) -> Array:
    """The logarithm of each row's largest possible term, roughly; -inf for a row of zeros."""
    with np.errstate(divide="ignore"):
        return np.log(weights) + z * np.log(largest_entries(rows))


def _equilibrate(rows: Matrix, log_weights: Array, z: float) -> tuple[Matrix, Array, Mask, Array]:
    """Scale the columns and then the rows to size 1, overwriting them, and drop rows of zeros.

    It also gives the columns' units, the rows that are left, and their log(w size^z).
    """
    units = column_units(rows)
    rows = scale_columns(rows, 1 / units, overwrite=True)
    sizes = largest_entries(rows)
    kept = select(present := sizes > 1e-300)
    rows = scale_rows(rows[kept], 1 / sizes[kept], overwrite=True)
    return rows, units, present, log_weights[kept] + z * np.log(sizes[kept])


def _log_lengths(rows: Matrix, basis: Array) -> Array:
    squares = power_sums(rows, basis)
    if squares.min() == 0:
        raise UnresolvedError
    return np.log(squares, out=squares) / 2


def _relative_exp(logs: Array) -> tuple[Array, float]:
    """The exponentials over their largest, and the logarithm of that."""
    top = float(logs.max())
    relative = logs - top
    return np.exp(relative, out=relative), top


def _log_sum(logs: Array) -> float:
    relative, top = _relative_exp(logs)
    return float(top + np.log(relative.sum()))
