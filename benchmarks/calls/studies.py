"""Targets, studies, worst-case risks, lower bounds and sweeps."""

import csv
import shutil
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.calls import scratch
from benchmarks.calls.case import Case, Race
from benchmarks.calls.inputs import SEED, skewed
from benchmarks.workloads import Array
from kdecore import KDE, study, targets
from kdecore.study import estimands, estimators, lower_bounds, models

REPLICATES = 8
LIPSCHITZ = targets.Holder(beta=1, L=12, periodic=True)
_NODES = np.linspace(-0.6, 0.6, 2049)


def _target(target: Any, n: int) -> Race:
    def ours() -> tuple[Array, Array]:
        x = target.sample(n, rng=SEED)
        return target.pdf(x), target.characteristic(2 * np.pi * np.arange(100))

    return Race(ours)


def _counts(n: int) -> Race:
    target = targets.Cusp(1.5)
    return Race(
        lambda: targets.Counts.draw(target, n, cells=1024, rng=SEED).rows(),
        lambda: np.histogram(target.sample(n, rng=SEED), 1024),
    )


def _exact_risks(n: int) -> Race:
    target = targets.MarronWand(8)

    def ours() -> tuple[float, float]:
        h = targets.best_bandwidth(target, n)
        return targets.exact_mise(target, n, bandwidth=h), targets.exact_bias(target, bandwidth=h)

    return Race(ours)


def _fit(sample: Array, n: int) -> KDE:
    return KDE(sample, bandwidth=0.1 * n ** (-1 / 5))


def _on_grid(target: Any, estimate: KDE, power: int) -> float:
    gaps = np.abs(estimate.pdf(_NODES) - target.pdf(_NODES))
    return np.trapezoid(gaps**power, _NODES) ** (1 / power)


def _l2_loss(n: int) -> Race:
    target = targets.Cusp(1.5)
    sample = target.sample(n, rng=SEED)
    return Race(
        lambda: targets.l2_loss(target, _fit(sample, n)),
        lambda: _on_grid(target, _fit(sample, n), 2),
    )


