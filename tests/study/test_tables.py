"""Paired differences, and trials that fail or are infinite."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from kdecore import Coreset, plot
from kdecore.study import Results, Study, estimators
from kdecore.targets import Cusp

CENTRES = Study(
    targets=[stats.norm()],
    n=[20, 80],
    estimand=lambda target: 0.0,
    estimators={"mean": np.mean, "trimmed": lambda x: stats.trim_mean(x[:, 0], 0.1)},
    losses=["squared"],
    theory=-1,
    tolerance=5,
    replicates=12,
)


def test_a_difference_has_the_interval_of_a_paired_t_test():
    results = CENTRES.run()
    for row in results.comparisons:
        first, second = (
            [t["loss"] for t in results.losses if (t["n"], t["method"]) == (row["n"], method)]
            for method in (row["method"], row["other"])
        )
        test = stats.ttest_rel(first, second)
        assert row["difference"] / row["se"] == pytest.approx(test.statistic)
        assert (row["low"], row["high"]) == pytest.approx(test.confidence_interval())
    assert len(results.comparisons) == 2


def test_methods_are_compared_at_equal_sizes_and_with_the_whole_sample():
    options = {"bandwidth": 0.1, "methods": ["quantile", "random"], "sizes": [5, 9]}
    rows = Study(targets=[Cusp()], n=[50], replicates=2, **options).run().comparisons
    assert [(row["size"], row["other_size"]) for row in rows] == [
        *[(50, 5), (50, 9)] * 2,
        (5, 5),
        (9, 9),
    ]


def infinite(sample):
    return math.inf if sample[0, 0] > 0 else sample.mean()


def failing(sample):
    if sample[0, 0] > 0:
        raise MemoryError("not this sample")
    return sample.mean()


def missing(sample):
    return math.nan if sample[0, 0] > 0 else sample.mean()


@pytest.mark.filterwarnings("ignore:.*trials failed")
@pytest.mark.parametrize("fit", [infinite, failing, missing])
def test_trials_that_fail_or_are_infinite_are_counted_everywhere_and_never_left_out(fit, tmp_path):
    replace(CENTRES, estimators={"bad": fit, "mean": np.mean}).run(tmp_path)
    results = Results.load(tmp_path)
    kind = "infinite" if fit is infinite else "failed"
    bad = [row["n"] for row in results.losses if not math.isfinite(row["loss"])]
    assert 0 < bad.count(20) < 12
    assert str(results.risks[0]["risk"]) == ("inf" if fit is infinite else "nan")
    assert math.isnan(results.slopes[0]["slope"])
    assert [row["verdict"] for row in results.slopes] == [None, "agrees"]
    for table in "risks", "comparisons", "bias_variance", "slopes", "local_slopes":
        count = len(bad) if "slopes" in table else bad.count(20)
        assert getattr(results, table)[0][kind] == count
        _, _, head, _, first, *_ = results.to_latex(table).splitlines()
        assert head.endswith(rf"& {kind.capitalize()} \\")
        assert first.endswith(rf"& {count} \\")
    for rows in results, results.losses:
        assert np.isnan(plot.rates(rows).lines[0].get_ydata()).all()
    results.report(tmp_path / "report.html")


def test_a_histograms_kl_risk_is_infinite():
    rivals = [estimators.Histogram(1.0)]
    study = Study(targets=[Cusp()], n=[50, 99], estimators=rivals, losses=["kl"], replicates=2)
    results = replace(study, theory=-2 / 3, tolerance=9).run()
    assert [(row["risk"], row["infinite"]) for row in results.risks] == [(math.inf, 2)] * 2
    assert results.slopes[0]["verdict"] is None


def test_a_method_that_sometimes_fails_has_no_least_size():
    class Picky:
        def select(self, kde, size, rng):
            if kde.points[0, 0] > 0:
                raise RuntimeError("not this sample")
            return Coreset(np.arange(size), np.ones(size))

    with pytest.warns(UserWarning, match="trials failed"):
        results = Study(targets=[Cusp()], n=[99], bandwidth=0.1, methods=[Picky()]).run()
    (row,) = results.least_sizes
    assert math.isnan(row["least_size"])
    assert row["failed"] == len(results.failures)
