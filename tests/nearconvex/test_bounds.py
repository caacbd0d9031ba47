import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from kdecore import nearconvex as nc
from kdecore.nearconvex.sensitivity.margins import Classes, lipschitz_bound, quadratic_bound
from tests.nearconvex import naive

both_kinds = pytest.mark.parametrize("method", ["sensitivity", "fsvd"])
searched_kinds = pytest.mark.parametrize(
    "method", ["sensitivity", pytest.param("fsvd", marks=pytest.mark.slow)]
)
exponents = st.sampled_from([0.2, 0.5, 0.8, 1, 1.5, 2, 3, 4, 8])
penalties = st.integers(-8, 8).map(lambda power: 10.0**power)
maybe_regression = naive.awkward_data(None) | naive.awkward_data("values")


def assert_no_row_exceeds(loss, data, method):
    X, y, w, _ = data
    bounds = nc.sensitivities(X, y, loss=loss, method=method, weights=w)
    np.testing.assert_array_less(naive.largest_shares(loss, *data), bounds * (1 + 1e-6) + 1e-300)


@searched_kinds
@pytest.mark.parametrize("kind", [nc.Logistic, nc.Hinge])
@given(data=naive.awkward_data("classes"), C=penalties)
def test_classifiers(kind, method, data, C):
    assert_no_row_exceeds(kind(C), data, method)


@pytest.mark.slow
@given(data=naive.awkward_data("classes"), C=penalties)
def test_margin_bounds_hold_before_any_mixing(data, C):
    X, y, w, _ = data
    classes = Classes(X, y, w)
    for loss, height, slope in [(nc.Logistic(C), np.log(2), 0.5), (nc.Hinge(C), 1, 1)]:
        least = classes.least_loss(C, height, slope)
        assert least <= nc.total_loss(
            nc.fit(X, y, loss=loss, weights=w), X, y, loss=loss, weights=w
        ) * (1 + 1e-6)
        bound = lipschitz_bound(classes, C, least)
        if isinstance(loss, nc.Logistic):
            bound = np.minimum(bound, quadratic_bound(classes, C))
        assert (naive.largest_shares(loss, *data) <= w * bound * (1 + 1e-6)).all()


@searched_kinds
@pytest.mark.parametrize("kind", [nc.Lz, nc.Resistant])
@given(data=maybe_regression, z=exponents)
def test_losses_of_a_product(kind, method, data, z):
    assert_no_row_exceeds(kind(z), data, method)


@searched_kinds
@given(data=naive.awkward_data(None))
def test_squared_distance(method, data):
    assert_no_row_exceeds(nc.SquaredDistance(), data, method)


@searched_kinds
@given(
    data=naive.awkward_data(None),
    kind=st.sampled_from([naive.two_part_loss, naive.bent_loss, naive.ridge_loss]),
    z=st.sampled_from([0.5, 1, 2, 3]),
)
def test_near_convex(method, data, kind, z):
    assert_no_row_exceeds(kind(z), data, method)


@pytest.mark.parametrize("loss", [nc.Lz(2), nc.SquaredDistance()], ids=str)
def test_the_search_reaches_bounds_that_are_exact(loss):
    X, _, w = naive.two_classes(10)
    found = naive.largest_shares(loss, X, None, w, np.random.default_rng(0))
    np.testing.assert_allclose(found, nc.sensitivities(X, loss=loss, weights=w), rtol=0.02)


@both_kinds
def test_the_counterexample_to_lemma_26(method):
    X, y, w, loss = np.array([[0.0], [1.0]]), np.array([1.0, -1.0]), np.ones(2), nc.Logistic(0.01)
    share = naive.largest_shares(loss, X, y, w, np.random.default_rng(0))[0]
    assert 32 * 0.01 * 2 < share <= nc.sensitivities(X, y, loss=loss, method=method)[0]


