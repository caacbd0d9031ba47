"""Models, estimands, grids and theories, on problems whose risks are known exactly."""

import math
from dataclasses import dataclass, replace
from functools import partial, update_wrapper, wraps

import numpy as np
import pytest
from scipy import stats

import kdecore
from kdecore import plot
from kdecore.study import Loss, Pointwise, Results, Study, estimands, estimators, models
from kdecore.targets import Cusp, Lacunary, MarronWand


def blur(sample, sigma, rng):
    return {"readings": sample + sigma * rng.normal(size=sample.shape)}


def mean(data):
    return data["readings"].mean()


def exact(data, n, sigma):
    return 1 + sigma**2 * math.log(n) / n


MEANS = Study(
    targets=[stats.norm(1, 1e-9)],
    n=[16, 64, 256],
    grid={"sigma": [0.1 + 0.2, 1, 3.0]},
    observe=blur,
    estimand=lambda target: target.mean(),
    estimators=[mean],
    losses=["absolute", "squared"],
    replicates=3,
)
EXACT = replace(MEANS, estimators=[exact], tolerance=1e-6, replicates=2)


def test_a_risk_and_its_parts_are_those_of_the_model():
    shifted = {"shifted": lambda data, sigma: mean(data) + sigma / 4}
    results = replace(MEANS, n=[16], grid={"sigma": [2]}, estimators=shifted, replicates=800).run()
    squared = results.risks[1]
    assert squared["risk"] == pytest.approx(0.5, abs=3 * squared["se"])
    for row in results.bias_variance:
        assert row["mse"] == pytest.approx(squared["risk"])
        assert row["variance"] == pytest.approx(0.25, abs=3 * row["variance_se"])


def test_the_grids_points_share_their_random_numbers_and_ignore_each_other():
    results = MEANS.run()
    assert results.slope("risk", loss="squared", against="sigma") == pytest.approx([2, 2, 2])
    assert all(row in results.losses for row in replace(MEANS, grid={"sigma": [1]}).run().losses)


def test_a_slope_is_against_any_parameter_at_given_values_or_common_to_all():
    results = replace(MEANS, losses=["squared"]).run()
    by_n = [row for row in results.slopes if row["against"] == "n"]
    assert [(row["n"], row["sigma"]) for row in by_n] == [(None, s) for s in MEANS.grid["sigma"]]
    assert results.slope("risk", sigma=1).value == by_n[1]["slope"]
    assert results.slope("risk").value == pytest.approx(np.mean([row["slope"] for row in by_n]))
    together = EXACT.run().slope(
        "risk", loss="absolute", against=lambda n, sigma: n / np.log(n) / sigma**2
    )
    assert together.value == pytest.approx(-1)
    for wrong in {"against": "alpha"}, {"sigma": 2}, {"alpha": 1}, {"n": 16}:
        with pytest.raises(ValueError, match=r"alpha|no sigma|two or more"):
            results.slope("risk", **wrong)


def verdicts(study):
    rows = study.run().slopes
    return {(row["loss"], row["against"], row["verdict"]) for row in rows if row["verdict"]}


def test_a_theory_may_hold_logarithms_and_judges_only_what_it_names():
    def right(n, sigma):
        return sigma**2 * np.log(n) / n

    assert verdicts(EXACT) == set()
    assert verdicts(replace(EXACT, theory={"absolute": right, "squared": -2})) == {
        ("absolute", "n", "agrees"),
        ("absolute", "sigma", "agrees"),
        ("squared", "n", "disagrees"),
    }
    nested = {exact: {"squared": lambda size: (np.log(size) / size) ** 2}, "EXACT": None}
    assert verdicts(replace(EXACT, theory=nested)) == {("squared", "n", "agrees")}
    flat = replace(EXACT, estimators={"zero": lambda data: 0.0}, theory=0, losses=["absolute"])
    assert verdicts(flat) == {("absolute", "n", "agrees")}


@pytest.mark.parametrize(
    ("losses", "theory", "expected"),
    [
        (["absolute", "squared"], -1, [-1, -2]),
        (["squared", "absolute"], {"exact": lambda n: 1 / n}, [-1, -0.5]),
        (["absolute", "squared"], {"exact": -1, ("exact", "absolute"): -3}, [-3, -1]),
        (["squared", math.hypot], -1, [-1, -1]),
    ],
)
def test_a_theory_that_powers_share_is_that_of_the_first(losses, theory, expected):
    results = replace(EXACT, losses=losses, theory=theory, grid={"sigma": [1]}).run()
    assert [row["theory"] for row in results.slopes] == expected


def test_an_estimand_may_call_a_laws_own_support():
    problem = {"targets": [stats.uniform(0, 3)], "estimand": lambda law: law.support()[1]}
    study = Study(**problem, n=[99], estimators=[np.max], losses=["absolute"], replicates=100)
    (row,) = study.run().risks
    assert row["low"] < 3 / 100 < row["high"]


