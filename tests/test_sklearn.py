import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.utils.estimator_checks import check_estimator

from kdecore.sklearn import CoresetKernelDensity

pytestmark = pytest.mark.filterwarnings("ignore:some scores are below")

X = np.random.default_rng(0).normal(size=(600, 2))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, 600)


@pytest.mark.slow
def test_it_passes_scikit_learns_checks():
    results = check_estimator(CoresetKernelDensity(size=10), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_it_takes_all_of_kernel_densitys_parameters():
    assert KernelDensity().get_params().items() <= CoresetKernelDensity().get_params().items()


@pytest.mark.parametrize(
    "kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
)
def test_a_bandwidth_means_what_it_does_in_scikit_learn(kernel):
    x, options = X[:, :1], {"kernel": kernel, "bandwidth": 0.7}
    ours = CoresetKernelDensity(size=600, **options).fit(x, sample_weight=WEIGHTS)
    theirs = KernelDensity(**options).fit(x, sample_weight=WEIGHTS)
    assert ours.score_samples(X[:50, 1:]) == pytest.approx(theirs.score_samples(X[:50, 1:]))


@pytest.mark.slow
@pytest.mark.parametrize("bandwidth", [0.5, "scott", "silverman"])
def test_the_compressed_density_is_within_its_tolerance(bandwidth):
    ours = CoresetKernelDensity(bandwidth=bandwidth, tol=0.01, norm="sup").fit(X)
    theirs = KernelDensity(bandwidth=bandwidth).fit(X)
    full = np.exp(theirs.score_samples(X))
    assert ours.bandwidth_ == pytest.approx(theirs.bandwidth_)
    assert ours.coreset_.size < 200
    assert np.abs(np.exp(ours.score_samples(X)) - full).max() < 0.0101 * full.max()


@pytest.mark.slow
def test_a_grid_search_picks_the_same_bandwidth():
    def best(model):
        search = GridSearchCV(model, {"bandwidth": [0.03, 0.3, 3]}, cv=3)
        return search.fit(X[:, :1]).best_params_

    assert best(CoresetKernelDensity()) == best(KernelDensity()) == {"bandwidth": 0.3}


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


def test_a_score_is_near_the_exact_one_or_comes_with_a_warning():
    warnings.simplefilter("error")
    x = np.append(np.random.default_rng(0).normal(size=20_000), 9)[:, None]
    exact = KernelDensity(bandwidth=0.3).fit(x)
    usual, relative = (
        CoresetKernelDensity(bandwidth=0.3, norm=norm).fit(x) for norm in ("l2", "relative")
    )
    with pytest.warns(UserWarning, match="some scores are below -.* fit with norm='relative'"):
        assert usual.score_samples([[0], [9]])[1] < exact.score_samples([[9]])[0] - 50
    queries = np.append(np.linspace(-4, 4, 99), 9)[:, None]
    assert np.abs(relative.score_samples(queries) - exact.score_samples(queries)).max() < 0.0203
    bulk = queries[np.abs(queries[:, 0]) < 2.5]
    assert np.abs(usual.score_samples(bulk) - exact.score_samples(bulk)).max() < 0.25
    with pytest.warns(UserWarning, match="a floor below 0.0001"):
        relative.score_samples([[20]])
    assert CoresetKernelDensity().fit([[0]]).score_samples([[99]]) < -4900


def test_it_takes_tol_noise():
    rough, fine = (CoresetKernelDensity(tol=tol).fit(X[:, :1]) for tol in ("noise", 1e-5))
    assert rough.coreset_.size < fine.coreset_.size
