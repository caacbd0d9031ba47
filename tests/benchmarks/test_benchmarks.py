"""The benchmarks' own tools. None of these tests needs a peer, or asserts a speed."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

from benchmarks import __main__ as runner
from benchmarks import (
    baselines,
    contest,
    evaluation,
    functionals,
    measure,
    noise,
    page,
    recipes,
    tails,
    yardstick,
)
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import mix
from benchmarks.yardstick import Yardstick


@pytest.mark.slow
@pytest.mark.parametrize(
    ("d", "narrowing", "nodes"), [(1, 1, 16), (2, 8, 1e9), (2, 8, 0), (3, 1, 1e9), (4, 1, 16)]
)
def test_the_yardstick_is_the_l2_distance(d, narrowing, nodes, monkeypatch):
    monkeypatch.setattr(yardstick, "_NODES_PER_ROW", nodes)
    points, h = mix(d, 600)
    h /= narrowing
    rows, weights = np.arange(0, 600, 20), np.random.default_rng(1).random(30)
    gram = np.exp(-cdist(points, points, "sqeuclidean") / (4 * h * h))
    gap = np.full(600, -1 / 600)
    gap[rows] += weights / weights.sum()
    expected = np.sqrt(gap @ gram @ gap / gram.mean())
    assert Yardstick(points, h)(points[rows], weights) == pytest.approx(expected, rel=1e-9)


def test_a_slow_first_run_does_not_count(monkeypatch):
    ticks = iter([0, 60, 60, 61, 61, 63])
    monkeypatch.setattr(measure.time, "perf_counter", lambda: next(ticks))
    assert measure.timed(lambda: "result") == ("result", 2, 3)


def test_a_child_reports_its_own_peak():
    _, idle = measure.in_child(int)
    held = np.ones(40_000_000)
    _, beside_a_large_parent = measure.in_child(int)
    _, large = measure.in_child(partial(exec, "b'x' * 200_000_000"))
    assert beside_a_large_parent < idle + held.nbytes / 1e10
    assert large - idle == pytest.approx(0.2, rel=0.15)


def test_verdicts():
    cases = [(1, "≤"), (3, "≤"), (1, "≥"), (3, "≥"), (np.nan, "≤"), (None, "≤")]
    verdicts = [Target("", measured, relation, 2).verdict for measured, relation in cases]
    assert verdicts == ["met", "MISSED", "MISSED", "met", "MISSED", "skipped"]


def test_a_peer_meets_the_default_the_quickest_that_is_as_accurate_and_its_counterpart():
    race = contest.Contest.on_mix(1, 2)
    results = {"adaptive": (9, 0.01), "halving": (3, 0.1), "random": (1, 0.5)}
    results |= {"herding": (4, 0.3), contest.COREAX: (2, 0.2)}
    for method, (seconds, error) in results.items():
        race.results[method, 4] = {"seconds": seconds, "error": error}
    assert [(duel.ours.name, duel.time_ratio) for duel in race.duels(4)] == [
        ("adaptive", 4.5),
        ("halving", 1.5),
        ("herding", 2),
    ]


def test_a_contest_judges_our_coreset_just_under_its_certificate():
    row = contest.Contest.on_mix(1, 5)("quantile", 32, measure.once)
    assert row["kept"] == 32
    assert row["error"] <= row["reported_error"] <= 1.02 * row["error"]


def test_the_recipes_weights_cannot_be_bettered_nearby():
    points, h = mix(2, 2000)
    kept, weights = recipes.grid_cells(points, h, 40, 0)
    judge, rng = Yardstick(points, h), np.random.default_rng(0)
    assert 30 <= len(kept) <= 40
    for _ in range(5):
        assert judge(kept, weights) < judge(kept, weights * rng.uniform(0.9, 1.1, len(kept)))


def test_only_a_baseline_of_the_same_kind_that_wins_on_both_beats_us():
    rows = [
        ("free", "adaptive", 0.1, 2),
        ("free", "quicker", 0.2, 1),
        ("free", "closer", 0.01, 3),
        ("free", "both", 0.01, 1),
        ("equal", "another kind", 0.01, 1),
    ]
    table = pd.DataFrame(rows, columns=["weights", "method", "error", "seconds"])
    assert list(baselines.beaten(table.assign(workload="mix")).method_theirs) == ["both"]


def test_both_sides_compute_the_same_density():
    exact, _ = evaluation.at_points(2, 200)
    assert exact.peer.error < 1e-12
    duel = evaluation.on_grid(1, 500, peer="statsmodels")
    assert duel.ours.error < evaluation.GRID_TOL
    assert 0 < duel.peer.error < 1e-2


def test_every_loss_is_listed():
    sides = {"won": (1, 0.1), "slower": (3, 0.1), "coarser": (1, 0.3), "lost": (3, 0.3)}
    duels = [Duel(case, Side("us", *ours), Side("them", 2, 0.2)) for case, ours in sides.items()]
    wins = page.peer_wins(pd.DataFrame([duel.row() for duel in duels]))
    assert dict(zip(wins.case, wins.peer_wins_on, strict=True)) == {
        "slower": "time",
        "coarser": "error",
        "lost": "both",
    }


def test_the_command_saves_and_shows_a_miss(tmp_path, monkeypatch):
    report = Report(targets=[Target("speed-up", 2.0, "≥", 3), Target("quakes", None, "≤", 1)])
    monkeypatch.setattr(noise, "run", lambda data: report)
    result = CliRunner().invoke(runner.main, ["noise", "--out", str(tmp_path)])
    assert "0 met, 1 missed, 1 skipped" in result.output
    assert "| speed-up | 2 | ≥ | 3 | MISSED |" in page.SECTIONS["targets"](tmp_path)


def test_a_folder_without_the_data_is_refused(tmp_path):
    result = CliRunner().invoke(runner.main, ["--out", str(tmp_path), "--data", str(tmp_path)])
    assert result.exit_code == 1
    assert "has no quakes_western_us.csv" in result.output


def test_a_benchmark_that_fails_does_not_stop_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(noise, "run", lambda data: __import__("no_such_peer"))
    monkeypatch.setattr(tails, "run", lambda data: Report(table=[{"seconds": 1}]))
    (tmp_path / "bench_tails_targets.csv").write_text("from an earlier run")
    result = CliRunner().invoke(runner.main, ["noise", "tails", "--out", str(tmp_path)])
    assert result.exit_code == 1
    assert "noise: No module named 'no_such_peer'; the peers come with" in result.output
    assert [path.name for path in tmp_path.glob("*.csv")] == ["bench_tails.csv"]


@pytest.mark.slow
def test_without_r_the_comparisons_with_ks_are_skipped(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    verdicts = [target.verdict for target in functionals.run(None, n=100).targets]
    assert verdicts.count("skipped") == len(verdicts) - 2
    assert "Skipping ks" in capsys.readouterr().err
