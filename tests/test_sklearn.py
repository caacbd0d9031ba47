import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import kstest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.utils.estimator_checks import check_estimator

from kdecore import KDE
from kdecore.density.cell_means import cell_means
from kdecore.domains import Sphere
from kdecore.methods import Caratheodory
from kdecore.sklearn import CoresetKernelDensity

X = np.random.default_rng(0).normal(size=(600, 2))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, 600)


def exact_scores(rows, h, queries):
    logs = logsumexp(-cdist(queries, rows, "sqeuclidean") / (2 * h * h), axis=1)
    return logs - np.log(len(rows)) - rows.shape[1] * np.log(h * np.sqrt(2 * np.pi))


@pytest.mark.slow
@pytest.mark.parametrize("size", [None, 10])
def test_it_passes_scikit_learns_checks(size):
    results = check_estimator(CoresetKernelDensity(size=size), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_it_takes_all_of_kernel_densitys_parameters():
    assert KernelDensity().get_params().items() <= CoresetKernelDensity().get_params().items()


@pytest.mark.parametrize(
    "kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
)
@pytest.mark.parametrize(
    ("x", "bandwidth", "queries"),
    [
        (X[:, :1], 0.7, 2 * X[:200, 1:]),
        (np.round(3 * X[:, :1]), 1.0, np.arange(-12, 12, 0.5)[:, None]),
        (np.round(9 * X[:, :1]), 3.0, np.arange(-35.0, 35)[:, None]),
    ],
    ids=["reals", "ties at the radius 1", "ties at the radius 3"],
)
def test_a_bandwidth_means_what_it_does_in_scikit_learn(kernel, x, bandwidth, queries):
    options = {"kernel": kernel, "bandwidth": bandwidth}
    ours = CoresetKernelDensity(**options).fit(x, sample_weight=WEIGHTS)
    # With one leaf it sums every pair. Its bounds on larger trees lose the tails.
    theirs = KernelDensity(leaf_size=len(x), **options).fit(x, sample_weight=WEIGHTS)
    expected = theirs.score_samples(queries)
    np.testing.assert_allclose(ours.score_samples(queries), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("d", [1, 2, 3, 5, 11, 50])
@pytest.mark.parametrize("h", [0.002, 0.2, 30])
@pytest.mark.parametrize("count", [9, 400])
def test_with_no_options_it_is_exact(d, h, count):
    rows = np.random.default_rng(d).standard_t(3, size=(2500, d))
    queries = np.vstack([rows[:count:2], 3 * rows[1:count:2]])
    model = CoresetKernelDensity(bandwidth=h).fit(rows)
    assert model.coreset_.size == 2500
    expected = exact_scores(rows, h, queries)
    np.testing.assert_allclose(model.score_samples(queries), expected, rtol=1e-14, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("bandwidth", [0.5, "scott", "silverman"])
def test_the_compressed_density_is_within_its_tolerance(bandwidth):
    ours = CoresetKernelDensity(bandwidth=bandwidth, tol=0.01, norm="sup").fit(X)
    theirs = KernelDensity(bandwidth=bandwidth).fit(X)
    full = np.exp(theirs.score_samples(X))
    assert ours.bandwidth_ == pytest.approx(theirs.bandwidth_)
    assert ours.coreset_.size < 200
    assert np.abs(np.exp(ours.score_samples(X)) - full).max() < 0.0101 * full.max()


@pytest.mark.parametrize("options", [{}, {"tol": 0.01}])
def test_a_grid_search_on_heavy_tails_picks_the_likeliest_bandwidth(options):
    x, widths = np.random.default_rng(2).standard_t(3, size=(2000, 1)), [0.15, 0.3, 0.6, 1.2]
    fitted, held = np.arange(1000), np.arange(1000, 2000)
    model = CoresetKernelDensity(**options)
    search = GridSearchCV(model, {"bandwidth": widths}, cv=[(fitted, held)], refit=False).fit(x)
    likelihoods = [exact_scores(x[fitted], h, x[held]).sum() for h in widths]
    assert search.best_index_ == np.argmax(likelihoods)
    assert search.cv_results_["mean_test_score"] == pytest.approx(likelihoods, rel=0.01)


def test_samples_follow_the_density():
    model = CoresetKernelDensity(bandwidth=0.3).fit(X[:, :1])
    draws = model.sample(2000, random_state=0)
    assert draws.shape == (2000, 1)
    assert kstest(draws[:, 0], model.coreset_.kde.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "tophat"}, "radial"),
        ({"metric": "manhattan"}, "euclidean"),
        ({"metric": "haversine"}, "two columns"),
        ({"bandwidth": "isj"}, "'scott', 'silverman'"),
        ({"size": 5, "tol": 0.1}, "both"),
    ],
)
def test_what_it_cannot_reproduce_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        CoresetKernelDensity(**options).fit(X)


