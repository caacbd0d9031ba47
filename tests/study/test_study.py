import json
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import kdecore
from kdecore import plot
from kdecore.methods import Caratheodory
from kdecore.study import Study, estimators, minimax_slopes
from kdecore.targets import Lacunary, Plateau, exact_mise, l2_loss


def width(n):
    return 0.09 * n ** (-1 / 3)


STUDY = Study(
    targets=[Lacunary()],
    n=[200, 800],
    bandwidth=width,
    methods=["random"],
    sizes=[50],
    factor=None,
    replicates=3,
)


@dataclass(frozen=True)
class Picky:
    """Fails on about half of the samples."""

    def select(self, kde, size, rng):
        if kde.points[0, 0] > 0:
            raise RuntimeError("not this sample")
        return kdecore.Coreset(np.arange(size), np.ones(size))


def test_methods_share_each_sample_and_the_loss_is_that_of_their_rows():
    seen = []

    class First:
        def select(self, kde, size, rng):
            seen.append(kde)
            return kdecore.Coreset(np.arange(size), np.arange(1.0, size + 1))

    study = replace(STUDY, n=[200], methods={"a": First(), "b": First()}, replicates=2)
    losses = pd.DataFrame(study.run().losses).set_index(["method", "replicate"]).loss
    assert seen[0] is seen[1]
    assert not np.array_equal(seen[0].points, seen[2].points)
    for replicate, kde in enumerate(seen[::2]):
        kept = kde.with_points(kde.points[:50], np.arange(1.0, 51))
        assert losses["full", replicate] == pytest.approx(l2_loss(Lacunary(), kde))
        assert losses["a", replicate] == pytest.approx(l2_loss(Lacunary(), kept))


def test_under_a_variable_bandwidth_a_coreset_is_the_one_that_compress_keeps():
    seen = []

    class First:
        def select(self, kde, size, rng):
            return kdecore.Coreset(np.arange(size), np.arange(1.0, size + 1))

    def keep(target, estimate):
        seen.append(estimate)
        return 1.0

    options = {"bandwidth": kdecore.Variable(0.05), "methods": [First()], "losses": [keep]}
    replace(STUDY, n=[200], replicates=1, **options).run()
    small, full = sorted(seen, key=lambda kde: kde.n)
    kept = kdecore.compress(full, size=50, method=First()).kde
    np.testing.assert_array_equal(small.factors, kept.factors)
    np.testing.assert_array_equal(small.weights, kept.weights)


def test_targets_of_one_kind_are_named_by_what_differs_and_keep_their_samples():
    alone = Study(targets=[Lacunary(1)], n=[50, 99], estimators=[estimators.Histogram(1)])
    both = replace(alone, targets=[Lacunary(1), Lacunary(2)]).run()
    assert [row["target"] for row in both.slopes] == ["lacunary(beta=1)", "lacunary(beta=2)"]
    assert both.slope("risk", target=Lacunary(1.0)) == alone.run().slope("risk")
    assert both.slope("risk", target="lacunary(beta=2)") != alone.run().slope("risk")


def test_a_larger_grid_changes_no_result_but_another_seed_does():
    larger = replace(
        STUDY,
        targets={"plateau": Plateau.for_sample, "lacunary": Lacunary()},
        n=[100, 200, 800],
        methods=["quantile", "random"],
        sizes=[20, 50],
        replicates=4,
    )
    rows, more = STUDY.run().losses, larger.run().losses
    assert all(row in more for row in rows)
    assert not any(row in more for row in replace(STUDY, seed=1).run().losses)


@pytest.mark.slow
def test_the_least_size_of_a_random_subset_is_what_the_exact_mise_gives():
    n, factor, h = 4000, 1.5, width(4000)
    study = replace(STUDY, n=[n], sizes=(), factor=factor, replicates=48)
    (found,) = study.run().least_sizes
    full = exact_mise(Lacunary(), n, bandwidth=h)
    variance = (exact_mise(Lacunary(), 1, bandwidth=h) - full) / (1 - 1 / n)
    expected = 1 / (1 / n + (factor**2 - 1) * full / variance)
    assert found["low"] < expected < found["high"] < 1.4 * found["low"]


