"""Sensitivity samples of a million rows: logistic beside scikit-learn's fit, and l_1 as n grows."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.measure import timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import Array
from kdecore import nearconvex as nc

COLUMNS = 20
REGRESSION_COLUMNS = 10
SIZE = 500
METHOD = "sensitivity"


def _bytes_allocated(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _race(features: str, X: Array, rng: np.random.Generator) -> tuple[Duel, list[Target]]:
    y = (X @ rng.normal(0, 0.3, COLUMNS) + rng.logistic(size=len(X)) > 0).astype(int)
    subsample = partial(nc.coreset, X, y, loss=nc.Logistic(C=1.0), size=SIZE, method=METHOD, rng=0)
    duel = Duel(
        f"{len(X):,} rows of {COLUMNS} {features} features",
        Side(f"logistic coreset of {SIZE}", timed(subsample).seconds),
        Side("scikit-learn's full fit", timed(partial(peers.sklearn_logistic, X, y)).seconds),
    )
    memory = 1 + _bytes_allocated(subsample) / X.nbytes
    name = f"logistic coreset, {features} features"
    return duel, [
        Target(f"{name}: time over scikit-learn's fit", duel.time_ratio, "≤", 0.5),
        Target(f"{name}: peak memory, X included, over X's", memory, "≤", 3),
    ]


def _least_deviations(n: int, rng: np.random.Generator) -> list[Target]:
    X = rng.normal(size=(n, REGRESSION_COLUMNS))
    y = X @ rng.normal(size=REGRESSION_COLUMNS) + rng.laplace(size=n)
    small, large = (
        partial(nc.coreset, X[:rows], y[:rows], loss=nc.Lz(1), size=SIZE, method=METHOD, rng=0)
        for rows in (n // 10, n)
    )
    growth = timed(large).seconds / timed(small).seconds
    memory = 1 + _bytes_allocated(large) / (X.nbytes + y.nbytes)
    name = f"Lz(1) coreset, {n:,} rows of {REGRESSION_COLUMNS} features"
    return [
        Target(f"{name}: time over that of a tenth of the rows", growth, "≤", 12),
        Target(f"{name}: peak memory, X and y included, over theirs", memory, "≤", 3),
    ]


def run(data: Path | None, n: int = 10**6) -> Report:
    """Independent features suit scikit-learn best; correlated ones take it more steps."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, COLUMNS))
    races = [_race("independent", X, rng)]
    races.append(_race("correlated", X @ rng.normal(0, COLUMNS**-0.5, (COLUMNS, COLUMNS)), rng))
    return Report(
        duels=[duel for duel, _ in races],
        targets=[target for _, targets in races for target in targets] + _least_deviations(n, rng),
    )
