"""`norm="relative"`: its bound against brute force, and the coresets that meet it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kdecore
from benchmarks.workloads import mix
from kdecore import KDE, compress
from kdecore.compression.selection import compress_unchecked
from kdecore.density.certificate import Comparison, relative
from kdecore.density.derived import unchecked
from kdecore.methods import Adaptive
from kdecore.streaming import compress_stream
from tests import naive


def searched(kde, core):
    """The largest relative error that a search finds, on exact sums."""
    level = core.error.floor * naive.largest(lambda x: kde.pdf(x, tol=0), kde)

    def ratio(x):
        full = kde.pdf(x, tol=0)
        return (core.kde.pdf(x, tol=0) - full) / np.maximum(full, level)

    return naive.largest(ratio, kde, starts=20, spread=2.5, draws=200)


@st.composite
def kdes(draw, dims):
    """Small samples with weights, ties, outliers, wild scales, covariances and bounds."""
    d, n = draw(st.sampled_from(dims)), draw(st.integers(2, 30))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    points = rng.normal(size=(n, d)) * draw(st.sampled_from([1, 0.3, 3, 0.02]))
    if draw(st.booleans()):
        points = points[rng.integers(max(2, n // 2), size=n)]
    points[0, 0] += draw(st.sampled_from([0, 0, 9, 1e3]))
    weights = draw(st.sampled_from([None, rng.random(n), np.exp(5 * rng.normal(size=n))]))
    scale = 10.0 ** draw(st.sampled_from([0, -9, 9])) * rng.uniform(0.5, 2, d)
    points *= scale
    walls = points[:, 0].min(), points[:, 0].max() + 0.3 * scale[0]
    options = [
        {"bandwidth": scale},
        {"covariance": (np.eye(d) + 1) * np.outer(scale, scale)},
        {"bandwidth": scale, "bounds": [walls, *[None] * (d - 1)]},
    ]
    return KDE(points, weights=weights, **draw(st.sampled_from(options)))


FLOORS = st.sampled_from([1e-6, 1e-4, 1e-2, 1])
LOOSENESS = {1: 1.1, 2: 1.35, 3: 3}


def check_bound(kde, size, floor, method):
    core = compress(kde, size=size, norm="relative", floor=floor, method=method, rng=0)
    found = searched(kde, core)
    assert core.size <= size
    assert core.error.certified
    assert found <= core.error.relative + 1e-12
    assert core.error.relative <= LOOSENESS[kde.dim] * found + 1e-4


@settings(max_examples=20)
@given(kdes([1, 2]), st.integers(1, 20), FLOORS, st.sampled_from(["adaptive", "random"]))
def test_the_bound_is_true_and_tight(kde, size, floor, method):
    check_bound(kde, size, floor, method)


@pytest.mark.slow
@settings(max_examples=8)
@given(kdes([3]), st.integers(1, 20), FLOORS)
def test_the_bound_in_three_dimensions(kde, size, floor):
    check_bound(kde, size, floor, "adaptive")


def test_a_bound_that_is_cut_by_a_twentieth_is_caught(monkeypatch):
    monkeypatch.setattr(relative, "_averaging_factor", lambda *_: 0.95)
    with pytest.raises(AssertionError):
        check_bound(KDE([0, 0.6, 1, 3], bandwidth=1), 2, 1e-3, "adaptive")


@pytest.mark.parametrize("spacing", [0.03, 0.25])
@pytest.mark.parametrize("level", [1e-8, 1e-3, 0.9])
def test_the_averaging_factor_against_quadrature(spacing, level):
    """One kernel has the steepest tails, so the factor is nearly attained."""
    x, z = np.linspace(0, 8, 4001)[:, None], np.linspace(-8, 8, 401)
    width = np.sqrt(1 - spacing**2)
    narrow = np.exp(-0.5 * ((x + spacing * z) / width) ** 2) / width
    averages = np.average(np.maximum(narrow, level), axis=1, weights=np.exp(-0.5 * z**2))
    excess = (averages / np.maximum(np.exp(-0.5 * x[:, 0] ** 2), level)).max() - 1
    measure = Comparison(KDE([0], bandwidth=1)).measure
    assert 0 < excess <= relative._averaging_factor(measure, level, spacing, 9) - 1 < 5 * excess


@pytest.mark.slow
@settings(max_examples=15)
@given(kdes([1, 2]), st.sampled_from([2, 0.3, 0.02, 1e-4, 1e-8]), FLOORS)
def test_tol_is_always_met(kde, tol, floor):
    core = compress_unchecked(kde, tol=tol, norm="relative", floor=floor, rng=0)
    assert core.error.relative <= tol


@pytest.mark.slow
@pytest.mark.parametrize("method", [Adaptive(effort="fast"), "adaptive"])
def test_the_tails_are_right_where_the_l2_norm_leaves_them_out(method):
    kde = KDE(np.random.default_rng(0).standard_t(3, 20_000), bandwidth=0.2)
    core = compress(kde, norm="relative", method=method, rng=0)
    exact = kde.logpdf(kde.points)
    assert exact.min() > exact.max() + np.log(1e-4)
    assert np.abs(core.kde.logpdf(kde.points) - exact).max() < 0.0203
    in_l2 = unchecked(compress(kde, size=core.size // 2).kde)
    assert np.abs(in_l2.logpdf(kde.points) - exact).max() > 1
    assert core.size < 150


@pytest.mark.slow
def test_a_small_tolerance_finds_rows_that_lie_close_together():
    kde = KDE(np.random.default_rng(0).normal(size=200_000))
    core = compress(kde, tol=1e-3, norm="relative", rng=0)
    assert core.error.relative <= 1e-3
    assert core.size < 120


@pytest.mark.slow
@pytest.mark.parametrize(("d", "kernel"), [(1, "triweight"), (2, "exponential"), (4, "gaussian")])
def test_elsewhere_it_is_an_estimate(d, kernel):
    kde = KDE(mix(d, 200)[0], bandwidth=0.9, kernel=kernel)
    core = compress(kde, tol=0.2, norm="relative", floor=0.01, rng=0)
    assert core.size < 150
    assert not core.error.certified
    assert 0.5 * searched(kde, core) <= core.error.relative <= 0.2


def test_a_stream_adds_its_inner_error():
    x = np.random.default_rng(0).normal(size=6000)
    options = {"norm": "relative", "floor": 1e-3, "buffer": 2048, "rng": 0}
    core = compress_stream(np.split(x, 3), bandwidth=0.3, **options)
    assert core.error.certified
    full, small = (kde.grid(4001, extent=(-7, 7))[1] for kde in (KDE(x, bandwidth=0.3), core.kde))
    found = (np.abs(small - full) / np.maximum(full, 1e-3 * full.max())).max()
    assert found <= core.error.relative <= 0.02


def test_only_such_a_file_is_of_version_2(tmp_path):
    kde = KDE(mix(1, 100)[0])
    for norm, version in ("l2", 1), ("relative", 2):
        (core := compress(kde, size=8, norm=norm, rng=0)).save(path := tmp_path / "core.npz")
        assert np.load(path)["format_version"] == version
        assert kdecore.load(path).error == core.error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"floor": 0.1}, "give norm='relative' too"),
        ({"norm": "relative", "floor": 0}, "floor must be a finite number above zero"),
        ({"norm": "relative", "floor": 2}, "share of the density's peak, from 1e-08 to 1"),
        ({"norm": "relative", "tol": "noise"}, "measured in L2"),
        ({"norm": "relative"}, "norm='relative' needs a true density"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        compress(KDE([0, 1, 2], kernel="flat-top"), **options)
