"""What the searches find: least favourable densities, and extremal functions."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.function_claims import sharp_claims
from kdecore import testing
from kdecore.study import Pointwise, estimators, worst_risk
from kdecore.targets import Holder, Sobolev
from simulations.report import Check, Options, Report, Row

SAMPLE_SIZE = 2000
_RTOL = 0.03
_HUGE_SAMPLE = 2_000_000
"""The estimators are linear, so a fit to this many points is close to their mean."""
_SUPPORT = (-0.5, 0.5)
_DENSITY_NODES = np.linspace(*_SUPPORT, 480, endpoint=False) + 0.5 / 480
_SHAPE_NODES = np.linspace(-3, 3, 241)
_INTEGRATION_NODES = 200_001
_LARGEST_GAP = 0.05
"""How far an extremal function of height 1 may lie from the known one."""


class Case(NamedTuple):
    """An estimator, the class that is searched, and the loss."""

    estimator: Any
    over: Any
    loss: Any


_LIPSCHITZ = Holder(1, 16, periodic=True)
_KERNEL = estimators.Kernel(bandwidth=0.04)
CASES = {
    "histogram": Case(estimators.Histogram(bandwidth=1 / 12, support=_SUPPORT), _LIPSCHITZ, "ise"),
    "kernel": Case(_KERNEL, Holder(1, 16), "ise"),
    "kernel at a point": Case(_KERNEL, _LIPSCHITZ, Pointwise(0.0, power=2)),
    "projection": Case(
        estimators.Projection(bandwidth=1 / 14, support=_SUPPORT), Sobolev(1, 16), "ise"
    ),
}

KNOWN_EXTREMALS: dict[str, Callable[[Any], Any]] = {
    "Agmon": lambda x: np.exp(-np.abs(x)),
    "Nash": lambda x: (1 + np.cos(np.clip(x * np.pi / 2, -np.pi, np.pi))) / 2,
    "Gagliardo–Nirenberg": lambda x: 1 / np.cosh(2 * x),
    "Heisenberg": lambda x: np.exp(-(x**2)),
    "Epanechnikov": lambda x: np.maximum(1 - (x / 2) ** 2, 0),
    "Terrell": lambda x: np.maximum(1 - (x / 2) ** 2, 0) ** 3,
}
"""The function that attains each inequality, up to its height, centre and width."""


def _rounded(values: Any) -> list[float]:
    return np.round(values, 4).tolist()


def least_favourable(name: str, rng: np.random.Generator) -> tuple[list[Row], Check]:
    """Search the class, and tabulate the worst density beside the estimator's mean on it."""
    case = CASES[name]
    worst = worst_risk(
        case.estimator, case.over, n=SAMPLE_SIZE, loss=case.loss, rtol=_RTOL, rng=rng
    )
    mean_estimate = case.estimator(worst.density.sample(_HUGE_SAMPLE, rng=rng))
    points = _DENSITY_NODES[:, None]
    columns = [_DENSITY_NODES, worst.density.pdf(points), mean_estimate.pdf(points)]
    rows = []
    for x, density, mean in zip(*map(_rounded, columns), strict=True):
        rows.append({"case": name, "x": x, "density": density, "mean_estimate": mean})
    share = math.nan if worst.upper is None else worst.value / worst.upper
    return rows, Check(f"risk found over its upper bound: {name}", share, labels={"case": name})


def extremal(name: str, rng: np.random.Generator) -> tuple[list[Row], Check]:
    """Search for the inequality's extremal function, and tabulate it beside the known one."""
    claim = sharp_claims()[name]
    worst = testing.worst_case(claim.function, cut=1, rng=rng, **claim.spaces)
    [function] = worst.witness.values()
    known = KNOWN_EXTREMALS[name]
    columns = [_SHAPE_NODES, _aligned(function, known), known(_SHAPE_NODES)]
    rows = []
    for x, found, expected in zip(*map(_rounded, columns), strict=True):
        rows.append({"claim": name, "x": x, "found": found, "known": expected})
    gap = max(abs(row["found"] - row["known"]) for row in rows)
    return rows, Check(f"largest gap from the known function: {name}", gap, band=(0, _LARGEST_GAP))


def _aligned(function: Any, known: Callable[[Any], Any]) -> Any:
    """Move and rescale a function on [-1, 1] to the height, centre and L2 norm of the known one."""
    x = np.linspace(-1, 1, _INTEGRATION_NODES)
    values = function(x)
    peak = values[np.argmax(np.abs(values))]
    centre = np.average(x, weights=values**2)
    energy = np.trapezoid((values / peak) ** 2, x)
    known_energy = np.trapezoid(known(_SHAPE_NODES) ** 2, _SHAPE_NODES)
    return function(centre + _SHAPE_NODES * energy / known_energy) / peak


def run(options: Options) -> Report:
    """Run every search. Both presets are the same, and take about a minute."""
    rng = np.random.default_rng(options.seed)
    densities: list[Row] = []
    functions: list[Row] = []
    checks = []
    for name in CASES:
        rows, check = least_favourable(name, rng)
        densities += rows
        checks.append(check)
    for name in KNOWN_EXTREMALS:
        rows, check = extremal(name, rng)
        functions += rows
        checks.append(check)
    tables = {"worst_cases_densities": densities, "worst_cases_functions": functions}
    return Report(tables, checks, {"n": SAMPLE_SIZE, "rtol": _RTOL})