def test_a_failure_is_recorded_and_warned_of(tmp_path):
    study = replace(STUDY, methods=[Picky()], replicates=8)
    for _ in range(2):
        with pytest.warns(UserWarning, match="trials failed.*not this sample"):
            results = study.run(tmp_path)
        table = pd.read_csv(tmp_path / "losses.csv").query("method == 'picky'")
        assert len(table) == 16 > len(results.failures) == table.loss.isna().sum() > 0
    risks = pd.DataFrame(results.risks).query("method == 'picky'")
    np.testing.assert_allclose(
        risks.risk, table.groupby("n").loss.agg(lambda x: x.mean(skipna=False))
    )
    assert risks.risk.isna().any()
    np.testing.assert_array_equal(risks.replicates, table.groupby("n").loss.count())


def test_a_method_that_keeps_too_many_rows_or_always_fails_has_no_least_size():
    class Greedy:
        def select(self, kde, size, rng):
            return kdecore.Coreset(np.arange(size + 1), np.ones(size + 1))

    with pytest.warns(UserWarning, match="at most"):
        results = replace(STUDY, methods=[Greedy()], factor=1.1).run()
    assert math.isnan(results.slope("least_size", method="greedy").value)
    assert results.slope("risk").value < 0


def test_a_method_that_fixes_its_size_gets_slopes_of_risk_and_size():
    fixed = {"fixed": lambda n: Caratheodory(cutoff=4 / width(n), period=2.0)}
    results = replace(STUDY, methods=fixed, replicates=2).run()
    assert results.slope("risk", method="fixed") == pytest.approx(results.slope("risk"), abs=1e-3)
    assert 0.2 < results.slope("kept", method="fixed").value < 0.6
    with pytest.raises(ValueError, match="0 slopes match"):
        results.slope("least_size", method="fixed")


def test_tables_manifest_and_figure_keep_a_name_as_text(tmp_path):
    name = r"=cost in $\oops$"
    results = replace(STUDY, methods={name: "random"}, factor=1.2).run(tmp_path)
    assert set(pd.read_csv(tmp_path / "slopes.csv").method) == {"full", f"'{name}"}
    saved = pd.read_csv(tmp_path / "least_sizes.csv").least_size
    np.testing.assert_allclose(saved, [row["least_size"] for row in results.least_sizes])
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["versions"]["numpy"] == np.__version__
    assert [setting["bandwidth"] for setting in manifest["settings"]] == [width(200), width(800)]
    figure = plot.panels(results, theory=minimax_slopes(1, 1), title=name)
    figure.savefig(tmp_path / "rates.png")
    np.testing.assert_allclose(figure.axes[1].lines[0].get_ydata(), saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 100}, r"such as \[100\]"),
        ({"n": []}, "at least one"),
        ({"n": [10**13]}, "lower n"),
        ({"targets": [Lacunary]}, "not the class"),
        ({"targets": [Lacunary(1.0), Lacunary(1)]}, "distinct names"),
        ({"targets": [Lacunary(1.0, 4)], "losses": ["sup"]}, "at most 3 dimensions"),
        ({"targets": [object()]}, "needs support"),
        ({"methods": ["halvign"]}, "halving"),
        ({"methods": {"full": "random"}}, "full KDE's"),
        ({"bandwidth": {"other": 0.1}}, "bandwidth for lacunary"),
        ({"factor": 1}, "above 1"),
        ({"replicates": 0}, "replicates"),
        ({"replicates": 10**8}, "lower replicates"),
    ],
)
def test_bad_input_is_named_before_any_work(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        replace(STUDY, **change).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()