def test_a_transposed_matrix_is_no_estimate():
    truth = np.arange(6.0).reshape(2, 3)
    problem = {"targets": [stats.norm()], "estimand": lambda law: truth, "n": [2]}
    with pytest.warns(UserWarning, match=r"shape \(3, 2\)"):
        Study(**problem, estimators=[lambda data: truth.T], losses=["squared"]).run()


def test_a_loss_that_works_in_place_changes_no_other():
    def in_place(truth, estimate):
        estimate -= truth
        truth *= 0
        return estimate @ estimate

    law = stats.multivariate_normal([1, 2])
    problem = {"targets": [law], "estimand": lambda law: law.mean, "n": [10]}
    study = Study(**problem, estimators=[partial(np.mean, axis=0)], losses=[in_place, "squared"])
    first, second = study.run().risks
    assert first["risk"] == pytest.approx(second["risk"])
    assert law.mean.tolist() == [1, 2]


def test_an_estimator_that_refits_one_model_has_true_risks_and_no_false_bias():
    def fresh(sample):
        return stats.norm(sample.mean())

    class Refitted:
        def __call__(self, sample):
            self.law = fresh(sample)
            return lambda x: self.law.pdf(x)

    losses = ["l1", Pointwise(1.0), Pointwise(2.0)]
    rivals = [fresh, Refitted()]
    study = Study(targets=[stats.norm()], n=[9], estimators=rivals, losses=losses, replicates=2)
    results = study.run()
    assert [row["difference"] for row in results.comparisons] == pytest.approx([0] * 3, abs=1e-4)
    assert {row["method"] for row in results.bias_variance} == {"fresh"}


def test_the_interval_of_a_rare_events_risk_is_not_negative():
    rare = {"rare": lambda data: data[0] > 2}
    problem = {"targets": [stats.norm()], "estimand": lambda law: 0, "n": [2]}
    (row,) = Study(**problem, estimators=rare, losses=["absolute"], replicates=50).run().risks
    assert row["low"] == 0 < row["risk"]


def test_only_the_plain_problem_has_a_theory_of_its_own():
    losses = ["l2", "ise", Pointwise(0.1, power=2), "hellinger", "kl", "w1"]
    plain = Study(targets=[Cusp()], n=[50, 99], bandwidth=0.1, losses=losses, replicates=1)
    results = plain.run()
    assert [row["theory"] for row in results.slopes] == [-1 / 3, -2 / 3, -2 / 3, None, None, None]
    root, square, _ = results.lower_bounds[:3]
    assert square["bound"] == root["bound"] ** 2
    for change in {"observe": models.Noise(stats.norm(0, 0.1))}, {"estimand": estimands.CDF()}:
        results = replace(plain, losses=["l2"], **change).run()
        assert results.slopes[0]["theory"] is None
        assert not results.lower_bounds


def test_a_function_of_the_grid_gives_a_target_or_an_estimator_with_its_own_theory():
    study = Study(
        targets={"series": lambda beta: Lacunary(beta)},
        n=[50, 99],
        grid={"beta": [1, 2]},
        estimators={"tuned": lambda beta: estimators.Projection(beta)},
        replicates=2,
    )
    results = study.run()
    assert [row["theory"] for row in results.slopes] == [-1 / 3, -2 / 5, None, None]
    assert list(plot.exponents(results).lines[0].get_xdata()) == [1, 2]


