import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog, minimize
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from kdecore import nearconvex as nc
from tests.nearconvex import naive


@pytest.mark.parametrize("loss", naive.LOSSES, ids=naive.name)
def test_values_match_the_formulas(loss):
    X, y, w = naive.example(loss, 50)
    queries = np.random.default_rng(1).normal(size=(7, naive.query_length(loss, X, y)))
    expected = w @ naive.terms(loss, X, y, w, queries)
    np.testing.assert_allclose(nc.total_loss(queries, X, y, loss=loss, weights=w), expected)
    assert nc.total_loss(queries[0], X, y, loss=loss, weights=w) == pytest.approx(expected[0])
    with pytest.raises(ValueError, match="entries, not 9"):
        nc.total_loss(np.ones(9), X, y, loss=loss)


@pytest.mark.parametrize("C", [0.01, 1, 30])
def test_classifiers_match_scikit_learn(C):
    X, y, w = naive.two_classes(200)
    labels = np.where(y > 0, "spam", "ham")
    peers = [LogisticRegression(C=C, tol=1e-10), SVC(C=C, kernel="linear", tol=1e-6)]
    for loss, peer in zip([nc.Logistic(C), nc.Hinge(C)], peers, strict=True):
        peer.fit(X, labels, sample_weight=w)
        fits = [nc.fit(X, labels, loss=loss, weights=w), np.append(peer.coef_, peer.intercept_)]
        ours, theirs = nc.total_loss(fits, X, labels, loss=loss, weights=w)
        assert theirs * (1 - 1e-4) <= ours <= theirs * (1 + 1e-9)


def test_l1_matches_the_linear_programme():
    X, y, w = naive.example(nc.Lz(1), 150)
    equations = np.hstack([X, np.ones((150, 1)), np.eye(150), -np.eye(150)])
    limits = [(None, None)] * 4 + [(0, None)] * 300
    least = linprog(np.r_[np.zeros(4), w, w], A_eq=equations, b_eq=y, bounds=limits).fun
    fit = nc.fit(X, y, loss=nc.Lz(1), weights=w)
    assert nc.total_loss(fit, X, y, loss=nc.Lz(1), weights=w) == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("loss", [*naive.LOSSES, nc.Lz(1.5), nc.Lz(8)], ids=naive.name)
def test_a_general_minimiser_cannot_improve_the_fit(loss):
    X, y, w = naive.example(loss, 100)
    fit = nc.fit(X, y, loss=loss, weights=w)

    def value(query):
        return w @ naive.terms(loss, X, y, w, query[None])[:, 0]

    assert value(fit) <= minimize(value, fit, method="Nelder-Mead").fun * (1 + 5e-3)


@pytest.mark.parametrize("loss", [nc.Lz(0.5), nc.Lz(2), nc.Lz(4), nc.Resistant(2)], ids=str)
def test_without_y_the_fit_is_the_best_unit_vector(loss):
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 0.01, 2]
    np.testing.assert_allclose(abs(nc.fit(X, loss=loss)), [0, 1, 0], atol=0.01)


@pytest.mark.parametrize("loss", [nc.Logistic(), nc.Hinge(), nc.Lz(1), nc.Lz(3)], ids=str)
def test_sparse_offset_and_repeated_columns_do_not_disturb_the_fit(loss):
    X, y, w = naive.example(loss, 200)
    X = np.column_stack([X, X[:, 0], np.zeros(200)])
    least = [
        nc.total_loss(nc.fit(rows, y, loss=loss, weights=w), rows, y, loss=loss, weights=w)
        for rows in (X, sparse.csr_array(X), X + 1e8)
    ]
    np.testing.assert_allclose(least, least[0], rtol=1e-5)


@pytest.mark.parametrize("loss", [nc.Logistic(), nc.Hinge(), nc.Lz(1), nc.Lz(3)], ids=str)
def test_one_newton_step_removes_most_of_a_pilots_error(loss):
    X, y, _ = naive.example(loss, 20_000)
    core = nc.coreset(X, y, loss=loss, size=500, method="sensitivity", rng=0)
    pilot = nc.fit(core.X, core.y, loss=loss, weights=core.weights)
    fits = [nc.fit(X, y, loss=loss), pilot, nc.newton_step(pilot, X, y, loss=loss)]
    least, before, after = nc.total_loss(fits, X, y, loss=loss)
    assert after - least < (before - least) / 5


def test_newton_step_refuses_other_losses():
    with pytest.raises(ValueError, match="Logistic, Hinge or Lz"):
        nc.newton_step([0], [1, 2], loss=nc.SquaredDistance())


@pytest.mark.parametrize("loss", [nc.Logistic(), nc.Hinge(), nc.Lz(1), nc.Lz(2)], ids=repr)
@pytest.mark.parametrize("offset", [1.7e9, -1.7e9])
def test_a_sparse_column_of_time_stamps_is_fitted_like_a_dense_one(loss, offset):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200), rng.random(200) < 0.2])
    y = (X.sum(axis=1) + rng.normal(size=200) > 0) * 1.0
    expected = nc.fit(X, y, loss=loss)
    rows = sparse.csr_array(X + np.array([offset, 0]))
    found = nc.fit(rows, y, loss=loss)
    assert found[:2] == pytest.approx(expected[:2], abs=1e-4)
    least = nc.total_loss(expected, X, y, loss=loss)
    assert nc.total_loss(found, rows, y, loss=loss) == pytest.approx(least, rel=1e-5)