def _run(n: int, replicates: int = REPLICATES, **design: Any) -> study.Results:
    design = {"targets": [targets.Cusp(1.5)], "estimators": {"mine": _fit}} | design
    sizes = [n // 4, n // 2, n]
    return study.Study(n=sizes, replicates=replicates, seed=SEED, **design).run(jobs=1)


def _study_of_lp(power: int, n: int) -> Race:
    target = targets.Cusp(1.5)
    rng = np.random.default_rng(SEED)

    def by_hand() -> list[float]:
        sizes = np.repeat([n // 4, n // 2, n], REPLICATES)
        return [_on_grid(target, _fit(target.sample(m, rng=rng), m), power) for m in sizes]

    return Race(partial(_run, n, losses=[f"l{power}"]), by_hand)


def _study(n: int, **design: Any) -> Race:
    return Race(partial(_run, n, **design))


def _results(replicates: int) -> Race:
    folder = scratch.path("study")
    results = _run(400, replicates, estimand=estimands.Mode(), **_OF_A_NUMBER)

    def ours() -> tuple[Any, ...]:
        shutil.rmtree(folder, ignore_errors=True)
        results.save(folder)
        loaded = study.Results.load(folder)
        loaded.report(folder / "report.html")
        table = loaded.table(rows="n", cols="method").to_latex()
        return loaded.slope("risk", method="mean"), loaded.to_latex(), table

    return Race(ours)


def _worst_risk(n: int) -> Race:
    histogram = estimators.Histogram(beta=1)
    return Race(partial(study.worst_risk, histogram, LIPSCHITZ, n=n, rtol=0.05, rng=SEED))


def _minimax_risk(over: Any, n: int) -> Race:
    sizes = iter(range(n, 2 * n))  # A bound may be remembered, so no size is asked for twice.
    return Race(lambda: lower_bounds.minimax_risk("ise", next(sizes), over=over))


def _bumps_bounds(n: int) -> Race:
    return Race(lambda: (lower_bounds.assouad(n, beta=1.5), lower_bounds.le_cam(n, beta=1.5)))


def _contains(knots: int) -> Race:
    knots = 2 ** int(np.log2(knots))  # A Besov class takes only dyadic knots.
    coefficients = 1 + 0.3 * np.sin(2 * np.pi * np.arange(knots) / knots)
    spline = targets.Spline(coefficients, degree=3, periodic=True)
    classes = (LIPSCHITZ, targets.Sobolev(2, 30), targets.Besov(1, 2, 2, 30))
    return Race(lambda: [each.contains(spline) for each in classes])


def _mean_error(n: int, rng: np.random.Generator) -> dict[str, float]:
    return {"error": abs(rng.normal(size=n).mean())}


def _sweep(trials: int) -> Race:
    def by_hand() -> list[dict[str, float]]:
        return [_mean_error(50, np.random.default_rng([SEED, k])) for k in range(trials)]

    ours = partial(study.sweep, _mean_error, {"n": [50]}, replicates=trials, jobs=1)
    return Race(ours, by_hand)


def _fit_slope(n: int) -> Race:
    x, y = np.exp(skewed(n, 2)).T
    return Race(partial(study.fit_slope, x, y), lambda: stats.linregress(np.log(x), np.log(y)))


def _write_table(n: int) -> Race:
    rows = [{"name": "mine", "x": x, "y": y} for x, y in skewed(n, 2).tolist()]
    file = scratch.path("table.csv")

    def ours() -> None:
        study.write_table(file, rows, exact=True)
        study.write_manifest(scratch.path("manifest.json"), {"rows": n})

    def by_csv() -> None:
        with file.open("w", newline="") as lines:
            csv.DictWriter(lines, rows[0]).writerows(rows)

    return Race(ours, by_csv)


def _of_target(name: str, target: Any) -> Case:
    return Case(f"{name}: sample and pdf", partial(_target, target), (), 100, 10**5)


def _of_study(name: str, large: int = 4000, **design: Any) -> Case:
    return Case(f"Study, {name}", partial(_study, **design), (), 400, large)


_OF_A_NUMBER = {"estimators": {"mean": np.mean, "median": np.median}, "losses": ["squared"]}
LOOP = "a loop with a trapezoid rule"
CASES = [
    _of_target("Lacunary", targets.Lacunary(1.5)),
    _of_target("Bumps", targets.Bumps(1.5)),
    _of_target("MarronWand", targets.MarronWand(12)),
    _of_target("Spline", targets.Spline(1 + np.arange(40) % 3, degree=3, periodic=True)),
    Case("Counts.draw", _counts, ("targets.Counts.draw",), 100, 10**5, "a sample's histogram"),
    Case(
        "best_bandwidth and exact risks",
        _exact_risks,
        ("targets.best_bandwidth", "targets.exact_mise", "targets.exact_bias"),
        100,
        10**5,
        order=0.2,
    ),
    Case("l2_loss", _l2_loss, ("targets.l2_loss",), 100, 10**5, "a trapezoid rule"),
    Case("Study, L2", partial(_study_of_lp, 2), ("study.Study.run",), 400, 20_000, LOOP),
    Case("Study, L1", partial(_study_of_lp, 1), (), 400, 20_000, LOOP),
    _of_study("four other losses", losses=["sup", "hellinger", "w1", study.Pointwise(0.1)]),
    _of_study("2-d", targets=[targets.Cusp(1.5, dim=2)]),
    _of_study("Laplace noise", observe=models.Noise(stats.laplace(scale=0.02))),
    _of_study("Lepski", estimators={"Lepski": estimators.Lepski()}),
    _of_study("projection", estimators={"projection": estimators.Projection(1.5)}),
    _of_study("coresets", 800, estimators={}, bandwidth=0.02, methods=["quantile", "halving"]),
    Case(
        "Results: files, tables and report",
        _results,
        tuple(
            f"study.Results.{method}"
            for method in ("save", "load", "report", "slope", "table", "to_latex")
        ),
        8,
        100,
    ),
    Case("worst_risk", _worst_risk, ("study.worst_risk",), 100, 1000),
    Case(
        "minimax_risk, Hölder",
        partial(_minimax_risk, LIPSCHITZ),
        ("study.lower_bounds.minimax_risk",),
        100,
        10**6,
        order=1 / 3,
    ),
    Case(
        "minimax_risk, Sobolev",
        partial(_minimax_risk, targets.Sobolev(1, 12)),
        (),
        100,
        10**6,
        order=1 / 3,
    ),
    Case(
        "assouad and le_cam",
        _bumps_bounds,
        ("study.lower_bounds.assouad", "study.lower_bounds.le_cam"),
        100,
        10**6,
        order=1 / 4,
    ),
    Case(
        "contains, a spline of n knots",
        _contains,
        tuple(f"targets.{name}.contains" for name in ("Holder", "Sobolev", "Besov")),
        16,
        256,
    ),
    Case("sweep, n trials", _sweep, ("study.sweep",), 10, 1000, "a loop"),
    Case("fit_slope", _fit_slope, ("study.fit_slope",), 10, 10**4, "SciPy's linregress"),
    Case(
        "write_table",
        _write_table,
        ("study.write_table", "study.write_manifest", "study.atomic_path"),
        100,
        10**4,
        "Python's csv",
    ),
]
