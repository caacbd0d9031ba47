"""Poisson, Softmax and Pinball, against their formulas and the peers' fits."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

from kdecore import nearconvex as nc
from tests.nearconvex import naive


@pytest.mark.parametrize("scale", [1, 1e6])
def test_poisson_agrees_with_statsmodels(scale):
    X, y, w = naive.example(nc.Poisson(), 500)
    model = sm.GLM(scale * y, np.c_[X, np.ones(500)], sm.families.Poisson(), var_weights=w)
    fit = nc.fit(X, scale * y, loss=nc.Poisson(), weights=w)
    np.testing.assert_allclose(fit, model.fit().params, rtol=0, atol=1e-6)
    deviance = mean_poisson_deviance(scale * y, np.exp(X @ fit[:3] + fit[3]), sample_weight=w)
    found = nc.total_loss(fit, X, scale * y, loss=nc.Poisson(), weights=w)
    assert found == pytest.approx(deviance * w.sum() / 2)


@pytest.mark.parametrize("C", [0.01, 30])
def test_softmax_agrees_with_scikit_learn(C):
    X, y, w = naive.example(nc.Softmax(), 500)
    X += 5
    model = LogisticRegression(C=C, solver="newton-cg", tol=1e-12).fit(X, y, sample_weight=w)
    expected = np.c_[model.coef_, model.intercept_]
    fit = nc.fit(X, y, loss=nc.Softmax(C), weights=w)
    np.testing.assert_allclose(fit.reshape(3, 4), expected, rtol=0, atol=1e-6)
    logs = log_softmax(model.decision_function(X), axis=1)[y[:, None] == model.classes_]
    found = nc.total_loss(fit, X, y, loss=nc.Softmax(C), weights=w)
    assert found == pytest.approx((model.coef_**2).sum() / 2 - C * w @ logs)


@pytest.mark.parametrize("scale", [0, 1, 30, 1e4])  # At 0 every class ties for the top.
def test_softmax_terms_follow_their_formula(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(37, 2))
    members = np.eye(4, dtype=bool)[rng.integers(4, size=37)]
    models = scale * rng.normal(size=(5, 4, 3))
    found = nc.Softmax(2).terms(X, members, np.ones(37), models.reshape(5, 12))
    for model, terms in zip(models, found.T, strict=True):
        logs = log_softmax(X @ model[:, :-1].T + model[:, -1], axis=1)
        penalty = np.sum(model[:, :-1] ** 2) / 2
        np.testing.assert_allclose(terms, penalty / 37 - 2 * logs[members], rtol=1e-12)


def test_a_softmax_prediction_that_overflows_gives_no_finite_loss():
    query = [0, 0, 1e150, 0, 0, 0]
    members = np.eye(3, dtype=bool)
    with np.errstate(all="ignore"):
        terms = nc.Softmax().terms(np.full((3, 1), 1e200), members, np.ones(3), np.array([query]))
    assert not np.isfinite(terms).any()


def test_a_softmax_query_is_refused_by_rows_that_lack_a_class():
    with pytest.raises(ValueError, match="2 for each of the 2 classes in y, not 6"):
        nc.total_loss(np.zeros(6), [0, 1, 2], list("acc"), loss=nc.Softmax())


@pytest.mark.parametrize(("tau", "scale"), [(0.5, 1), (0.03, 1), (0.9, 1e-9), (0.9, 1e9)])
def test_pinball_agrees_with_scikit_learn(tau, scale):
    X, y, w = naive.example(nc.Pinball(), 400)
    model = QuantileRegressor(quantile=tau, alpha=0).fit(X, y, sample_weight=w)
    fit = nc.fit(X, scale * y, loss=nc.Pinball(tau), weights=w) / scale
    np.testing.assert_allclose(fit, [*model.coef_, model.intercept_], rtol=0, atol=1e-6)
    mean = mean_pinball_loss(y, model.predict(X), alpha=tau, sample_weight=w)
    assert nc.total_loss(fit, X, y, loss=nc.Pinball(tau), weights=w) == pytest.approx(
        mean * w.sum()
    )


def test_pinball_fits_a_line_with_no_noise_and_refuses_a_percentage():
    np.testing.assert_allclose(nc.fit([0, 1, 2], [1, 3, 5], loss=nc.Pinball(0.2)), [2, 1])
    with pytest.raises(ValueError, match="below 1"):
        nc.Pinball(90)


def test_pinballs_bounds_hold_where_those_of_least_deviations_would_not():
    (X, y, w), loss = naive.example(nc.Pinball(), 12, d=1), nc.Pinball(0.9)
    shares = naive.largest_shares(loss, X, y, w, np.random.default_rng(0))
    assert (shares <= nc.sensitivities(X, y, loss=loss, weights=w)).all()
    assert (shares > nc.sensitivities(X, y, loss=nc.Lz(1), weights=w)).any()


@pytest.mark.parametrize("loss", naive.FURTHER, ids=str)
def test_sparse_rows_newton_steps_and_calibration_follow(loss):
    X, y, w = naive.example(loss, 3000)
    options = {"loss": loss, "weights": w}
    best = nc.fit(X, y, **options)
    np.testing.assert_allclose(nc.fit(sparse.csr_array(X), y, **options), best, atol=1e-6)

    def fitted(method):
        sampler = nc.Sampler(X, y, method=method, rng=0, **options)
        cores = (sampler.draw(200, rng=seed) for seed in range(7))
        return [nc.fit(core.X, core.y, loss=loss, weights=core.weights) for core in cores]

    rough = fitted("uniform")
    stepped = [nc.newton_step(fit, X, y, **options) for fit in rough]
    least, uniform, *better = (
        np.median(nc.total_loss(fits, X, y, **options))
        for fits in (best, rough, stepped, fitted("calibrated"))
    )
    assert max(better) - least < (uniform - least) / 4


def test_softmax_converges_where_the_loss_is_nearly_zero():
    for far in np.geomspace(1e7, 1e9, 10):
        X, y = [[far], [-1.0]], [0, 1]
        best = nc.fit(X, y, loss=nc.Softmax())
        assert 0 < nc.total_loss(best, X, y, loss=nc.Softmax()) < 1e-10
