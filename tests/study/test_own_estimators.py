"""Studies of a user's estimators and losses: their theory, their verdicts and their refusals."""

from dataclasses import replace

import numpy as np
import pytest

import kdecore
from kdecore import plot
from kdecore.study import Estimate, Pointwise, Study, estimators
from kdecore.targets import Bumps, Cusp, Lacunary, MarronWand, l2_loss


def flat(sample):
    return lambda x: 1.0 * (abs(x[:, 0]) < 0.5)


def at_zero(target, estimate):
    return abs(estimate.pdf(np.zeros((1, 1))) - target.pdf(np.zeros((1, 1))))


STUDY = Study(
    targets=[Lacunary()],
    n=[2**10, 2**16],
    estimators={"flat": flat, "histogram": estimators.Histogram(1.0)},
    replicates=4,
)


def test_every_estimator_meets_every_loss_on_the_same_samples():
    def vandal(sample):
        sample[:] = 0
        return flat(sample)

    losses = ["l2", "l1", "sup", "hellinger", Pointwise(0.0), at_zero]
    rivals = {"a vandal": vandal, "same": lambda x: kdecore.KDE(x, bandwidth=0.02)}
    results = replace(STUDY, n=[100, 400], estimators=rivals, losses=losses, bandwidth=0.02).run()
    risks = {(row["n"], row["method"], row["loss"]): row["risk"] for row in results.risks}
    assert len(risks) == 2 * 3 * 6
    for n, _, loss in risks:
        assert risks[n, "same", loss] == pytest.approx(risks[n, "full", loss], rel=1e-3)
    assert risks[100, "a vandal", "l2"] == pytest.approx((Lacunary().energy - 1) ** 0.5, rel=1e-3)
    slopes = [
        results.slope("risk", method="same", loss=x) for x in (at_zero, Pointwise(0), "pointwise")
    ]
    assert slopes[0] == slopes[1] == slopes[2]
    with pytest.raises(ValueError, match="6 slopes match"):
        results.slope("risk", method="same")


def test_a_verdict_tells_a_minimax_estimator_from_one_that_is_not():
    results = replace(STUDY, tolerance=0.08).run()
    assert [row["verdict"] for row in results.slopes] == ["disagrees", "agrees"]
    assert [row["slope"] for row in results.local_slopes] == [
        row["slope"] for row in results.slopes
    ]
    assert Estimate(0.3, np.nan, np.nan).verdict(0.3, 0.1) == "undecided"


def test_the_theory_belongs_to_the_target_the_loss_and_the_method():
    def sup(target, estimate):
        return 1.0

    rivals = {
        "histogram": estimators.Histogram(3.0),
        "mistuned": estimators.Projection(2.0),
        "scott": estimators.Kernel(bandwidth="scott"),
        "flat": flat,
    }
    targets = {"rough": Cusp(0.5), "smooth": Cusp(3.0), "unknown": MarronWand(1)}
    study = Study(targets=targets, n=[50, 99], estimators=rivals, losses={"max": "sup", "own": sup})
    results = replace(study, bandwidth="silverman", replicates=1).run()
    theory = {(r["target"], r["method"]): r["theory"] for r in results.slopes if r["theory"]}
    expected = {
        "rough": {"histogram": 1 / 6, "mistuned": 0.1, "scott": 0.1, "full": 0.1, "flat": 1 / 4},
        "smooth": {"histogram": 1 / 3, "mistuned": 0.4, "scott": 0.4, "full": 0.4, "flat": 3 / 7},
    }
    assert theory == {(t, m): -rate for t in expected for m, rate in expected[t].items()}
    assert {r["against"] for r in results.slopes if r["theory"]} == {"n/log n"}
    assert not any(r["theory"] for r in results.slopes if r["loss"] == "own")


def test_a_figure_has_each_targets_theory_and_only_the_lower_bound_that_applies():
    targets = {"a": Lacunary(0.5), "b": Bumps(1.0)}
    results = replace(STUDY, targets=targets, n=[50, 200], estimators=[flat], replicates=1).run()
    ax = plot.rates(results)
    first, second, *bounds = (text.get_text() for text in ax.get_legend().get_texts())
    assert "theory −0.25" in first
    assert "theory −0.33" in second
    assert bounds == ["minimax lower bound"]
    assert list(ax.lines[-1].get_ydata()) == [row["bound"] for row in results.lower_bounds[2:]]
    assert "Verdict on this density" in replace(STUDY, tolerance=0.1).run().to_latex()


def test_a_fit_can_have_any_log_factor():
    def fit(sample):
        error = (np.log(len(sample)) / len(sample)) ** 0.4
        return lambda x: Cusp().pdf(x) + error

    results = Study(targets=[Cusp()], n=[20, 400], estimators=[fit], losses=["sup"]).run()
    assert results.slope("risk", method="fit", against="n/log n").value == pytest.approx(-0.4)
    assert results.slope(
        "risk", method="fit", against=lambda n: n / np.log(n)
    ).value == pytest.approx(-0.4)
    assert results.slope("risk", method="fit").value > -0.35


def test_replicates_are_added_until_the_interval_is_narrow_enough():
    study = replace(STUDY, n=[50, 400], estimators=[estimators.Histogram(1.0)], replicates=2)
    results = study.run(width=0.1)
    (row,), count = results.slopes, results.manifest["replicates"]
    (fewer,) = replace(study, replicates=count // 2).run().slopes
    assert row["high"] - row["low"] <= 0.1 < fewer["high"] - fewer["low"]
    with pytest.warns(UserWarning, match="after 4 replicates"):
        study.run(width=1e-4, max_replicates=4)


class Widened:
    def estimate(self, kde, size, rng):
        self.last = kdecore.KDE(kde.points[:size], bandwidth=0.1)
        return lambda x: self.last.pdf(x)


class Deaf:
    def estimate(self, kde, size, rng):
        return kde.pdf


RIVALS = Study(targets=[Cusp()], n=[100], bandwidth=0.05, replicates=1)


def test_a_rival_with_a_size_need_not_be_a_kde():
    rival = Widened()
    results = replace(RIVALS, methods=[rival], sizes=[10], factor=None).run()
    assert results.risks[1]["risk"] == pytest.approx(l2_loss(Cusp(), rival.last), rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": [Widened()], "factor": None}, "'widened' would never run"),
        ({"methods": [Deaf()]}, "'deaf' gives the same estimate at every size"),
        ({"methods": ["random"], "bandwidth": None}, "give a bandwidth"),
        ({"bandwidth": "scot"}, "scott"),
        ({"estimators": [flat], "sizes": [10]}, "sizes are for methods"),
        ({"estimators": [estimators.Histogram]}, "object such as"),
        ({"estimators": {"random": flat}, "methods": ["random"]}, "distinct names"),
        ({"losses": [Pointwise(3.0)]}, "point in the support"),
        ({"losses": []}, "at least one loss"),
        ({"kernel": ["gaussian", "flat-top"]}, "Kernel"),
    ],
)
def test_what_cannot_run_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        replace(RIVALS, **change).run()
