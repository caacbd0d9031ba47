import re

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.workloads import mix
from kdecore import KDE, Coreset, compress, kernels
from kdecore.cli import main
from kdecore.density.certificate.comparison import measure_error
from kdecore.methods import METHODS, Caratheodory
from kdecore.streaming import compress_stream
from tests import naive


class EveryKth:
    """A method written outside the package."""

    def select(self, kde, size, rng):
        ranks = ((np.arange(size) + 0.5) * kde.n / size).astype(int)
        return Coreset(np.argsort(kde.points[:, 0])[ranks], np.ones(size))


class Returns:
    def __init__(self, result):
        self.result = result

    def select(self, kde, size, rng):
        return self.result


@pytest.fixture(scope="module")
def kde():
    return KDE(mix(1, 500)[0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{}, {"covariance": "scott"}, {"bounds": [(-3, 9), None]}])
def test_the_result_is_made_of_the_inputs_rows(method, options):
    points = np.clip(mix(2, 400)[0], -3, 9)
    weights = np.maximum(points[:, 1] + 1, 0)
    kde = KDE(points, weights=weights, **options)
    core = compress(kde, size=40, method=method, rng=0)
    assert 1 < core.size <= 40
    assert (np.diff(core.indices) > 0).all()
    assert (weights[core.indices] > 0).all()
    assert core.weights.min() > 0
    assert core.weights.sum() == pytest.approx(1, abs=1e-14)
    assert np.array_equal(core.kde.points, points[core.indices])
    assert np.array_equal(core.kde.weights, core.weights)
    assert np.array_equal(core.kde.bandwidth, kde.bandwidth)
    assert 1 <= core.error.l2 / naive.l2_error(kde, core) <= 1.02
    assert np.array_equal(compress(kde, size=40, method=method, rng=0).weights, core.weights)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [*kernels.KERNELS, naive.Cosine(), naive.Trapezium()])
def test_every_kernel_compresses_to_a_tolerance(kernel):
    kde = KDE(mix(1, 250)[0], bandwidth=0.3, kernel=kernel)
    core = compress(kde, tol=0.05, rng=0)
    assert core.size < 120
    assert core.error.l2 <= 0.05
    assert naive.l2_error(kde, core) <= 0.0505


@pytest.mark.parametrize("norm", ["l2", "sup"])
def test_an_own_method_gets_a_certificate_and_a_least_size(kde, norm):
    core = compress(kde, tol=0.03, norm=norm, method=EveryKth())
    smaller = compress(kde, size=core.size - 1, method=EveryKth())
    assert core.error.certified
    assert getattr(core.error, norm) <= 0.03 < getattr(smaller.error, norm)


def test_the_default_is_a_tolerance_of_a_thousandth(kde):
    core = compress(kde, rng=0)
    assert core.error.l2 <= 1e-3 < compress(kde, size=core.size - 2, rng=0).error.l2


@pytest.mark.parametrize("request_", [{"size": 500}, {"size": 10**9}, {"tol": 1e-15}])
def test_all_the_points_have_no_error(kde, request_):
    core = compress(kde, **request_)
    assert (core.size, core.error.l2, core.error.sup) == (500, 0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 5, "tol": 0.1}, "not both"),
        ({"size": 0}, "at least 1"),
        ({"size": 2.5}, "whole number"),
        ({"tol": 0}, "above zero"),
        ({"norm": "l1"}, "'l2', 'sup'"),
        ({"method": "best"}, "'adaptive', 'caratheodory'"),
        ({"method": EveryKth}, "select"),
        ({"method": Caratheodory(cutoff=5.0), "size": 9}, "fixes the size"),
        ({"method": Returns([1, 2]), "size": 2}, "must return a kdecore.Coreset"),
        ({"method": Returns(Coreset([1, 2], [1, 1])), "size": 1}, "at most 1 rows"),
        ({"method": Returns(Coreset([500], [1])), "size": 1}, "below 500"),
    ],
)
def test_bad_requests(kde, options, message):
    with pytest.raises(ValueError, match=message):
        compress(kde, **options)


def test_raw_points_are_refused_with_the_cure():
    with pytest.raises(ValueError, match=r"KDE\(points\)"):
        compress(np.arange(9.0))


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_hopeless_size_is_refused_before_the_method_runs(kernel):
    points = np.random.default_rng(0).normal(size=(2000, 10))
    kde = KDE(points, bandwidth=0.5, kernel=kernel)
    with pytest.raises(ValueError, match=r"larger size.*wider bandwidth.*use thin"):
        compress(kde, size=100, method=Returns(None))


@pytest.mark.parametrize(
    "options", [{}, {"bounds": (-9, 9)}, {"kernel": "flat-top"}, {"weights": np.arange(1200) % 7}]
)
@pytest.mark.parametrize("size", [2, 5, 12, 20, 40, 80])
def test_just_what_is_worse_than_zero_is_refused(options, size):
    points = np.random.default_rng(0).normal(size=1200)
    kde = KDE(points, bandwidth=0.03, **options)
    rows = np.flatnonzero(kde.weights)[:size]
    error = measure_error(kde, kde.with_points(points[rows])).l2
    method = Returns(Coreset(np.arange(size), np.ones(size)))
    if error < 1:
        assert compress(kde, size=size, method=method).error.l2 == pytest.approx(error, rel=0.02)
        return
    with pytest.raises(ValueError, match="that of zero is 1") as refusal:
        compress(kde, size=size, method=method)
    assert float(re.search(r"error is (?:above )?([\d.]+)", str(refusal.value))[1]) < 1.02 * error


def test_a_stream_and_the_command_line_refuse_what_is_worse_than_zero(tmp_path):
    points = np.random.default_rng(0).normal(size=(1000, 10))
    with pytest.raises(ValueError, match="use thin"):
        compress_stream([points[:500], points[500:]], bandwidth=0.5, size=20, rng=0)
    np.save(path := tmp_path / "points.npy", points)
    result = CliRunner().invoke(main, ["compress", str(path), "--size=20", "--bandwidth=0.5"])
    assert result.exit_code == 1
    assert result.output.splitlines()[-1].endswith("use thin")
