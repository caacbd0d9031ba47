"""The f-SVD, and the sensitivity bound that it gives for any near-convex loss."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, seeds
from theory_checks.checking import our_bound, printed, repaired
from theory_checks.near_convex.cases import (
    EXPONENTS,
    NARROW_ROWS,
    ROWS,
    SLACK,
    assert_library_bounds_hold,
    largest_product,
    largest_shares,
    rippled_loss,
)

pytestmark = pytest.mark.slow

RIPPLED = st.builds(rippled_loss, between(0.5, 4), between(1, 4))
C2 = np.array([[1], [2], [100]])


def check_ellipsoid(loss, g, data, seed):
    """`g(X, x)` has each row's g. The queries are the ellipsoid's axes, its normals at the rows,
    and others of all scales."""
    X, weights = data
    rng = np.random.default_rng(seed)
    factors = nc.fsvd(X, loss=loss, weights=weights)
    axes = (factors.V / factors.D).T
    inside = rng.normal(size=(16, len(axes)))
    scattered = rng.normal(size=(16, X.shape[1])) * 10 ** rng.uniform(-4, 4, (16, X.shape[1]))
    queries = np.vstack([axes, factors.U[:16] @ axes, inside @ axes, scattered])
    sizes = np.array([weights @ g(X, x) ** loss.z for x in queries]) ** (1 / loss.z)
    norms = np.linalg.norm(factors.D * (queries @ factors.V), axis=1)
    # V has unit columns, so its rounding is relative to the whole of x and the largest of D.
    rounding = 1e-12 * factors.D[0] * np.linalg.norm(queries, axis=1)
    assert_at_most(norms, sizes + rounding, rtol=SLACK)
    assert_at_most(sizes, factors.alpha * (norms + rounding), rtol=SLACK)


@printed("Lemma 16, Lewis", cut=0.1, data=ROWS, z=between(1, 6), seed=seeds(), examples=60)
def test_lewis_ellipsoid(data, z, seed):
    """There are D and V with ‖DVᵀx‖ ≤ (Σ w g^z)^(1/z) ≤ α‖DVᵀx‖ for all x: those of `fsvd`, for
    g = |p·x|, from Lewis weights."""
    check_ellipsoid(nc.Lz(z), lambda X, x: np.abs(X @ x), data, seed)


@printed("Lemma 16, Löwner", cut=0.1, data=NARROW_ROWS, loss=RIPPLED, seed=seeds(), examples=30)
def test_lowner_ellipsoid(data, loss, seed):
    """The same for g = max_j |p_j x_j|, from a Löwner ellipsoid."""
    check_ellipsoid(loss, largest_product, data, seed)


def lemma_5(X, z, c2):
    """The bound for each row and for the total, when g = |p·x|, c₁ = 1 and the v_j are the axes."""
    factors = nc.fsvd(X, loss=nc.Lz(max(1, z)))
    n, d = factors.U.shape
    c = d ** max(0, z / 2 - 1)
    bounds = 2 * c2 / n + c * c2 * np.sum(np.abs(factors.U) ** z, axis=1)
    return bounds, 2 * c2 + c * c2 * max(n ** (1 - z), 1) * factors.alpha**z * d


def check_lemma_5(X, h_to_the_z, z, c2, seed):
    """The worst f for a row is c₂(g^z + h^z) on that row, and g^z + h^z on the others."""

    def terms(queries):
        return np.abs(X @ queries.T) ** z + h_to_the_z[:, None]

    found = largest_shares(terms, X, np.ones(len(X)), seed)
    assert_at_most(c2 * found / (1 + (c2 - 1) * found), lemma_5(X, z, c2)[0], rtol=SLACK)


@printed("Lemma 5", cut=0.25, data=ROWS, z=EXPONENTS, seed=seeds(), examples=50)
def test_sensitivity_of_a_near_convex_loss(data, z, seed):
    """s(p) ≤ 2c₂/c₁n + (cc₂/c₁) Σ_j g(p, (DVᵀ)⁻¹v_j)^z."""
    check_lemma_5(data[0], np.ones(len(data[0])), z, C2, seed)


@repaired("Definition 1(iii), repaired", cut=0.5, data=ROWS, z=EXPONENTS, seed=seeds(), examples=50)
def test_repaired_condition_gives_lemma_5(data, z, seed):
    """h(p,x)^z / Σ_q h(q,x)^z ≤ 2/n is enough for Lemma 5, even when one row has all of 2/n."""
    n = len(data[0])
    check_lemma_5(data[0], np.append(2, np.full(n - 1, (n - 2) / (n - 1))), z, 1, seed)


@printed("Lemma 5, total", cut=0.1, data=ROWS, z=EXPONENTS, examples=50)
def test_total_sensitivity_of_a_near_convex_loss(data, z):
    """Those bounds sum to at most 2c₂/c₁ + (cc₂/c₁) max(n^(1−z), 1) α^z d."""
    bounds, total = lemma_5(data[0], z, C2)
    assert_at_most(bounds.sum(axis=1, keepdims=True), total, rtol=SLACK)


@repaired("Lemma 20, repaired", cut=0.5, data=NARROW_ROWS, loss=RIPPLED, seed=seeds(), examples=25)
def test_weighted_sensitivity(data, loss, seed):
    """Equation 15, whose first term is c₂c₅w(p)/c₁W with no exponent, bounds the sensitivity."""
    assert_library_bounds_hold(loss, data, seed, method="fsvd", rounds=1)


@our_bound(
    "Our bound, any convex g", cut=0.5, data=NARROW_ROWS, loss=RIPPLED, seed=seeds(), examples=25
)
def test_bound_from_convexity_alone(data, loss, seed):
    """Without Lemma 5's v_j: g(p, Ay) is at most the norm over j of max g(p, ±Ae_j), for a unit
    y, and that bounds the sensitivity."""
    assert_library_bounds_hold(loss, data, seed, rounds=1)
