"""The f-SVD, and the sensitivity bound that it gives for any near-convex loss."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, seeds, vectors
from theory_checks.checking import our_bound, printed, repaired
from theory_checks.near_convex.cases import (
    EXPONENTS,
    ROWS,
    SLACK,
    assert_library_bounds_hold,
    largest_product,
    largest_shares,
    rippled_loss,
)

pytestmark = pytest.mark.slow

RIPPLED = st.builds(rippled_loss, between(0.5, 4), between(1, 2))


def assert_ellipsoid_sandwiches(factors, x, g, weights, z):
    size = (weights @ g**z) ** (1 / z)
    norm = np.linalg.norm(factors.D * (x @ factors.V))
    # V has unit columns, so its rounding is relative to the whole of x and the largest of D.
    rounding = 1e-12 * factors.D[0] * np.linalg.norm(x)
    assert_at_most(norm, size, rtol=SLACK, atol=rounding)
    assert_at_most(size, factors.alpha * norm, rtol=SLACK, atol=factors.alpha * rounding)


@printed("Lemma 16, Lewis", cut=0.1, data=ROWS, query=vectors(3, 3), z=between(1, 6), examples=60)
def test_lewis_ellipsoid(data, query, z):
    """There are D and V with ‖DVᵀx‖ ≤ (Σ w g^z)^(1/z) ≤ α‖DVᵀx‖ for all x: those of `fsvd`, for
    g = |p·x|, from Lewis weights."""
    (X, weights), x = data, query[: data[0].shape[1]]
    factors = nc.fsvd(X, loss=nc.Lz(z), weights=weights)
    assert_ellipsoid_sandwiches(factors, x, np.abs(X @ x), weights, z)


@printed("Lemma 16, Löwner", cut=0.1, data=ROWS, query=vectors(3, 3), loss=RIPPLED, examples=30)
def test_lowner_ellipsoid(data, query, loss):
    """The same for g = max_j |p_j x_j|, from a Löwner ellipsoid."""
    (X, weights), x = data, query[: data[0].shape[1]]
    factors = nc.fsvd(X, loss=loss, weights=weights)
    assert_ellipsoid_sandwiches(factors, x, largest_product(X, x), weights, loss.z)


def lemma_5(X, z, c2):
    """The bound for each row and for the total, when g = |p·x|, c₁ = 1 and the v_j are the axes."""
    factors = nc.fsvd(X, loss=nc.Lz(max(1, z)))
    n, d = factors.U.shape
    c = d ** max(0, z / 2 - 1)
    bounds = 2 * c2 / n + c * c2 * np.sum(np.abs(factors.U) ** z, axis=1)
    return bounds, 2 * c2 + c * c2 * max(n ** (1 - z), 1) * factors.alpha**z * d


def check_lemma_5(X, h_to_the_z, z, c2, seed):
    def terms(queries):
        products = X @ queries.T
        model = np.abs(products) ** z + h_to_the_z[:, None]
        return model * (1 + (c2 - 1) * np.sin(products) ** 2)

    found = largest_shares(terms, X, np.ones(len(X)), seed)
    assert_at_most(found, lemma_5(X, z, c2)[0], rtol=SLACK)


@printed("Lemma 5", cut=0.5, data=ROWS, z=EXPONENTS, c2=between(1, 2), seed=seeds(), examples=50)
def test_sensitivity_of_a_near_convex_loss(data, z, c2, seed):
    """s(p) ≤ 2c₂/c₁n + (cc₂/c₁) Σ_j g(p, (DVᵀ)⁻¹v_j)^z."""
    check_lemma_5(data[0], np.ones(len(data[0])), z, c2, seed)


@repaired("Definition 1(iii), repaired", cut=0.5, data=ROWS, z=EXPONENTS, seed=seeds(), examples=50)
def test_repaired_condition_gives_lemma_5(data, z, seed):
    """h(p,x)^z / Σ_q h(q,x)^z ≤ 2/n is enough for Lemma 5, even when one row has all of 2/n."""
    n = len(data[0])
    check_lemma_5(data[0], np.append(2, np.full(n - 1, (n - 2) / (n - 1))), z, 1, seed)


@printed("Lemma 5, total", cut=0.1, data=ROWS, z=EXPONENTS, c2=between(1, 2), examples=50)
def test_total_sensitivity_of_a_near_convex_loss(data, z, c2):
    """Those bounds sum to at most 2c₂/c₁ + (cc₂/c₁) max(n^(1−z), 1) α^z d."""
    bounds, total = lemma_5(data[0], z, c2)
    assert_at_most(bounds.sum(), total, rtol=SLACK)


@repaired("Lemma 20, repaired", cut=0.5, data=ROWS, loss=RIPPLED, seed=seeds(), examples=25)
def test_weighted_sensitivity(data, loss, seed):
    """Equation 15, whose first term is c₂c₅w(p)/c₁W with no exponent, bounds the sensitivity."""
    assert_library_bounds_hold(loss, data, seed, method="fsvd", rounds=1)


@our_bound("Our bound, any convex g", cut=0.5, data=ROWS, loss=RIPPLED, seed=seeds(), examples=25)
def test_bound_from_convexity_alone(data, loss, seed):
    """Without Lemma 5's v_j: g(p, Ay) is at most the norm over j of max g(p, ±Ae_j), for a unit
    y, and that bounds the sensitivity."""
    assert_library_bounds_hold(loss, data, seed, rounds=1)
