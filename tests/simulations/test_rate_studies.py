"""The command and each density study, on samples too small to judge the theory by."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kdecore.targets import best_bandwidth, exact_mise
from simulations import (
    caratheodory,
    designs,
    encoder,
    equal_weights,
    exponents,
    full_kde,
    least_size,
    lower_bounds,
    oracle,
    risk_by_size,
    textbook,
)
from simulations.__main__ import main
from simulations.report import Check, Options


def simulate(name, out, seed=0):
    arguments = [name, "--seed", str(seed), "--quick", "--jobs", "1", "--out", str(out)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return result, pd.read_csv(out / f"{name}_checks.csv")


@pytest.mark.parametrize(
    ("measured", "control", "verdict"),
    [
        (0.5, False, "met"),
        (2.0, False, "MISSED"),
        (2.0, True, "control outside"),
        (0.5, True, "MISSED"),
        (math.nan, False, "MISSED"),
        (math.nan, True, "MISSED"),
    ],
)
def test_verdicts(measured, control, verdict):
    assert Check("", measured, band=(0, 1), control=control).verdict == verdict


@pytest.mark.parametrize(
    ("numbers", "verdict", "as_control"),
    [
        ((1.0, 0.99, 1.01), "agrees", "MISSED"),
        ((1.0, 0.9, 1.1), "undecided", "MISSED"),
        ((1.2, 1.1, 1.3), "disagrees", "control disagrees"),
        ((1.2,), "disagrees", "control disagrees"),
        ((math.nan,), "MISSED", "MISSED"),
    ],
)
def test_verdicts_by_tolerance(numbers, verdict, as_control):
    check, control = (
        Check("", *numbers, theory=1, tolerance=0.02, control=c) for c in (False, True)
    )
    assert (check.verdict, control.verdict) == (verdict, as_control)
    assert check.passed == (verdict in ("agrees", "undecided"))


@pytest.mark.parametrize(("band", "status"), [((-1.3, -0.6), 0), ((0, 1), 1)])
def test_the_exit_status_says_whether_a_band_was_missed(band, status, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "QUICK", [(1, 1, 2**15, [4, 8, 16], band)])
    monkeypatch.setattr(encoder, "BITS", encoder.BITS[:14])
    result, checks = simulate("encoder", tmp_path)
    assert result.exit_code == status
    assert ("missed: risk slope in bits" in result.stderr) == bool(status)
    assert f"{checks.measured[0]:.3f}  {checks.low[0]:.3f} to" in result.stdout
    assert pd.read_csv(tmp_path / "encoder.csv").risk.is_monotonic_decreasing
    assert json.loads((tmp_path / "encoder_manifest.json").read_text())["preset"] == "quick"


def test_the_bias_shows_the_smoothness_and_the_controls_fall_outside(tmp_path, monkeypatch):
    cases = [("lacunary", 3, 1, kernel) for kernel in ("flat-top", "gaussian")]
    monkeypatch.setattr(full_kde, "CASES", cases)
    monkeypatch.setattr(full_kde, "QUICK", {1: (14, 8, 0.1)})
    result, checks = simulate("full_kde", tmp_path)
    assert result.exit_code == 0
    assert list(checks.query("verdict == 'control outside'").target) == ["cusp", "lacunary"]
    risks = pd.read_csv(tmp_path / "full_kde_risk.csv").dropna()
    assert len(risks) == 6
    assert (risks.risk / risks.exact_risk).between(0.75, 1.2).all()


def test_the_papers_cutoff_keeps_the_risk_and_a_lower_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(caratheodory, "QUICK", [caratheodory.Case(2, 1, "flat-top", 2, 12)])
    monkeypatch.setattr(caratheodory, "CONTROL", caratheodory.Case(2, 1, "flat-top", 1.2, 12))
    _, checks = simulate("caratheodory", tmp_path)
    assert list(checks.query("quantity == 'risk ratio'").verdict) == [
        "regression met",
        "control outside",
    ]


@pytest.mark.parametrize("wings", [False, True])
def test_a_designs_bandwidth_is_near_the_best_and_its_sampler_is_its_density(wings):
    design = designs.Design(1, 1, (16, 64), risk=0.02, wings=wings, cells_per_bandwidth=4)
    for n in design.n:
        target, flat = design.target(n), {"kernel": "flat-top"}
        mise = exact_mise(target, n, bandwidth=design.bandwidth(n), **flat)
        assert mise**0.5 == pytest.approx(design.rate(n), rel=0.1)
    assert mise < 1.1 * exact_mise(target, n, bandwidth=best_bandwidth(target, n, **flat), **flat)
    x, omega = np.linspace(-0.5, 0.5, 20_011, endpoint=False), 2 * np.pi * np.array([1, 3, 6])
    waves = target.characteristic(omega).real
    assert np.cos(np.outer(omega, x)) @ target.pdf(x) / len(x) == pytest.approx(waves, abs=1e-3)
    assert np.cos(target.sample(20_000, rng=0) * omega).mean(axis=0) == pytest.approx(
        waves, abs=0.02
    )


@pytest.mark.parametrize("guess", [1e-5, 0.01, 3.0])
def test_the_best_bandwidth_does_not_depend_on_the_guess(guess):
    best, _ = oracle.least_over_bandwidths(lambda h: h**2 + 1e-6 / h, guess)
    assert best == 2**-7


@pytest.mark.slow
def test_the_table_of_exponents_follows_the_seed(tmp_path, monkeypatch):
    def cases(beta, quick):
        return [exponents.Case("quantile", exponents.wings(beta, 16, 64), 3)]

    monkeypatch.setattr(exponents, "cases", cases)
    monkeypatch.setattr(exponents, "control", lambda batch: Check("control", 0))
    tables = []
    for seed in 0, 1:
        assert simulate("exponents", tmp_path, seed)[0].exit_code == 0
        tables.append(table := pd.read_csv(tmp_path / "exponents.csv"))
        assert list(table) == ["beta", "dim", "method", "slope", "low", "high", "theory"]
        assert list(table.slope) == pytest.approx([2 / 3, 3 / 5], abs=0.03)
    assert (tables[0].slope != tables[1].slope).all()


@pytest.mark.slow
def test_counts_agree_with_points_unless_they_are_drawn_with_replacement(tmp_path, monkeypatch):
    design = designs.Design(1, 1, (8,), risk=0.1, wings=True, cells_per_bandwidth=8)
    monkeypatch.setattr(least_size, "DESIGN", design)
    monkeypatch.setattr(least_size, "QUICK", {"random": 40})
    monkeypatch.setattr(least_size, "RISK_REPLICATES", 20)
    _, checks = simulate("least_size", tmp_path)
    assert list(checks.verdict) == ["met", "met", "control outside", "met"]


@pytest.mark.slow
def test_equal_weights_meet_their_bound_at_the_best_bandwidth(tmp_path, monkeypatch):
    monkeypatch.setattr(equal_weights, "_FIRST_SIZE", 512)
    batch = equal_weights.Batch(Options(quick=True, work=tmp_path, jobs=1))
    _, check = equal_weights.bound(batch, 1, "quantile", 2)
    assert check.measured == pytest.approx(-0.5, abs=0.04)


@pytest.mark.slow
def test_the_histogram_saturates(tmp_path, monkeypatch):
    case = textbook.Case("histogram", 2, 1, 0.3, range(12, 22, 9), 4)
    for name, value in ("QUICK", [case]), ("SATURATION", [case]), ("SUP_N", [2**12, 2**17]):
        monkeypatch.setattr(textbook, name, value)
    monkeypatch.setattr(textbook, "RULE_OF_THUMB", textbook.RULE_OF_THUMB._replace(powers=[10, 14]))
    _, checks = simulate("textbook", tmp_path)
    assert list(checks.verdict[:3]) == ["agrees", "control disagrees", "control disagrees"]


@pytest.mark.slow
def test_no_worst_risk_is_below_the_bound_but_one_is_below_ten_times_it(tmp_path, monkeypatch):
    for name, value in ("N", [256]), ("LOSSES", ["l2"]), ("QUICK", ((1,), 4)):
        monkeypatch.setattr(lower_bounds, name, value)
    _, checks = simulate("lower_bounds", tmp_path)
    assert list(checks.verdict) == ["met", "control outside", "met"]
    assert checks.method[0] == "bayes"


@pytest.mark.slow
def test_a_widened_kernel_gives_a_risk_that_falls_as_one_over_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(risk_by_size, "QUICK", (2**18, 1, {"caratheodory": [32, 64, 128]}))
    monkeypatch.setattr(risk_by_size, "QUICK_FLOORS", [(2, "caratheodory", [33, 65])])
    result, checks = simulate("risk_by_size", tmp_path)
    assert list(checks.verdict) == ["regression met", "agrees", "control disagrees", "met"]
    table = pd.read_csv(tmp_path / "risk_by_size.csv")
    assert result.exit_code == 0
    assert (table.kept <= table["size"]).all()
    assert (table.risk > table.floor).all()