def test_the_coreset_keeps_a_frames_names_and_takes_a_generator():
    model = CoresetKernelDensity(size=5, random_state=np.random.default_rng(0))
    assert model.fit(pd.DataFrame(X, columns=["a", "b"])).coreset_.columns == ("a", "b")
    assert model.fit(X).coreset_.columns is None


def test_minkowskis_metric_is_euclidean_by_default():
    scores = [
        CoresetKernelDensity(size=20, metric=metric).fit(X).score(X)
        for metric in ("minkowski", "euclidean")
    ]
    assert scores[0] == scores[1]
    with pytest.raises(ValueError, match="with p=2"):
        CoresetKernelDensity(metric="minkowski", metric_params={"p": 1}).fit(X)


@pytest.mark.parametrize("options", [{"size": 16}, {"tol": 1e-3}, {"size": 99, "norm": "relative"}])
def test_a_compressed_model_is_small_and_right_in_the_tails(options):
    x = np.random.default_rng(0).standard_t(3, size=(50_000, 1))
    stored = pickle.dumps(CoresetKernelDensity(bandwidth=0.3, **options).fit(x))
    model, queries = pickle.loads(stored), np.append(np.linspace(-30, 30, 121), 1e3)[:, None]
    assert model.coreset_.size <= options.get("size", 200)
    assert len(stored) < x.nbytes / 20
    expected = exact_scores(x, 0.3, queries)
    assert model.score_samples(queries) == pytest.approx(expected, rel=1 / 64, abs=0.05)


def test_a_compressed_model_takes_the_bulk_from_its_coreset():
    model = CoresetKernelDensity(bandwidth=0.5, tol=0.005).fit(X)
    assert model.score_samples([[0, 0]]) == model.coreset_.kde.logpdf([[0, 0]])
    assert model.score_samples([[9, 0]]) == pytest.approx(exact_scores(X, 0.5, [[9, 0]]), rel=0.01)


def test_a_compressed_compact_kernel_keeps_its_support():
    x, options = np.append(X[:, 0], 9)[:, None], {"kernel": "linear", "bandwidth": 0.5}
    scores = CoresetKernelDensity(size=12, **options).fit(x).score_samples([[9.25], [9.75]])
    assert scores == pytest.approx([-np.log(601), -np.inf])


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": [9, 20]},
        {"covariance": [[90, 80], [80, 90]]},
        {"bandwidth": 9, "domain": Sphere()},
    ],
)
def test_cell_means_keep_their_bound(options):
    kde = KDE(10 * X, weights=WEIGHTS, **options)
    merged, queries = cell_means(kde), np.clip(40 * X[::-1], -89, 89)
    logs = merged.logpdf(queries)
    gaps = kde.logpdf(queries) - logs
    assert merged.n < 500
    assert (gaps >= -1 / 128).all()
    assert (gaps <= (kde._log_height - logs) / 64).all()


def test_a_far_outlier_merges_no_other_rows():
    kde = KDE(np.append(X[:, 0], -1e20), bandwidth=0.3)
    assert cell_means(kde).logpdf([0, 4]) == pytest.approx(kde.logpdf([0, 4]), rel=0.01)


def test_a_method_that_fixes_the_size_compresses():
    model = CoresetKernelDensity(method=Caratheodory(cutoff=4.0)).fit(X[:, :1])
    assert model.coreset_.size < 60


def test_haversine_refuses_longitude_first():
    model = CoresetKernelDensity(metric="haversine")
    model.fit(pd.DataFrame(X / 9, columns=["lat", "lon"]))
    with pytest.raises(ValueError, match="takes latitude first"):
        model.fit(pd.DataFrame(X / 9, columns=["lon", "lat"]))


def test_it_takes_tol_noise():
    rough, fine = (CoresetKernelDensity(tol=tol).fit(X[:, :1]) for tol in ("noise", 1e-5))
    assert rough.coreset_.size < fine.coreset_.size


@pytest.mark.parametrize("options", [{}, {"tol": 0.01}])
def test_auto_is_the_bandwidth_of_kde(options):
    points = X @ [[50, 45], [0, 10]]
    model, kde = CoresetKernelDensity(bandwidth="auto", **options).fit(points), KDE(points)
    assert model.bandwidth_ == pytest.approx(kde.bandwidth)
    expected = pytest.approx(kde.logpdf(2 * points), rel=1 / 64 if options else 1e-9)
    assert model.score_samples(2 * points) == expected


@pytest.mark.parametrize(
    ("options", "d"), [({"kernel": "tophat"}, 1), ({"metric": "haversine"}, 2)]
)
def test_auto_reports_its_bandwidth_in_scikit_learns_sense(options, d):
    points = X[:, :d] / 9
    auto = CoresetKernelDensity(bandwidth="auto", **options).fit(points)
    named = CoresetKernelDensity(bandwidth=auto.bandwidth_, **options).fit(points)
    assert auto.score(points) == pytest.approx(named.score(points))
