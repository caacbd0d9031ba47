"""Definition 1 for each of the library's losses, with the paper's g, h and constants.

Each has g(p, x) = a|p·x| for a number a, and an h that is the same for all rows of a class. So
conditions (ii) to (iv) hold by their form, for rows of full rank, and (i) is what can fail.
"""

import itertools

import numpy as np
import pytest

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, point_sets, scales, seeds
from theory_checks.checking import printed, repaired
from theory_checks.near_convex import designs
from theory_checks.near_convex.cases import EXPONENTS, LABELLED

pytestmark = pytest.mark.slow

POINTS = designs.mixed(point_sets(), designs.weighted_rows)
CLASSIFIED = {
    "data": LABELLED,
    "n": scales(12).map(lambda scale: max(scale, 1 / scale)),
    "share": between(0, 1),
    "examples": 40,
}
LENGTHS = np.geomspace(1e-3, 1e6, 28)


def terms_at(loss, X, y, queries, total_weight=1):
    """A row for each query, and a column for each row of the data."""
    return loss.terms(X, y, np.full(len(X), total_weight / len(X)), queries).T


def assert_sandwiched(f, model, c1, c2):
    assert_at_most(c1 * model, f, atol=1e-300)
    assert_at_most(f, c2 * model, atol=1e-300)


def into_ball(X):
    """The longest row gets the length 1."""
    return X / (np.linalg.norm(X, axis=1).max() or 1)


def classifier_queries(X, intercepts):
    """x along and across the longest row, at each length, with each of `intercepts(length)`."""
    longest = X[np.linalg.norm(X, axis=1).argmax()]
    axis = np.eye(X.shape[1])[0]
    directions = [axis, longest, -longest] if longest.any() else [axis]
    return np.array(
        [
            [*(length * direction), b]
            for direction, length in itertools.product(directions, LENGTHS)
            for b in intercepts(length)
        ]
    )


@printed("Definition 1, logistic", wrong={"√(λ/n) for λ/n": {"power": 0.5}}, **CLASSIFIED)
def test_logistic(data, n, share, power=1):
    """For ‖p‖ ≤ 1 and 1 ≤ λ ≤ n, `Logistic` has z = 2, c₁ = λ/8n and c₂ = 4, with Lemma 25's g
    and h."""
    X, y = into_ball(data[0]), data[1]
    lam = n**share
    queries = classifier_queries(X, lambda length: [-9 * length, -3, -1, 0, 1, 3, 9 * length])
    x, b = queries[:, :-1], queries[:, -1:]
    penalty = np.sum(x**2, axis=1, keepdims=True) / (2 * n)
    model = (x @ X.T) ** 2 / lam + np.maximum(np.logaddexp(0, -y * b) / lam, penalty)
    f = terms_at(nc.Logistic(C=1 / lam), X, y, queries, n)
    assert_sandwiched(f, model, (lam / n) ** power / 8, 4)


@repaired("Definition 1, hinge", cut=0.25, **CLASSIFIED)
def test_hinge(data, n, share):
    """On Lemma 28's queries, `Hinge` has z = 2, c₁ = λγ²/(2n(1 + 10γ)) and c₂ = (3 + √10)/2."""
    X, y = into_ball(data[0]), data[1]
    lam = n**share
    queries = classifier_queries(X, lambda length: length * np.array([-9, -1, 0, 1, 9]))
    x, b = queries[:, :-1], queries[:, -1:]
    length = np.linalg.norm(x, axis=1, keepdims=True)
    gamma = np.minimum(1, length)
    model = (x @ X.T) ** 2 / lam + np.maximum(np.maximum(1, -y * b) / lam, length**2 / (2 * n))
    f = terms_at(nc.Hinge(C=1 / lam), X, y, queries, n)
    assert_sandwiched(f, model, lam * gamma**2 / (2 * n * (1 + 10 * gamma)), (3 + np.sqrt(10)) / 2)


def scattered_queries(X, seed):
    rng = np.random.default_rng(seed)
    shape = 16, X.shape[1]
    return rng.normal(size=shape) * 10 ** rng.uniform(-4, 4, shape)


def assert_products_match(values, rows, queries, kappa=1, floor=0):
    """|p·x|/κ ≤ value ≤ |p·x|, give or take the rounding of the product."""
    products = np.abs(queries @ rows.T)
    rounding = 1e-12 * (np.abs(queries) @ np.abs(rows.T) + floor)
    assert_at_most(products / kappa, values + rounding)
    assert_at_most(values, products + rounding)


@printed("Definition 1, ℓ_z", cut=0.1, data=POINTS, z=EXPONENTS, seed=seeds(), examples=30)
def test_lz(data, z, seed):
    """`Lz` has g = |p·x|, h = 0 and c₁ = c₂ = 1."""
    X = data[0]
    queries = scattered_queries(X, seed)
    assert_products_match(terms_at(nc.Lz(z), X, None, queries) ** (1 / z), X, queries)


@repaired(
    "Definition 1, resistant", cut=0.1, data=POINTS, z=between(1.1, 6), seed=seeds(), examples=40
)
def test_resistant(data, z, seed):
    """`Resistant` has g = |p·x|, h = 0 and c₂ = 1, but c₁ = 1/max(1, ‖p‖) in the dual norm, which
    depends on the data."""
    X = data[0]
    tight = np.sign(X) * np.abs(into_ball(X)) ** (1 / (z - 1))  # for Hölder's inequality
    queries = np.vstack([tight, scattered_queries(X, seed)])
    kappa = np.maximum(1, np.linalg.norm(X, z / (z - 1), axis=1))
    assert_products_match(terms_at(nc.Resistant(z), X, None, queries), X, queries, kappa)


@printed("Definition 1, squared distance", cut=0.1, data=POINTS, seed=seeds(), examples=30)
def test_squared_distance(data, seed):
    """`SquaredDistance` is the ℓ₁ loss of the rows (‖p‖², 2p, 1) at the query (1, −x, ‖x‖²)."""
    X = data[0]
    x = scattered_queries(X, seed)
    rows = np.column_stack([np.sum(X**2, axis=1), 2 * X, np.ones(len(X))])
    queries = np.column_stack([np.ones(len(x)), -x, np.sum(x**2, axis=1)])
    # The library expands each square about the mean, so that enters its rounding.
    floor = np.sum(X.mean(axis=0) ** 2)
    assert_products_match(terms_at(nc.SquaredDistance(), X, None, x), rows, queries, floor=floor)
