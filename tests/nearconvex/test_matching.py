import pickle

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import expit

from kdecore import nearconvex as nc
from kdecore.nearconvex.data import as_data
from kdecore.nearconvex.matching import nnls
from kdecore.nearconvex.matching.laplace import laplace
from tests.nearconvex import naive


class Normal:
    """A log-likelihood with no bounds. A query is (mean, ln sd), and its terms may be negative."""

    def terms(self, X, y, weights, queries):
        return ((X - queries[:, 0]) / np.exp(queries[:, 1])) ** 2 / 2 + queries[:, 1]


class SolvedNormal(Normal):
    def solve(self, X, y, weights):
        return np.array(
            [
                np.average(X[:, 0], weights=weights),
                np.log(np.cov(X.T, aweights=weights, ddof=0)) / 2,
            ]
        )


class OpaqueLogistic:
    """It hides its derivatives."""

    classifies = True
    terms, solve = nc.Logistic().terms, nc.Logistic().solve


def worst_error(core, X, y, loss, queries, weights=None):
    found = nc.total_loss(queries, core.X, core.y, loss=loss, weights=core.weights)
    return abs(found / nc.total_loss(queries, X, y, loss=loss, weights=weights) - 1).max()


@pytest.mark.parametrize("seed", range(3))
def test_with_room_enough_the_greedy_weights_are_scipys_best(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(300, 25)) + 0.7
    *_, (rows, shares) = nnls.grow(features, 30, rng)
    best = optimize.nnls(np.c_[features, np.ones(300)].T, np.eye(26)[-1])[0]
    np.testing.assert_allclose(np.bincount(rows, shares, 300), best / best.sum(), atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss", [*naive.BUILT_IN, *naive.FURTHER, naive.two_part_loss(1)], ids=naive.name
)
def test_it_is_far_more_accurate_than_sampling_around_the_fit(loss):
    X, y, w = naive.example(loss, 2500, d=2)
    w[::7], X[::7] = 0, np.nan
    options = {"loss": loss, "weights": w, "rng": 0}
    core, uniform = (nc.coreset(X, y, size=60, method=m, **options) for m in ("matched", "uniform"))
    assert core.size <= 60
    assert core.weights.sum() == pytest.approx(w.sum(), rel=1e-12)
    np.testing.assert_array_equal(core.X, X[core.indices])
    queries = core.queries[::2] / 2 + core.queries[::-2] / 2
    errors = [worst_error(rows, X, y, loss, queries, w) for rows in (core, uniform)]
    assert errors[0] < errors[1] / 10


def test_it_keeps_a_posterior_and_gives_the_full_fit():
    (X, y, _), loss = naive.two_classes(6000), nc.Logistic()
    best = nc.fit(X, y, loss=loss)
    core = nc.coreset(sparse.csr_array(X), y, loss=loss, size=60, method="matched", rng=0)
    queries = best + 0.04 * np.random.default_rng(0).normal(size=(100, 4))
    assert worst_error(core, X, y, loss, queries) < 1e-7
    np.testing.assert_allclose(nc.fit(core.X, core.y, loss=loss, weights=core.weights), best, 1e-5)
    assert core.weights[core.y > 0].sum() == pytest.approx((y > 0).sum())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(core)).queries, core.queries)


def test_given_queries_are_served_better_than_by_the_default_ones():
    (X, y, _), loss = naive.two_classes(3000), nc.Hinge()
    given, fresh = np.random.default_rng(0).normal(size=(2, 200, 4))
    options = {"loss": loss, "size": 60, "method": "matched", "rng": 0}
    cores = (nc.coreset(X, y, queries=queries, **options) for queries in (given, None))
    told, untold = (worst_error(core, X, y, loss, fresh) for core in cores)
    assert told < untold / 3


def test_queries_far_from_the_minimiser_bring_a_warning_against_fitting():
    X, y, _ = naive.two_classes(2000)
    y = np.where(X.sum(axis=1) + np.random.default_rng(0).logistic(size=2000) > 4, 1, -1)
    queries = np.random.default_rng(0).normal([3, 3, 3, -12], 0.01, size=(200, 4))
    with pytest.warns(UserWarning, match="times the loss of one fitted to a random sample"):
        core = nc.coreset(X, y, loss=nc.Hinge(), size=40, method="matched", queries=queries, rng=0)
    assert worst_error(core, X, y, nc.Hinge(), queries) < 1e-4


@pytest.mark.filterwarnings("ignore:this coreset serves its queries")
def test_fewer_queries_than_rows_are_matched_exactly():
    (X, y, _), queries = naive.two_classes(3000), np.random.default_rng(0).normal(size=(12, 4))
    core = nc.coreset(X, y, loss=nc.Hinge(), size=20, method="matched", queries=queries, rng=0)
    assert worst_error(core, X, y, nc.Hinge(), queries) < 1e-11


