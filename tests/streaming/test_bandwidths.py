"""A stream gets the bandwidth that its rows would get in memory."""

import dask.array as da
import numpy as np
import pytest

from kdecore import KDE
from kdecore.density.bandwidth import rules
from kdecore.density.bandwidth.subsample import subsample
from kdecore.domains import Periodic, Positive, Sphere
from kdecore.streaming import compress_stream, sample_pass
from kdecore.streaming.sources import as_source

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=(6000, 4))
CLAW = np.where(RNG.random(6000) < 0.5, NORMAL[:, 0], RNG.normal(RNG.choice(5, 6000) / 2, 0.1))
CASES = {
    "sorted claw": (np.sort(CLAW), {}),
    "weighted": (CLAW, {"weights": RNG.exponential(size=6000)}),
    "counted": (CLAW.round(2), {"weights": RNG.integers(0, 4, 6000), "counts": True}),
    "correlated": (NORMAL[:, :2] @ [[1, 1], [0, 0.1]], {}),
    "bounded": (np.abs(NORMAL[:, 0]), {"bounds": (0, None)}),
    "point mass": (np.maximum(CLAW, 0), {}),
    "periodic": (CLAW, {"domain": Periodic(0, 1)}),
    "positive": (np.exp(CLAW), {"domain": Positive()}),
    "sphere": (NORMAL[:, :2] * 10, {"domain": Sphere()}),
    "four columns": (NORMAL, {}),
}


def chosen(chunks, **options):
    """The first pass's choice, without the work of a coreset."""
    counts, bounds = options.get("counts", False), options.get("bounds")
    first = sample_pass.SamplePass(options.get("bandwidth", "auto"), None, options.get("domain"))
    found = first.after(as_source(chunks, None)).smoothing(counts, "gaussian", bounds)
    return found["bandwidth"] if "bandwidth" in found else np.sqrt(found["covariance"].diagonal())


@pytest.mark.parametrize("most", [2**20, 2500])
@pytest.mark.parametrize("name", CASES)
def test_the_default_is_the_same_streamed_or_loaded(name, most, monkeypatch):
    for module in rules, sample_pass:
        monkeypatch.setattr(module, "most_rows", lambda dim: most)
    points, options = CASES[name]
    chunks = np.array_split(points, 7)
    if "weights" in options:
        chunks = list(zip(chunks, np.array_split(options["weights"], 7), strict=True))
    assert chosen(chunks, **options) == pytest.approx(KDE(points, **options).bandwidth, rel=1e-3)


def test_partitions_give_the_same_sample_as_one_array(monkeypatch):
    for module in rules, sample_pass:
        monkeypatch.setattr(module, "most_rows", lambda dim: 500)
    points = np.exp(2 * NORMAL[:, :2])
    found = chosen(da.from_array(points, chunks=(700, 2)))
    assert found == pytest.approx(KDE(points).bandwidth, rel=1e-6)


def test_a_coreset_of_chunks_or_partitions_has_the_default_bandwidth():
    points, _ = CASES["correlated"]
    for chunks in np.array_split(points, 3), da.from_array(points, chunks=(1000, 2)):
        core = compress_stream(chunks, size=200, method="random", rng=0)
        assert core.kde.covariance == pytest.approx(KDE(points).covariance)


@pytest.mark.parametrize("rule", ["auto", "scott", "minimax:1"])
def test_no_streamed_rule_draws_a_comb(rule):
    x = np.random.default_rng(0).normal(3, 1.5, 200_000).round()
    assert chosen(np.array_split(x, 5), bandwidth=rule) == pytest.approx(0.5)


def test_scotts_rule_is_exact_though_only_a_sample_is_kept(monkeypatch):
    monkeypatch.setattr(sample_pass, "SAMPLE_ROWS", 500)
    points = np.column_stack([NORMAL[:, 0] ** 5, np.arange(6000) == 77])
    found = chosen(np.array_split(points, 7), bandwidth="scott")
    assert found == pytest.approx(KDE(points, bandwidth="scott").bandwidth)


def test_a_subsample_keeps_weighted_sums_without_bias():
    rng = np.random.default_rng(0)
    x, weights = rng.random((2000, 1)), rng.lognormal(0, 2, 2000)
    sums = []
    for _ in range(200):
        order = rng.permutation(2000)
        points, kept = subsample(x[order], weights[order], 100)
        sums.append(kept @ points)
    assert np.mean(sums) == pytest.approx(weights @ x, abs=3 * np.std(sums) / 200**0.5)