@both_kinds
def test_the_counterexamples_to_lemma_34(method):
    loss = nc.Resistant(2)
    assert nc.sensitivities([1, 1000], loss=loss, method=method).min() >= 0.5
    i = np.arange(1.0, 26)
    X, w = np.vstack([np.column_stack([100**i, 0 * i]), [0, 1]]), np.append(10**-i, 1e-40)
    terms = w[:, None] * naive.terms(loss, X, None, w, np.column_stack([100**-i, i / i]))
    shares = (terms / terms.sum(axis=0)).max(axis=1)
    assert shares.sum() > 20
    assert (shares <= nc.sensitivities(X, loss=loss, method=method, weights=w) * (1 + 1e-9)).all()


@both_kinds
@pytest.mark.parametrize("z", [0.5, 1, 2, 4])
def test_rows_too_large_for_one_factorisation_hide_no_small_ones(method, z):
    X = np.array([[1e30, 1e30], [3e30, 3e30], [1, 0], [0, 2], [1, -1], [2, 1]])
    terms = abs(X[:, 0] - X[:, 1]) ** z
    assert (terms / terms.sum() <= nc.sensitivities(X, loss=nc.Lz(z), method=method)).all()


@pytest.mark.parametrize("z", [0.1, 0.5, 1, 2, 4, 10])
@pytest.mark.parametrize("regression", [False, True])
def test_the_lz_total_depends_on_the_rank_alone(z, regression):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((3000, 4)) @ rng.normal(size=(4, 6)) * 10.0 ** np.arange(6)
    y, rank = (rng.normal(size=3000), 6) if regression else (None, 4)
    total = nc.sensitivities(X, y, loss=nc.Lz(z), weights=rng.lognormal(0, 2, 3000)).sum()
    assert 1 - 1e-9 <= total / rank ** max(1, z / 2) <= 1.011


def test_peeling_covers_many_huge_parallel_rows():
    rng = np.random.default_rng(0)
    X, w, loss = 1e6 + rng.normal(size=(300, 2)), np.ones(300), nc.Resistant(2)
    X[:, 1] = X[:, 0] + rng.normal(size=300)
    bounds = nc.sensitivities(X, loss=loss)
    assert bounds.sum() < 20 < nc.sensitivities(X, loss=loss, method="fsvd").sum() / 10
    assert (naive.largest_shares(loss, X, None, w, rng, rounds=3, tries=4) <= bounds).all()


@both_kinds
@pytest.mark.parametrize("loss", naive.BUILT_IN, ids=str)
def test_sparse_rows_get_the_dense_bounds(loss, method):
    X, y, w = naive.example(loss, 400)
    X[abs(X) < 0.7] = 0
    dense, thin = (
        nc.sensitivities(rows, y, loss=loss, method=method, weights=w)
        for rows in (X, sparse.coo_matrix(X))
    )
    # The paper's bound for squared distances depends on the axes, and so on centring.
    loose = method == "fsvd" and isinstance(loss, nc.SquaredDistance)
    np.testing.assert_allclose(thin, dense, rtol=1.5 if loose else 1e-6)


@pytest.mark.parametrize("shape", [(150_000, 3), (30, 1100)])
def test_class_statistics_match_their_definitions(shape):
    X, y, w = naive.two_classes(*shape)
    X[:, 0] = 5 * X[:, 0] + 1e9
    classes = Classes(X, y, w)
    X[:, 0] -= 1e9
    means = np.array([np.average(X[y == c], axis=0, weights=w[y == c]) for c in (-1, 1)])
    np.testing.assert_allclose(classes.squares, ((X - means[(y > 0) * 1]) ** 2).sum(1), rtol=1e-7)
    if shape[1] == 3:
        Q = np.linalg.qr(np.column_stack([X, np.ones(len(X))]) * np.sqrt(w)[:, None])[0]
        np.testing.assert_allclose(classes.leverages, (Q**2).sum(axis=1), rtol=1e-7)