def test_a_log_likelihood_needs_only_its_terms():
    X = 7 + np.random.default_rng(0).normal(size=5000) / 100
    queries = np.random.default_rng(1).normal([7, -4.6], [1e-3, 0.1], size=(100, 2))
    options = {"size": 10, "method": "matched", "rng": 0}
    for core in (
        nc.coreset(X, loss=Normal(), queries=queries[:50], **options),
        nc.coreset(X, loss=SolvedNormal(), **options),
    ):
        assert worst_error(core, X, None, Normal(), queries[50:]) < 1e-10
    with pytest.raises(ValueError, match=r"no `solve` method.*give queries"):
        nc.coreset(X, loss=Normal(), **options)
    with pytest.raises(ValueError, match="give queries"):
        nc.coreset(X, loss=Normal(), size=10)


def test_terms_of_the_wrong_shape_are_refused():
    class Transposed(Normal):
        def terms(self, *arguments):
            return super().terms(*arguments).T

    with pytest.raises(ValueError, match="must have shape"):
        nc.coreset(range(99), loss=Transposed(), size=9, method="matched", queries=np.eye(2))


@pytest.mark.parametrize("loss", [nc.Logistic(), OpaqueLogistic()], ids=["exact", "differenced"])
def test_the_laplace_approximation_has_the_inverse_hessian(loss):
    X, y, w = naive.two_classes(3000)
    X = X @ [[1e4, 1, 0], [0, 0.1, 0], [0, 0, 1]] + [0, 0, 20]
    found, design = laplace(as_data(X, y, w, loss), loss), np.c_[X, np.ones(3000)]
    p = expit(design @ found.centre)
    hessian = (design.T * w * p * (1 - p)) @ design + np.diag([1, 1, 1, 0])
    np.testing.assert_allclose(found.axes.T @ hessian @ found.axes, np.eye(4), atol=0.02)


def test_the_default_queries_follow_the_units_of_a_regression():
    X, y, _ = naive.example(nc.Pinball(), 1000)
    small, large = (
        nc.coreset(X, unit * y, loss=nc.Pinball(), size=30, method="matched", rng=0).queries / unit
        for unit in (1e-6, 1e6)
    )
    np.testing.assert_allclose(small.std(axis=0), large.std(axis=0), rtol=0.2)


def test_rows_that_lie_on_a_plane_still_give_that_plane():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    core = nc.coreset(X, X @ [1, 2] + 3, loss=nc.Lz(1), size=20, method="matched", rng=0)
    np.testing.assert_allclose(
        nc.fit(core.X, core.y, loss=nc.Lz(1), weights=core.weights), [1, 2, 3]
    )


def test_a_rare_extreme_row_is_a_candidate():
    rng = np.random.default_rng(0)
    X = np.append(rng.normal(size=(30_000, 1)), [[1e4]], axis=0)
    core = nc.coreset(X, loss=nc.SquaredDistance(), size=5, method="matched", rng=0)
    assert worst_error(core, X, None, nc.SquaredDistance(), [[0.0], [9.0]]) < 1e-9


def test_a_samplers_draws_do_not_depend_on_those_before():
    X, y, _ = naive.two_classes(500)
    used, new = (nc.Sampler(X, y, loss=nc.Logistic(), method="matched", rng=0) for _ in "12")
    used.draw(40, rng=5)
    np.testing.assert_array_equal(used.draw(25, rng=1).weights, new.draw(25, rng=1).weights)


@pytest.mark.slow
@pytest.mark.parametrize("given", [False, True])
def test_epsilon_finds_a_size_that_meets_it_where_half_as_many_rows_do_not(given):
    (X, y, _), loss = naive.two_classes(5000, d=5), nc.Logistic()
    queries, fresh = np.random.default_rng(0).normal(size=(2, 3000, 6)) if given else (None, None)
    epsilon, options = 0.01 if given else 1e-7, {"loss": loss, "method": "matched", "rng": 0}
    core = nc.coreset(X, y, epsilon=epsilon, queries=queries, **options)
    half = nc.coreset(X, y, size=core.size // 2, queries=queries, **options)
    fresh = None if fresh is None else fresh[:200]
    errors = [
        nc.assess(c, X, y, loss=loss, queries=fresh, rng=0).relative_error for c in (core, half)
    ]
    assert errors[0] <= epsilon < errors[1]
    assert core.size < 300


def test_a_loose_epsilon_still_gives_rows_enough_to_fit():
    X, y, _ = naive.two_classes(1000)
    core = nc.coreset(X, y, loss=nc.Logistic(), epsilon=0.5, delta=0.1, method="matched", rng=0)
    assert 20 <= core.size <= 26


def test_an_epsilon_that_cannot_be_met_keeps_every_row_and_says_so():
    X, y, _ = naive.two_classes(60, d=1)
    with pytest.warns(UserWarning, match="no matched coreset met epsilon=1e-18"):
        core = nc.coreset(X, y, loss=nc.Logistic(), epsilon=1e-18, method="matched", rng=0)
    assert core.size == 60
