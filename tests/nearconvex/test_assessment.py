import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import binom

from kdecore import Coreset
from kdecore import nearconvex as nc
from tests.nearconvex import naive

CONVEX = [nc.Logistic(2), nc.Hinge(0.5), nc.Lz(1), nc.Lz(1.5), nc.Lz(3), nc.SquaredDistance()]
CONVEX += naive.FURTHER


def true_excess(core, X, y, w, loss):
    fits = (
        nc.fit(core.X, core.y, loss=loss, weights=core.weights),
        nc.fit(X, y, loss=loss, weights=w),
    )
    return -np.diff(nc.total_loss(fits, X, y, loss=loss, weights=w)).item()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", CONVEX, ids=str)
def test_the_excess_is_a_bound_and_a_tight_one(loss, form):
    X, y, w = naive.example(loss, 400)
    X, w[::9] = form(X), 0
    core = nc.coreset(X, y, loss=loss, size=60, method="uniform", weights=w, rng=0)
    report = nc.assess(core, X, y, loss=loss, weights=w, rng=0)
    excess = true_excess(core, X, y, w, loss)
    assert excess <= report.excess <= 1.01 * excess
    assert report.coverage == 500 / 501


def test_a_far_first_row_does_not_raise_the_least_loss_of_an_exact_fit():
    X = np.r_[-5e6, np.random.default_rng(0).normal(size=12)][:, None]
    y, options = 0.25 * X[:, 0], {"loss": nc.Lz(1.5), "weights": np.r_[0.3, np.full(12, 1e5)]}
    core = Coreset(np.arange(13), options["weights"])
    assert nc.assess(core, X, y, queries=[[1, 0]], **options).least_loss == 0


def test_rounding_does_not_overstate_a_poisson_loss_that_fits_heavy_rows():
    X, y, w = [[0.0], [1.0], [2.0]], np.array([8.7, 3.5, 0.9]), np.array([1e5, 1e4, 1e-6])
    for counts in y * np.random.default_rng(0).uniform(0.5, 2, (20, 3)):
        options = {"loss": nc.Poisson(), "weights": w}
        best = nc.fit(X, counts, **options)
        report = nc.assess(Coreset(np.arange(3), w), X, counts, queries=[best], **options)
        assert 0 < report.least_loss <= nc.total_loss(best, X, counts, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from([*CONVEX[:5], *naive.FURTHER]))
def test_the_least_loss_is_never_overstated_on_awkward_data(data, loss):
    classifies = getattr(loss, "classifies", False)
    X, y, w, rng = data.draw(naive.awkward_data("classes" if classifies else "values"))
    y = rng.poisson(2, len(y)) + np.eye(len(y))[0] if isinstance(loss, nc.Poisson) else y
    best = nc.fit(X, y, loss=loss, weights=w)
    options = {"loss": loss, "weights": w}
    report = nc.assess(Coreset(np.arange(len(y)), w), X, y, queries=[best], **options)
    nearby = best * (1 + rng.normal(size=(200, len(best))) * 10 ** rng.uniform(-12, 0, (200, 1)))
    assert report.least_loss <= np.nanmin(nc.total_loss([best, *nearby], X, y, **options))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:this coreset serves its queries")
@pytest.mark.parametrize("method", ["uniform", "matched"])
def test_over_200_repeats_the_coverage_is_as_stated_and_the_excess_is_bounded(method):
    """Each repeat gives `assess` the coreset's own queries too, which would flatter it."""
    rng, misses = np.random.default_rng(0), 0
    for repeat in range(200):
        loss = CONVEX[repeat % 2]
        X, y, w = naive.example(loss, 200, d=2, seed=repeat)
        own, fresh, another = (rng.normal(size=(count, 3)) for count in (20, 4, 1))
        goal = {"queries": own, "size": 24} if method == "matched" else {"size": 40}
        core = nc.coreset(X, y, loss=loss, method=method, weights=w, rng=repeat, **goal)
        queries = np.vstack([own, fresh]) if method == "matched" else fresh
        report = nc.assess(core, X, y, loss=loss, queries=queries, weights=w, rng=repeat)
        assert report.coverage == 0.8
        assert report.excess >= true_excess(core, X, y, w, loss)
        found = nc.total_loss(another, core.X, core.y, loss=loss, weights=core.weights)
        error = abs(found / nc.total_loss(another, X, y, loss=loss, weights=w) - 1)
        misses += error.item() > report.relative_error
    low, high = binom.interval(0.999, 200, 0.2)
    assert low <= misses <= high


def test_it_never_asks_the_coresets_own_queries_even_at_the_same_seed():
    asked = []

    class Recording(nc.Logistic):
        def terms(self, X, y, weights, queries):
            asked.extend(queries)
            return super().terms(X, y, weights, queries)

    X, y, _ = naive.two_classes(300)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=30, method="matched", rng=0)
    nc.assess(core, X, y, loss=Recording(), rng=0)
    centre = nc.fit(X, y, loss=nc.Logistic())
    # Widened copies of the same random numbers would point the same way.
    own, fresh = (rows - centre for rows in (core.queries, np.array(asked)))
    cosines = (own / np.linalg.norm(own, axis=1)[:, None]) @ (
        fresh.T / np.linalg.norm(fresh, axis=1)
    )
    assert cosines.max() < 1 - 1e-8


def test_given_queries_are_tested_only_if_they_were_held_out():
    (X, y, _), queries = naive.two_classes(300), np.random.default_rng(0).normal(size=(100, 4))
    options = {"loss": nc.Logistic(), "queries": queries, "rng": 0}
    core = nc.coreset(X, y, size=30, method="matched", **options)
    assert nc.assess(core, X, y, **options).coverage == 10 / 11
    with pytest.raises(ValueError, match="give fresh ones"):
        nc.assess(core, X, y, loss=nc.Logistic(), queries=core.queries)


@pytest.mark.parametrize("loss", [nc.Lz(0.5), nc.Resistant(2), naive.ridge_loss(1)], ids=naive.name)
def test_a_loss_not_known_to_be_convex_has_an_error_but_no_excess(loss):
    (X, y, _), rng = naive.example(loss, 200), np.random.default_rng(0)
    queries = rng.normal(size=(9, naive.query_length(loss, X, y)))
    core = nc.coreset(X, y, loss=loss, size=30, rng=0)
    terms = naive.terms(loss, X, y, np.ones(200), queries)
    expected = abs(core.weights @ terms[core.indices] / terms.sum(axis=0) - 1).max()
    report = nc.assess(core, X, y, loss=loss, queries=queries)
    assert report == nc.Assessment(pytest.approx(expected), 0.9)


def test_a_coreset_that_missed_a_class_has_an_infinite_excess():
    X, y, _ = naive.two_classes(100)
    core = Coreset(np.flatnonzero(y > 0)[:10], np.full(10, 10))
    assert "at most inf above" in str(nc.assess(core, X, y, loss=nc.Hinge(), rng=0))


def test_other_rows_than_the_coresets_are_refused():
    X, y, _ = naive.two_classes(100)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=20, rng=0)
    for rows in (slice(None, None, -1), slice(50)):
        with pytest.raises(ValueError, match="not those of X"):
            nc.assess(core, X[rows], y[rows], loss=nc.Logistic())


def test_printed_bounds_are_rounded_up():
    assert "within 0.13, relatively" in str(nc.Assessment(0.121, 0.5))
