"""Definition 1 for each of the library's losses, with the paper's g, h and constants.

Each has g(p, x) = a|p·x| for a number a, and an h that is the same for all rows of a class. So
conditions (ii) to (iv) hold by their form, for rows of full rank, and (i) is what can fail.
"""

import numpy as np
import pytest

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, labelled_data, point_sets, scales, vectors
from theory_checks.checking import printed, repaired
from theory_checks.near_convex.cases import EXPONENTS

pytestmark = pytest.mark.slow

QUERIES = vectors(4, 4)
"""Long enough for any data; each check takes as many entries as it needs."""


def terms_at(loss, X, y, query):
    return loss.terms(X, y, np.ones(len(X)), query[None])[:, 0]


def assert_sandwiched(f, model, c1, c2):
    assert_at_most(c1 * model, f, atol=1e-300)
    assert_at_most(f, c2 * model, atol=1e-300)


def into_ball(X):
    return X / max(1, np.linalg.norm(X, axis=1).max())


@printed(
    "Definition 1, logistic", cut=0.5, data=labelled_data(), query=QUERIES, share=between(0, 1)
)
def test_logistic(data, query, share):
    """For ‖p‖ ≤ 1 and 1 ≤ λ ≤ n, `Logistic` has z = 2, c₁ = λ/8n and c₂ = 4, with Lemma 25's g
    and h."""
    X, y = into_ball(data[0]), data[1]
    (n, d), b = X.shape, query[-1]
    x, lam = query[:d], n**share
    model = (X @ x) ** 2 / lam + np.maximum(np.logaddexp(0, -y * b) / lam, x @ x / (2 * n))
    f = terms_at(nc.Logistic(C=1 / lam), X, y, np.append(x, b))
    assert_sandwiched(f, model, lam / (8 * n), 4)


@repaired(
    "Definition 1, hinge",
    cut=0.5,
    data=labelled_data(),
    direction=QUERIES,
    length=scales(2),
    b_over_length=between(-9, 9),
    share=between(0, 1),
)
def test_hinge(data, direction, length, b_over_length, share):
    """On Lemma 28's queries, `Hinge` has z = 2, c₁ = λγ²/(2n(1 + 10γ)) and c₂ = (3 + √10)/2."""
    X, y = into_ball(data[0]), data[1]
    (n, d), b, gamma = X.shape, b_over_length * length, min(1, length)
    x, lam = direction[:d] if direction[:d].any() else np.ones(d), n**share
    x = length * x / np.linalg.norm(x)
    model = (X @ x) ** 2 / lam + np.maximum(np.maximum(1, -y * b) / lam, x @ x / (2 * n))
    f = terms_at(nc.Hinge(C=1 / lam), X, y, np.append(x, b))
    assert_sandwiched(f, model, lam * gamma**2 / (2 * n * (1 + 10 * gamma)), (3 + np.sqrt(10)) / 2)


def assert_products_match(values, rows, x, kappa=1):
    """|p·x|/κ ≤ value ≤ |p·x|, give or take the rounding of the product."""
    rounding = 1e-12 * np.abs(rows) @ np.abs(x)
    assert_at_most(np.abs(rows @ x) / kappa, values + rounding)
    assert_at_most(values, np.abs(rows @ x) + rounding)


@printed("Definition 1, ℓ_z", cut=0.1, data=point_sets(), query=QUERIES, z=EXPONENTS, examples=30)
def test_lz(data, query, z):
    """`Lz` has g = |p·x|, h = 0 and c₁ = c₂ = 1."""
    X, x = data[0], query[: data[0].shape[1]]
    assert_products_match(terms_at(nc.Lz(z), X, None, x) ** (1 / z), X, x)


@repaired("Definition 1, resistant", cut=0.1, data=point_sets(), query=QUERIES, z=between(1.1, 6))
def test_resistant(data, query, z):
    """`Resistant` has g = |p·x|, h = 0 and c₂ = 1, but c₁ = 1/max(1, ‖p‖) in the dual norm, which
    depends on the data."""
    X, x = data[0], query[: data[0].shape[1]]
    kappa = np.maximum(1, np.linalg.norm(X, z / (z - 1), axis=1))
    assert_products_match(terms_at(nc.Resistant(z), X, None, x), X, x, kappa)


@printed("Definition 1, squared distance", cut=0.1, data=point_sets(), query=QUERIES, examples=30)
def test_squared_distance(data, query):
    """`SquaredDistance` is the ℓ₁ loss of the rows (‖p‖², 2p, 1) at the query (1, −x, ‖x‖²)."""
    X, x = data[0], query[: data[0].shape[1]]
    lifted = np.column_stack([np.sum(X**2, axis=1), 2 * X, np.ones(len(X))])
    f = terms_at(nc.SquaredDistance(), X, None, x)
    assert_products_match(f, lifted, np.concatenate([[1], -x, [x @ x]]))
