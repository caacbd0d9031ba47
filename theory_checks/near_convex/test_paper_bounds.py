"""The paper's bound for each loss, repaired where need be: `sensitivities(method="fsvd")`."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, scales, seeds
from theory_checks.checking import printed, repaired
from theory_checks.near_convex.cases import (
    EXPONENTS,
    LABELLED,
    ROWS,
    SLACK,
    assert_bounds_hold,
    assert_library_bounds_hold,
)

pytestmark = pytest.mark.slow

CLASSIFIED = {"data": LABELLED, "C": scales(4), "examples": 50}
BELOW_ONE = {"data": ROWS, "z": between(0.25, 0.99), "examples": 50}
FROM_ONE = {"data": ROWS, "z": st.one_of(st.just(2.0), between(1, 6)), "examples": 50}
SLOWER_GROWTH = {"√(W/λ) for W/λ": {"power": 0.5}}

# The paper's totals are for the exact ellipsoid, and the library stops within 1% of it.
NEARLY = 1.01


def total(loss, X, weights, y=None):
    return nc.sensitivities(X, y, loss=loss, weights=weights, method="fsvd").sum()


def weight_over_lambda(X, weights, C):
    """W/λ, once the rows are scaled into the unit ball."""
    return weights.sum() * C * np.sum(X**2, axis=1).max()


def check_classifier(kind, data, C, seed, power):
    """The bounds are those for a loss whose W/λ, where it exceeds 1, is raised to `power`."""
    X, y, weights = data
    stated = kind(C * max(1, weight_over_lambda(X, weights, C)) ** (power - 1))
    bounds = nc.sensitivities(X, y, loss=stated, weights=weights, method="fsvd")
    assert_bounds_hold(bounds, kind(C), X, y, weights, seed)


@repaired("Lemma 26(i), repaired", wrong=SLOWER_GROWTH, seed=seeds(), **CLASSIFIED)
def test_logistic(data, C, seed, power=1):
    """The bound holds with W_c/λ raised to 3/64 where it is less."""
    check_classifier(nc.Logistic, data, C, seed, power)


@repaired("Lemma 26(ii), repaired", cut=0.1, **CLASSIFIED)
def test_logistic_total(data, C):
    """Those bounds sum to at most (2 + d)(32W/λ + 3)."""
    X, y, weights = data
    stated = (2 + X.shape[1]) * (32 * weight_over_lambda(X, weights, C) + 3)
    assert_at_most(total(nc.Logistic(C), X, weights, y), stated, rtol=SLACK)


def lemma_27(X, weights, z):
    return nc.sensitivities(X, loss=nc.Lz(z), weights=weights, method="fsvd")


def lemma_27_with_plain_weights(X, weights, z):
    """With the largest weight scaled to 1, so that it is right whenever the weights are equal."""
    relative = weights / weights.max()
    U = nc.fsvd(X, loss=nc.Lz(1), weights=relative).U
    return relative * np.sum(np.abs(U) ** z, axis=1)


@printed(
    "Lemma 27(i)",
    cut=0.1,
    wrong={"w for w^(1/z)": {"bounds": lemma_27_with_plain_weights}},
    seed=seeds(),
    **BELOW_ONE,
)
def test_lz_below_one(data, z, seed, bounds=lemma_27):
    """For |p·x|^z with z < 1, s(p) ≤ w(p)‖U(p)‖_z^z, where U is that of the ℓ₁ loss with the
    weights w^(1/z)."""
    X, weights = data
    assert_bounds_hold(bounds(X, weights, z), nc.Lz(z), X, None, weights, seed)


@printed("Lemma 27(ii)", cut=0.1, **BELOW_ONE)
def test_lz_total_below_one(data, z):
    """Those bounds sum to at most n^(1−z) d^(z/2+1) (plus 1% for our ellipsoid)."""
    n, d = data[0].shape
    assert_at_most(total(nc.Lz(z), *data), NEARLY * n ** (1 - z) * d ** (z / 2 + 1), rtol=SLACK)


@repaired("Lemma 29(i), repaired", wrong=SLOWER_GROWTH, seed=seeds(), **CLASSIFIED)
def test_hinge(data, C, seed, power=1):
    """The bound holds for the loss hinge/λ + ‖x‖²/2W."""
    check_classifier(nc.Hinge, data, C, seed, power)


@repaired("Lemma 29(ii), repaired", cut=0.1, **CLASSIFIED)
def test_hinge_total(data, C):
    """Those bounds sum to at most 24.5 + 2(ρ + 1/ρ) + 31.25(d + 1)W/λ, where ρ is the ratio of the
    classes' weights."""
    X, y, weights = data
    rho = weights[y > 0].sum() / weights[y < 0].sum()
    by_row = 31.25 * (X.shape[1] + 1) * weight_over_lambda(X, weights, C)
    stated = 24.5 + 2 * (rho + 1 / rho) + by_row
    assert_at_most(total(nc.Hinge(C), X, weights, y), stated, rtol=SLACK)


