import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from kdecore.study import Study
from kdecore.targets import Counts, Lacunary, Torus, exact_mise
from kdecore.targets.counts import subsample


def test_the_risk_on_2_to_the_60_draws_is_the_exact_one():
    target, n, options = Torus(3.0), 2**60, {"bandwidth": 1e-4, "kernel": "flat-top"}
    study = Study(targets=[Torus(3.0, octaves=6)], n=[n], cells=40_001, replicates=2, **options)
    (row,) = study.run().risks
    variance = exact_mise(target, 2**20, **options) * 2**20 / n
    assert row["risk"] == pytest.approx(math.sqrt(variance), rel=0.05)


def test_a_longer_series_stays_rough_where_the_default_one_is_smooth():
    options = {"n": 2**50, "bandwidth": 1e-5, "kernel": "flat-top"}
    assert Lacunary().frequencies[-1] == 8192
    assert exact_mise(Lacunary(octaves=16), **options) > 50 * exact_mise(Lacunary(), **options)


@pytest.mark.parametrize("scale", [1, 10**15])
def test_a_subsample_is_drawn_without_replacement(scale):
    counts, rng = np.array([30, 0, 50, 20]) * scale, np.random.default_rng(0)
    n, size = 100 * scale, 70 * scale
    draws = np.array([subsample(counts, size, rng) for _ in range(400)])
    assert (draws.sum(axis=1) == size).all()
    assert ((draws >= 0) & (draws <= counts)).all()
    variance = size * 0.3 * 0.7 * (n - size) / (n - 1)
    scores = (draws[:, 0] - 21 * scale) / math.sqrt(variance)
    assert stats.ttest_1samp(scores, 0).pvalue > 1e-3
    assert scores.var() == pytest.approx(1, abs=0.2)  # With replacement it would be 3.3.


@pytest.mark.parametrize(
    "method", ["random", "quantile", pytest.param("halving", marks=pytest.mark.slow)]
)
def test_a_size_above_the_number_of_cells_gives_the_risk_that_points_give(method):
    size = 1500 if method == "random" else 600
    options = {"bandwidth": 0.02, "methods": [method], "sizes": [size], "factor": None}
    study = Study(targets=[Torus(2.0)], n=[4000], replicates=12, **options)
    drawn, counted = (replace(study, cells=cells).run().risks for cells in (None, 401))
    for first, second in zip(drawn, counted, strict=True):
        assert abs(first["risk"] - second["risk"]) < 3 * math.hypot(first["se"], second["se"])


def test_a_users_estimator_is_given_counts_if_it_asks():
    def flat(sample):
        assert isinstance(sample, Counts)
        return lambda x: np.ones(len(x))

    study = Study(targets=[Torus()], n=[2**40], estimators=[flat], cells=101, replicates=1)
    with pytest.raises(ValueError, match="'flat' needs points"):
        study.run()
    flat.takes_counts = True
    assert study.run().risks[0]["risk"] == pytest.approx(math.sqrt(Torus().energy - 1), rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": [2**63]}, r"2\^62"),
        ({"cells": 10}, "more cells"),
        ({"cells": 10**13}, "use fewer"),
        ({"bandwidth": "scott"}, "on counts the bandwidth"),
    ],
)
def test_counts_that_cannot_stand_for_points_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(Study(targets=[Torus()], n=[100], bandwidth=0.02, cells=400), **change).run()
