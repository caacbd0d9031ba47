"""Streamed coresets on each domain."""

import pickle

import numpy as np
import pandas as pd
import pytest

import kdecore
from kdecore import KDE, Variable
from kdecore.domains import HeavyTailed, Periodic, Sphere
from kdecore.streaming import KDEAccumulator, compress_stream, sample_pass
from tests.density.domains import naive
from tests.density.domains.cases import CIRCLE, LARGE, large

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["circle", "mixed", "heavy", "sphere", "variable", "variable circle"]
)
def test_a_stream_survives_a_pause_and_reports_its_error(name, tmp_path):
    (points, options), path = LARGE[name], tmp_path / "state.npz"
    first = KDEAccumulator(tol=0.03, buffer=1024, rng=0, **options).update(points[:2500])
    first.save(path)
    assert np.load(path)["format_version"] == 2
    second = pickle.loads(pickle.dumps(KDEAccumulator(tol=0.03, buffer=1024, **options)))
    core = KDEAccumulator.load(path).merge(second.update(points[2500:])).result()
    l2, _ = naive.errors(kde := large(name), core.kde, 80 if kde.dim == 2 else 400)
    assert core.error.certified == (kde.factors is None)
    assert l2 <= core.error.l2 * (1 if core.error.certified else 1.15) <= 0.03 * 1.15


def test_the_rounding_of_the_factors_counts_in_the_error():
    x = np.random.default_rng(0).standard_t(5, 20_000)
    core = compress_stream([x], bandwidth=Variable(0.15), size=100, buffer=2048, rng=0)
    l2, _ = naive.errors(KDE(x, bandwidth=Variable(0.15)), core.kde, 1000)
    assert l2 / 1.5 < core.error.l2 < 4 * l2


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("circle", {"domain": CIRCLE, "bandwidth": "scott"}),
        ("heavy", {"domain": HeavyTailed(), "bandwidth": kdecore.Minimax(1)}),
        ("heavy", {"domain": HeavyTailed(), "bandwidth": 0.3}),
        ("sphere", {"domain": Sphere(), "bandwidth": "scott"}),
        ("variable", {"bandwidth": Variable()}),
        ("variable", {"bandwidth": Variable("scott")}),
        ("cylinder", {"covariance": "plug-in"}),
    ],
)
@pytest.mark.parametrize(("kept", "rtol"), [(2**17, 1e-6), (1000, 0.15)])
def test_a_first_pass_finds_what_the_whole_sample_gives(name, options, kept, rtol, monkeypatch):
    monkeypatch.setattr(sample_pass, "SAMPLE_ROWS", kept)
    kde = KDE(points := LARGE[name][0], **options)
    found = compress_stream(np.array_split(points, 4), size=200, method="random", **options).kde
    np.testing.assert_allclose(found.bandwidth, kde.bandwidth, rtol=rtol)
    assert (found.factors is None) == (kde.factors is None)
    assert found.domain == kde.domain or kept < kde.n


def test_axes_may_be_named():
    frame = pd.DataFrame(LARGE["mixed"][0], columns=["size", "hour"])
    options = {"bandwidth": 1, "domain": {"hour": Periodic(0, 24)}, "buffer": 1024}
    assert compress_stream([frame], size=50, **options).kde.domain == (None, Periodic(0, 24))
