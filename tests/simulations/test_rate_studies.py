"""The command and each density study, on samples too small to judge the theory by."""

import json
import math

import pandas as pd
import pytest
from click.testing import CliRunner

from simulations import caratheodory, encoder, full_kde, least_size, risk_by_size
from simulations.__main__ import main
from simulations.report import Check


def simulate(name, out):
    arguments = [name, "--quick", "--jobs", "1", "--out", str(out)]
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


@pytest.mark.parametrize(("band", "status"), [((-1.3, -0.6), 0), ((0, 1), 1)])
def test_the_exit_status_says_whether_a_band_was_missed(band, status, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "QUICK", [(1, 1, 2**15, [4, 8, 16], band)])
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
    assert list(checks.query("quantity == 'risk ratio'").verdict) == ["met", "control outside"]


def test_equal_weights_need_more_points_on_the_plateau_than_on_the_torus(tmp_path, monkeypatch):
    cases = [
        least_size.Case(name, 1, "quantile", 14, 4, band)
        for name, band in [("plateau", (0.55, 0.75)), ("torus", (0.25, 0.5))]
    ]
    monkeypatch.setattr(least_size, "QUICK", cases)
    _, checks = simulate("least_size", tmp_path)
    assert list(checks.verdict) == ["met", "met", "control outside", "met"]


def test_a_widened_kernel_gives_a_risk_that_falls_as_one_over_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(risk_by_size, "QUICK", (2**18, 1, {"caratheodory": [32, 64, 128]}))
    result, _ = simulate("risk_by_size", tmp_path)
    table = pd.read_csv(tmp_path / "risk_by_size.csv")
    assert result.exit_code == 0
    assert (table.kept <= table["size"]).all()
    assert (table.risk > table.floor).all()