@repaired("Lemma 34(i), repaired", cut=0.1, data=ROWS, z=EXPONENTS, seed=seeds(), examples=50)
def test_resistant(data, z, seed):
    """With κ(p) = max(1, p's dual norm), s(p) ≤ κ(p) L(p), where L is the ℓ₁ bound of the rows
    p/κ(p); and s(p) ≤ w(p) d^max(0, 1/z − 1/2) ‖(DVᵀ)⁻¹‖ for their f-SVD."""
    assert_library_bounds_hold(nc.Resistant(z), data, seed, method="fsvd")


@repaired("Lemma 34(ii), repaired", cut=0.1, data=ROWS, z=between(1.1, 6), examples=50)
def test_resistant_total(data, z):
    """Those bounds sum to at most 1.01 d max κ(p). The 1.01 is where the iteration stops."""
    kappa = max(1, np.linalg.norm(data[0], z / (z - 1), axis=1).max())
    assert_at_most(total(nc.Resistant(z), *data), 1.01 * data[0].shape[1] * kappa, rtol=SLACK)


@printed("Lemma 35(i)", cut=0.1, seed=seeds(), **FROM_ONE)
def test_lz(data, z, seed):
    """For |p·x|^z with z ≥ 1, s(p) ≤ w(p)‖U(p)‖_z^z, times d^(z/2) if z > 2."""
    assert_library_bounds_hold(nc.Lz(z), data, seed, method="fsvd")


@printed("Lemma 35(ii)", cut=0.1, **FROM_ONE)
def test_lz_total(data, z):
    """Those bounds sum to at most d^(z/2+1) for z < 2, d for z = 2, and d^(z+1) above
    (plus 1% for our ellipsoid)."""
    exponent = z / 2 + 1 if z < 2 else 1 if z == 2 else z + 1
    assert_at_most(total(nc.Lz(z), *data), NEARLY * data[0].shape[1] ** exponent, rtol=SLACK)


@printed("Lemma 37(i)", cut=0.1, data=ROWS, seed=seeds(), examples=50)
def test_squared_distance(data, seed):
    """For ‖p − x‖², s(p) ≤ w(p)‖U(p′)‖₁, where p′ = (‖p‖², 2p, 1)."""
    X, weights = data
    loss = nc.SquaredDistance()
    # `sensitivities` never goes below the exact values, so it could not show the lemma false.
    U = nc.fsvd(X, loss=loss, weights=weights).U
    assert_bounds_hold(weights * np.abs(U).sum(axis=1), loss, X, None, weights, seed)


@printed("Lemma 37(ii)", cut=0.1, data=ROWS, examples=50)
def test_squared_distance_total(data):
    """Those bounds sum to at most (d + 2)^1.5 (plus 1% for our ellipsoid)."""
    stated = (data[0].shape[1] + 2) ** 1.5
    assert_at_most(total(nc.SquaredDistance(), *data), NEARLY * stated, rtol=SLACK)
