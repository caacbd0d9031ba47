"""What each domain and the variable bandwidth gain in accuracy."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import kdecore
from benchmarks.measure import timed
from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array
from kdecore import KDE, Variable
from kdecore.domains import HeavyTailed, Positive, Sphere
from kdecore.targets import MarronWand

_N, _SAMPLES, _SEED = 10**4, 20, 2030
_LADDER = 2 ** np.arange(-6.5, -0.9, 0.25)
"""The bandwidths among which the best is sought."""


def _risk(samples: list[Array], x: Array, truth: Array, **options: Any) -> float:
    """The mean integrated squared error in the data's units, by the trapezoid rule on `x`."""
    errors = [np.trapezoid((KDE(s, **options).pdf(x) - truth) ** 2, x) for s in samples]
    return float(np.mean(errors))


def _least(
    risk: Callable[..., float], form: Callable[[float], Any] = float, **options: Any
) -> float:
    risks = [risk(bandwidth=form(h), **options) for h in _LADDER]
    if np.argmin(risks) in (0, len(risks) - 1):
        raise ValueError("the best bandwidth is at an end of the ladder")
    return min(risks)


def _row(density: str, estimate: str, bandwidth: str, risk: float, plain: float) -> Row:
    names = {"density": density, "estimate": estimate, "bandwidth": bandwidth}
    return names | {"risk": risk, "plain_risk": plain, "ratio": risk / plain}


def _transformed(name: str, law: Any, x: Array, domain: Any) -> list[Row]:
    rng = np.random.default_rng(_SEED)
    risk = partial(_risk, [law.rvs(_N, random_state=rng) for _ in range(_SAMPLES)], x, law.pdf(x))
    by_rule, kind = partial(risk, bandwidth="silverman"), type(domain).__name__
    return [
        _row(name, kind, "silverman", by_rule(domain=domain), by_rule()),
        _row(name, kind, "best", _least(risk, domain=domain), _least(risk)),
    ]


def _variable(number: int) -> list[Row]:
    target, rng = MarronWand(number), np.random.default_rng([_SEED, number])
    x = np.linspace(-5, 5, 2001)
    risk = partial(_risk, [target.sample(_N, rng=rng) for _ in range(_SAMPLES)], x, target.pdf(x))
    row, by_sj = partial(_row, f"Marron–Wand {number}", "Variable"), risk(bandwidth="sj")
    return [
        row("best", _least(risk, Variable), _least(risk)),
        row("default, beside sj", risk(bandwidth=Variable()), by_sj),
        row("sj", risk(bandwidth=Variable("sj")), by_sj),
        row("silverman, beside sj", risk(bandwidth=Variable("silverman")), by_sj),
    ]


def _cities() -> list[Target]:
    with resources.as_file(resources.files("kdecore") / "data" / "cities.csv.gz") as path:
        cities = np.loadtxt(path, delimiter=",", skiprows=1)
    found = timed(
        lambda: kdecore.compress(KDE(cities, bandwidth=3, domain=Sphere()), tol=0.01, rng=0)
    )
    proved = found.result.error.l2 if found.result.error.certified else np.inf
    name = "cities on the sphere, tol=0.01"
    return [
        Target(f"{name}: seconds", found.seconds, "≤", 15),
        Target(f"{name}: proved L2 error", proved, "≤", 0.01),
    ]


def run(data: Path | None) -> Report:
    # Nodes are closer than the narrowest kernel out to where the squared error is negligible.
    right = np.append(np.geomspace(1e-4, 0.05, 200), np.arange(0.055, 60, 0.005))
    x = np.append(np.linspace(-2, 0, 401), right)
    rows = _transformed("log-normal", stats.lognorm(1), x, Positive())
    targets = [
        Target(
            "Positive, log-normal: risk ratio under Silverman's rule", rows[0]["ratio"], "≤", 0.2
        ),
        Target(
            "Positive, log-normal: risk ratio at the best bandwidths", rows[1]["ratio"], "≤", 0.55
        ),
    ]
    rows += _transformed("Cauchy", stats.cauchy(), np.arange(-100, 100, 0.01), HeavyTailed())
    for number in 3, 4, 5:
        rows += (found := _variable(number))
        name = f"Variable, Marron–Wand {number}: risk ratio"
        targets.append(Target(f"{name} at the best bandwidths", found[0]["ratio"], "≤", 0.9))
        targets.append(Target(f"{name} of the default to fixed sj", found[1]["ratio"], "≤", 1))
    return Report(table=rows, targets=targets + _cities())