def test_a_function_is_given_only_what_it_asks_for_and_keeps_its_own_defaults():
    def fit(data, n=7, sigma=0, rng=None, **more):
        seen.append((n, sigma, isinstance(rng, np.random.Generator), more))
        data["readings"][:] = 0
        return 0.0

    @wraps(fit)
    def passing(*args, **options):
        return fit(*args, **options)

    @wraps(fit)
    def halving(sample, n, **options):
        return fit(sample, n // 2, **options)

    seen = []
    bound = update_wrapper(partial(fit, sigma=5), fit)
    rivals = {"a": fit, "b": passing, "c": bound, "d": halving, "mean": mean}
    study = replace(MEANS, n=[16], grid={"sigma": [2]}, replicates=1)
    assert replace(study, estimators=rivals).run().losses[-2:] == study.run().losses
    assert seen == [(7, 2, True, {}), (7, 2, True, {}), (7, 5, True, {}), (8, 2, True, {})]


def test_a_study_on_a_grid_is_saved_loaded_and_shown(tmp_path):
    def choose(data, rule):
        return rule(data["readings"])

    grid = MEANS.grid | {"rule": {"=mean": np.mean, "2": np.median}}
    results = replace(MEANS, grid=grid, estimators=[choose], theory=-0.5).run(tmp_path)
    loaded = Results.load(tmp_path)
    assert (loaded.losses, loaded.slopes) == (results.losses, results.slopes)
    assert loaded.to_latex("risks").splitlines()[2].startswith("Target & sigma & rule & Method")
    ax = plot.rates(loaded, x="sigma", loss="squared")
    assert ax.get_legend().get_texts()[0].get_text() == "choose, n = 16, =mean: slope 2.00"
    assert len(plot.panels(loaded, row="rule", col="loss").legends[0].get_texts()) == 4


def test_a_target_needs_only_draws_if_there_is_an_estimand():
    rivals = {"mean": np.mean}
    study = replace(MEANS, targets=[stats.poisson(3)], grid=None, observe=None, estimators=rivals)
    results = replace(study, n=[30], losses=["squared"], replicates=300).run()
    assert results.risks[0]["risk"] == pytest.approx(0.1, abs=3 * results.risks[0]["se"])


def test_a_scipy_law_is_the_density_that_it_describes():
    fixed = {"fixed": lambda sample: stats.norm(0.5).pdf}
    targets = [stats.norm(), stats.Normal(), stats.multivariate_normal([0.0]), MarronWand(1)]
    results = Study(targets=targets, n=[9], estimators=fixed, losses=["l1"], replicates=1).run()
    expected = 2 * (2 * stats.norm.cdf(0.25) - 1)
    assert [row["risk"] for row in results.risks] == pytest.approx([expected] * 4, rel=2e-3)


def test_a_kde_stands_for_its_own_cdf_or_gradient_but_never_for_another_function():
    def kde(sample):
        return kdecore.KDE(sample, bandwidth=0.3)

    rivals = {"kde": kde, "gradient": lambda sample: kde(sample).gradient}
    study = Study(targets=[stats.norm()], n=[500], estimators=rivals, replicates=1)
    first, second = replace(study, estimand=estimands.Derivative(1)).run().risks
    assert first["risk"] == pytest.approx(second["risk"])

    def ecdf(sample):
        seen.append(stats.kstest(sample[:, 0], "norm").statistic)
        return stats.ecdf(sample[:, 0])

    seen = []
    (row,) = replace(study, estimand=estimands.CDF(), estimators=[ecdf], losses=["sup"]).run().risks
    assert row["risk"] == pytest.approx(seen[0], rel=2e-3)
    for estimand in estimands.Derivative(2), lambda target: np.sin:
        with pytest.warns(UserWarning, match="returned a density"):
            replace(study, estimand=estimand, estimators=[kde]).run()


@dataclass(frozen=True)
class Coarse(Loss):
    """It is always too high, by as much as it may be."""

    finest: float = 0.0

    def measure(self, comparison, rtol):
        error = max(rtol, self.finest)
        return comparison.estimate * (1 + 0.9 * error), comparison.estimate * error * 0.9


def test_a_loss_is_refined_until_its_error_is_small_or_else_the_interval_allows_for_it():
    def steady(data, rng):
        return 1 + 1e-4 * rng.normal()

    losses = {"refined": Coarse(), "stuck": Coarse(5e-3)}
    study = replace(MEANS, n=[4], grid={"sigma": [1]}, estimators=[steady], replicates=4)
    refined, stuck = replace(study, losses=losses).run().risks
    assert refined["numerical_error"] < refined["se"] / 2
    assert stuck["low"] < 1 < stuck["risk"] - 20 * stuck["se"]
    with pytest.warns(UserWarning, match="only to within"):
        replace(study, losses=[Coarse(0.1)]).run()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"sigma": [1], "alpha": [1]}}, "nothing asks for the grid's 'alpha'"),
        ({"grid": None}, "observe cannot be called.*'sigma'"),
        ({"grid": {"sigma": 1}}, r"such as \[1\]"),
        ({"grid": {"sigma": [1, 1.0]}}, "told apart"),
        ({"grid": {"sigma": [1], "n": [5]}}, "give 'n' another"),
        ({"estimators": {"mine": lambda data, h: 0}}, "'mine' cannot be called.*'h'"),
        ({"observe": models.Noise}, "not the class"),
        ({"estimand": lambda target: math.inf}, "is inf"),
        ({"estimand": None}, "compares numbers"),
        ({"losses": ["l2"]}, "'absolute'"),
        ({"bandwidth": 0.1}, "leave out bandwidth"),
        ({"theory": {"mine": -1}}, "names no estimator"),
        ({"theory": {"mean": -1, "squared": -2}}, "both fit"),
        ({"theory": lambda n: -0.5}, "not a slope"),
        ({"theory": lambda n, alpha: 1}, "theory cannot be called"),
        ({"theory": "minimax"}, "a theory is"),
        ({"targets": [stats.t]}, "its df"),
        ({"targets": [stats.norm(0, -1)]}, "valid number"),
    ],
)
def test_a_problem_that_cannot_be_posed_is_refused_before_any_work(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        replace(MEANS, **change).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_listed_targets_estimand_is_computed_once():
    asked = []

    def mean(target):
        asked.append(target)
        return float(target.sample(10, rng=np.random.default_rng(0)).mean())

    listed = {"both": [stats.norm(), stats.expon()]}
    options = {"estimand": mean, "estimators": [lambda x: x.mean()], "losses": ["squared"]}
    results = Study(targets=listed, n=[20, 40], replicates=4, **options).run()
    assert not results.failures
    assert len(asked) == 2
