"""The default method: it keeps the fit, and is no worse than sensitivity sampling far from it."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import optimize, sparse

from kdecore import nearconvex as nc
from kdecore.nearconvex.balancing import reference
from kdecore.nearconvex.balancing.method import _Pool
from kdecore.nearconvex.balancing.weights import balanced_choice, raking_factors
from kdecore.nearconvex.data import as_data
from kdecore.nearconvex.matching.laplace import laplace
from tests.nearconvex import naive
from tests.nearconvex.test_matching import SolvedNormal, worst_error
from tests.nearconvex.test_sampling import Distance, SolvedDistance


def shift(core, X, y, loss, weights=None):
    """How far the coreset's fit is from the full one, in posterior standard deviations.

    It is found from the rise in the full loss, so it serves for kinks and dependent columns too.
    """
    full = laplace(as_data(X, y, weights, loss).weighted_part()[0], loss)
    fit = nc.fit(core.X, core.y, loss=loss, weights=core.weights)
    ours, least = nc.total_loss([fit, full.centre], X, y, loss=loss, weights=weights)
    return np.sqrt(2 * max(ours - least, 0) / full.dispersion)


def far_error_ratio(core, X, y, loss, weights=None):
    """The worst error at standard normal queries, over that of a typical sensitivity sample."""
    queries = np.random.default_rng(9).normal(size=(100, naive.query_length(loss, X, y)))
    sampler = nc.Sampler(X, y, loss=loss, method="sensitivity", weights=weights)
    totals = nc.total_loss(queries, X, y, loss=loss, weights=weights)
    ours, *theirs = (
        abs(nc.total_loss(queries, c.X, c.y, loss=loss, weights=c.weights) / totals - 1).max()
        for c in [core, *(sampler.draw(core.size, rng=seed) for seed in range(5))]
    )
    return ours / np.median(theirs)


def test_it_keeps_a_logistic_fit_that_sensitivity_sampling_moves_far():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 10))
    y = X @ rng.normal(size=10) > rng.logistic(size=len(X))
    core = nc.coreset(X, y, loss=nc.Logistic(), size=500, rng=0)
    sampled = nc.coreset(X, y, loss=nc.Logistic(), size=500, method="sensitivity", rng=0)
    assert shift(core, X, y, nc.Logistic()) < 0.05
    assert shift(sampled, X, y, nc.Logistic()) > 10
    assert far_error_ratio(core, X, y, nc.Logistic()) < 0.5
    assert core.total_sensitivity is None


@pytest.mark.parametrize(
    "loss", [*naive.BUILT_IN, *naive.FURTHER, naive.ridge_loss(1.5)], ids=naive.name
)
def test_every_loss_keeps_its_fit_and_its_far_queries(loss):
    X, y, w = naive.example(loss, 700, d=2)
    w[::7] = 0
    core = nc.coreset(X, y, loss=loss, size=60, weights=w, rng=0)
    assert 55 < core.size <= 60
    assert core.weights.sum() == pytest.approx(w.sum(), rel=1e-12)
    np.testing.assert_array_equal(core.X, X[core.indices])
    assert shift(core, X, y, loss, w) < (2 if loss == nc.Lz(0.5) else 1)
    if not isinstance(loss, nc.Poisson | nc.Softmax):
        assert far_error_ratio(core, X, y, loss, w) < 1


def awkward(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    noise = rng.logistic(size=len(X))
    if kind == "heavy-tailed":
        X = rng.standard_cauchy(X.shape)
    elif kind == "duplicates":
        X = X[:, :2].round()
    elif kind == "one-hot":
        X = np.eye(12)[np.minimum(rng.zipf(2, len(X)), 12) - 1] * rng.normal(size=12)
    y = X.sum(axis=1) > {"separable": 0, "imbalanced": noise + 7}.get(kind, noise)
    if kind == "raw":
        return X * [1e4, 1, 1e-3, 1] + [1e6, 0, 0, 50], y
    return sparse.csr_array(X) if kind == "one-hot" else X, y


@pytest.mark.parametrize(
    "kind", ["heavy-tailed", "duplicates", "one-hot", "separable", "imbalanced", "raw"]
)
def test_awkward_rows(kind):
    X, y = awkward(kind)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=80, rng=0)
    assert shift(core, X, y, nc.Logistic()) < 0.1
    assert far_error_ratio(core, X, y, nc.Logistic()) < 1


def test_fewer_rows_than_columns_do_no_worse_than_sensitivity_sampling():
    X, y, _ = naive.two_classes(800, d=30)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=20, rng=0)
    assert far_error_ratio(core, X, y, nc.Logistic()) < 1


@pytest.mark.slow
@pytest.mark.parametrize("loss", [nc.Poisson(), nc.Lz(2)], ids=str)
def test_a_large_size_keeps_the_fit_when_a_few_rows_dominate_far_out(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 5))
    y = rng.poisson(np.exp(X.sum(axis=1) / 2))
    if isinstance(loss, nc.Lz):
        X = rng.standard_cauchy(X.shape)
    assert shift(nc.coreset(X, y, loss=loss, size=5000, rng=0), X, y, loss) < 0.01


@pytest.mark.parametrize("loss", [nc.Hinge(), nc.Pinball(0.9)], ids=str)
def test_a_corrected_pilot_stands_in_for_a_slow_fit(loss, monkeypatch):
    monkeypatch.setattr(reference, "_PILOT_ROWS", 1000)
    X, y, w = naive.example(loss, 10_000, d=2)
    data = as_data(X, y, w, loss)
    base = reference.base_sampler(data, loss)
    centre = reference.Anchor(data, loss, base, np.random.default_rng(0)).stencil.centre
    full = laplace(data, loss)
    assert np.linalg.norm(np.linalg.solve(full.axes, centre - full.centre)) < 1


def test_losses_of_ones_own():
    X = np.random.default_rng(0).standard_cauchy(1000)
    core = nc.coreset(X, loss=SolvedDistance(), size=40, rng=0)
    assert shift(core, X, None, SolvedDistance()) < 0.5
    X = 7 + np.random.default_rng(0).normal(size=1000) / 100
    core = nc.coreset(X, loss=SolvedNormal(), size=10, rng=0)
    assert worst_error(core, X, None, SolvedNormal(), [[7, -4.6], [6, -1]]) < 1e-4


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"loss": Distance(), "size": 20}, "sensitivity"),
        ({"loss": nc.SquaredDistance(), "epsilon": 0.5, "delta": 0.5}, "sensitivity"),
        ({"loss": Distance(), "size": 20, "queries": np.linspace(-1, 1, 99)[:, None]}, "matched"),
    ],
)
def test_what_else_the_default_stands_for(options, method):
    X = np.random.default_rng(0).normal(size=500)
    found, expected = (
        nc.coreset(X, rng=0, **options, **named) for named in ({}, {"method": method})
    )
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_a_samplers_draws_do_not_depend_on_those_before_or_on_pickling():
    X, y, _ = naive.two_classes(100)
    used, new = (nc.Sampler(X, y, loss=nc.Logistic(), rng=0) for _ in "12")
    used.draw(40, rng=5)
    used = pickle.loads(pickle.dumps(used))
    np.testing.assert_array_equal(used.draw(25, rng=1).weights, new.draw(25, rng=1).weights)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 20},
        {"size": 8, "method": "matched"},
        {"size": 8, "method": "matched", "queries": np.random.default_rng(0).normal(size=(99, 16))},
    ],
    ids=["auto", "matched", "queries"],
)
@pytest.mark.filterwarnings("ignore:this coreset serves its queries")
def test_every_rare_class_keeps_a_row(options):
    X = np.random.default_rng(0).normal(size=4000)
    y = np.append(np.arange(2, 8), X[6:] > 0)
    core = nc.coreset(X, y, loss=nc.Softmax(), rng=0, **options)
    assert core.size <= options["size"]
    assert set(core.y) == set(range(8))
    np.testing.assert_allclose(np.bincount(core.y, core.weights)[2:], 1, rtol=0.01)


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
def test_rows_of_a_frame_are_a_frame(make):
    X, y, w = naive.two_classes(100, d=2)
    w[:9] = 0
    frame = make({"age": X[:, 0], "visits": X[:, 1].astype(int)})
    core = nc.coreset(frame, y, loss=nc.Logistic(), size=20, weights=w, rng=0)
    assert type(core.X) is type(frame)
    np.testing.assert_array_equal(core.X, np.asarray(frame)[core.indices])
    assert pa.table(core.X).column_names[:2] == ["age", "visits"]
    again = pickle.loads(pickle.dumps(core))
    assert nc.assess(again, frame, y, loss=nc.Logistic(), weights=w, rng=0).excess < 1e-3


def test_raking_finds_the_minimum_that_a_general_optimiser_does():
    rng = np.random.default_rng(0)
    contributions = rng.normal(size=(12, 3))
    targets = rng.normal(size=3)
    ridges = np.array([0.01, 1, 10])
    give = rng.uniform(0.1, 1, 12)

    def objective(u):
        miss = u @ contributions - targets
        return (u * np.log(u) - u) @ (1 / give) + miss**2 @ (0.5 / ridges)

    best = optimize.minimize(objective, np.ones(12), bounds=[(1e-9, None)] * 12, tol=1e-14).x
    np.testing.assert_allclose(
        raking_factors(contributions, targets, ridges, give), best, atol=1e-4
    )


def test_a_pool_of_distinct_rows_has_the_sums_of_all_its_draws():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(4, 5))
    term_rows = rng.permutation(np.arange(18) % 4).reshape(6, 3)
    weights, factors = rng.random((2, 6, 3))
    basis = rng.normal(size=(5, 2))
    pool = _Pool(weights, term_rows, terms)
    each = weights[:, :, None] * terms[term_rows]
    first, second = pool.moments(factors)
    np.testing.assert_allclose(first, np.einsum("sd,sdi->i", factors, each))
    np.testing.assert_allclose(second, np.einsum("sd,sdi,sdj->ij", factors, each, each))
    np.testing.assert_allclose(pool.contributions(basis), each @ basis)


def test_no_one_exchange_improves_a_balanced_choice():
    rng = np.random.default_rng(0)
    options = rng.normal(size=(6, 5, 2))
    rows = np.arange(30).reshape(6, 5)
    chosen = options[np.arange(6), balanced_choice(rows, options, np.ones(2), rng)]
    miss = chosen.sum(axis=0) - 1
    exchanged = miss + options - chosen[:, None]
    assert np.linalg.norm(exchanged, axis=2).min() == pytest.approx(np.linalg.norm(miss))
